"""Reads how jobs ended, and groups an array's subjobs by that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import cast

from sqlalchemy import ScalarSelect, and_, case, exists, false, func, or_, select

from pbslife.events.model import STAMP_LAG_SECONDS
from pbslife.history.arrays import subjob_id
from pbslife.history.joins import RUN_OF_JOB
from pbslife.history.model import FAILED, FINISHED, TERMINATED
from pbslife.history.queries.conditions import Condition, known_until
from pbslife.history.queries.model import JobRow
from pbslife.history.queries.outages import (
    HAS_ENDED_ITSELF,
    OWN_EXITS,
    EndedRun,
    Outage,
    has_ended_itself,
    outages_of,
)
from pbslife.history.why.endings import Ending, cause_of, node_failure
from pbslife.history.why.inquiry import Inquiry, is_job, is_subjob_of
from pbslife.history.why.wording import Cause, counted, when
from pbslife.store.stream import starts_with
from pbslife.store.tables.events import events
from pbslife.store.tables.history import jobs, occurrences, reservations, runs

EXAMPLES = 5
RESERVATION_SLACK_SECONDS = 30
"""A job that is told to stop takes its queue's kill_delay to do so, by default 10 s."""


def _record(letters: str, *conditions: Condition) -> ScalarSelect[str]:
    about = events.c.cluster == jobs.c.cluster, events.c.record.in_(list(letters)), *conditions
    first = select(events.c.body).where(*about).order_by(events.c.time, events.c.position).limit(1)
    return first.correlate(jobs).scalar_subquery()


_IN_ITS_LIFE = events.c.time.between(jobs.c.ctime, jobs.c.ended_at + STAMP_LAG_SECONDS)
_STOP = func.coalesce(
    *(_record("DA", events.c.subject == key, _IN_ITS_LIFE) for key in jobs.c["id", "array_id"])
)
_END = _record("E", events.c.subject == jobs.c.id, events.c.time >= jobs.c.ended_at - 60)
_ABOUT_THEN = jobs.c.ended_at - RESERVATION_SLACK_SECONDS, jobs.c.ended_at + RESERVATION_SLACK_SECONDS
_RESERVATION_ENDED = or_(
    *(
        exists()
        .where(key > jobs.c.queue + ".", key < jobs.c.queue + "/", key.table.c.cluster == jobs.c.cluster)
        .where(end.between(*_ABOUT_THEN))
        .correlate(jobs)
        for key, end in (
            (reservations.c.id, reservations.c.ended_at),
            (occurrences.c.reservation_id, occurrences.c.end),
        )
    )
)
_ENDINGS = select(
    *jobs.c["user", "array_index", "state", "exit_status", "memory_bytes", "walltime_seconds", "depend"],
    case((jobs.c.state == TERMINATED, _STOP)).label("stop_record"),
    case((jobs.c.state == TERMINATED, _RESERVATION_ENDED)).label("has_reservation_ended"),
    *runs.c["started_at", "ended_at", "outcome", "hosts", "seconds", "cput_seconds", "used_memory_bytes"],
    case((~jobs.c.exit_status.between(-27, 128) & (jobs.c.exit_status != -29), _END)).label("end_record"),
).select_from(jobs.outerjoin(runs, and_(RUN_OF_JOB, runs.c.number == jobs.c.runs)))
_LAST_RUN_ENDED_ITSELF = exists().where(RUN_OF_JOB, runs.c.number == jobs.c.runs, HAS_ENDED_ITSELF)
_EXITED_ITSELF = case(
    (
        (jobs.c.state == FAILED) & jobs.c.exit_status.between(OWN_EXITS[0], OWN_EXITS[-1]),
        _LAST_RUN_ENDED_ITSELF.correlate(jobs),
    ),
    else_=false(),
)
"""The cause of such a failure depends on nothing but the exit status."""


@dataclass
class Group:
    """Subjobs with one cause."""

    count: int = 0
    indices: list[int] = field(default_factory=list)
    """The lowest few."""

    def add(self, count: int, indices: Iterable[int]) -> None:
        self.count += count
        self.indices = sorted([*self.indices, *indices])[:EXAMPLES]


class _Outages:
    """The outages during a job's life. Each host's are read once."""

    def __init__(self, inquiry: Inquiry, job: JobRow) -> None:
        self._of_hosts = cache(
            lambda hosts: outages_of(
                inquiry.connection, job["cluster"], hosts.split(), job["submitted_at"], None
            )
        )

    def that_ended(self, run: EndedRun, hosts: str | None) -> Outage | None:
        if not hosts or has_ended_itself(run):
            return None
        return next((one for one in self._of_hosts(hosts) if one.has_ended(run)), None)


def _causes(inquiry: Inquiry, job: JobRow, *which: Condition) -> Iterator[tuple[Ending, Cause]]:
    outages = _Outages(inquiry, job)
    statement = _ENDINGS.where(*which).order_by(jobs.c.id).execution_options(yield_per=1000)
    for end in map(Ending._make, inquiry.connection.execute(statement)):
        yield end, cause_of(end, outages.that_ended(cast(EndedRun, end), end.hosts), inquiry.zone)


def ending_of(inquiry: Inquiry, job: JobRow) -> Cause:
    ((_, cause),) = _causes(inquiry, job, *is_job(job))
    return cause


def failed_subjobs(inquiry: Inquiry, array: JobRow, total: int) -> dict[Cause, Group]:
    """The `total` subjobs that have ended and not finished, the largest group first."""
    groups: dict[Cause, Group] = defaultdict(Group)
    unfinished = *is_subjob_of(array), jobs.c.ended_at.is_not(None), jobs.c.state != FINISHED
    for alike in _by_own_exit(inquiry, *unfinished):
        groups[_ending_of_subjob(inquiry, array, alike.indices[0])].add(alike.count, alike.indices)
    if _count(groups) < total:
        _add_others(inquiry, array, groups, total, *unfinished, ~_EXITED_ITSELF)
    return dict(sorted(groups.items(), key=lambda item: (-item[1].count, item[1].indices)))


def _count(groups: dict[Cause, Group]) -> int:
    return sum(group.count for group in groups.values())


def _ending_of_subjob(inquiry: Inquiry, array: JobRow, index: int) -> Cause:
    return ending_of(inquiry, array | {"id": subjob_id(array["id"], index)})


def _by_own_exit(inquiry: Inquiry, *which: Condition) -> Iterable[Group]:
    """The subjobs that gave each exit status."""
    read = select(jobs.c.exit_status, jobs.c.array_index).where(*which, _EXITED_ITSELF)
    found: dict[int, Group] = defaultdict(Group)
    rows = inquiry.connection.execute(read.execution_options(yield_per=1000))
    for batch in rows.partitions():
        for status, alike in groupby(batch, itemgetter(0)):
            indices = [index for _, index in alike]
            found[status].add(len(indices), indices)
    return found.values()


def _add_others(
    inquiry: Inquiry, array: JobRow, groups: dict[Cause, Group], total: int, *unfinished: Condition
) -> None:
    named = select(events.c.subject).where(starts_with(events.c.subject, array["id"].partition("]")[0]))
    has_records = jobs.c.id.in_(named.where(events.c.record.is_not(None)))
    for end, cause in _causes(inquiry, array, *unfinished, has_records):
        groups[cause].add(1, [end.array_index or 0])
    # Of the others there can be a million. Those that ended together did so for one cause.
    together = select(jobs.c.ended_at, func.count(), func.min(jobs.c.array_index).label("first"))
    together = together.where(*unfinished, ~has_records).group_by(jobs.c.ended_at).order_by("first")
    has_others = _count(groups) < total
    for ended_at, count, first in inquiry.connection.execute(together).all() if has_others else ():
        cause = _ending_of_subjob(inquiry, array, first)
        lowest = select(jobs.c.array_index).where(*unfinished, ~has_records, jobs.c.ended_at == ended_at)
        is_needed = len(groups[cause].indices) < EXAMPLES or first < groups[cause].indices[-1]
        indices = (
            inquiry.connection.scalars(lowest.order_by(jobs.c.array_index).limit(EXAMPLES))
            if is_needed
            else ()
        )
        groups[cause].add(count, indices)


def last_requeue(inquiry: Inquiry, job: JobRow) -> Cause | None:
    """Why a job had to begin again, if it did."""
    earlier = runs.c.ended_at.is_not(None) & ((runs.c.number < jobs.c.runs) | jobs.c.ended_at.is_(None))
    read = select(*runs.c["number", "started_at", "ended_at", "outcome", "exit_status", "hosts"])
    read = read.join_from(jobs, runs, RUN_OF_JOB).where(*is_job(job), earlier)
    run = inquiry.connection.execute(read.order_by(runs.c.number.desc()).limit(1)).first()
    if run is None:
        return None
    again = "PBS put the job back in the queue"
    times = f" That has happened {counted(run.number, 'time')}." if run.number > 1 else ""
    if outage := _Outages(inquiry, job).that_ended(cast(EndedRun, run), run.hosts):
        return Cause("requeued", f"{node_failure(outage, inquiry.zone)}, so {again} to start afresh.{times}")
    return Cause("requeued", f"At {when(run.ended_at, inquiry.zone)}, {again} to start afresh.{times}")


def lost_nodes(inquiry: Inquiry, job: JobRow) -> list[Cause]:
    """The nodes of a live job's present run that are down. PBS shows such a job as running for some time."""
    read = (
        select(runs.c.hosts).join_from(jobs, runs, RUN_OF_JOB).where(*is_job(job), runs.c.ended_at.is_(None))
    )
    hosts = {host for names in inquiry.connection.scalars(read) for host in (names or "").split()}
    now = known_until(inquiry.connection, job["cluster"])
    down = {
        outage.host: outage
        for outage in outages_of(inquiry.connection, job["cluster"], hosts, now, None)
        if outage.down and outage.down[-1][1] is None
    }
    return [
        Cause(
            "node_out",
            f"{node_failure(outage, inquiry.zone)}, and the job is on it.",
            "If the node stays down, PBS usually requeues or ends the job. If not, ask your help desk.",
        )
        for outage in list(down.values())[:EXAMPLES]
    ]
