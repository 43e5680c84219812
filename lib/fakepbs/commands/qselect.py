"""qselect: the ids of the jobs that meet every condition given."""

import operator
import re
from collections.abc import Callable

from fakepbs.cluster import lookup
from fakepbs.cluster.attributes import job_attributes
from fakepbs.cluster.errors import Code
from fakepbs.cluster.state.model import Job
from fakepbs.commands import qstat
from fakepbs.commands.invocation import Exit, Invocation

_USAGE = """usage: qselect [-a [op]date_time] [-A account_string] [-c [op]interval]
\t[-h hold_list] [-H] [-J] [-l resource_list] [-N name] [-p [op]priority]
\t[-q destination] [-r y|n] [-s states] [-t subopt[op]date_time] [-T] [-P project_name]
\t[-x] [-u user_name]
       qselect --version"""
_COMPARISON = re.compile(r"([\w-]*?)(?:\.(eq|ne|ge|gt|le|lt)\.|=)(.*)")
_EQUAL_TO = {"A": "Account_Name", "N": "Job_Name", "P": "project"}


def qselect(call: Invocation) -> int:
    options = call.options("a:A:c:h:HJl:N:p:P:q:r:s:t:Tu:x", _USAGE)
    if options.operands:
        raise Exit(2, _USAGE)
    if set(options.get("s")) - set("BEFHMQRSTUWX"):
        raise Exit(2, f"qselect: illegal -s value\n{_USAGE}")
    call.connect()
    history = "x" in options or "H" in options
    if history and not call.server.keeps_history:
        raise Exit(0, f"qselect: {Code.NO_HISTORY.text}")
    queue, _, host = options.get("q").partition("@")
    call.require_own_server(host)
    if queue:
        lookup.find_queue(call.server, queue)
    for job in qstat.with_subjobs(qstat.visible_jobs(call, history=history), "T" in options):
        try:
            if not (job.array and "T" in options) and all(
                _meets(call, job, *option) for option in options.given
            ):
                call.print(job.id)
        except (KeyError, ValueError):
            raise Exit(2, _USAGE) from None
    return 0


def _meets(call: Invocation, job: Job, letter: str, value: str) -> bool:
    tests: dict[str, Callable[[], bool]] = {
        "h": lambda: job_attributes.format_holds(job.holds) == job_attributes.format_holds(value),
        "H": lambda: job.state in "FM",
        "J": lambda: bool(job.array or job.parent),
        "l": lambda: all(_has_resource(call, job, condition) for condition in value.split(",")),
        "p": lambda: _has_priority(job, value),
        "q": lambda: value.partition("@")[0] in ("", job.queue.name),
        "r": lambda: job.attributes.get("Rerunable") == str(value == "y"),
        "s": lambda: job.state in value,
        "u": lambda: job.owner in [user.partition("@")[0] for user in value.split(",")],
    }
    if letter in "act":
        raise call.unmodelled(f"-{letter}")
    if letter in _EQUAL_TO:
        return job.attributes.get(_EQUAL_TO[letter]) == value
    return tests[letter]() if letter in tests else True


def _has_priority(job: Job, text: str) -> bool:
    match = _COMPARISON.fullmatch(text)
    compare, wanted = (match[2] or "eq", match[3]) if match else ("eq", text)
    return bool(getattr(operator, compare)(int(job.attributes.get("Priority", 0)), int(wanted)))


def _has_resource(call: Invocation, job: Job, condition: str) -> bool:
    match = _COMPARISON.fullmatch(condition)
    if not match:
        raise ValueError(condition)
    resource, compare = call.server.resources[match[1]], getattr(operator, match[2] or "eq")
    text = job.resources.values.get(resource.name)
    if text and resource.is_numeric:
        return bool(compare(resource.amount(text), resource.amount(match[3])))
    return text is not None and bool(compare(text, match[3]))
