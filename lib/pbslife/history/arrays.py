"""Arrays. Each subjob is a job of its own, and the array's row follows from theirs.

A subjob has no Q record, and none at all if it is deleted with others while queued. So it starts as
a copy of its array, and ends with the array at the latest.
"""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pbslife.events.values import index_ranges
from pbslife.history import model
from pbslife.history.jobs import JobFold
from pbslife.history.model import Job
from pbslife.rules import resources
from pbslife.rules.resources import Amounts

_SUBJOB = re.compile(r"(\d+)\[(\d+)\](.*)")
_NOT_INHERITED = ("array_indices", "start", "end", "session", "Exit_status", "run_count")
_WALLTIME = "Resource_List.walltime"
_STAMP_LAG_SECONDS = 5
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
    started_at: int | None
    ended_at: int | None
    exit_status: int | None
    """The highest."""
    runs: int
    run_seconds: int
    usage: Amounts
    cput_seconds: int | None
    used_memory_bytes: int | None


def array_of(job_id: str) -> tuple[str, int] | None:
    """For a subjob, its array's id and its index."""
    match = _SUBJOB.fullmatch(job_id) if "[" in job_id else None
    return (f"{match[1]}[]{match[3]}", int(match[2])) if match else None


def subjob_id(array_id: str, index: int) -> str:
    return array_id.replace("[]", f"[{index}]", 1)


def parent_of(ctime: int, arrays: Sequence[JobFold]) -> JobFold | None:
    """Some versions give a subjob the time of its own creation, not its array's."""
    for array in reversed(arrays):
        # TORQUE's array has only a Q with no ctime, whose stamp stands for it and can be a little later.
        if array.ctime <= ctime or (
            "ctime" not in array.fields and array.ctime <= ctime + _STAMP_LAG_SECONDS
        ):
            is_over = array.ended_at is not None and array.ended_at < ctime
            return None if is_over else array
    return None


def indices(array: JobFold) -> list[range]:
    return index_ranges(array.fields.get("array_indices", "")) or []


def new_subjob(array: JobFold, job_id: str, position: int | None = None) -> JobFold:
    """A copy of the array as it is now, or as it was at that place in the log."""
    fields = array.fields if position is None else array.fields_at(position)
    inherited = {name: text for name, text in fields.items() if name not in _NOT_INHERITED}
    return JobFold(array.cluster, job_id, array.ctime, inherited)


def follow_array(subjob: JobFold, array: JobFold) -> None:
    """Apply what happened to the array to a subjob whose own events have been applied."""
    if subjob.state == model.QUEUED:
        # One that is to run again keeps the walltime that it had.
        kept = {
            name: text for name, text in subjob.fields.items() if name == _WALLTIME and subjob.runs.drafts
        }
        subjob.fields = (new_subjob(array, subjob.id).fields or subjob.fields) | kept
    # The subjobs that are running when their array is deleted get records of their own.
    if array.ended_at is not None and (subjob.state == model.QUEUED or not array.is_deleted):
        subjob.stop(model.MOVED if array.state == model.MOVED else model.TERMINATED, array.ended_at)


def silent_subjobs(array: JobFold, others: Container[int]) -> tuple[Job, Iterator[int]]:
    """The row that all subjobs with no events of their own share, apart from their ids, and their indices."""
    subjob = new_subjob(array, array.id)
    follow_array(subjob, array)
    ranges = indices(array)
    every = ranges[0] if len(ranges) == 1 else sorted({index for part in ranges for index in part})
    return subjob.rows(array.id)[0], (index for index in every if index not in others)


def array_row(own: Job, totals: Sequence[SubjobTotals]) -> Job:
    """`own` is the row from the array's own records or, if they do not describe it, a subjob's."""
    if not totals:
        return replace(own, subjobs=0)
    leading = min(totals, key=lambda total: _PRECEDENCE.index(total.state))
    is_live = leading.state in model.LIVE_STATES
    usage = resources.total(total.usage for total in totals)
    cput = [total.cput_seconds for total in totals if total.cput_seconds is not None]
    return replace(
        own,
        state=leading.state,
        subjobs=sum(total.subjobs for total in totals),
        started_at=min((total.started_at for total in totals if total.started_at), default=None),
        ended_at=None if is_live else max(total.ended_at or 0 for total in totals),
        exit_status=None if is_live else leading.exit_status,
        exec_vnode=None,
        runs=sum(total.runs for total in totals),
        run_seconds=sum(total.run_seconds for total in totals),
        usage={name: usage[name] for name in model.JOB_USAGE},
        cput_seconds=sum(cput) if cput else None,
        used_memory_bytes=max((total.used_memory_bytes or 0 for total in totals), default=0) or None,
    )
