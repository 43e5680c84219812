"""A maintenance reservation takes whole hosts at once, whatever runs or is booked there."""

from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.reservations import lifecycle
from fakepbs.cluster.state.model import Reservation, ResvState, Share
from fakepbs.cluster.state.server import Server
from fakepbs.rules import chunks


def confirm(server: Server, maintenance: Reservation, user: str) -> None:
    """Take the hosts without asking the scheduler. Other reservations lose only their current occurrence."""
    hosts = [
        dict(chunk.resources).get("host") for chunk in chunks.parse_select(maintenance.resources.schedselect)
    ]
    window = maintenance.current
    window.allocation = [
        [Share(node, {"ncpus": node.capacity.get("ncpus", 0)})]
        for host in hosts
        for node in server.nodes.values()
        if node.host == host
    ]
    for other in server.reservations.values():
        overlaps = window.start <= other.current.end and window.end >= other.current.start
        if overlaps and not other.is_maintenance:
            _take_hosts(server, other, hosts)
    lifecycle.confirm(server, maintenance, user)


def _take_hosts(server: Server, reservation: Reservation, hosts: list[str | None]) -> None:
    """Take these hosts from a reservation. Its running jobs go on."""
    current = reservation.current
    if not any(node.host in hosts for node in vnodes.in_allocation(current.allocation)):
        return
    current.allocation = [
        [one for one in chunk if one.node.host not in hosts] for chunk in current.allocation
    ]
    if reservation.assigned and any(reservation.assigned):
        vnodes.assign_to_reservation(server, reservation, current.allocation)
    state = ResvState.RUNNING if reservation.assigned else ResvState.DEGRADED
    lifecycle.set_state(server, reservation, state, ResvState.IN_CONFLICT)
    reservation.retry_at = server.clock.now
    server.wants_cycle = True
