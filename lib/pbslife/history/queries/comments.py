"""Rebuilds the comment that qstat shows for a job. It is in no accounting record."""

from collections.abc import Mapping
from datetime import date, datetime, tzinfo
from functools import lru_cache
from typing import Any

from pbslife.history.model import FAILED, FINISHED, TERMINATED

# The exit statuses of jobs that a MoM killed for passing a limit.
_EXCEEDED = {-24: "ncpus (burst)", -25: "ncpus (sum)", -26: "vmem", -27: "mem", -28: "cput", -29: "walltime"}


@lru_cache
def _day_text(day: date) -> str:
    return f"{day:%a %b %d}"


def comment(job: Mapping[str, Any], zone: tzinfo | None) -> str | None:
    """`job` has the columns of `jobs._COMMENT_INPUTS`."""
    state, started_at, deletion = job["state"], job["last_started_at"], job["deletion_record"]
    ending = state if state in (FINISHED, FAILED, TERMINATED) else None
    if started_at is None:
        return f"Subjob {ending}" if job["array_id"] and ending else None
    start = datetime.fromtimestamp(started_at, zone)
    began = f"{_day_text(start.date())} at {start.time().isoformat('minutes')}"
    if job["subjobs"] is not None:
        text = f"Job Array Began at {began}"
    else:
        text = f"Job run at {began} on {job['exec_vnode']}" if job["exec_vnode"] else f"Job run at {began}"
    if state == FAILED and job["subjobs"] is None and job["exit_status"] in _EXCEEDED:
        ending = f"exceeded resource {_EXCEEDED[job['exit_status']]}"
    elif deletion and deletion.startswith("requestor="):
        ending = f"terminated by {deletion.split()[0].removeprefix('requestor=')}"
    return f"{text} and {ending}" if ending else text
