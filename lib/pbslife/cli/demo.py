"""`pbslife demo`."""

import os
import shlex
import sys
import tempfile
from datetime import tzinfo
from pathlib import Path
from typing import Annotated

import typer

from pbslife.admin.demo.day import TypedCommand, run_demo
from pbslife.admin.demo.folder import CLUSTER, STORE
from pbslife.cli.common import new_app
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.history.queries.model import TimelineQuery
from pbslife.history.queries.sql_history import SqlHistory
from pbslife.outputs.listing import Format, write_listing
from pbslife.outputs.timeline import COLUMNS, timeline_row
from pbslife.store.database import Store
from pbslife.times import local_text

NEXT_STEPS = (
    ("pbslife jobs", "every job, with its state and cpu-seconds"),
    ("pbslife trace 1", "one job's life, with who altered what"),
    ("pbslife events --type altered --format json", "events as CloudEvents"),
    ("pbslife reservations", "the course's reservation"),
    ("pbslife usage", "who used what"),
    ("sbank balance statement -A", "the bank's balances, and what is committed"),
    ("pbslife export swf", "the day as a workload trace"),
)

app = new_app()


@app.command()
def demo(
    folder: Annotated[
        Path | None,
        typer.Option(
            "--dir", metavar="DIR", help="Where to leave the store. Default: a new temporary folder."
        ),
    ] = None,
    web: Annotated[
        bool,
        typer.Option("--web", help="Play some weeks of a busy centre instead, and show it in the portal."),
    ] = False,
    port: Annotated[
        int | None, typer.Option("--port", min=0, max=65535, help="With --web. Default: a free one.")
    ] = None,
) -> None:
    """Play a small cluster's day through the real hooks, bank and collector. Needs no PBS and no root."""
    folder = folder and Path(os.path.expanduser(folder)).absolute()
    if web:
        from pbslife.cli.demo_web import demo_web

        demo_web(folder, port or 0)
    elif port is None:
        _play_day(folder or Path(tempfile.mkdtemp(prefix="pbslife-demo-")).absolute())
    else:
        raise PbslifeError("--port is for the portal, so it needs --web")


def _play_day(folder: Path) -> None:
    zone = Config().zone
    _show_commands(run_demo(folder), zone)
    print("\nThe timeline that the collector stored:\n")
    with Store(folder / STORE) as store:
        rows = [timeline_row(event, zone) for event in SqlHistory(store).timeline(TimelineQuery())]
    write_listing(({**row, "time": str(row["time"])[11:16]} for row in rows), COLUMNS, Format.TABLE)
    _show_next(folder)


def _show_commands(day: list[TypedCommand], zone: tzinfo) -> None:
    print(f"A day on the simulated cluster {CLUSTER}, where alice has an account physics and bob has chem:\n")
    for typed in day:
        print(f"{local_text(typed.time, zone)[11:16]}  {typed.user}$ {typed.command}")
        if typed.reply:
            print(f"       {typed.reply}")


def _show_next(folder: Path) -> None:
    print("\nTry next:\n")
    programs = Path(sys.argv[0]).absolute().parent
    if Path(sys.argv[0]).parent.name and str(programs) not in os.get_exec_path():
        print(f"  export PATH={shlex.quote(str(programs))}:$PATH")
    print(f"  export PBSLIFE_STORE={shlex.quote(str(folder / STORE))}")
    for command, what in NEXT_STEPS:
        print(f"  {command:<46}# {what}")
