"""The fold, which computes one cluster's jobs, runs and reservations from its events.

It is pure, and the same for live collection, import and rebuild. Neither the order of its input nor repeats
matter. It needs all the events of each job or reservation, and for a subjob also those of its array.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from pbslife.events import types
from pbslife.events.model import Event
from pbslife.history import arrays, conditions
from pbslife.history.conditions import Conditions
from pbslife.history.id_reuse import uses_of_id
from pbslife.history.jobs import JobFold
from pbslife.history.model import Folded, Job, Run
from pbslife.history.order import LONGEST_STEP_SECONDS
from pbslife.history.parsed_events import Derived, ParsedEvent, context_text, in_order
from pbslife.history.reservations import fold_reservations


@dataclass
class Fold:
    rows: Folded = field(default_factory=Folded)
    """The rows, except those of arrays and of subjobs that have no events. `history.rows` adds those."""
    derived: dict[bytes, Derived] = field(default_factory=dict)
    arrays: dict[str, list[JobFold]] = field(default_factory=dict)
    anomalies: dict[bytes, str] = field(default_factory=dict)
    conditions: dict[tuple[str, int], Conditions] = field(default_factory=dict)
    """Those of each job or array that has any, by its id and ctime."""

    def take_derived(self, job: JobFold) -> None:
        self.derived.update(job.derived())
        self.anomalies.update(job.anomalies)

    def take_conditions(self, events: list[Event], jobs: list[JobFold]) -> None:
        """Call it before `take_rows`, with all the jobs that have had the events' subject as their id."""
        self.derived.update({event.id: (event.type, None, None) for event in events})
        for job, own in conditions.by_job(events, jobs) if events else ():
            context = context_text({"user": job.owner} if job.owner else {})
            self.derived.update({event.id: (event.type, job.owner, context) for event in own})
            self.conditions[job.id, job.ctime] = conditions.after(own)

    def take_rows(self, job: Job, runs: list[Run]) -> None:
        if found := self.conditions.get((job.id, job.ctime)):
            conditions.show(job, found)
        self.rows.jobs.append(job)
        self.rows.runs.extend(runs)

    def add(self, other: "Fold") -> None:
        """Add the result of another cluster's fold to this one."""
        self.rows.add(other.rows)
        self.derived.update(other.derived)
        self.anomalies.update(other.anomalies)


def fold(events: Iterable[Event], subjob_ids: Iterable[str] = ()) -> Fold:
    """The subjobs with `subjob_ids` get their rows even if none of the events is theirs."""
    jobs: dict[str, list[Event]] = defaultdict(list)
    reservations: dict[str, list[Event]] = defaultdict(list)
    submissions: dict[int, Event] = {}
    for event in in_order(events):
        if event.subject is None:
            if event.type == types.RESERVATION_SUBMIT_REQUESTED:
                # If several requests have one position, PBS refused all but the last.
                latest = submissions.setdefault(event.position, event)
                submissions[event.position] = max(latest, event, key=lambda one: (one.time, one.seq))
        elif event.type.startswith(types.JOB_PREFIX):
            jobs[event.subject].append(event)
        elif event.type.startswith(types.RESERVATION_PREFIX):
            reservations[event.subject].append(event)

    result = Fold()
    jobs |= {job_id: [] for job_id in subjob_ids if job_id not in jobs}
    for job_id in sorted(jobs, key=lambda job_id: "[]" not in job_id):
        if subjob := arrays.array_of(job_id):
            _fold_subjob(result, job_id, jobs[job_id], *subjob)
        else:
            fold_job(result, job_id, jobs[job_id])
    for own in reservations.values():
        _fold_reservation(result, own, submissions)
    return result


def fold_job(result: Fold, job_id: str, events: list[Event]) -> None:
    events, noted = conditions.split(events)
    jobs = []
    for number, (ctime, parsed) in enumerate(uses_of_id(events)):
        job = JobFold(events[0].cluster, job_id, ctime)
        job.apply(parsed)
        result.take_derived(job)
        if not job.has_outcome:
            continue
        if number:
            result.anomalies.setdefault(parsed[0][0].id, "job id used again")
        jobs.append(job)
    result.take_conditions(noted, jobs)
    for job in jobs:
        if "[]" in job_id:
            result.arrays.setdefault(job_id, []).append(job)
        else:
            result.take_rows(*job.rows())


def _fold_subjob(result: Fold, job_id: str, events: list[Event], array_id: str, index: int) -> None:
    parents = {array.ctime: array for array in result.arrays.get(array_id, ())}
    expected = {at for at, array in parents.items() if any(index in part for part in arrays.indices(array))}
    own: dict[int, list[ParsedEvent]] = {ctime: [] for ctime in expected}
    # A subjob has no Q record to show that its id is used again, and its D record has no ctime.
    known = [at for at, array in parents.items() if "ctime" in array.fields] if len(parents) > 1 else []
    for ctime, parsed in uses_of_id(events, known):
        parent = arrays.parent_of(ctime, list(parents.values()))
        if parent is None and not any("ctime" in fields for _, fields in parsed):
            # The subjob is dated only by its stamp, which precedes its array if the clock was set back.
            parent = next((parents[at] for at in parents if 0 < at - ctime <= LONGEST_STEP_SECONDS), None)
        own.setdefault(parent.ctime if parent else ctime, []).extend(parsed)
    for ctime, parsed in own.items():
        array = parents.get(ctime)
        position = parsed[0][0].position if parsed else None
        job = (
            arrays.new_subjob(array, job_id, position) if array else JobFold(events[0].cluster, job_id, ctime)
        )
        job.apply(parsed)
        if array:
            arrays.follow_array(job, array)
        result.take_derived(job)
        if job.has_outcome or ctime in expected:
            result.take_rows(*arrays.subjob_rows(job, array, array_id, index))


def _fold_reservation(result: Fold, events: list[Event], submissions: dict[int, Event]) -> None:
    rows = {}
    for reservation in fold_reservations(events, submissions):
        result.derived.update(reservation.derived())
        if reservation.state is not None:
            found = reservation.rows()
            rows[found[0].ctime] = found
    for row, occurrences, alterations in rows.values():
        result.rows.reservations.append(row)
        result.rows.occurrences.extend(occurrences)
        result.rows.alterations.extend(alterations)
