"""Notices the holds that the server's log leaves out, and each new reason for which a job waits."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import Connection

from pbslife.collector.watcher.findings import Finding
from pbslife.collector.watcher.job_differences import LiveJob, state_shown
from pbslife.collector.watcher.survey import Survey
from pbslife.events import reasons, types
from pbslife.events.cloudevent import event_data
from pbslife.events.data import attribute_value
from pbslife.events.fields import record_fields
from pbslife.events.model import STAMP_LAG_SECONDS, Event, Json, hook_data
from pbslife.events.values import epoch
from pbslife.history.model import Job
from pbslife.history.statuses import JobStatus
from pbslife.history.tables import JOBS
from pbslife.server.session import Attributes
from pbslife.store.stream import events_about

REASONS_PER_SURVEY = 5000
"""All jobs can get a new reason at once. The rest wait for later surveys, so that records are not delayed."""
ARRAY_REPEAT_SECONDS = 600
"""Each start of a subjob voids its array's reason. A busy array would get a new event at every survey."""

_HELD_BY = re.compile(r"Job held by (\S{1,256}) on ")
_SUBSTATE_STAGE_FAILED = "37"
_WITHOUT_COMMENT = {
    reasons.START_TIME: "the time that it was told to wait for has not come",
    reasons.STAGE_IN: "its files could not be copied in",
    reasons.ROUTING: "no queue has taken it from its routing queue",
}
"""The reasons that are the server's own. The scheduler does not look at such a job."""
_NOT_CONSIDERED = "the scheduler has yet to consider it"


class _Shown(NamedTuple):
    status: JobStatus
    waiting_for: str | None
    eligible_at: int | None


class JobConditions:
    """Remembers what the server last showed, since a survey reads only the jobs that have changed."""

    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._shown: dict[str, _Shown] = {}

    def take(self, survey: Survey) -> list[JobStatus]:
        """Returns the statuses of the jobs that have changed."""
        changed = {key: _shown(self._cluster, key, job) for key, job in survey.jobs.items()}
        self._shown = {key: one for key, one in self._shown.items() if key in survey.states} | changed
        return [one.status for one in changed.values()]

    def differing(self, connection: Connection, survey: Survey, live: Iterable[LiveJob]) -> list[Finding]:
        first: list[Finding] = []
        later: list[Finding] = []
        other_holds = {}
        for job in live:
            shown = self._shown.get(job.id)
            if job.array_id or not shown or shown.status.job_ctime != job.ctime or job.id not in survey.holds:
                continue
            holds = reasons.hold_letters(survey.holds[job.id])
            if holds != (job.holds or ""):
                other_holds[job.id] = holds
            if not holds and shown.status.state in (None, job.state) and (waiting := _waiting(job, shown)):
                (later if job.waiting_for else first).append(waiting)
        waits = _without_repeats(connection, self._cluster, first + later, survey.time)
        return [*self._hold_changes(connection, other_holds), *waits[:REASONS_PER_SURVEY]]

    def _hold_changes(self, connection: Connection, holds: dict[str, str]) -> Iterator[Finding]:
        earlier = _hold_events(connection, self._cluster, holds)
        for job in JOBS.among(connection, "id", holds):
            shown = self._shown[job.id]
            if (job.cluster, job.ctime) == (self._cluster, shown.status.job_ctime):
                own = [event for event in earlier[job.id] if event.time + STAMP_LAG_SECONDS >= job.ctime]
                yield from _hold_findings(job, holds[job.id], shown, own)


def _shown(cluster: str, job_id: str, job: Attributes) -> _Shown:
    letter, comment = job["job_state"], job.get("comment") or None
    # PBS leaves an old estimate and an old comment on a job that no longer waits.
    waiting_for = estimate = None
    if letter == "W":
        waiting_for = (
            reasons.STAGE_IN if job.get("substate") == _SUBSTATE_STAGE_FAILED else reasons.START_TIME
        )
        estimate = epoch(job.get("Execution_Time"))
    elif letter == "Q" and job.get("queue_type") == "R":
        waiting_for = reasons.ROUTING
    elif letter in "QB":
        waiting_for, estimate = reasons.kind_of(comment or ""), epoch(job.get("estimated.start_time"))

    def used(resource: str) -> int | None:
        value = attribute_value(f"Resource_List.{resource}", job.get(f"resources_used.{resource}"))
        return value if letter in "RSU" and isinstance(value, int) else None

    status = JobStatus(
        cluster=cluster,
        job_id=job_id,
        job_ctime=int(job["ctime"]),
        state=None if "[]" in job_id else state_shown(job) or letter,
        comment=comment,
        estimated_start_at=estimate,
        elapsed_so_far_seconds=used("walltime"),
        cput_so_far_seconds=used("cput"),
        memory_so_far_bytes=used("mem"),
    )
    return _Shown(status, waiting_for, eligible_at=epoch(job.get("etime")))


def _waiting(job: LiveJob, shown: _Shown) -> Finding | None:
    kind, reason = shown.waiting_for, shown.status.comment
    if kind in _WITHOUT_COMMENT:
        reason = _WITHOUT_COMMENT[kind]
    elif kind is None and job.waiting_for in _WITHOUT_COMMENT:
        kind, reason = reasons.OTHER, _NOT_CONSIDERED
    if kind in (None, job.waiting_for):
        return None
    details: Json = {"waiting_for": kind, "reason": reason}
    if shown.status.estimated_start_at:
        details["estimated_start_at"] = shown.status.estimated_start_at
    return Finding(types.JOB_WAITING, job.id, {"ctime": str(job.ctime), "runs": str(job.runs)}, details)


def _without_repeats(connection: Connection, cluster: str, waits: list[Finding], now: int) -> list[Finding]:
    begun = {one.subject for one in waits if "[]" in one.subject and one.attributes["runs"] != "0"}
    rows = events_about(connection, begun)
    own = (event for event in rows if event.cluster == cluster and event.type in types.CONDITIONS)
    latest = {event.subject: event for event in sorted(own, key=lambda event: event.seq)}
    told = {
        subject: hook_data(event).details.get("waiting_for")
        for subject, event in latest.items()
        if abs(now - event.time) < ARRAY_REPEAT_SECONDS
    }
    return [one for one in waits if told.get(one.subject) != one.details["waiting_for"]]


def _hold_events(connection: Connection, cluster: str, ids: Collection[str]) -> dict[str, list[Event]]:
    """The holds and releases of these jobs, and the records that hint at one, in the order of storing."""
    found = defaultdict(list)
    for event in sorted(events_about(connection, ids), key=lambda event: event.seq):
        is_about_holds = event.type in (types.JOB_HELD, types.JOB_RELEASED) or hints_at_hold(event)
        if event.cluster == cluster and is_about_holds:
            found[str(event.subject)].append(event)
    return found


def _alters_holds(event: Event) -> bool:
    return event.type == types.JOB_ALTERED and "Hold_Types" in record_fields(event.body)


def hints_at_hold(event: Event) -> bool:
    """Whether a record may stand for a hold that the server's log leaves out."""
    if event.type == types.JOB_QUEUED:
        return record_fields(event.body).get("etime") == "0"
    return _alters_holds(event)


def _hold_findings(job: Job, holds: str, shown: _Shown, earlier: list[Event]) -> Iterator[Finding]:
    """One for each letter, since each can have its own cause."""
    before, comment = job.holds or "", shown.status.comment or ""
    altered = event_data(earlier[-1]) if earlier and _alters_holds(earlier[-1]) else None
    was_queued_on_hold = bool(earlier) and all(one.record == "Q" for one in earlier)
    # Only qhold writes this comment, and it names whoever was last.
    held_by = _HELD_BY.match(comment) if not before and len(holds) == 1 else None
    # A release may have let the job start before the survey, so it is dated as exactly as PBS allows.
    time, is_eligible = None, False
    if altered:
        time = earlier[-1].time
    elif was_queued_on_hold and not held_by:
        time = job.ctime
    elif earlier and not holds and (shown.eligible_at or 0) > earlier[-1].time:
        time, is_eligible = shown.eligible_at, True
    for letter in reasons.HOLD_NAMES:
        if (letter in holds) == (letter in before):
            continue
        is_set, requestor, details = letter in holds, None, {"holds": letter}
        if is_set and letter == "o" and (reason := reasons.bank_reason(comment)) is not None:
            details |= {"cause": reasons.BANK, "reason": reason}
        elif letter == "s" and reasons.awaits_jobs(job.depend):
            details["cause"] = reasons.DEPENDENCY
        elif altered:
            requestor = altered.get("requestor")
        elif is_set and held_by:
            requestor = held_by[1]
        elif is_set and was_queued_on_hold:
            requestor, details["cause"] = job.user if letter == "u" else None, reasons.SUBMISSION
        kind = types.JOB_HELD if is_set else types.JOB_RELEASED
        yield Finding(
            kind,
            job.id,
            {"ctime": str(job.ctime)},
            details,
            requestor=requestor,
            time=time,
            is_first_of_second=is_eligible,
        )
