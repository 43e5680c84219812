"""The commands that act on existing jobs: qalter, qdel, qhold, qrls, qmove, qorder, qrerun, qrun, qsig."""

import re

from fakepbs.cluster.attributes import resource_lists
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.jobs import alteration, control, ordering, queueing
from fakepbs.cluster.scheduling import scheduler
from fakepbs.commands import job_options
from fakepbs.commands.invocation import Exit, Invocation, Options
from fakepbs.rules import formats

_QALTER_USAGE = """usage: qalter [-a date_time] [-A account_string] [-c interval] [-e path]
\t[-h hold_list] [-j y|n] [-k keep] [-l resource_list]
\t[-m mail_options] [-M user_list] [-N jobname] [-o path] [-p priority]
\t[-R o|e|oe] [-r y|n] [-S path] [-u user_list] [-W dependency_list]
\t[-P project_name] job_identifier...
       qalter --version"""
_QDEL_USAGE = "usage:\n\tqdel [-W force|suppress_email=X] [-x] job_identifier...\n\tqdel --version"
_QRUN_USAGE = """Usage: qrun [-a] [-H vnode_specification ] job_identifier_list
       qrun [-a] [-H - ] job_identifier_list
       qrun --version"""


def _usage(call: Invocation, synopsis: str) -> str:
    return f"usage: {call.name} {synopsis} job_identifier...\n       {call.name} --version"


def _options(call: Invocation, letters: str, usage: str, operands: int = 1) -> Options:
    options = call.options(letters, usage, in_any_order=True)
    if len(options.operands) < operands:
        raise Exit(2, usage)
    return options


def _holds(call: Invocation, text: str, usage: str) -> str:
    if not formats.is_hold_types(text):
        raise Exit(2, f"{call.name}: illegal -h value\n{usage}")
    return text


def qalter(call: Invocation) -> int:
    options = _options(call, job_options.LETTERS + "h:", _QALTER_USAGE)
    changes: dict[str, str] = {}
    for letter, value in options.given:
        if letter == "h":
            changes["Hold_Types"] = _holds(call, value, _QALTER_USAGE)
        else:
            changes |= job_options.attributes_for(call, letter, value, _QALTER_USAGE)

    def alter(job_id: str) -> None:
        resource_lists.check_syntax(call.server, changes)
        alteration.alter(call.server, job_id, changes, call.user)

    return call.for_each_job(options.operands, alter)


def qdel(call: Invocation) -> int:
    options = _options(call, "W:x", _QDEL_USAGE)
    extras = [value for letter, value in options.given if letter == "W"]
    if "force" in call.server.settings.plain.get("default_qdel_arguments", ""):
        raise call.unmodelled("with -W force in default_qdel_arguments")
    if not all(re.fullmatch(r"force|suppress_email=-?\d+", value) for value in extras):
        raise Exit(2, f"qdel: illegal -W value\n{_QDEL_USAGE}")
    return call.for_each_job(
        dict.fromkeys(options.operands),
        lambda job_id: control.delete(
            call.server, job_id, call.user, forced="force" in extras, with_history="x" in options
        ),
    )


def qhold_or_qrls(call: Invocation) -> int:
    usage = _usage(call, "[-h hold_list]")
    options = _options(call, "h:", usage)
    holds = _holds(call, options.get("h", "u"), usage)
    action = alteration.hold if call.name == "qhold" else alteration.release
    return call.for_each_job(options.operands, lambda job_id: action(call.server, job_id, holds, call.user))


def qmove(call: Invocation) -> int:
    destination, *job_ids = _options(call, "", _usage(call, "destination"), operands=2).operands
    return call.for_each_job(
        job_ids,
        lambda job_id: queueing.move(call.server, job_id, destination, call.user),
    )


def qorder(call: Invocation) -> int:
    if len(call.arguments) != 2:
        raise Exit(2, "usage: qorder job_identifier job_identifier\n       qorder --version")
    first, second = map(call.job_id, call.arguments)
    call.connect()
    try:
        ordering.swap(call.server, first, second, call.user)
    except PbsError as error:
        named = "" if error.matches(Code.FINISHED) else f" {first} or {second}"
        raise Exit(error.exit_status, f"qorder: {error.text}{named}") from None
    return 0


def qrerun(call: Invocation) -> int:
    usage = _usage(call, "[-W force]")
    options = _options(call, "W:", usage)
    if options.get("W", "force") != "force":
        raise Exit(2, usage)
    return call.for_each_job(
        options.operands, lambda job_id: control.rerun(call.server, job_id, call.user, forced="W" in options)
    )


def qrun(call: Invocation) -> int:
    options = call.options("aH:", _QRUN_USAGE, in_any_order=True)
    if not options.operands:
        raise Exit(1, _QRUN_USAGE)
    if options.get("H") == "-":
        raise call.unmodelled("-H -")
    where = options.get("H") or None
    failed = call.for_each_job(
        options.operands, lambda job_id: scheduler.run_now(call.server, job_id, call.user, where)
    )
    return min(failed, 2)


def qsig(call: Invocation) -> int:
    options = _options(call, "s:", _usage(call, "[-s signal]"))
    name = options.get("s", "SIGTERM")
    return call.for_each_job(
        options.operands, lambda job_id: control.send_signal(call.server, job_id, name, call.user)
    )
