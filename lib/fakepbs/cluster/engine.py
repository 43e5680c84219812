"""Runs the simulation: the work that follows a request at once, and the timers as time passes."""

from fakepbs.cluster.jobs import job_states
from fakepbs.cluster.reservations import lifecycle
from fakepbs.cluster.scheduling import scheduler
from fakepbs.cluster.state.server import Server

_HISTORY_SWEEP_SECONDS = 120


def _has_work(server: Server) -> bool:
    is_due = bool(server.pending) or server.wants_cycle or server.nodes_need_review
    return server.is_up and is_due and not server.hook_host


def settle(server: Server) -> None:
    """Do all that needs no time to pass: pending work, and scheduling cycles until nothing changes."""
    while _has_work(server):
        if server.nodes_need_review:
            server.nodes_need_review = False
            lifecycle.review_nodes(server)
        elif server.pending:
            server.pending.popleft()()
        else:
            scheduler.cycle(server)


def settle_all(servers: list[Server]) -> None:
    """Settle servers until none has work left, since one can send a job to another."""
    while busy := [one for one in servers if _has_work(one)]:
        settle(busy[0])


def advance_all(servers: list[Server], seconds: float) -> None:
    """Move joined servers from timer to timer together, so that no job arrives before it has left."""
    while servers[1:] and seconds > 0:
        settle_all(servers)
        step = min([seconds, *(one.clock.seconds_to_next() for one in servers if one.is_up)])
        for server in servers:
            server.clock.now += step
        for server in servers:
            _catch_up(server, server.clock.now - step, server.clock.now)
        seconds -= step
    for server in servers:
        advance(server, seconds)


def advance(server: Server, seconds: float) -> None:
    """Let time pass. While the server is down its timers wait, and they fire when it is back."""
    _catch_up(server, server.clock.now, server.clock.now + seconds)


def _catch_up(server: Server, since: float, until: float) -> None:
    clock = server.clock
    settle(server)
    while server.is_up and (action := clock.move_to_next(until)):
        _sweep_history(server, since)
        since = clock.now
        action()
        settle(server)
    clock.now = max(clock.now, until)
    _sweep_history(server, since)


def _sweep_history(server: Server, since: float) -> None:
    if server.history and server.clock.now // _HISTORY_SWEEP_SECONDS != since // _HISTORY_SWEEP_SECONDS:
        job_states.purge_history(server)
