"""Carries out an erasure, in stages. After an interruption at any point, it is simply run again."""

import time
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Connection, select

from pbslife.events.erasing import words_in
from pbslife.store import clusters, erasures
from pbslife.store.compaction import compact
from pbslife.store.database import Store, save_row
from pbslife.store.erasures import Erasure
from pbslife.store.schema import metadata
from pbslife.store.tables import erasures as tables
from pbslife.upkeep.erasure import sweep
from pbslife.upkeep.erasure.planning import Plan, refuse_live, refuse_undelivered
from pbslife.upkeep.retirement import MAX_COLLECTOR_LAG_SECONDS

COLLECTOR_WAIT_SECONDS = 10


def erase_rows(store: Store, plan: Plan, show: sweep.Show) -> None:
    with store.write() as connection:
        refuse_live(connection, plan)
        refuse_undelivered(connection, plan.name)
        _begin(connection, plan.erasure, plan.name)
    if store.is_sqlite:
        erasures.extend_list(erasures.list_beside(Path(store.location)), [plan.erasure])
    _sweep(store, plan.erasure, plan.name, show)


def _begin(connection: Connection, erasure: Erasure, name: str | None) -> None:
    """From this commit on, new events are stored without the name."""
    save_row(connection, tables.erasures, erasure)
    connection.execute(tables.erased_files.delete().filter_by(pseudonym=erasure.pseudonym))
    sweep.begin(connection, erasure.eraser(name), erasure.erased_at)


def _sweep(store: Store, erasure: Erasure, name: str | None, show: sweep.Show) -> None:
    sweep.sweep_large(store, erasure.eraser(name), show)
    with store.write() as connection:
        sweep.end(connection, erasure.eraser(name))
        save_row(connection, tables.erasures, erasure._replace(stage=erasures.SWEPT))


def await_collectors(store: Store, erasure: Erasure) -> list[str]:
    """Gives running collectors time to clean their files. Returns the clusters where that is still due."""
    deadline = time.monotonic() + COLLECTOR_WAIT_SECONDS
    done = select(tables.erased_files.c.cluster).filter_by(pseudonym=erasure.pseudonym)
    while True:
        with store.read() as connection:
            cleaned = set(connection.scalars(done))
            seen = {one.name: one.seen_at for one in clusters.all_clusters(connection) if one.seen_at}
        due = sorted(seen.keys() - cleaned)
        is_running = any(abs(time.time() - seen[name]) < MAX_COLLECTOR_LAG_SECONDS for name in due)
        if not is_running or time.monotonic() > deadline:
            return due
        time.sleep(0.2)


def finish(store: Store) -> None:
    with store.read() as connection:
        swept = [one.pseudonym for one in erasures.all_erasures(connection) if one.stage == erasures.SWEPT]
    compact(store)
    with store.write() as connection:
        update = tables.erasures.update().filter_by(stage=erasures.SWEPT)
        connection.execute(
            update.where(tables.erasures.c.pseudonym.in_(swept)).values(stage=erasures.FINISHED)
        )


def erase_again(store: Store, listed: Sequence[Erasure]) -> None:
    """Does the erasures that a store lacks or has not finished. It finds the names by their digests."""
    with store.read() as connection:
        halfway = [one for one in erasures.all_erasures(connection) if one.stage != erasures.FINISHED]
        lacking = {one.pseudonym: one for one in (*halfway, *erasures.lacking(connection, listed))}
        due = sorted(lacking.values(), key=lambda one: one.erased_at)
        names = _names_in(connection, due) if due else {}
    for erasure in due:
        with store.write() as connection:
            _begin(connection, erasure, names.get(erasure.digest))
        _sweep(store, erasure, names.get(erasure.digest), lambda _done, _total: None)
    if due:
        finish(store)


def _names_in(connection: Connection, wanted: Sequence[Erasure]) -> dict[str, str]:
    names: dict[str, str] = {}
    for columns in filter(None, map(sweep.treated_columns, metadata.sorted_tables)):
        with connection.execute(select(*columns).execution_options(yield_per=2000)) as found:
            for rows in found.partitions():
                names |= erasures.names_among(wanted, words_in(text for row in rows for text in row if text))
                if all(one.digest in names for one in wanted):
                    return names
    return names
