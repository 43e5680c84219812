"""Makes a large import quicker: its second process folds new jobs while the first is storing.

A job that the store does not have yet needs no earlier events, so it can be folded with no store at hand.
A test holds that the result is the same either way. docs/measurements.md has what it saves.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from pbslife.events import types
from pbslife.events.model import Event
from pbslife.history.fold import Fold, fold_job
from pbslife.history.model import Folded
from pbslife.history.parsed_events import Derived, in_order
from pbslife.history.tables import JOBS, RUNS
from pbslife.store.database import batches, insert_rows

_JOBS_BETWEEN_LOOKS = 100

Rows = list[tuple[str, tuple[Any, ...]]]
"""Each row's job id, and its `HistoryTable.values`. They cross between processes far faster than objects."""


@dataclass(kw_only=True)
class FoldedAhead:
    cluster: str
    jobs: Rows
    runs: Rows
    derived: dict[bytes, Derived]
    anomalies: dict[bytes, str]
    has_readers: bool = True
    """Whether anything will read the jobs and runs in the `Fold`. Only the bank does."""

    def job_ids(self, cluster: str) -> set[str]:
        return {job_id for job_id, _ in self.jobs} if cluster == self.cluster else set()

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


def fold_ahead(events: Sequence[Event], is_time_up: Callable[[], bool]) -> FoldedAhead:
    """Fold the first cluster's jobs, apart from arrays, for as long as there is time."""
    cluster = events[0].cluster if events else ""
    jobs: dict[str, list[Event]] = {}
    for event in events:
        if event.subject and event.cluster == cluster and event.type.startswith(types.JOB_PREFIX):
            jobs.setdefault(event.subject, []).append(event)
    result = Fold()
    ahead = FoldedAhead(cluster=cluster, jobs=[], runs=[], derived=result.derived, anomalies=result.anomalies)
    for some in batches(jobs.items(), _JOBS_BETWEEN_LOOKS):
        if is_time_up():
            break
        for job_id, own in some:
            # If its first record here is not a Q, the store probably has earlier ones.
            if own[0].record == "Q" and "[" not in job_id:
                fold_job(result, job_id, in_order(own))
        ahead.jobs += [(job.id, JOBS.values(job)) for job in result.rows.jobs]
        ahead.runs += [(run.job_id, RUNS.values(run)) for run in result.rows.runs]
        result.rows = Folded()
    return ahead
