"""pbs_attach, on the server's host. The command that it is given is not run."""

import getopt

from fakepbs.cluster.jobs import mom_stages, tasks
from fakepbs.commands.invocation import Exit, Invocation

_USAGE = """usage: pbs_attach [-j jobid] [-m port] -p pid
usage: pbs_attach [-j jobid] [-m port] [-P] [-s] cmd [arg1 ...]
usage: pbs_attach --version"""


def pbs_attach(call: Invocation) -> int:
    server = call.server
    try:
        pairs, command = getopt.getopt(call.arguments, "j:m:p:Ps")
        options = dict(pairs)
        pid = int(options.get("-p", 0))
    except (getopt.GetoptError, ValueError):
        raise Exit(2, _USAGE) from None
    if not (command or pid):
        raise Exit(2, f"must specify pid or command\n{_USAGE}")
    if "-j" not in options:
        raise call.unmodelled("without -j")
    job = server.jobs.get(options["-j"])
    if not (job and job.run and server.name in job.run.hosts):
        raise Exit(1, "pbs_attach: tm_attach: no matching job found (17006)")
    if mom_stages.hosts_of(server, job, job.run) and not tasks.attach(server, job, job.run, server.name, pid):
        raise Exit(1, "pbs_attach: tm_attach: a hook has rejected the task manager request (17012)")
    return 0
