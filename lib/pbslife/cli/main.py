"""The `pbslife` program. It imports only the command that was asked for, to start quickly."""

import sys
from collections.abc import Collection
from importlib import import_module
from typing import Annotated

import typer

from pbslife import __version__
from pbslife.cli.common import new_app, run_app
from pbslife.outputs.shortcuts import collect_garbage_rarely

# Each module has an `app`: one unnamed command, or a group of them.
COMMANDS = {
    "demo": "demo",
    "events": "events",
    "jobs": "jobs",
    "why": "why",
    "wait": "wait",
    "trace": "trace",
    "runs": "runs",
    "nodes": "nodes",
    "queues": "queues",
    "reservations": "reservations",
    "usage": "usage",
    "report": "report",
    "web": "web",
    "ondemand": "ondemand",
    "import": "imports",
    "export": "export",
    "replay": "replay",
    "deploy": "deploy",
    "hooks": "hooks",
    "doctor": "doctor",
    "health": "health",
    "collect": "collect",
    "webhooks": "webhooks",
    "serve": "serve",
    "token": "token",
    "store": "store",
    "retire": "retire",
}


def build_app(names: Collection[str] = COMMANDS) -> typer.Typer:
    app = new_app("Lifecycle events, job history and workload traces for OpenPBS and PBS Professional.")
    app.callback(no_args_is_help=True)(_options)
    for name in names:
        part: typer.Typer = import_module(f"pbslife.cli.{COMMANDS[name]}").app
        command, *others = part.registered_commands
        if others or part.registered_callback:
            app.add_typer(part, name=name, no_args_is_help=True)
        else:
            command.name = name
            app.registered_commands.append(command)
    return app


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


def main() -> None:
    collect_garbage_rarely()
    run_app(build_app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS), "pbslife")
