"""Applies a job's holds and reasons for waiting, once its records have been folded.

These events have no place among the records, and change nothing that the records decide.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from pbslife.events import reasons, types
from pbslife.events.model import STAMP_LAG_SECONDS, Event, hook_data
from pbslife.history import model
from pbslife.history.jobs import JobFold
from pbslife.history.model import Job


class Conditions(NamedTuple):
    holds: str = ""
    waiting_for: str | None = None
    runs: int = 0
    """How many runs the job had had when it was seen waiting."""


def split(events: list[Event]) -> tuple[list[Event], list[Event]]:
    """Returns the events that the fold orders, and the conditions."""
    conditions = [event for event in events if event.type in types.CONDITIONS]
    return [
        event for event in events if event.type not in types.CONDITIONS
    ] if conditions else events, conditions


def by_job(events: Iterable[Event], jobs: Sequence[JobFold]) -> Iterator[tuple[JobFold, list[Event]]]:
    """Divide the events of one id among the jobs that have had it, which are given oldest first."""
    owners = [(_job_of(event, jobs), event) for event in _in_order(events)]
    for job in jobs:
        yield job, [event for its_job, event in owners if its_job is job]


def _in_order(events: Iterable[Event]) -> list[Event]:
    """By time. But what was collected came after all that was stored before it, even if the clock was set."""
    stored = sorted(events, key=attrgetter("seq"))
    reached = accumulate((event.time for event in stored), max)
    times = {one.id: latest if one.live else one.time for one, latest in zip(stored, reached, strict=True)}
    return sorted(stored, key=lambda event: times[event.id])


def _job_of(event: Event, jobs: Sequence[JobFold]) -> JobFold | None:
    ctime = hook_data(event).attributes.get("ctime")
    if named := next((job for job in jobs if str(job.ctime) == ctime), None):
        return named
    job = next((job for job in reversed(jobs) if job.ctime <= event.time + STAMP_LAG_SECONDS), None)
    if event.live:
        return job or next(iter(jobs), None)
    # An old log can tell of another user's job with this id, whose records were never imported.
    return job if job and event.time <= (job.ended_at or event.time) + STAMP_LAG_SECONDS else None


def after(events: Iterable[Event]) -> Conditions:
    found = Conditions()
    for event in events:
        data = hook_data(event)
        details = data.details
        if event.type == types.JOB_WAITING:
            found = found._replace(waiting_for=details["waiting_for"], runs=int(data.attributes["runs"]))
        elif event.type == types.JOB_HELD:
            found = Conditions(holds=reasons.hold_letters(found.holds + details["holds"]))
        else:
            found = found._replace(holds="".join(one for one in found.holds if one not in details["holds"]))
    return found


def show(row: Job, found: Conditions) -> None:
    """A reason from before the job's last start no longer counts."""
    if row.ended_at is None:
        row.holds = found.holds or None
        if row.state == model.QUEUED or row.subjobs:
            is_dependent = found.holds == "s" and reasons.awaits_jobs(row.depend)
            if found.holds:
                row.waiting_for = reasons.DEPENDENCY if is_dependent else reasons.HOLD
            elif found.runs == row.runs:
                row.waiting_for = found.waiting_for
