"""The fold: from one cluster's events to its jobs, runs and reservations.

It is pure, and the same for live collection, import and rebuild. The order of its input does not matter,
and neither do repeats. It must be given all the events of each subject, and with a subjob's its array's.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from pbslife.events import types
from pbslife.events.model import Event
from pbslife.history import arrays
from pbslife.history.entries import Entry, Note, in_order
from pbslife.history.id_reuse import uses_of_id
from pbslife.history.jobs import JobFold
from pbslife.history.model import Folded, Job, Run
from pbslife.history.order import LONGEST_STEP_SECONDS
from pbslife.history.reservations import fold_reservations


@dataclass
class Fold:
    rows: Folded = field(default_factory=Folded)
    """Without the rows of arrays, and of subjobs that have no events."""
    notes: dict[bytes, Note] = field(default_factory=dict)
    arrays: dict[str, list[JobFold]] = field(default_factory=dict)
    heard: dict[tuple[str, int], set[int]] = field(default_factory=lambda: defaultdict(set))
    """For each array's id and ctime, the indices that have rows."""
    anomalies: dict[bytes, str] = field(default_factory=dict)

    def take_notes(self, job: JobFold) -> None:
        self.notes.update(job.notes())
        self.anomalies.update(job.anomalies)

    def take_rows(self, job: Job, runs: list[Run]) -> None:
        self.rows.jobs.append(job)
        self.rows.runs.extend(runs)

    def add(self, other: "Fold") -> None:
        """Take in the rows, notes and anomalies of another cluster."""
        self.rows.add(other.rows)
        self.notes.update(other.notes)
        self.anomalies.update(other.anomalies)

    def silent_subjobs(self, whole: Container[str]) -> Iterator[tuple[Job, Iterator[int]]]:
        """The `arrays.silent_subjobs` of those arrays whose subjobs' events were all given."""
        for array_id, folds in self.arrays.items():
            for array in folds if array_id in whole else ():
                yield arrays.silent_subjobs(array, self.heard[array_id, array.ctime])


def fold(events: Iterable[Event]) -> Fold:
    jobs: dict[str, list[Event]] = defaultdict(list)
    reservations: dict[str, list[Event]] = defaultdict(list)
    submissions: dict[int, Event] = {}
    for event in in_order(events):
        if event.subject is None:
            if event.type == types.RESERVATION_SUBMIT_REQUESTED:
                # Of several at one position, all but the last were refused.
                latest = submissions.setdefault(event.position, event)
                submissions[event.position] = max(latest, event, key=lambda one: (one.time, one.seq))
        elif event.type.startswith(types.JOB_PREFIX):
            jobs[event.subject].append(event)
        elif event.type.startswith(types.RESERVATION_PREFIX):
            reservations[event.subject].append(event)

    result = Fold()
    for job_id in sorted(jobs, key=lambda job_id: "[]" not in job_id):
        if subjob := arrays.array_of(job_id):
            _fold_subjob(result, job_id, jobs[job_id], *subjob)
        else:
            fold_job(result, job_id, jobs[job_id])
    for own in reservations.values():
        _fold_reservation(result, own, submissions)
    return result


def fold_job(result: Fold, job_id: str, events: list[Event]) -> None:
    for number, (ctime, entries) in enumerate(uses_of_id(events)):
        job = JobFold(events[0].cluster, job_id, ctime)
        job.apply(entries)
        result.take_notes(job)
        if not job.has_outcome:
            continue
        if number:
            result.anomalies.setdefault(entries[0][0].id, "job id used again")
        if "[]" in job_id:
            result.arrays.setdefault(job_id, []).append(job)
        else:
            result.take_rows(*job.rows())


def _fold_subjob(result: Fold, job_id: str, events: list[Event], array_id: str, index: int) -> None:
    parents = {array.ctime: array for array in result.arrays.get(array_id, ())}
    promised = {
        ctime for ctime, array in parents.items() if any(index in part for part in arrays.indices(array))
    }
    own: dict[int, list[Entry]] = {ctime: [] for ctime in promised}
    for ctime, entries in uses_of_id(events):
        parent = arrays.parent_of(ctime, list(parents.values()))
        if parent is None and not any("ctime" in fields for _, fields in entries):
            # Only its stamp dates it, and that is before its array was made if the clock has been set back.
            parent = next((parents[at] for at in parents if 0 < at - ctime <= LONGEST_STEP_SECONDS), None)
        own.setdefault(parent.ctime if parent else ctime, []).extend(entries)
    for ctime, entries in own.items():
        array = parents.get(ctime)
        position = entries[0][0].position if entries else None
        job = (
            arrays.new_subjob(array, job_id, position) if array else JobFold(events[0].cluster, job_id, ctime)
        )
        job.apply(entries)
        if array:
            arrays.follow_array(job, array)
        result.take_notes(job)
        if job.has_outcome or ctime in promised:
            result.take_rows(*job.rows(array_id, index))
            result.heard[array_id, ctime].add(index)


def _fold_reservation(result: Fold, events: list[Event], submissions: dict[int, Event]) -> None:
    rows = {}
    for reservation in fold_reservations(events, submissions):
        result.notes.update(reservation.notes())
        if reservation.state is not None:
            found = reservation.rows()
            rows[found[0].ctime] = found
    for row, occurrences, alterations in rows.values():
        result.rows.reservations.append(row)
        result.rows.occurrences.extend(occurrences)
        result.rows.alterations.extend(alterations)
