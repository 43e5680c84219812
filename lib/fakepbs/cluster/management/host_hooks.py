"""The hooks that a MoM runs for its host, and not for one job: exechost_startup and exechost_periodic."""

from functools import partial

from fakepbs.api.contract import Hook
from fakepbs.cluster.jobs import mom_hooks, mom_stages
from fakepbs.cluster.nodes import mom_reports
from fakepbs.cluster.state.server import Server


def start_up(server: Server, host: str) -> None:
    """A MoM has started, or has been sent SIGHUP."""
    for hook in server.hooks.by_event.get("exechost_startup", ()):
        shown = mom_hooks.for_host(server, "exechost_startup", host)
        outcome = mom_hooks.execute(server, "exechost_startup", hook, shown)
        if outcome.accepted and "clear_vnodes_upon_recovery" in hook.fail_actions:
            mom_reports.bring_back(server, host)
        mom_hooks.conclude(server, hook, shown, outcome)
        if not outcome.accepted:
            return


def schedule(server: Server, name: str) -> None:
    """Send a changed hook to the MoMs. A periodic one runs as soon as it arrives."""
    server.update_moms()
    if name in server.host_timers:
        server.host_timers.pop(name).cancel()
    for hook in server.hooks.by_event.get("exechost_periodic", ()):
        if hook.name == name:
            server.host_timers[name] = server.clock.after(0, partial(_run_everywhere, server, hook))


def _run_everywhere(server: Server, hook: Hook) -> None:
    server.host_timers[hook.name] = server.clock.after(hook.freq, partial(_run_everywhere, server, hook))
    for job in server.running:
        if job.run:
            mom_stages.hosts_of(server, job, job.run)
    for host in server.live_hosts():
        if server.mom(host).busy_until.get(hook.name, 0) <= server.clock.steady:
            _run(server, hook, host)


def _run(server: Server, hook: Hook, host: str) -> None:
    """The hook runs in the background, so its acts take effect when it has slept its fill."""
    shown = mom_hooks.for_host(server, "exechost_periodic", host)
    outcome = mom_hooks.execute(server, "exechost_periodic", hook, shown)
    server.mom(host).busy_until[hook.name] = server.clock.steady + outcome.seconds
    server.clock.after(outcome.seconds, lambda: mom_hooks.conclude(server, hook, shown, outcome))
