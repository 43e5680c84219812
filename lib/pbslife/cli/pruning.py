"""`pbslife store prune`."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from pbslife.cli.common import StoreOption, TimezoneOption, remark
from pbslife.config import load_config
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import printable
from pbslife.outputs.progress import progress_bar
from pbslife.outputs.words import counted
from pbslife.sources.archive import ArchiveWriter
from pbslife.store.clusters import all_clusters
from pbslife.store.database import Store
from pbslife.times import local_text, parse_time
from pbslife.upkeep.pruning import removal
from pbslife.upkeep.pruning.choice import Reason, Scope
from pbslife.upkeep.upgrade import open_store


def prune(
    before: Annotated[
        str, typer.Option("--before", metavar="DATE", help="Prune what had ended before this time.")
    ],
    archive: Annotated[
        Path | None,
        typer.Option(
            "--archive",
            metavar="FILE.gz",
            help="A new file for what is removed. By default it is beside a SQLite store, or in your home.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go and what is spared, and change nothing.")
    ] = False,
    store: StoreOption = None,
    cluster: Annotated[
        str | None, typer.Option("--cluster", metavar="NAME", help="Needed if the store has several.")
    ] = None,
    timezone: TimezoneOption = None,
) -> None:
    """Move old events and the detail of old jobs to an archive. No total or charge changes."""
    config = load_config(store=store, cluster=cluster, timezone=timezone)
    moment = parse_time(before, config.zone)
    when = local_text(moment, config.zone) if moment > 0 else before
    if moment > time.time():
        raise PbslifeError(f"{when} is in the future; give --before a time that has passed")
    with open_store(config.store_location) as opened:
        scope = Scope(before=moment, cluster=_cluster(opened, config.cluster))
        with (
            _new_archive(archive or _default_archive(opened)) as writer,
            progress_bar("Pruning") as show,
        ):
            done = removal.prune(opened, scope, None if dry_run else writer, show)
    what = f"{counted(done.events, 'event')} and the detail of {counted(done.jobs, 'job')} from before {when}"
    if not done.events:
        print(f"There is nothing to prune from before {when}.")
    elif dry_run:
        print(f"Would prune {what}. Nothing is changed.")
    else:
        print(f"Pruned {what}.")
        print(printable(f"They are in {writer.path}, from which `pbslife import` brings them back."))
    if done.spared:
        print("Events from before then that are spared:")
        print(*(f"{done.spared[one]:>11,}  {one}" for one in Reason if done.spared[one]), sep="\n")


@contextmanager
def _new_archive(path: Path) -> Iterator[ArchiveWriter]:
    """What a stopped command leaves looks like rubbish, but this file is the only copy of its events."""
    with closing(ArchiveWriter(path)) as writer:
        try:
            yield writer
        except BaseException:
            if writer.is_made:
                remark(
                    "pbslife", f"the prune stopped early. Keep {writer.path}: it has what was removed so far"
                )
            raise


def _cluster(store: Store, named: str | None) -> str | None:
    """Each of a shared store's clusters may have its own admins, so no prune is of several."""
    with store.read() as connection:
        names = sorted(status.name for status in all_clusters(connection))
    if named is None and len(names) > 1:
        raise PbslifeError(f"the store has the clusters {', '.join(names)}; choose one with --cluster")
    if named is not None and named not in names:
        raise PbslifeError(f"the store has no cluster {named}; it has {', '.join(names) or 'none'}")
    return named or next(iter(names), None)


def _default_archive(store: Store) -> Path:
    folder = Path(store.location).parent if store.is_sqlite else Path.home()
    label = time.strftime("pbslife-pruned-%Y%m%d-%H%M%S")
    while (path := folder / f"{label}.jsonl.gz").exists():
        label += "a"
    return path
