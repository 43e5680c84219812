"""The scheduler's work on reservations: it confirms or denies new and altered ones, and repairs others."""

import time

from fakepbs.cluster import nodes, placement, recurrence, reservations
from fakepbs.cluster.logs import Event
from fakepbs.cluster.model import Allocation, Alteration, Node, Occurrence, Reservation, ResvState
from fakepbs.cluster.state import Server

_RETRY_SECONDS = 600


def answer_requests(server: Server) -> None:
    for reservation in list(server.reservations.values()):
        if reservation.alteration:
            _answer_alteration(server, reservation, reservation.alteration)
        elif reservation.state == ResvState.UNCONFIRMED:
            if "qmove" in reservation.attributes:
                _move_to_first_opening(server, reservation)
            if reservation.current.start >= server.clock.seconds and _book(
                server, reservation, reservation.occurrences
            ):
                reservations.confirm(server, reservation, "Scheduler")
            else:
                reservations.deny(server, reservation)
        elif reservation.retry_at is not None and reservation.retry_at <= server.clock.now:
            _repair(server, reservation)


def _place(server: Server, reservation: Reservation, start: float, end: float) -> Allocation | None:
    own = nodes.of(reservation.current.allocation)
    candidates = [
        node
        for node in server.nodes.values()
        if node.settings.is_on("resv_enable") and "queue" not in node.settings.plain
    ]
    candidates.sort(key=lambda node: node not in own)
    rooms = placement.rooms_between(
        server, candidates, max(start, server.clock.now), end, excepting=reservation
    )
    return placement.fit(placement.demand(server, reservation.resources), rooms)


def _book(server: Server, reservation: Reservation, occurrences: list[Occurrence]) -> bool:
    """Give all the occurrences nodes, or none of them."""
    found = []
    for occurrence in occurrences:
        allocation = _place(server, reservation, occurrence.start, occurrence.end)
        if allocation is None:
            return False
        found.append(allocation)
    busy = {
        node
        for job in server.running
        if job.run and job.run.reservation is reservation
        for node in nodes.of(job.run.allocation)
    }
    if not busy.issubset(nodes.of(found[0])):
        return False
    for occurrence, allocation in zip(occurrences, found, strict=True):
        occurrence.allocation = allocation
    return True


def _move_to_first_opening(server: Server, reservation: Reservation) -> None:
    seconds = reservation.current.end - reservation.current.start
    moments = {server.clock.seconds}
    moments.update(int(placement.expected_end(server, job)) for job in server.running)
    moments.update(
        one.end for other in server.reservations.values() for one in other.occurrences if one.allocation
    )
    for start in sorted(moments):
        if _place(server, reservation, start, start + seconds):
            reservation.occurrences = [Occurrence(start, start + seconds)]
            return


def _answer_alteration(server: Server, reservation: Reservation, alteration: Alteration) -> None:
    was_confirmed = bool(alteration.occurrence.allocation)
    if _book(server, reservation, reservation.occurrences[: 1 if was_confirmed else None]) or (
        alteration.forced and was_confirmed
    ):
        if reservation.resources.schedselect != alteration.resources.schedselect:
            reservation.attributes.pop("schedselect_orig", None)
        if reservation.is_standing:
            _count_anew(reservation, alteration.occurrence)
        reservations.confirm(server, reservation, "Scheduler")
    else:
        revert(server, reservation, alteration)


def revert(server: Server, reservation: Reservation, alteration: Alteration) -> None:
    """The scheduler denied the alteration, or the server restarted before it had answered."""
    reservation.occurrences[0], reservation.resources = alteration.occurrence, alteration.resources
    reservation.alteration, reservation.last_answer = None, "DENIED"
    reservation.attributes.pop("schedselect_orig", None)
    state = ResvState.RUNNING if reservation.holding else alteration.state
    reservations.set_state(server, reservation, state, None if reservation.holding else reservation.substate)
    reservations.log(server, reservation, "Reservation alter denied")
    server.wants_cycle = True


def _count_anew(reservation: Reservation, original: Occurrence) -> None:
    """PBS calls an altered occurrence the first, and so adds as many at the end as had already passed."""
    attributes, seconds = reservation.attributes, original.end - original.start
    attributes["reserve_index"] = "1"
    starts = recurrence.starts(
        attributes["reserve_rrule"], attributes["reserve_timezone"], original.start, seconds
    )
    allocation = reservation.occurrences[-1].allocation
    for start in starts[len(reservation.occurrences) :]:
        reservation.occurrences.append(Occurrence(start, start + seconds, allocation))


def _lost_nodes(reservation: Reservation) -> list[Node]:
    return [
        node
        for occurrence in reservation.occurrences
        for node in nodes.of(occurrence.allocation)
        if node.flags
    ]


def review_nodes(server: Server) -> None:
    """After a node's state has changed: a reservation is degraded while one of its nodes is unavailable."""
    for reservation in server.reservations.values():
        if reservation.alteration or not reservation.current.allocation or reservation.current.has_lost_hosts:
            continue
        running = ResvState.RUNNING if reservation.holding else None
        if _lost_nodes(reservation):
            if reservation.substate != ResvState.DEGRADED:
                reservations.set_state(server, reservation, running or ResvState.DEGRADED, ResvState.DEGRADED)
                _retry_later(server, reservation)
        elif reservation.substate == ResvState.DEGRADED:
            reservations.set_state(server, reservation, running or ResvState.CONFIRMED)
            reservation.retry_at = None


def _retry_later(server: Server, reservation: Reservation) -> None:
    def wake() -> None:
        server.wants_cycle = True

    retry_at = server.clock.now + max(server.settings.integer("reserve_retry_time", _RETRY_SECONDS), 1)
    if server.clock.now < reservation.current.start < retry_at:
        retry_at = reservation.current.start
    reservation.retry_at = retry_at
    server.clock.at(retry_at, wake)
    notice = f"An attempt to reconfirm reservation will be made on {time.ctime(retry_at)}"
    reservations.log(server, reservation, notice, Event.DEBUG2)


def _repair(server: Server, reservation: Reservation) -> None:
    if _book(server, reservation, reservation.occurrences):
        reservations.confirm(server, reservation, "Scheduler")
    else:
        server.log_scheduler(Event.RESV, "Resv", reservation.id, "Reservation is in degraded mode")
        _retry_later(server, reservation)
