"""Writes what the fold produced into the history's tables."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from sqlalchemy import BigInteger, ColumnElement, Connection, Delete, Table, cast, exists, func, select

from pbslife.history import arrays, conditions
from pbslife.history.arrays import SubjobTotals
from pbslife.history.fold import Fold
from pbslife.history.model import Job
from pbslife.history.pruned import IS_RUN_KEPT
from pbslife.history.tables import ALTERATIONS, JOB_USAGE_COLUMNS, JOBS, OCCURRENCES, RESERVATIONS, RUNS
from pbslife.store.database import batches
from pbslife.store.stream import starts_with
from pbslife.store.tables.events import events
from pbslife.store.tables.history import alterations, jobs, occurrences, reservations, runs

_JOB_KEYS = (jobs.c.id, runs.c.job_id)
_RESERVATION_KEYS = (reservations.c.id, occurrences.c.reservation_id, alterations.c.reservation_id)
_SUMMED = ("runs", "run_seconds", "cput_seconds", *JOB_USAGE_COLUMNS.values())


def write(
    connection: Connection,
    cluster: str,
    result: Fold,
    stale: Collection[str],
    whole_arrays: Collection[str],
    touched_arrays: Collection[str],
) -> None:
    """Replace the rows of the `stale` subjects with `result`, and add the arrays' rows to `result`."""
    for keys, is_job in ((_JOB_KEYS, True), (_RESERVATION_KEYS, False)):
        for batch in batches(subject for subject in stale if subject[0].isdigit() == is_job):
            for key in keys:
                connection.execute(_delete(key.table).where(key.in_(batch), key.table.c.cluster == cluster))
    for array_id in whole_arrays:
        connection.execute(jobs.delete().where(*subjobs_of(cluster, array_id)))
    JOBS.insert(connection, result.rows.jobs)
    RUNS.insert(connection, result.rows.runs)
    RESERVATIONS.insert(connection, result.rows.reservations)
    OCCURRENCES.insert(connection, result.rows.occurrences)
    ALTERATIONS.insert(connection, result.rows.alterations)
    for shared, indices in result.eventless_subjobs(whole_arrays):
        JOBS.insert(connection, _numbered(shared, indices))

    summaries = [
        row for array_id in touched_arrays for row in _array_rows(connection, cluster, array_id, result)
    ]
    for batch in batches(touched_arrays):
        connection.execute(jobs.delete().where(jobs.c.id.in_(batch), jobs.c.cluster == cluster))
    JOBS.insert(connection, summaries)
    result.rows.jobs.extend(summaries)


def _delete(table: Table) -> Delete:
    return runs.delete().where(~IS_RUN_KEPT) if table is runs else table.delete()


def _numbered(subjob: Job, indices: Iterable[int]) -> Iterator[Job]:
    """Yield the same object with each index in turn. An array can have a million, too many to copy."""
    array_id = subjob.id
    for index in indices:
        subjob.id, subjob.array_index = arrays.subjob_id(array_id, index), index
        yield subjob


def subjobs_of(cluster: str, array_id: str) -> tuple[ColumnElement[bool], ...]:
    return (
        starts_with(jobs.c.id, array_id.partition("]")[0]),
        jobs.c.array_id == array_id,
        jobs.c.cluster == cluster,
    )


def _array_rows(connection: Connection, cluster: str, array_id: str, result: Fold) -> list[Job]:
    query = select(
        jobs.c.ctime,
        jobs.c.state,
        func.count().label("subjobs"),
        func.min(jobs.c.started_at).label("started_at"),
        *(func.max(jobs.c[name]).label(name) for name in ("ended_at", "exit_status", "used_memory_bytes")),
        *(cast(func.sum(jobs.c[name]), BigInteger).label(name) for name in _SUMMED),
    )
    totals: dict[int, list[SubjobTotals]] = defaultdict(list)
    grouped = query.where(*subjobs_of(cluster, array_id)).group_by(jobs.c.ctime, jobs.c.state)
    for sums in map(dict, connection.execute(grouped).mappings()):
        ctime, usage = sums.pop("ctime"), {name: sums.pop(key) for name, key in JOB_USAGE_COLUMNS.items()}
        totals[ctime].append(SubjobTotals(usage=usage, **sums))
    own = {array.ctime: array.rows()[0] for array in result.arrays.get(array_id, ())}
    for ctime in totals:
        if ctime not in own or own[ctime].user is None:
            # No record describes the array, as in TORQUE, so its first described subjob does.
            first = JOBS.select().where(*subjobs_of(cluster, array_id), jobs.c.ctime == ctime)
            first = first.order_by(jobs.c.user.is_(None), jobs.c.array_index).limit(1)
            subjob = JOBS.read(connection.execute(first).one())
            own[ctime] = replace(subjob, id=array_id, array_id=None, array_index=None)
    found = [arrays.array_row(row, totals[ctime]) for ctime, row in own.items()]
    for row in found:
        row.holds = row.waiting_for = None
        conditions.show(row, result.conditions.get((array_id, row.ctime), conditions.Conditions()))
    return found


def delete_orphans(connection: Connection, after: str, last: str | None) -> None:
    """Delete the rows, with ids above `after` and up to `last`, that no event accounts for."""
    for key in (*_JOB_KEYS, *_RESERVATION_KEYS):
        has_events = exists().where(events.c.subject == key, events.c.cluster == key.table.c.cluster)
        orphans = _delete(key.table).where(key > after, ~has_events)
        if key.table is jobs:
            orphans = orphans.where(jobs.c.array_id.is_(None), jobs.c.subjobs.is_(None))
        connection.execute(orphans if last is None else orphans.where(key <= last))
