"""Makes a large import quicker: its second process folds new jobs while the first is storing.

A job that the store does not have yet needs no earlier events, so it can be folded with no store at hand.
A test holds that the result is the same either way. docs/measurements.md has what it saves.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from pbslife.events import types
from pbslife.events.model import Event
from pbslife.history.fold import Fold, fold_job
from pbslife.history.ordinary_jobs import ordinary_rows
from pbslife.history.parsed_events import Derived, in_order
from pbslife.history.tables import JOBS, RUNS
from pbslife.store.database import batches, insert_rows

_JOBS_A_PART = 100

Rows = list[tuple[str, tuple[Any, ...]]]
"""Each row's job id, and its `HistoryTable.values`. They cross between processes far faster than objects."""


@dataclass(kw_only=True)
class FoldedAhead:
    cluster: str = ""
    jobs: Rows = field(default_factory=list)
    runs: Rows = field(default_factory=list)
    derived: dict[bytes, Derived] = field(default_factory=dict)
    anomalies: dict[bytes, str] = field(default_factory=dict)
    has_readers: bool = True
    """Whether anything will read the jobs and runs in the `Fold`. Only the bank does."""

    def fold(self, job_id: str, events: list[Event]) -> None:
        if not self._add_if_ordinary(job_id, events):
            result = Fold(derived=self.derived, anomalies=self.anomalies)
            fold_job(result, job_id, events)
            self.jobs += [(job_id, JOBS.values(job)) for job in result.rows.jobs]
            self.runs += [(job_id, RUNS.values(run)) for run in result.rows.runs]

    def _add_if_ordinary(self, job_id: str, events: list[Event]) -> bool:
        if not (ordinary := ordinary_rows(events)):
            return False
        job, runs = ordinary
        self.jobs.append((job_id, tuple(job.values())))
        for run in runs:
            self.runs.append((job_id, tuple(run.values())))
        for event in events:
            self.derived[event.id] = event.type, job["user"], None
        return True

    def add(self, part: "FoldedAhead") -> None:
        self.cluster = part.cluster
        self.jobs += part.jobs
        self.runs += part.runs
        self.derived |= part.derived
        self.anomalies |= part.anomalies

    def take_jobs(self, cluster: str, stored: Sequence[Event], new: Sequence[Event]) -> set[str]:
        """The jobs that need no other fold: the new ones, and the ordinary ones that have `stored` events."""
        if cluster != self.cluster:
            return set()
        folded, begun = {job_id for job_id, _ in self.jobs}, {event.subject for event in stored}
        going_on = (event for event in (*stored, *new) if event.subject in begun)
        return (folded - begun) | {
            job_id
            for job_id, own in _by_job(going_on, cluster).items()
            if job_id not in folded and self._add_if_ordinary(job_id, in_order(own))
        }

    def write(self, connection: Connection, job_ids: Container[str], result: Fold) -> None:
        """Store these jobs, and add them to `result`. What `result` says of an event stands."""
        jobs, runs = ([row for job_id, row in rows if job_id in job_ids] for rows in (self.jobs, self.runs))
        insert_rows(connection, JOBS.columns, jobs)
        insert_rows(connection, RUNS.columns, runs)
        if self.has_readers:
            result.rows.jobs += map(JOBS.read, jobs)
            result.rows.runs += map(RUNS.read, runs)
        result.anomalies |= {key: kind for key, kind in self.anomalies.items() if key not in result.derived}
        result.derived = self.derived | result.derived


def _by_job(events: Iterable[Event], cluster: str) -> dict[str, list[Event]]:
    """Leaves out arrays and their subjobs."""
    jobs = defaultdict(list)
    for event in events:
        if event.cluster == cluster and event.type.startswith(types.JOB_PREFIX):
            jobs[event.subject].append(event)
    return {job_id: own for job_id, own in jobs.items() if job_id and "[" not in job_id}


def folded_parts(events: Sequence[Event], done: Container[bytes] = ()) -> Iterator[FoldedAhead]:
    """Fold the first cluster's jobs, apart from arrays, a few at a time. `done` has ids of events to omit."""
    cluster = events[0].cluster if events else ""
    jobs = _by_job([event for event in events if event.id not in done] if done else events, cluster)
    for some in batches(jobs.items(), _JOBS_A_PART):
        part = FoldedAhead(cluster=cluster)
        for job_id, own in some:
            # If its first record here is not a Q, the store probably has earlier ones.
            if own[0].record == "Q":
                part.fold(job_id, in_order(own))
        yield part


def fold_ahead(events: Sequence[Event], begun: FoldedAhead | None = None) -> FoldedAhead:
    """Fold all that can be folded ahead, or all that `begun` still lacks."""
    ahead = begun or FoldedAhead()
    for part in folded_parts(events, ahead.derived):
        ahead.add(part)
    return ahead
