"""Writes what the fold produced into the history's tables."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, Delete, Table, exists

from pbslife.history.joins import IS_RUN_KEPT
from pbslife.history.model import Folded
from pbslife.history.tables import ALTERATIONS, JOBS, OCCURRENCES, RESERVATIONS, RUNS
from pbslife.store.database import batches
from pbslife.store.stream import starts_with
from pbslife.store.tables.events import events
from pbslife.store.tables.history import alterations, jobs, occurrences, reservations, runs

_JOB_KEYS = (jobs.c.id, runs.c.job_id)
_RESERVATION_KEYS = (reservations.c.id, occurrences.c.reservation_id, alterations.c.reservation_id)
IS_LIVE_BY_ITSELF = (jobs.c.ended_at.is_(None), jobs.c.array_id.is_not(None), jobs.c.is_like_array.is_(None))
"""Picks the live subjobs for which their array's row does not stand. They have an index of their own."""


def write(connection: Connection, cluster: str, new: Folded, stale: Collection[str]) -> None:
    """Replace the rows of the `stale` subjects with the `new` ones."""
    for keys, is_job in ((_JOB_KEYS, True), (_RESERVATION_KEYS, False)):
        for batch in batches(subject for subject in stale if subject[0].isdigit() == is_job):
            for key in keys:
                connection.execute(_delete(key.table).where(key.in_(batch), key.table.c.cluster == cluster))
    JOBS.insert(connection, new.jobs)
    RUNS.insert(connection, new.runs)
    RESERVATIONS.insert(connection, new.reservations)
    OCCURRENCES.insert(connection, new.occurrences)
    ALTERATIONS.insert(connection, new.alterations)


def _delete(table: Table) -> Delete:
    return runs.delete().where(~IS_RUN_KEPT) if table is runs else table.delete()


def subjobs_of(cluster: str, array_id: str) -> tuple[ColumnElement[bool], ...]:
    return (
        starts_with(jobs.c.id, array_id.partition("]")[0]),
        jobs.c.array_id == array_id,
        jobs.c.cluster == cluster,
    )


def has_live_jobs(connection: Connection, after: str, last: str) -> bool:
    """Among the ids above `after` and up to `last`."""
    live = exists().where(jobs.c.id > after, jobs.c.id <= last, jobs.c.ended_at.is_(None))
    return bool(connection.scalar(live.select()))


def delete_orphans(connection: Connection, after: str, last: str | None) -> None:
    """Delete the rows, with ids above `after` and up to `last`, that no event accounts for."""
    for key in (*_JOB_KEYS, *_RESERVATION_KEYS):
        has_events = exists().where(events.c.subject == key, events.c.cluster == key.table.c.cluster)
        orphans = _delete(key.table).where(key > after, ~has_events)
        if key.table is jobs:
            orphans = orphans.where(jobs.c.array_id.is_(None), jobs.c.subjobs.is_(None))
        connection.execute(orphans if last is None else orphans.where(key <= last))
