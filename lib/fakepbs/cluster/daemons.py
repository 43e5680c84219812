"""Stopping and starting the server, the scheduler and each host's MoM."""

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster import accounting, engine
from fakepbs.cluster.jobs import execution, job_states, mom_stages
from fakepbs.cluster.management import configuration, host_hooks
from fakepbs.cluster.nodes import mom_config, vnodes
from fakepbs.cluster.reservations import lifecycle
from fakepbs.cluster.scheduling import sched_config
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Job, Node
from fakepbs.cluster.state.server import Server

_UNSAVED_START_SECONDS = 2
_MOM_REPORT_SECONDS = 10
_EXIT_SISTER_LOST = -14
_SISTER_LOST_SECONDS = 420
_NODE_DOWN = "node down: communication closed"
_HELLO_STATES: tuple[set[str], ...] = (
    {"down", "initializing"},
    {"down", "initializing", "Stale"},
    {"initializing"},
    set(),
)
"""The states that a node passes through when its MoM makes contact. Each step fires modifyvnode."""


def stop_server(server: Server) -> None:
    """Stop the server. Jobs go on running."""
    if server.is_up:
        server.log(LogClass.SYSTEM, "Svr", f"Server@{server.name}", "Server shutdown completed")
        server.is_up, server.stopped_at = False, server.clock.steady


def start_server(server: Server) -> None:
    if server.is_up:
        return
    server.is_up = server.wants_cycle = True
    server.restart_interpreter()
    server.log(LogClass.SYSTEM, "Svr", f"Server@{server.name}", "Server ready")
    for host in {node.mom: None for node in server.nodes.values()}:
        if host not in server.stopped_moms:
            for node in _nodes_on(server, host):
                node.flags |= {"state-unknown", "down"}
            _come_up(server, host, {"down"}, *_HELLO_STATES)
    for reservation in server.reservations.values():
        if reservation.alteration:
            lifecycle.revert_alteration(server, reservation, reservation.alteration)
    for job in server.jobs.values():
        _lose_unsaved(job)
    for job in server.running:
        if job.run and job.state == "R":
            job.run.unreported_until = server.clock.steady + _MOM_REPORT_SECONDS
            # The server had not yet saved this start, so it takes MoM's next report for a new start.
            if server.stopped_at - int(job.run.started) < _UNSAVED_START_SECONDS:
                job.attributes.pop("jobdir", None)
                execution.stamp_start(server, job)
                accounting.started(server, job)
    engine.advance(server, 0)


def _lose_unsaved(job: Job) -> None:
    if (job.parent or job.array) and job.state != "F":
        job.attributes.pop("comment", None)
    if job.state == "X":
        job.used = {}
        for name in "exec_host", "exec_vnode":
            job.attributes.pop(name, None)


def set_scheduler(server: Server, *, is_up: bool) -> None:
    if is_up:
        sched_config.read_sched_config(server)
    server.scheduler_is_up = server.wants_cycle = is_up


def send_signal(server: Server, daemon: str, name: str, host: str | None = None) -> None:
    """Signal the server, the scheduler or a MoM: by default the one on the server's host, if it has one."""
    live = server.live_hosts()
    mom = host or (server.name if server.name in server.nodes or not live else live[0])
    if daemon not in ("server", "scheduler", "mom"):
        raise ValueError(f"there is no daemon {daemon!r}: name server, scheduler or mom")
    if name in ("TERM", "INT", "KILL"):
        stop = {
            "server": lambda: stop_server(server),
            "scheduler": lambda: set_scheduler(server, is_up=False),
            "mom": lambda: stop_mom(server, mom),
        }
        stop[daemon]()
    elif name == "CONT":
        return  # It does nothing to a process that has not had SIGSTOP, which is not modelled.
    elif name != "HUP":
        raise NotModelledError(f"fakepbs does not model SIG{name} to the {daemon}")
    elif daemon == "scheduler" and server.scheduler_is_up:
        sched_config.read_sched_config(server)
    elif daemon == "mom" and mom not in server.stopped_moms:
        reread_mom(server, mom)


def reread_mom(server: Server, host: str) -> None:
    """What a MoM does when it starts, and again on SIGHUP."""
    if host == server.name or host in server.moms or server.hooks.any_for_moms:
        _report_vnodes(server, host)
        server.mom(host).read_config()
    if _nodes_on(server, host):
        host_hooks.start_up(server, host)


def _jobs_on(server: Server, host: str) -> list[Job]:
    return [job for job in server.running if job.run and job.run.host_slots[0][0] == host]


def _nodes_on(server: Server, host: str) -> list[Node]:
    return [node for node in server.nodes.values() if node.mom == host]


def _come_up(server: Server, host: str, *states: set[str]) -> None:
    for flags in states:
        for node in _nodes_on(server, host):
            vnodes.set_flags(server, node, node.flags & {"offline"} | flags)
    for node in _nodes_on(server, host):
        if node.settings.plain.get("comment") == _NODE_DOWN:
            del node.settings.plain["comment"]
    server.log(LogClass.SYSTEM, "Node", host, "node up")
    lifecycle.review_nodes(server)


def _report_vnodes(server: Server, host: str) -> None:
    server.vnode_definitions[host] = mom_config.read_vnode_definitions(server.mom(host).home)
    if host in server.nodes:
        configuration.define_vnodes(server, host)


def stop_mom(server: Server, host: str) -> None:
    """Take a host down. After node_fail_requeue seconds, the server requeues or deletes its jobs."""
    if host in server.stopped_moms:
        return
    since = server.stopped_moms[host] = server.clock.steady
    server.log(LogClass.SYSTEM, "Node", host, _NODE_DOWN)
    for node in _nodes_on(server, host):
        node.settings.plain.setdefault("comment", _NODE_DOWN)
        vnodes.set_flags(server, node, node.flags | {"down"})
    lifecycle.review_nodes(server)
    server.clock.after(_SISTER_LOST_SECONDS, lambda: _lose_sister(server, host, since))
    seconds = server.settings.integer("node_fail_requeue")
    if seconds:
        server.clock.at(
            server.clock.now + max(seconds, 1),
            lambda: _give_up(server, host) if server.stopped_moms.get(host) == since else None,
        )


def _give_up(server: Server, host: str) -> None:
    for job in _jobs_on(server, host):
        execution.give_up(server, job, host)


def _lose_sister(server: Server, host: str, since: float) -> None:
    """A job's first MoM ends the run once another of its hosts has been silent for some minutes."""
    for job in list(server.running) if server.stopped_moms.get(host) == since else ():
        has_host = job.run and host in dict(job.run.host_slots) and job_states.is_reachable(server, job)
        if has_host and job.attributes.get("tolerate_node_failures") != "all":
            _end_lost_run(server, job, _EXIT_SISTER_LOST)


def _end_lost_run(server: Server, job: Job, exit_status: int) -> None:
    if job.attributes.get("Rerunable") == "False":
        execution.finish(server, job, exit_status)
    else:
        execution.requeue(server, job, exit_status, forced=False)


def start_mom(server: Server, host: str, *, keep_jobs: bool) -> None:
    """Bring a host back. Its jobs are requeued or ended, unless `keep_jobs` (pbs_mom -p) is true."""
    if server.stopped_moms.pop(host, None) is None:
        return
    if host in server.moms:
        server.moms[host].assigned.clear()
        server.moms[host].broken_by = None
    reread_mom(server, host)
    if host in server.moms:
        server.moms[host].find_hooks(server.hooks)
    while host in server.moms and server.moms[host].on_restart:
        server.moms[host].on_restart.pop(0)()
    _come_up(server, host, *_HELLO_STATES)
    for job in _jobs_on(server, host):
        if keep_jobs:
            execution.replan(server, job)
        else:
            _end_lost_run(server, job, mom_stages.EXIT_MOM_RESTARTED)
