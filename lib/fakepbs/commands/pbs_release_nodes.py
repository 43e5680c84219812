"""pbs_release_nodes."""

from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.jobs import node_release
from fakepbs.commands.invocation import Exit, Invocation
from fakepbs.rules import chunks

_USAGE = """usage: pbs_release_nodes [-j job_identifier] host_or_vnode1 host_or_vnode2 ...
       pbs_release_nodes [-j job_identifier] -a
       pbs_release_nodes [-j job_identifier] -k <select string>
       pbs_release_nodes [-j job_identifier] -k <node count>
       pbs_release_nodes --version"""


def _kept_select(text: str) -> str:
    """A number stands for that many chunks of any kind."""
    if text.isdecimal() and int(text):
        return text
    if not text.startswith("select="):
        raise Exit(156, 'pbs_release_nodes: only a "select=" string is valid in -k option\n ')
    try:
        chunks.parse_select(select := text.removeprefix("select="))
    except ValueError:
        raise Code.BAD_VALUE.error(" Resource_List.select") from None
    return select


def pbs_release_nodes(call: Invocation) -> int:
    options = call.options("aj:k:", _USAGE, in_any_order=True)
    if "k" in options and "a" in options:
        raise Exit(2, f"pbs_release_nodes: -a and -k options cannot be used together\n{_USAGE}")
    if "k" in options and options.operands:
        raise Exit(2, f"pbs_release_nodes: cannot supply node list with -k option\n{_USAGE}")
    if "k" not in options and ("a" in options) == bool(options.operands):
        raise Exit(2, _USAGE)
    text = options.get("j", call.environment.get("PBS_JOBID", ""))
    if not text:
        raise Exit(2, "pbs_release_nodes: No jobid given")
    job_id = call.job_id(text)
    call.connect()
    try:
        if "k" in options:
            select = _kept_select(options.get("k", ""))
            node_release.keep(call.server, job_id, select, call.user)
            call.print(f"pbs_release_nodes: select={select}")
        else:
            node_release.release(call.server, job_id, options.operands, call.user)
    except PbsError as error:
        more = (
            f" {job_id}" if error.matches(Code.UNKNOWN_JOB) else "" if error.matches(Code.FINISHED) else " "
        )
        raise Exit(error.exit_status, f"pbs_release_nodes: {error.text}{more}") from None
    return 0
