"""Why a job ended. Subjobs that ended alike get the same sentence, so it has no figure of a single run."""

import re
from datetime import tzinfo
from typing import NamedTuple

from pbslife.events.fields import record_fields
from pbslife.events.values import seconds
from pbslife.history.model import FINISHED, MOVED, TERMINATED
from pbslife.history.queries.outages import Outage
from pbslife.history.why.wording import Cause, for_shell, length, quoted, size, when

OWN_DELETION = "deleted_by_owner"
_AGAIN = "The job is not at fault. Submit it again."
_READ_OUTPUT = "Read the end of the job's error and output files."
_TELL_SITE = "Submit it again. If that fails too, give your help desk the job's id."
_MORE_MEMORY = "Ask for more memory, with mem= in -l select."

_NOT_STARTED = Cause("not_started", "PBS could not start the job on its node.", _TELL_SITE)
_NODE_LOST = Cause("node_failure", "PBS lost contact with one of the job's nodes.", _AGAIN)
_NODE_RESTARTED = Cause("node_failure", "PBS was restarted on the job's node, which ended the job.", _AGAIN)
_SITE_CHECK = Cause(
    "site_hook", "One of the site's own checks on the node stopped the job.", "Ask your help desk why."
)
_TOO_MANY_CPUS = Cause(
    "cpus",
    "PBS stopped the job because it used more cpus than it asked for.",
    "Ask for more with ncpus=, or have the program start fewer threads.",
)
_NO_LOGIN = Cause("not_started", "The node did not accept the owner's login.", "Tell your help desk.")
_PBS_STATUSES = {
    **dict.fromkeys((-1, -2, -3, -21, -30), _NOT_STARTED),
    **dict.fromkeys((-4, -5, -6), _NODE_RESTARTED),
    -7: Cause("not_started", "PBS could not restart the job from its checkpoint.", _TELL_SITE),
    **dict.fromkeys((-10, -13, -23), _NO_LOGIN),
    **dict.fromkeys((-11, -12, -15), Cause("requeued", "PBS stopped the job, to run it again later.")),
    **dict.fromkeys((-14, -20), _NODE_LOST),
    **dict.fromkeys((-16, -17, -18, -19, -22), _SITE_CHECK),
    **dict.fromkeys((-24, -25), _TOO_MANY_CPUS),
    -26: Cause(
        "memory",
        "PBS stopped the job because it used more virtual memory than it asked for.",
        "Ask for more, with vmem= in -l select.",
    ),
}
_MEMORY, _CPUT, _WALLTIME = -27, -28, -29
_SHELL_STATUSES = {
    126: Cause("command", "A program could not be run (exit status 126).", "Check its permissions: `ls -l`."),
    127: Cause(
        "command",
        "A command in the script was not found (exit status 127).",
        "The job's error file names it. Check its path, and the modules that the script loads.",
    ),
    254: Cause(
        "command",
        "The job ended with exit status 254, which PBS gives when it cannot run the job's program or shell.",
        "Check the path after -- or -S, and read the job's error file.",
    ),
}
_KILL, _TERM, _XCPU = 9, 15, 24
_CRASHES = {
    4: "an instruction that this node's cpu does not have (SIGILL)",
    6: "an error that it found itself (SIGABRT)",
    7: "a bad access to memory or a mapped file (SIGBUS)",
    8: "an arithmetic error (SIGFPE)",
    11: "a segmentation fault (SIGSEGV)",
}
_SIGNAL_NAMES = {1: "HUP", 2: "INT", 3: "QUIT", 9: "KILL", 10: "USR1", 12: "USR2", 13: "PIPE", 15: "TERM"}
_NEARLY_FULL = 0.95


class Ending(NamedTuple):
    """What is known of a job's end. The fields from `started_at` on are of its last run, if it had one."""

    user: str | None
    array_index: int | None
    state: str
    exit_status: int | None
    memory_bytes: int | None
    walltime_seconds: int | None
    depend: str | None
    stop_record: str | None
    """The text of the record of its deletion or abort."""
    has_reservation_ended: bool | None
    """Whether it was in a reservation that ended when it did."""
    started_at: int | None
    ended_at: int | None
    outcome: str | None
    hosts: str | None
    seconds: int | None
    cput_seconds: int | None
    used_memory_bytes: int | None
    end_record: str | None
    """Read only if the job was killed."""


def cause_of(end: Ending, outage: Outage | None, zone: tzinfo | None) -> Cause:
    """`outage` is the one that ended its last run, if any did."""
    if end.state == FINISHED:
        return Cause("finished", "The job ran to its end, and reported no error.")
    if end.state == MOVED:
        return Cause("moved", "The job was moved to another PBS server.", "Ask about it there.")
    if (end.stop_record or "").startswith("requestor="):
        return _deletion(end)
    if outage:
        return Cause("node_failure", f"{node_failure(outage, zone)} while the job ran on it.", _AGAIN)
    if end.state == TERMINATED:
        return _abort(end)
    return _exit(end)


def node_failure(outage: Outage, zone: tzinfo | None) -> str:
    reason = f' ("{outage.reason}")' if outage.reason else ""
    since = outage.down[-1][0]
    # A comment, or being taken offline as well, begins a new part though the node stays down.
    for start, end in reversed(outage.down):
        since = start if end == since else since
    return f"Node {outage.host} went down at {when(since, zone)}{reason}"


def _deletion(end: Ending) -> Cause:
    who = record_fields(end.stop_record or "").get("requestor", "").partition("@")[0]
    moment = "before it ran" if end.started_at is None else "after it had started"
    if who == end.user:
        return Cause(OWN_DELETION, f"The job's owner, {who}, deleted it {moment}.")
    if who == "Scheduler":
        return Cause("preempted", "PBS deleted the job to make room for a more urgent one.", _AGAIN)
    if end.has_reservation_ended:  # PBS then deletes the job in root's name.
        return Cause(
            "reservation",
            f"PBS deleted the job {moment}, because its reservation ended or was deleted.",
            "Submit it again, to a queue or reservation that has time for it.",
        )
    return Cause("deleted", f"The job was deleted by {who} {moment}.", f"Ask {_person(who)} why.")


def _person(who: str) -> str:
    return "your help desk" if who == "root" else who


def _abort(end: Ending) -> Cause:
    text = end.stop_record or ""
    if found := re.search(r"dependency on job (\S+)", text):
        if not re.search(rf"\bafter[^,]*:{re.escape(found[1])}", end.depend or ""):
            return Cause(
                "dependency", f"PBS deleted the job because of a dependency between it and job {found[1]}."
            )
        if re.search(rf"\bafternotok[^,]*:{re.escape(found[1])}", end.depend or ""):
            return Cause(
                "dependency", f"PBS deleted the job, which was to run only if job {found[1]} failed."
            )
        return Cause(
            "dependency",
            f"PBS deleted the job because job {found[1]}, on which it depended, did not end as required.",
            f"See `pbslife why {for_shell(found[1])}`, and then submit both again.",
        )
    if found := re.search(r"execution node (\S+) down", text):
        return Cause("node_failure", f"Node {found[1]} went down while the job ran on it.", _AGAIN)
    if text.startswith("hook rejected"):
        return _SITE_CHECK
    if text:
        return Cause(
            "aborted", f"PBS deleted the job. {quoted(text)}", "If that is unclear, ask your help desk."
        )
    if end.array_index is not None and end.started_at is None:
        return Cause("deleted", "The job was deleted before it ran. PBS did not record by whom.")
    return Cause("lost", "The job left PBS, which kept no record of why.", _TELL_SITE)


def _exit(end: Ending) -> Cause:
    status = end.exit_status
    if status is None:
        return Cause("lost", "PBS did not record how the job ended.", _READ_OUTPUT)
    # PBS adds 256 to a signal that killed the job's shell. The shell adds 128 to one that killed a program.
    signal = status - 256 if 256 < status <= 320 else status - 128 if 128 < status < 160 else None
    if limit := _limit(end, status, signal):
        return limit
    if known := _PBS_STATUSES.get(status) or _SHELL_STATUSES.get(status):
        return known
    if status < 0:
        return Cause("aborted", f"PBS ended the job, with its own code {status}.", _TELL_SITE)
    if signal is None:
        return Cause(
            "exit_status", f"The job's script ended with an error: exit status {status}.", _READ_OUTPUT
        )
    if signal in _CRASHES:
        return Cause(
            "crash",
            f"Exit status {status} means that the program crashed on {_CRASHES[signal]}.",
            _READ_OUTPUT,
        )
    name = f"SIG{_SIGNAL_NAMES[signal]}" if signal in _SIGNAL_NAMES else f"signal {signal}"
    text = f"Exit status {status} means that the job was killed by {name}."
    if signal != _KILL:
        return Cause("signal", f"{text} PBS does not record who sent it.", _READ_OUTPUT)
    if end.memory_bytes and (end.used_memory_bytes or 0) >= _NEARLY_FULL * end.memory_bytes:
        return Cause("memory", f"{text} It had filled its {size(end.memory_bytes)} of memory.", _MORE_MEMORY)
    return Cause("signal", f"{text} A common cause is that memory ran out.", _READ_OUTPUT)


def _limit(end: Ending, status: int, signal: int | None) -> Cause | None:
    """Older versions of PBS show only a signal. So does the kernel's limit on cpu time, which acts first."""
    walltime, cput = (
        end.walltime_seconds,
        seconds(record_fields(end.end_record or "").get("Resource_List.cput")),
    )
    if status == _WALLTIME or (signal in (_KILL, _TERM) and walltime and (end.seconds or 0) >= walltime):
        return Cause(
            "walltime",
            f"PBS stopped the job because it ran out of time{_of(walltime, 'its walltime was')}.",
            "Ask for more time with -l walltime=, or split the work into shorter jobs.",
        )
    if status == _CPUT or (signal in (_KILL, _XCPU) and cput and (end.cput_seconds or 0) >= cput):
        return Cause(
            "cput",
            f"The job was stopped because it ran out of cpu time{_of(cput, 'its limit was')}.",
            "Ask for more with -l cput=.",
        )
    if status == _MEMORY:
        asked = f"the {size(end.memory_bytes)} that " if end.memory_bytes else ""
        return Cause(
            "memory",
            f"PBS stopped the job because it used more memory than {asked}it asked for.",
            _MORE_MEMORY,
        )
    return None


def _of(limit: int | None, label: str) -> str:
    return f": {label} {length(limit)}" if limit else ""
