"""`pbslife store`."""

import time
from contextlib import suppress
from datetime import tzinfo
from pathlib import Path
from typing import Annotated

import typer

from pbslife.cli.common import ClusterOption, StoreOption, new_app
from pbslife.cli.erase import erase
from pbslife.cli.pruning import prune
from pbslife.config import load_config
from pbslife.errors import PbslifeError
from pbslife.history.updates import rebuild as rebuild_history
from pbslife.outputs.listing import printable
from pbslife.outputs.progress import progress_bar
from pbslife.server.pbs_server import local_server
from pbslife.store.copy import copy_store
from pbslife.upkeep.own_store import adopt_store
from pbslife.upkeep.repeating.wording import command, script
from pbslife.upkeep.restore import Lost, restore_store
from pbslife.upkeep.upgrade import open_store

app = new_app("Rebuild, copy, restore, prune or adopt the store, or erase a user.")

_MOST_STEPS_SHOWN = 100


@app.command()
def rebuild(store: StoreOption = None) -> None:
    """Derive jobs, runs and reservations from the events again. The bank's ledger is left alone."""
    with open_store(load_config(store=store).store_location) as opened, progress_bar("Rebuilding") as show:
        count = rebuild_history(opened, on_progress=show)
    print(f"Rebuilt the history from {count:,} events.")


@app.command()
def copy(
    target: Annotated[
        str, typer.Argument(help="A new SQLite file, or the URL of an empty PostgreSQL database.")
    ],
    store: StoreOption = None,
) -> None:
    """Copy the store, to move it to PostgreSQL or to back it up."""
    with open_store(load_config(store=store).store_location) as source, progress_bar("Copying") as show:
        location, rows = copy_store(source, target, show)
    print(f"Copied {rows['events']:,} events, {sum(rows.values()):,} rows in all, to {location}.")


@app.command()
def restore(
    backup: Annotated[
        str, typer.Argument(help="A file from `store copy`, or the URL of a database that holds a backup.")
    ],
    store: StoreOption = None,
) -> None:
    """Put a backup in the store's place. Stop the collectors first. The replaced store is kept."""
    config, server = load_config(store=store), None
    with suppress(PbslifeError):  # A store on PostgreSQL can be restored from any host.
        server = local_server()
    with progress_bar("Restoring"):
        done = restore_store(config, server, backup, int(time.time()))
    print(f"Restored {done.location} from a backup of {done.events:,} events.")
    if done.kept_as:
        print(f"The replaced store is kept as {done.kept_as}.")
    if done.lost is None:
        print(
            "The replaced store could not tell what is lost. Enter again what was done since the backup: "
            "deposits, corrections, transfers, accounts, members, limits, rates, policies, new tokens and "
            "imports. Give each deposit its first date with --start, since runs before an account's first "
            "deposit are not charged."
        )
    elif lines := _to_repeat(done.lost, done.steps_file, config.zone):
        print("Enter these again, before the collector starts:", *(f"  {line}" for line in lines), sep="\n")
    else:
        print("Nothing has to be entered again.")
    print("Start the collector. It reads again what has happened since the backup.")
    for archive in done.lost.archives if done.lost else ():
        print(printable(f"Once it has caught up, bring back what was pruned: pbslife import {archive}"))


def _to_repeat(lost: Lost, path: Path, zone: tzinfo) -> list[str]:
    if len(lost.steps) <= _MOST_STEPS_SHOWN:
        lines = list(script(path, enumerate(lost.steps, 1), zone))
    else:
        lines = [
            f"# {len(lost.steps):,} steps. To read them, or leave some out, see: {command(path)}",
            command(path, f"1-{len(lost.steps)}"),
        ]
    if lost.imported_events:
        lines.append(f"# {lost.imported_events:,} imported events: run pbslife import again")
    return list(map(printable, lines))


app.command()(prune)
app.command()(erase)


@app.command()
def adopt(store: StoreOption = None, cluster: ClusterOption = None) -> None:
    """Let this server's collector go on with a new store, without the old one's history and bank."""
    location, mode = adopt_store(load_config(store=store, cluster=cluster), local_server(), int(time.time()))
    print(f"The collector will now accept {location}, in which the bank's mode is {mode}.")
    print("Set up the bank before you start the collector, or it opens the gate and releases its holds.")
