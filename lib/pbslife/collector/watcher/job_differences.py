"""Compares the jobs of a survey with the history's. It changes nothing."""

from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from pbslife.collector.watcher.findings import Finding
from pbslife.collector.watcher.survey import OF_WAITING, Survey
from pbslife.events import data, types
from pbslife.events.model import Json
from pbslife.events.values import index_ranges
from pbslife.history import arrays, model
from pbslife.history.model import Job
from pbslife.history.rows import IS_LIVE_BY_ITSELF, subjobs_of
from pbslife.history.tables import JOBS
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.rules.resources import IN_CHUNKS
from pbslife.server.session import Attributes
from pbslife.store.database import batches
from pbslife.store.tables.history import jobs, runs

MOST_SUBJOBS = 20_000
"""How many of one array's subjobs a survey reports. A deleted range can have more than memory would hold."""

_COLUMNS = {
    "queue": "queue",
    "reserve_ID": "reservation_id",
    "euser": "user",
    "Account_Name": "account",
    "project": "project",
    "Resource_List.max_walltime": "max_walltime_seconds",
    "Resource_List.walltime": "walltime_seconds",
}
"""With `_AMOUNTS`, the attributes that bear on who pays and how much, and the history's names for them."""
_AMOUNTS = {RESOURCE_PREFIX + name: name for name in IN_CHUNKS}
_WHILE_ON_NODES = ("queue", "reserve_ID", "Resource_List.walltime")
_NOT_FOR_EVENTS = ("job_state", "substate", "mtime", "stime", "run_count", "schedselect", "resources_used")
_STATES = {"Q": model.QUEUED, "H": model.QUEUED, "W": model.QUEUED}
_STATES |= {"S": model.SUSPENDED, "U": model.SUSPENDED}
_FIRST = attrgetter("start")
_SUBSTATE_RUNNING = "42"


class LiveJob(NamedTuple):
    id: str
    ctime: int
    state: str
    queue: str | None
    array_id: str | None
    holds: str | None
    waiting_for: str | None
    runs: int


_SUMMARY = jobs.c[LiveJob._fields]


def state_shown(job: Attributes) -> str | None:
    """None while the job is starting, exiting or in transit, because its record may still be to come."""
    if job["job_state"] == "R" and job.get("substate") == _SUBSTATE_RUNNING:
        return model.RUNNING
    return _STATES.get(job["job_state"])


def is_decided(survey: Survey, job_id: str) -> bool:
    """Whether the job is in a steady state, so that it need not be compared again until it changes."""
    job = survey.jobs[job_id]
    return survey.is_settled(job) and ("[]" in job_id or state_shown(job) is not None)


class JobDifferences:
    """`watched_since` is when the server was first watched."""

    def __init__(self, connection: Connection, cluster: str, survey: Survey, watched_since: int) -> None:
        self._connection, self._cluster = connection, cluster
        self._survey, self._watched_since = survey, watched_since
        self._reservations = {one["queue"]: key for key, one in survey.reservations.items() if "queue" in one}
        is_listed_by_pbs = jobs.c.array_id.is_(None) | (jobs.c.state != model.QUEUED)
        self.live_jobs = self._live(
            jobs.c.cluster == cluster, jobs.c.is_like_array.is_(None), is_listed_by_pbs
        )
        """The history's live jobs, without the queued subjobs, which PBS does not list."""

    def differing(self) -> Iterator[Finding]:
        """A finding for each job on the server that the history lacks, or describes differently."""
        for ids in batches(self._survey.jobs):
            rows = JOBS.among(self._connection, "id", ids)
            own = (row for row in sorted(rows, key=lambda row: row.ctime) if row.cluster == self._cluster)
            latest = {row.id: row for row in own}
            for job_id in ids:
                if finding := self._compare(job_id, latest.get(job_id)):
                    yield finding

    def _compare(self, job_id: str, row: Job | None) -> Finding | None:
        shown = self._survey.jobs[job_id]
        is_array, is_subjob = "[]" in job_id, arrays.array_of(job_id) is not None
        state = None if is_array else state_shown(shown)
        if shown["job_state"] == "T" or not (is_array or state):
            return None
        attributes = {
            name: text for name, text in shown.items() if not name.startswith(_NOT_FOR_EVENTS + OF_WAITING)
        }
        # After qorder, the job's own reserve_ID names the reservation that it was in before.
        if reservation := self._reservations.get(shown["queue"]):
            attributes["reserve_ID"] = reservation
        details: Json = {"state": state} if state else {}
        if state in (model.RUNNING, model.SUSPENDED) and "stime" in shown:
            details["start"] = int(shown["stime"])
        is_recent = int(shown["ctime"]) > self._watched_since
        if row is None or not (is_subjob or row.ctime == int(shown["ctime"])):
            return Finding(types.JOB_FOUND, job_id, attributes, details, lacks_record=is_recent)
        has_other_state = state not in (None, row.state)
        if has_other_state and not self._survey.is_settled(shown):
            return None
        # A new select statement leaves behind the totals that it no longer names. They mean nothing.
        selected = shown.get("schedselect", "")
        totals = [key for key, name in _AMOUNTS.items() if name == "ncpus" or f"{name}=" in selected]
        names = _WHILE_ON_NODES if "start" in details else (*_COLUMNS, *totals)
        changes = _changes(row, attributes, sorted(["reserve_ID"] if is_subjob else names))
        if "start" in details and self._has_repeated_start(row, shown):
            changes["run_count"] = {"old": row.runs, "new": int(shown["run_count"]), "unset": False}
        if has_other_state:
            changes["state"] = {"old": row.state, "new": state, "unset": False}
        if changes or (is_array and self._lacks_subjobs(row, shown)):
            details |= {"changes": changes} if changes else {}
            return Finding(types.JOB_CHANGED, job_id, attributes, details, has_other_state and is_recent)
        return None

    def _has_repeated_start(self, row: Job, shown: Attributes) -> bool:
        """After a long stop, the server repeats a start record so late that it reads as a new run."""
        if not 0 < int(shown.get("run_count", 0)) < row.runs:
            return False
        own = select(runs.c.outcome).filter_by(cluster=row.cluster, job_id=row.id, job_ctime=row.ctime)
        return list(self._connection.scalars(own.order_by(runs.c.number)))[-2:-1] == [model.LOST]

    def _lacks_subjobs(self, row: Job, shown: Attributes) -> bool:
        """The history knows an array's indices only from its own records, which may be in an older log."""
        if (row.subjobs or 0) >= len(_Indices(shown.get("array_indices_submitted"))):
            return False
        remaining = _Indices(shown.get("array_indices_remaining"))
        own = select(jobs.c.array_index).where(*subjobs_of(self._cluster, row.id)).distinct()
        known = self._connection.scalars(own.execution_options(yield_per=1000))
        return sum(index in remaining for index in known) < len(remaining)

    def gone(self, ended_arrays: Container[str]) -> Iterator[LiveJob]:
        """The live jobs that the server does not have. An array stands for its queued subjobs.

        `ended_arrays` were reported gone before. Their subjobs that are still live are given one by one.
        """
        states, changed = self._survey.states, self._survey.jobs
        for job in self.live_jobs:
            if job.array_id:
                # A requeued subjob is not listed either, but `misplaced_subjobs` finds it in its array.
                if job.id not in states and job.array_id not in states:
                    yield job
            elif job.id in changed and int(changed[job.id]["ctime"]) != job.ctime:
                yield job  # Its id is another job's by now.
            elif job.id not in states:
                yield from self._live(*subjobs_of(self._cluster, job.id)) if job.id in ended_arrays else [job]

    def misplaced_subjobs(self) -> Iterator[tuple[LiveJob, bool]]:
        """The subjobs off the nodes whose state the history has wrong, each with whether it is queued.

        PBS writes no record when a range of queued ones is deleted, or when qrerun brings finished ones back.
        """
        states = self._survey.states
        left_nodes = {job.array_id for job in self.live_jobs if job.array_id and job.id not in states}
        for array_id, shown in self._survey.jobs.items():
            # A subjob that has failed to start too often is in no list, and PBS then holds its array.
            if "[]" not in array_id or ("stime" in shown and "s" in self._survey.holds.get(array_id, "")):
                continue
            queued = _Indices(shown.get("array_indices_remaining"))
            family = (*subjobs_of(self._cluster, array_id), jobs.c.ctime == int(shown["ctime"]))
            sums = select(func.count(), func.coalesce(func.sum(jobs.c.array_index), 0)).where(*family)
            known = self._connection.execute(sums.where(jobs.c.state == model.QUEUED)).one()
            rows = select(jobs.c.array_index, *_SUMMARY).where(*family)
            if tuple(known) == (len(queued), queued.total):
                if array_id not in left_nodes:
                    continue
                own = select(jobs.c.array_index, *_SUMMARY).filter_by(
                    cluster=self._cluster, array_id=array_id
                )
                rows = own.where(*IS_LIVE_BY_ITSELF, jobs.c.ctime == int(shown["ctime"]))
            with self._connection.execute(rows.execution_options(yield_per=1000)) as found:
                yield from islice(self._misplaced(found, queued), MOST_SUBJOBS)

    def _misplaced(self, rows: Iterable[Any], queued: Container[int]) -> Iterator[tuple[LiveJob, bool]]:
        for index, *row in rows:
            job, is_queued = LiveJob._make(row), index in queued
            agrees = job.state == model.QUEUED if is_queued else job.state not in model.LIVE_STATES
            if not agrees and job.id not in self._survey.states:
                yield job, is_queued

    def _live(self, *conditions: ColumnElement[bool]) -> list[LiveJob]:
        query = select(*_SUMMARY).where(*conditions, jobs.c.ended_at.is_(None))
        return list(map(LiveJob._make, self._connection.execute(query)))


def _changes(row: Job, shown: Mapping[str, str], names: Iterable[str]) -> Json:
    changes = {}
    for name in names:
        old = row.requested.get(_AMOUNTS[name]) if name in _AMOUNTS else getattr(row, _COLUMNS[name])
        new = data.attribute_value(name, shown.get(name))
        kept = model.indexable(shown.get(name)) if name in ("Account_Name", "project") else new
        if (old or None) not in (new or None, kept or None):
            changes[name] = {"old": old, "new": new, "unset": new is None}
    return changes


class _Indices:
    """Those that the server lists for an array, in ranges that do not overlap. There can be a million."""

    def __init__(self, text: str | None) -> None:
        self._ranges = sorted(filter(None, index_ranges(text or "") or ()), key=_FIRST)
        self.total = sum((part[0] + part[-1]) * len(part) // 2 for part in self._ranges)

    def __len__(self) -> int:
        return sum(map(len, self._ranges))

    def __contains__(self, index: Any) -> bool:
        place = bisect_right(self._ranges, index, key=_FIRST)
        return place > 0 and index in self._ranges[place - 1]
