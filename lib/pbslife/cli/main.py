"""The `pbslife` program."""

from importlib import import_module
from typing import Annotated

import typer

from pbslife import __version__
from pbslife.cli.menu import Entry, Menu

# Each module has an `app`: one unnamed command, or a group of them.
_SECTIONS = {
    "Start here": {
        "demo": Entry("demo", "Try pbslife on a simulated cluster, with no PBS."),
        "web": Entry("web", "See your jobs, hours and machine in a browser."),
    },
    "Jobs": {
        "jobs": Entry("jobs", "List jobs, past and present."),
        "why": Entry("why", "Say why a job waits or how it ended."),
        "wait": Entry("wait", "Wait until jobs have ended."),
        "trace": Entry("trace", "Show the life of a job, array or reservation."),
        "runs": Entry("runs", "List each stay of a job on nodes."),
        "reservations": Entry("reservations", "List reservations and their use."),
        "events": Entry("events", "List or follow lifecycle events."),
    },
    "The machine": {
        "usage": Entry("usage", "Add up hours, waits and efficiency."),
        "report": Entry("report", "Write a report with plots, as one HTML file."),
        "nodes": Entry("nodes", "List nodes, outages and capacity."),
        "queues": Entry("queues", "Show each queue's live jobs and waits."),
    },
    "Running the service": {
        "deploy": Entry("deploy", "Install or upgrade the hooks on this PBS server."),
        "collect": Entry("collect", "Store the events of the hooks and the logs."),
        "serve": Entry("serve", "Answer login nodes and services over HTTP."),
        "doctor": Entry("doctor", "Check the installation on this PBS server."),
        "health": Entry("health", "Check the collectors and subscribers."),
        "hooks": Entry("hooks", "Apply and watch the site's own hooks."),
        "webhooks": Entry("webhooks", "See and steer deliveries to subscribers."),
        "token": Entry("token", "Make and revoke the API's tokens."),
        "ondemand": Entry("ondemand", "Put the portal and balances in Open OnDemand."),
        "retire": Entry("retire", "Stop expecting a collector for a cluster."),
    },
    "Data": {
        "import": Entry("imports", "Import old logs or a workload trace."),
        "export": Entry("export", "Write the history as a workload trace."),
        "replay": Entry("replay", "Put past requests to your hooks."),
        "store": Entry("store", "Copy, restore, rebuild or prune the store."),
    },
}


def _add(app: typer.Typer, name: str, module: str) -> None:
    part: typer.Typer = import_module(f"pbslife.cli.{module}").app
    command, *others = part.registered_commands
    if others or part.registered_callback:
        app.add_typer(part, name=name, no_args_is_help=True)
    else:
        command.name = name
        app.registered_commands.append(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"pbslife {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


MENU = Menu(
    program="pbslife",
    description="Lifecycle events, job history and workload traces for OpenPBS and PBS Professional.",
    sections=_SECTIONS,
    add=_add,
    options=_options,
)


def main() -> None:
    MENU.run()
