"""A job's comment as PBS words it. No record holds it, and PBS itself forgets a subjob's."""

from datetime import datetime, tzinfo

from pbslife.history.model import FAILED, FINISHED, TERMINATED

# The exit statuses of jobs that a MoM killed for passing a limit.
_EXCEEDED = {-24: "ncpus (burst)", -25: "ncpus (sum)", -26: "vmem", -27: "mem", -28: "cput", -29: "walltime"}


def comment(
    zone: tzinfo | None,
    state: str,
    exit_status: int | None,
    subjobs: int | None,
    array_id: str | None,
    exec_vnode: str | None,
    started_at: int | None,
    deletion: str | None,
) -> str | None:
    """`started_at` is of the last run, and `deletion` the text of the record that deleted the job."""
    ending = state if state in (FINISHED, FAILED, TERMINATED) else None
    if started_at is None:
        return f"Subjob {ending}" if array_id and ending else None
    # Cut from `Thu Dec  3 05:21:54 2026`, which is English in any locale, and quicker than strftime.
    stamp = datetime.fromtimestamp(started_at, zone).ctime()
    began = f"{stamp[:8]}{stamp[8:10].replace(' ', '0')} at {stamp[11:16]}"
    if subjobs is not None:
        text = f"Job Array Began at {began}"
    else:
        text = f"Job run at {began} on {exec_vnode}" if exec_vnode else f"Job run at {began}"
    if state == FAILED and subjobs is None and exit_status in _EXCEEDED:
        ending = f"exceeded resource {_EXCEEDED[exit_status]}"
    elif deletion and deletion.startswith("requestor="):
        ending = f"terminated by {deletion.split()[0].removeprefix('requestor=')}"
    return f"{text} and {ending}" if ending else text
