"""pbs_release_nodes."""

from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.jobs import node_release
from fakepbs.commands.invocation import Exit, Invocation

_USAGE = """usage: pbs_release_nodes [-j job_identifier] host_or_vnode1 host_or_vnode2 ...
       pbs_release_nodes [-j job_identifier] -a
       pbs_release_nodes [-j job_identifier] -k <select string>
       pbs_release_nodes [-j job_identifier] -k <node count>
       pbs_release_nodes --version"""


def pbs_release_nodes(call: Invocation) -> int:
    options = call.options("aj:k:", _USAGE, in_any_order=True)
    if "k" in options:
        raise call.unmodelled("-k")
    if ("a" in options) == bool(options.operands):
        raise Exit(2, _USAGE)
    text = options.get("j", call.environment.get("PBS_JOBID", ""))
    if not text:
        raise Exit(2, "pbs_release_nodes: No jobid given")
    job_id = call.job_id(text)
    call.connect()
    try:
        node_release.release(call.server, job_id, options.operands, call.user)
    except PbsError as error:
        more = (
            f" {job_id}" if error.matches(Code.UNKNOWN_JOB) else "" if error.matches(Code.FINISHED) else " "
        )
        raise Exit(error.exit_status, f"pbs_release_nodes: {error.text}{more}") from None
    return 0
