"""Folds job arrays. Each subjob is a job of its own, and the array's row is computed from theirs.

A subjob has no Q record, and no record at all if it is deleted with others while queued. So it starts as a
copy of its array, and ends with the array at the latest.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from heapq import merge
from itertools import groupby
from typing import NamedTuple

from pbslife.events.fields import Fields
from pbslife.events.model import STAMP_LAG_SECONDS
from pbslife.events.values import index_ranges
from pbslife.history import model
from pbslife.history.jobs import JobFold
from pbslife.history.model import Job, Run
from pbslife.rules import resources
from pbslife.rules.resources import Amounts

_SUBJOB = re.compile(r"(\d+)\[(\d+)\](.*)")
_NOT_INHERITED = ("array_indices", "start", "end", "session", "Exit_status", "run_count")
_WALLTIME = "Resource_List.walltime"
_PRECEDENCE = (
    model.RUNNING,
    model.SUSPENDED,
    model.QUEUED,
    model.FAILED,
    model.TERMINATED,
    model.MOVED,
    model.FINISHED,
)


class SubjobTotals(NamedTuple):
    """The sums over an array's subjobs in one state."""

    state: str
    subjobs: int
    alike: int
    started_at: int | None
    ended_at: int | None
    exit_status: int | None
    """The highest exit status among them."""
    runs: int
    run_seconds: int
    usage: Amounts
    cput_seconds: int | None
    used_memory_bytes: int | None


def array_of(job_id: str) -> tuple[str, int] | None:
    """Return a subjob's array id and index, or None for any other job."""
    match = _SUBJOB.fullmatch(job_id) if "[" in job_id else None
    return (f"{match[1]}[]{match[3]}", int(match[2])) if match else None


def subjob_id(array_id: str, index: int) -> str:
    return array_id.replace("[]", f"[{index}]", 1)


def parent_of(ctime: int, arrays: Sequence[JobFold]) -> JobFold | None:
    """Find the array of a subjob with this ctime, which in some PBS versions is later than the array's."""
    for array in reversed(arrays):
        # TORQUE logs no ctime for an array. The stamp of its Q stands in, and can be a little late.
        if array.ctime <= ctime + (0 if "ctime" in array.fields else STAMP_LAG_SECONDS):
            is_over = array.ended_at is not None and array.ended_at < ctime
            return None if is_over else array
    return None


def indices(array: JobFold) -> list[range]:
    return index_ranges(array.fields.get("array_indices", "")) or []


def each_index(array: JobFold) -> Iterator[int]:
    """In rising order, and once even if it is in two ranges."""
    return (index for index, _ in groupby(merge(*indices(array))))


def inherited(fields: Fields) -> Fields:
    return {name: text for name, text in fields.items() if name not in _NOT_INHERITED}


def new_subjob(array: JobFold, job_id: str, position: int | None = None) -> JobFold:
    """Make a subjob from the array as it is now, or as it was at that position in the log."""
    fields = array.fields if position is None else array.fields_at(position)
    subjob = JobFold(array.cluster, job_id, array.ctime, inherited(fields))
    subjob.stale_totals = dict(array.stale_totals)
    return subjob


def follow_array(subjob: JobFold, array: JobFold) -> None:
    """Apply what happened to the array to a subjob whose own events have been applied."""
    if subjob.state == model.QUEUED:
        # A subjob that is waiting to run again keeps the walltime that it had.
        has_limit = subjob.runs.drafts and _WALLTIME in subjob.fields
        kept = {_WALLTIME: subjob.fields[_WALLTIME]} if has_limit else {}
        subjob.fields = (inherited(array.fields) or subjob.fields) | kept
    # The subjobs that are running when their array is deleted get records of their own.
    if array.ended_at is not None and (subjob.state == model.QUEUED or not array.is_deleted):
        subjob.stop(model.MOVED if array.state == model.MOVED else model.TERMINATED, array.ended_at)


def subjob_rows(
    subjob: JobFold, array: JobFold | None, array_id: str, index: int | None
) -> tuple[Job, list[Run]]:
    row, runs = subjob.rows(array_id, index)
    if array and row.state == model.QUEUED and subjob.fields.get("user"):
        row.is_like_array = subjob.fields == inherited(array.fields) or None
    return row, runs


def eventless_subjob(array: JobFold) -> Job:
    """Return the row that all subjobs with no events share, apart from their ids and indices."""
    subjob = new_subjob(array, array.id)
    follow_array(subjob, array)
    return subjob_rows(subjob, array, array.id, None)[0]


def array_row(own: Job, totals: Sequence[SubjobTotals]) -> Job:
    """Sum the subjobs into `own`, the row from the array's records or, failing those, from a subjob's."""
    if not totals:
        return replace(own, subjobs=0)
    leading = min(totals, key=lambda total: _PRECEDENCE.index(total.state))
    is_unfinished = leading.state in model.LIVE_STATES
    usage = resources.total(total.usage for total in totals)
    cput = [total.cput_seconds for total in totals if total.cput_seconds is not None]
    return replace(
        own,
        state=leading.state,
        subjobs=sum(total.subjobs for total in totals),
        subjobs_alike=sum(total.alike for total in totals) or None,
        started_at=min((total.started_at for total in totals if total.started_at), default=None),
        ended_at=None if is_unfinished else max(total.ended_at or 0 for total in totals),
        exit_status=None if is_unfinished else leading.exit_status,
        exec_vnode=None,
        runs=sum(total.runs for total in totals),
        run_seconds=sum(total.run_seconds for total in totals),
        usage={name: usage[name] for name in model.JOB_USAGE},
        cput_seconds=sum(cput) if cput else None,
        used_memory_bytes=max((total.used_memory_bytes or 0 for total in totals), default=0) or None,
    )
