"""Keeps a pruned job as it was, until all of its events are back.

Its runs stand for it meanwhile. Folding only some of its events would give other runs, and so other charges.
So events about it are stored, but the fold passes over them. An array comes back whole, like any other job.
"""

import logging
import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from hashlib import blake2b
from math import inf
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, and_, bindparam, exists, func, select

from pbslife.events import types
from pbslife.events.model import STAMP_LAG_SECONDS, Event, is_outcome
from pbslife.history import arrays
from pbslife.history.joins import IS_RUN_KEPT
from pbslife.history.model import Run
from pbslife.history.parsed_events import logged_time, parse_events
from pbslife.history.tables import RUNS
from pbslife.store.database import batches, rows_among, select_fields
from pbslife.store.stream import digit_count, events_about, starts_with
from pbslife.store.tables.events import events as event_table
from pbslife.store.tables.history import runs
from pbslife.store.tables.pruning import pruned_jobs, pruned_records, prunings

SLACK_SECONDS = 86400
"""How far before its job's ctime an event may be stamped, as by a log that was read in the wrong zone."""

_DIGEST_BYTES = 6
_NUMBER = struct.Struct(f">{_DIGEST_BYTES}sQ?")
_ANY_PRUNING = select(prunings.c.number).limit(1)

log = logging.getLogger(__name__)


class PrunedJob(NamedTuple):
    """A job, an array, or a subjob that had events."""

    id: str
    cluster: str
    ctime: int
    until: int
    """The time of its last event, or of its array's. All that is pruned together comes back together."""
    group: str | None
    numbers: bytes
    """For each of its events, a digest of its id, its number, and whether it was collected."""

    def numbered(self) -> dict[bytes, tuple[int, bool]]:
        return {digest: (seq, live) for digest, seq, live in _NUMBER.iter_unpack(self.numbers)}


class Returned(NamedTuple):
    events: list[Event]
    """The offered events that pruning had removed, each with the number that it had."""
    completed: list[Event]
    """The stored events of the jobs that are now whole again, and so are to be folded."""
    arrays: Set[tuple[str, str]]
    """The cluster and id of each array that is whole again. Its subjobs' events are too many to return."""
    is_about_pruned: bool
    """Whether any offered event has the id of a job that was pruned."""


def numbers_of(own: Iterable[Event]) -> bytes:
    return b"".join(_NUMBER.pack(_digest(event.id), event.seq, event.live) for event in own)


def _digest(event_id: bytes) -> bytes:
    """No part of the id would do: equal records at different times have ids that end alike."""
    return blake2b(event_id, digest_size=_DIGEST_BYTES).digest()


def head_of(subject: str) -> str:
    """The id of a subjob's array. Any other id is its own head."""
    return found[0] if (found := arrays.array_of(subject)) else subject


def in_family(column: Column[Any], head: str) -> ColumnElement[bool]:
    number, brackets, server = head.partition("[]")
    if not brackets:
        return column == head
    return and_(starts_with(column, number + "["), column.endswith("]" + server, autoescape=True))


def take_back(connection: Connection, offered: Sequence[Event]) -> Returned:
    """Recognise pruned events among these new ones, and release each job that they make whole.

    They come back as they were, because the fold goes by their numbers where stamps leave doubt. Those
    numbers are also behind every reader, so no subscriber gets them twice.
    """
    known = _about(connection, offered)
    if not known:
        return Returned([], [], set(), is_about_pruned=False)
    numbers = {key: {k: v for job in jobs for k, v in job.numbered().items()} for key, jobs in known.items()}
    back, heads = [], set()
    for event in offered:
        key = event.cluster, event.subject or ""
        if number := numbers.get(key, {}).get(_digest(event.id)):
            back.append(event._replace(seq=number[0], live=number[1]))
            heads.add((event.cluster, head_of(key[1])))
    arriving = {event.seq for event in back}
    candidates = [job for key in sorted(heads) for job in known.get(key, ())]
    whole = [job for job in _with_all_events(connection, candidates, arriving) if "[]" not in job.id]
    whole_arrays = [
        job for job in candidates if "[]" in job.id and _is_array_whole(connection, job, arriving)
    ]
    returned = {event.id for event in back}
    late = [one for one in offered if one.live and is_outcome(one) and one.id not in returned]
    _warn_if_passed_over(connection, known, late)
    for array in whole_arrays:
        _release_array(connection, array)
    released = {(array.cluster, array.id) for array in whole_arrays}
    return Returned(back, _release(connection, whole), released, is_about_pruned=True)


def _warn_if_passed_over(
    connection: Connection, known: Mapping[tuple[str, str], list[PrunedJob]], late: list[Event]
) -> None:
    """A record with no ctime may be of a later job with the same id, which the stored events show."""
    heads = {head_of(str(event.subject)) for event in _of_pruned(known, late)}
    passed = {event.id for event in _of_pruned(known, [*events_about(connection, heads), *late])}
    for subject in sorted({str(event.subject) for event in late if event.id in passed}):
        log.warning("%s was pruned, so its new record counts only once its archive is imported", subject)


def foldable(connection: Connection, events: list[Event]) -> list[Event]:
    """These events, without those of pruned jobs."""
    passed = {event.id for event in _of_pruned(_about(connection, events), events)}
    return [event for event in events if event.id not in passed] if passed else events


def kept_runs(connection: Connection, cluster: str, beside: Iterable[Run]) -> list[Run]:
    """The pruned runs that share an id with these. Without them, the bank would reverse their charges."""
    if connection.scalar(_ANY_PRUNING) is None:
        return []
    query = RUNS.select().where(runs.c.cluster == cluster, IS_RUN_KEPT).order_by(*runs.primary_key)
    ids = {run.job_id for run in beside}
    return [
        run for some in batches(ids) for run in RUNS.all(connection, query.where(runs.c.job_id.in_(some)))
    ]


def pruned_among(connection: Connection, ids: Iterable[bytes], subjects: Iterable[str]) -> set[bytes]:
    """Those of the events with these ids that were pruned with one of these jobs."""
    rows = rows_among(connection, pruned_jobs.c.id, subjects, *pruned_jobs.c[PrunedJob._fields])
    digests = {digest for row in rows for digest in PrunedJob._make(row).numbered()}
    return {one for one in ids if _digest(one) in digests}


def count_incomplete(connection: Connection) -> int:
    """How many pruned jobs and arrays have some events in the store."""
    own = event_table.c.subject == pruned_jobs.c.id, event_table.c.cluster == pruned_jobs.c.cluster
    in_time = event_table.c.time.between(pruned_jobs.c.ctime - SLACK_SECONDS, pruned_jobs.c.until)
    digits = digit_count(pruned_jobs.c.id)
    family = func.substr(pruned_jobs.c.id, 1, digits), pruned_jobs.c.cluster, pruned_jobs.c.until
    incomplete = select(*family).where(exists().where(*own, in_time)).distinct().subquery()
    return connection.scalar(select(func.count()).select_from(incomplete)) or 0


def _about(connection: Connection, events: Iterable[Event]) -> dict[tuple[str, str], list[PrunedJob]]:
    """The pruned jobs that have the ids of these events' jobs and arrays, by cluster and id."""
    found = defaultdict(list)
    if connection.scalar(_ANY_PRUNING) is not None:
        ids = {event.subject for event in events if event.subject}
        ids |= set(map(head_of, ids))
        for row in rows_among(connection, pruned_jobs.c.id, ids, *pruned_jobs.c[PrunedJob._fields]):
            found[row.cluster, row.id].append(PrunedJob._make(row))
    return dict(found)


def _of_pruned(known: Mapping[tuple[str, str], list[PrunedJob]], events: Iterable[Event]) -> Iterator[Event]:
    """Ids wrap, so an event is of a pruned job by its ctime or, with none, if no later job had begun."""
    families = defaultdict(list)
    for event in events if known else ():
        key = event.cluster, head_of(event.subject or "")
        if key in known and event.type.startswith(types.JOB_PREFIX):
            families[key].append(event)
    for key, own in families.items():
        dated = [
            (event, None if event.record == "a" else logged_time(fields.get("ctime")))
            for event, fields in parse_events(own)
        ]
        beginnings = {ctime or event.time for event, ctime in dated if ctime or event.record == "Q"}
        for job in known[key]:
            next_job = min((at for at in beginnings if at > job.until), default=inf)
            first, end = job.ctime - SLACK_SECONDS, max(job.until + 1, next_job - STAMP_LAG_SECONDS)
            yield from (
                event
                for event, ctime in dated
                if (first <= ctime <= job.until if ctime else first <= event.time < end)
            )


def _with_all_events(
    connection: Connection, jobs: Sequence[PrunedJob], arriving: Collection[int]
) -> list[PrunedJob]:
    awaited = [{seq for seq, _ in job.numbered().values() if seq not in arriving} for job in jobs]
    rows = rows_among(connection, event_table.c.seq, set().union(*awaited), event_table.c.seq)
    stored = {row.seq for row in rows}
    return [job for job, numbers in zip(jobs, awaited, strict=True) if numbers <= stored]


def _is_array_whole(connection: Connection, array: PrunedJob, arriving: Collection[int]) -> bool:
    """It looks at the last ids first, which an archive has last."""
    family = select_fields(pruned_jobs, PrunedJob).filter_by(cluster=array.cluster, until=array.until)
    family = family.where(in_family(pruned_jobs.c.id, array.id)).order_by(pruned_jobs.c.id.desc())
    with connection.execute(family.execution_options(yield_per=500)) as rows:
        pages = batches(map(PrunedJob._make, rows), 500)
        return all(_with_all_events(connection, page, arriving) == page for page in pages)


def _release(connection: Connection, whole: Sequence[PrunedJob]) -> list[Event]:
    """Forget that these jobs were pruned, and return their stored events."""
    keys = [{"job": job.id, "at": job.cluster, "made": job.ctime, "last": job.until} for job in whole]
    for statement in (
        runs.delete().filter_by(job_id=bindparam("job"), job_ctime=bindparam("made")),
        pruned_jobs.delete().filter_by(id=bindparam("job"), ctime=bindparam("made")),
        pruned_records.delete().filter_by(subject=bindparam("job"), until=bindparam("last")),
    ):
        for some in batches(keys):
            connection.execute(statement.filter_by(cluster=bindparam("at")), some)
    own = {(job.cluster, job.id) for job in whole}
    rows = rows_among(
        connection, event_table.c.subject, {job.id for job in whole}, *event_table.c[Event._fields]
    )
    return [Event._make(row) for row in rows if (row.cluster, row.subject) in own]


def _release_array(connection: Connection, array: PrunedJob) -> None:
    """Its runs stay until its subjobs are folded again, so that the bank hears only of those that differ."""
    for column in (pruned_jobs.c.id, pruned_records.c.subject):
        own = column.table.delete().filter_by(cluster=array.cluster, until=array.until)
        connection.execute(own.where(in_family(column, array.id)))
