"""Reads how jobs ended, and groups an array's subjobs by that."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import cast

from sqlalchemy import ScalarSelect, and_, case, exists, func, or_, select

from pbslife.events.model import STAMP_LAG_SECONDS
from pbslife.history.model import FINISHED, TERMINATED
from pbslife.history.queries.conditions import Condition
from pbslife.history.queries.jobs import RUN_OF_JOB
from pbslife.history.queries.model import JobRow
from pbslife.history.queries.outages import EndedRun, Outage, outages_of
from pbslife.history.why.endings import Ending, cause_of, node_failure
from pbslife.history.why.inquiry import Inquiry, is_job, is_subjob_of
from pbslife.history.why.wording import Cause, counted, when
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


@dataclass
class Group:
    """Subjobs with one cause."""

    count: int = 0
    indices: list[int] = field(default_factory=list)
    """The lowest few."""


class _Outages:
    """The outages during a job's life. Each host's are read once."""

    def __init__(self, inquiry: Inquiry, job: JobRow) -> None:
        self._of_hosts = cache(
            lambda hosts: outages_of(
                inquiry.connection, job["cluster"], hosts.split(), job["submitted_at"], None
            )
        )

    def that_ended(self, run: EndedRun, hosts: str | None) -> Outage | None:
        return next((one for one in self._of_hosts(hosts) if one.has_ended(run)), None) if hosts else None


def _causes(inquiry: Inquiry, job: JobRow, *which: Condition) -> Iterator[tuple[Ending, Cause]]:
    outages = _Outages(inquiry, job)
    statement = _ENDINGS.where(*which).order_by(jobs.c.id).execution_options(yield_per=1000)
    for end in map(Ending._make, inquiry.connection.execute(statement)):
        yield end, cause_of(end, outages.that_ended(cast(EndedRun, end), end.hosts), inquiry.zone)


def ending_of(inquiry: Inquiry, job: JobRow) -> Cause:
    ((_, cause),) = _causes(inquiry, job, *is_job(job))
    return cause


def failed_subjobs(inquiry: Inquiry, array: JobRow) -> dict[Cause, Group]:
    """The subjobs that have ended and not finished, the largest group first."""
    groups: dict[Cause, Group] = {}
    unfinished = jobs.c.ended_at.is_not(None), jobs.c.state != FINISHED
    for end, cause in _causes(inquiry, array, *is_subjob_of(array), *unfinished):
        group = groups.get(cause) or groups.setdefault(cause, Group())
        group.count += 1
        group.indices = sorted([*group.indices, end.array_index or 0])[:EXAMPLES]
    return dict(sorted(groups.items(), key=lambda item: (-item[1].count, item[1].indices)))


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
