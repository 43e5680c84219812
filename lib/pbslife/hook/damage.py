"""Repairs or refuses a request that PBS would silently damage merely because a hook exists.

With a hook enabled, PBS turns each request into Python objects and builds it anew from them. What does not
survive the trip, above all text that is not UTF-8, is dropped, and the request goes on without it.
"""

import os
import time

from pbslife.hook import faults
from pbslife.hook.hooked_events import ALTER

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pbs

    from pbslife.hook.request import HookRequest

_REQUEST_LINE = b" request received from "
# The longer tail is read if the site's own hooks have logged much since the request's line.
_LOG_TAILS_BYTES = (512, 1 << 16)
_LOG_RECENT_SECONDS = 10
# qsub sends these with every job, and a Variable_List. A program that calls pbs_submit() need send none.
_SENT_BY_QSUB = ("Checkpoint", "Join_Path", "Keep_Files", "Mail_Points", "Priority", "Rerunable")


def repair_or_refuse(request: "HookRequest") -> "str | None":
    job = request.event.job if request.name == "queuejob" else None
    dropped = _logged_as_dropped(request)
    if job is not None and not dropped:
        dropped = _evidently_dropped(job)
    if "Variable_List" in dropped:
        return (
            "an environment variable or the current directory is not valid UTF-8, and PBS would run the job "
            "with no environment at all. Find the variable with: env | LC_ALL=C.UTF-8 grep -axv '.*'"
        )
    if dropped or (request.subject and _has_lost_original(request, request.subject)):
        return (
            f"PBS cannot read {' and '.join(dropped) or 'a value'} in this request, and would go on without "
            "it. Check the spelling of the name and the value, and that the text is valid UTF-8."
        )
    if job is not None:
        _keep_last_comma(job)
    if request.name == "modifyjob" and request.previous:
        _keep_unreadable_environment(request.event)
    return None


def _evidently_dropped(job: "pbs._job") -> "list[str]":
    """Name an attribute that qsub always sends but the job lacks. This works without the server's log."""
    if job.Variable_List is None:
        missing = "Variable_List"
    elif job.Submit_arguments is None and job.executable is not None:
        missing = "Submit_arguments"
    else:
        return []
    return [missing] if all(getattr(job, name) is not None for name in _SENT_BY_QSUB) else []


def _has_lost_original(request: "HookRequest", subject: str) -> bool:
    """When PBS drops part of an alteration, it also gives no job_o or resv_o, as if the id were unknown."""
    if request.hooked.action != ALTER or request.previous:
        return False
    server = request.pbs.server()
    if not request.is_about_job:
        return server.resv(subject) is not None
    # A subjob that has not started has no job_o either, and PBS finds its array in its place.
    job = server.job(subject)
    return job is not None and ("[]" in subject or "[]" not in str(job.id))


def _keep_last_comma(job: "pbs._job") -> None:
    """PBS strips a comma from the end of Variable_List. A space protects it, and PBS later strips that."""
    variables = job.Variable_List
    if variables:
        name = list(variables)[-1]
        value = variables[name]
        # An earlier hook may have set a number, or None.
        if isinstance(value, str) and value[-1:] == ",":
            variables.update({name: value + " "})


def _keep_unreadable_environment(event: "pbs._event") -> None:
    """Stop PBS from emptying an environment that it cannot read, in a job that is older than the hooks."""
    if event.job_o is not None and event.job_o.Variable_List is None and event.job.Variable_List == {}:
        # Assigning to it is forbidden. Deleting it leaves it out of the alteration.
        delattr(event.job, "Variable_List")


def _logged_as_dropped(request: "HookRequest") -> "list[str]":
    """The attributes that PBS has just failed to convert. Only its log says so: they read as unset.

    The server has one thread, so what follows the line about the latest request is about this one. Where
    log_events leaves that line out, nothing is found.
    """
    tail = _log_tail(request)
    if b"partially set remaining param" not in tail:
        return []
    before, _, since = tail.rpartition(_REQUEST_LINE)
    failures, marker, _ = since.partition(b"partially set remaining param")
    # PBS logs the same words when it fails to convert a stored job, but then with the job's id.
    if not marker or not failures.rstrip().endswith(b";event:"):
        return []
    if not since.startswith(f"{request.requestor}@".encode()):
        return []
    if not _is_recent(before.rpartition(b"\n")[2].decode("ascii", "replace"), request.time):
        return []
    dropped = []
    for line in failures.decode("ascii", "replace").split("\n"):
        resource, found, rest = line.rpartition(";")[2].partition(":failed to set ")
        if found:
            name = rest.partition("<")[2].rstrip(">") + ("." + resource if resource else "")
            dropped.append(faults.printable(name))
    # Submit_arguments is dropped along with any attribute that it quotes, so it is seldom the cause.
    return [name for name in dropped if name != "Submit_arguments"] or dropped


def _is_recent(line: str, now: float) -> bool:
    moments = (time.localtime(now - ago) for ago in range(_LOG_RECENT_SECONDS + 1))
    return any(line.startswith(time.strftime("%m/%d/%Y %H:%M:%S", moment)) for moment in moments)


def _log_tail(request: "HookRequest") -> bytes:
    try:
        descriptor = os.open(f"{request.home}/server_logs/{request.day}", os.O_RDONLY)
    except OSError:
        return b""
    try:
        size = os.lseek(descriptor, 0, os.SEEK_END)
        for length in _LOG_TAILS_BYTES:
            tail = os.pread(descriptor, length, max(size - length, 0))
            if _REQUEST_LINE in tail.partition(b"\n")[2]:
                break
        return tail
    finally:
        os.close(descriptor)
