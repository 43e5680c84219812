"""The scheduler's work on reservations: it confirms or denies new and altered ones, and repairs others."""

from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.reservations import lifecycle, recurrence
from fakepbs.cluster.scheduling import placement
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Allocation, Alteration, Occurrence, Reservation, ResvState
from fakepbs.cluster.state.server import Server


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
                lifecycle.confirm(server, reservation, "Scheduler")
            else:
                lifecycle.deny(server, reservation)
        elif reservation.retry_at is not None and reservation.retry_at <= server.clock.now:
            _repair(server, reservation)


def _place(server: Server, reservation: Reservation, start: float, end: float) -> Allocation | None:
    own = vnodes.in_allocation(reservation.current.allocation)
    candidates = [
        node
        for node in server.nodes.values()
        if node.settings.is_on("resv_enable") and "queue" not in node.settings.plain
    ]
    candidates.sort(key=lambda node: node not in own)
    spaces = placement.free_between(
        server, candidates, max(start, server.clock.now), end, excepting=reservation
    )
    return placement.fit(placement.demand(server, reservation.resources), spaces)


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
        for node in vnodes.in_allocation(job.run.allocation)
    }
    if not busy.issubset(vnodes.in_allocation(found[0])):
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
        lifecycle.confirm(server, reservation, "Scheduler")
    else:
        lifecycle.revert_alteration(server, reservation, alteration)


def _count_anew(reservation: Reservation, original: Occurrence) -> None:
    """PBS restarts the count at an altered occurrence, so it adds as many as had already passed."""
    attributes, seconds = reservation.attributes, original.end - original.start
    attributes["reserve_index"] = "1"
    starts = recurrence.starts(
        attributes["reserve_rrule"], attributes["reserve_timezone"], original.start, seconds
    )
    allocation = reservation.occurrences[-1].allocation
    for start in starts[len(reservation.occurrences) :]:
        reservation.occurrences.append(Occurrence(start, start + seconds, allocation))


def _repair(server: Server, reservation: Reservation) -> None:
    if _book(server, reservation, reservation.occurrences):
        lifecycle.confirm(server, reservation, "Scheduler")
    else:
        server.log_scheduler(LogClass.RESV, "Resv", reservation.id, "Reservation is in degraded mode")
        lifecycle.retry_later(server, reservation)
