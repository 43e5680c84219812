"""Finds and runs a command. The commands that stop and start the daemons are here too."""

from collections.abc import Callable

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster import access, daemons, engine
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.state.server import VERSION
from fakepbs.commands import (
    job_commands,
    pbs_attach,
    pbs_release_nodes,
    pbsnodes,
    qmgr,
    qselect,
    qstat,
    qsub,
    queue_switches,
    reservation_commands,
    tracejob,
)
from fakepbs.commands.invocation import Exit, Invocation, Reply

_QTERM_USAGE = (
    "Usage: qterm [-t immediate|delay|[quick]] [-m] [-s] [-f|-F|-i] [server ...]\n       qterm --version"
)


def qterm(call: Invocation) -> int:
    server = call.server
    options = call.options("fFimst:", _QTERM_USAGE)
    if options.get("t", "quick") != "quick" or any(letter in options for letter in "fFi"):
        raise call.unmodelled("other than -t quick, with -m and -s")
    call.connect(status=1)
    if not access.is_operator(server, call.user):
        raise Exit(2, f"qterm: {Code.UNAUTHORIZED.text} ")
    if "s" in options:
        daemons.set_scheduler(server, is_up=False)
    for host in {node.mom: None for node in server.nodes.values()} if "m" in options else ():
        daemons.stop_mom(server, host)
    daemons.stop_server(server)
    return 0


def pbs_server(call: Invocation) -> int:
    if call.arguments not in ([], ["-t", "warm"]):
        raise call.unmodelled(" ".join(call.arguments))
    if call.user != "root":
        raise Exit(1, "pbs_server: Must be run by root")
    if call.server.is_up:
        raise Exit(1, "pbs_server: another server running")
    daemons.start_server(call.server)
    return 0


def pbs_mom(call: Invocation) -> int:
    """Start the MoM on the host where the command is run. With -p it keeps the jobs that it had."""
    if call.arguments not in ([], ["-p"], ["-r"]):
        raise call.unmodelled(" ".join(call.arguments))
    if call.user != "root":
        raise Exit(1, "pbs_mom: Must be run as root")
    if call.server.client_host not in call.server.stopped_moms:
        raise Exit(1, "pbs_mom: another mom running")
    daemons.start_mom(call.server, call.server.client_host, keep_jobs=call.arguments == ["-p"])
    return 0


def pbs_sched(call: Invocation) -> int:
    if call.arguments:
        raise call.unmodelled(" ".join(call.arguments))
    if call.user != "root":
        raise Exit(1, "pbs_sched: Must be run by PBS_DAEMON_SERVICE_USER if set or root if not set")
    if call.server.scheduler_is_up:
        raise Exit(0, "pbs_sched: another scheduler running")
    daemons.set_scheduler(call.server, is_up=True)
    return 0


COMMANDS: dict[str, Callable[[Invocation], int]] = {
    "pbs_attach": pbs_attach.pbs_attach,
    "pbs_mom": pbs_mom,
    "pbs_ralter": reservation_commands.pbs_ralter,
    "pbs_rdel": reservation_commands.pbs_rdel,
    "pbs_release_nodes": pbs_release_nodes.pbs_release_nodes,
    "pbs_rstat": reservation_commands.pbs_rstat,
    "pbs_rsub": reservation_commands.pbs_rsub,
    "pbs_sched": pbs_sched,
    "pbs_server": pbs_server,
    "pbsnodes": pbsnodes.pbsnodes,
    "qalter": job_commands.qalter,
    "qdel": job_commands.qdel,
    "qdisable": queue_switches.switch,
    "qenable": queue_switches.switch,
    "qhold": job_commands.qhold_or_qrls,
    "qmgr": qmgr.qmgr,
    "qmove": job_commands.qmove,
    "qorder": job_commands.qorder,
    "qrerun": job_commands.qrerun,
    "qrls": job_commands.qhold_or_qrls,
    "qrun": job_commands.qrun,
    "qselect": qselect.qselect,
    "qsig": job_commands.qsig,
    "qstat": qstat.qstat,
    "qstart": queue_switches.switch,
    "qstop": queue_switches.switch,
    "qsub": qsub.qsub,
    "qterm": qterm,
    "tracejob": tracejob.tracejob,
}


def execute(call: Invocation, *, settle: bool = True) -> Reply:
    """Run the command, then let the server do all that follows from it at once.

    A command that a hook runs must not `settle`, since the server is in the middle of an event.
    """
    if call.name not in COMMANDS:
        raise NotModelledError(
            f"fakepbs has no command {call.name!r}, and no shell: give input with stdin=. "
            f"It has {', '.join(COMMANDS)}"
        )
    if call.arguments == ["--version"]:
        return Reply(0, f"pbs_version = {VERSION}\n", "")
    try:
        status = COMMANDS[call.name](call)
    except Exit as failure:
        status = failure.status
        call.print_error(failure.text)
    except PbsError as error:
        status = error.exit_status
        call.print_error(f"{call.name}: {error.text}")
    if settle:
        engine.settle(call.server)
    return Reply(status, "".join(call.stdout), "".join(call.stderr))
