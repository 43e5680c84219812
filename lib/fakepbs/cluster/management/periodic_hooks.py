"""Periodic hooks. Each runs every `freq` seconds, but not while its previous run is still going."""

from fakepbs.api.contract import Hook, HookRequest, ManagedAttribute, NotModelledError, Outcome
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.management import configuration, host_hooks
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.server import Server


def _runnable(server: Server, name: str) -> Hook | None:
    return next((hook for hook in server.hooks.by_event.get("periodic", ()) if hook.name == name), None)


def schedule(server: Server, name: str) -> None:
    """Start the hook's period anew, or stop it if it is no longer an enabled periodic hook."""
    host_hooks.schedule(server, name)
    if name in server.periodic_timers:
        server.periodic_timers.pop(name).cancel()
    hook = _runnable(server, name)
    if hook:
        due = server.clock.seconds + hook.freq
        server.periodic_timers[name] = server.clock.at(due, lambda: _run(server, hook))


def _run(server: Server, hook: Hook) -> None:
    server.logs.flush()
    outcome = server.run_hooks(HookRequest("periodic", "", ""), [hook])
    seconds = max((line.delay_seconds for line in outcome.log), default=0)
    server.clock.after(seconds, lambda: _conclude(server, hook, outcome))
    next_run = server.clock.seconds + (seconds // hook.freq + 1) * hook.freq
    server.periodic_timers[hook.name] = server.clock.at(next_run, lambda: _run(server, hook))


def _conclude(server: Server, hook: Hook, outcome: Outcome) -> None:
    if not outcome.accepted:
        server.log(LogClass.DEBUG2, "Hook", hook.name, f"periodic request rejected by '{hook.name}'")
        return
    server.log(LogClass.DEBUG3, "Hook", hook.name, "periodic hook accepted")
    _change_vnodes(server, outcome)
    server.log(LogClass.DEBUG3, "Svr", "post_server_periodic_hook", "Server periodic hook ran successfully")


def _change_vnodes(server: Server, outcome: Outcome) -> None:
    for vnode, changes in outcome.vnode_changes.items():
        for key, value in changes.items():
            name, _, resource = key.partition(".")
            if name == "sharing":
                raise NotModelledError("fakepbs does not model a vnode's sharing")
            change = ManagedAttribute(
                name, resource or None, value or "", "UNSET" if value is None else "SET"
            )
            try:
                if name != "queue":  # PBS ignores that one.
                    configuration.change_node(server, vnode, [change])
            except PbsError as error:
                server.log(LogClass.ERROR, "Node", vnode, error.text)
