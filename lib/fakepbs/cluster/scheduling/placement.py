"""Fits a select on nodes: first fit, in the nodes' order.

A `Room` is what one vnode can offer for some span of time. `rooms_now`, `rooms_between` and
`rooms_inside` make them for a job that is to start, for a span in the calendar, and for a job in
a running reservation.
"""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass

from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.state.model import (
    FOREVER_SECONDS,
    Allocation,
    Demand,
    Job,
    Need,
    Node,
    Reservation,
    ResourceList,
    Share,
    amounts_by_node,
)
from fakepbs.cluster.state.server import Server
from fakepbs.rules import chunks, values

NO_FREE_NODES = "Not enough free nodes available"
TOO_FEW_NODES = "Not enough total nodes available"


@dataclass(slots=True)
class Room:
    node: Node
    free: dict[str, float]
    is_shared: bool
    """Something else is there, so an exclusive request does not fit."""


@dataclass(frozen=True, slots=True)
class _Claim:
    start: float
    end: float
    allocation: Allocation
    exclusive: bool


def demand(server: Server, resources: ResourceList) -> Demand:
    result = Demand([], resources.place)
    for chunk in chunks.parse_select(resources.schedselect):
        need = Need(chunk.count, {}, {})
        for name, text in chunk.resources:
            resource = server.resources[name]
            if resource.is_consumable and name in server.scheduled_resources:
                need.amounts[name] = resource.amount(text)
                result.totals[name] = resource.amount(resources.values[name])
            elif name in server.scheduled_resources or resource.type == "boolean":
                need.traits[name] = values.unquote(text)
        result.needs.append(need)
    return result


def rooms_now(candidates: Iterable[Node]) -> list[Room]:
    return [
        Room(node, _less(node.capacity, node.assigned), bool(node.jobs or node.reservations))
        for node in candidates
        if not node.flags and not node.exclusive and not _is_full(node)
    ]


def rooms_without(candidates: Iterable[Node], leaving: Collection[Job]) -> list[Room]:
    """As `rooms_now`, once these jobs have left."""
    freed = amounts_by_node(job.run.allocation for job in leaving if job.run)
    rooms = []
    for node in candidates:
        staying = [job for job in node.jobs if job not in leaving]
        if not node.flags and not any(job.resources.place.exclusive for job in staying):
            taken = _less(node.assigned, freed.get(node, {}))
            rooms.append(Room(node, _less(node.capacity, taken), bool(staying)))
    return rooms


def _is_full(node: Node) -> bool:
    return node.assigned.get("ncpus", 0) >= max(node.capacity.get("ncpus", 0), 1)


def rooms_if_idle(candidates: Iterable[Node]) -> list[Room]:
    return [Room(node, node.capacity, False) for node in candidates]


def _less(amounts: Mapping[str, float], taken: Mapping[str, float]) -> dict[str, float]:
    return {name: value - taken.get(name, 0) for name, value in amounts.items()}


def rooms_inside(reservation: Reservation) -> list[Room]:
    rooms = []
    for node, amounts in amounts_by_node([reservation.holding or []]).items():
        inside = [job.run.allocation for job in node.jobs if job.run and job.run.reservation is reservation]
        if not node.flags and "job-exclusive" not in node.exclusive:
            rooms.append(Room(node, _less(amounts, amounts_by_node(inside).get(node, {})), bool(inside)))
    return rooms


def expected_end(server: Server, job: Job) -> float:
    clock = server.clock
    started = (
        int(clock.now - clock.steady + job.run.started + job.run.suspended_seconds) if job.run else clock.now
    )
    return max(started + (job.resources.seconds("walltime") or FOREVER_SECONDS), clock.seconds + 1)


def _claims(server: Server, start: float, end: float, excepting: Reservation | None) -> list[_Claim]:
    claims = [
        _Claim(0, expected_end(server, job), job.run.allocation, job.resources.place.exclusive)
        for job in server.running
        if job.run and job.state != "S" and not job.run.reservation
    ]
    for reservation in server.reservations.values():
        # One that is being altered keeps its old place until the scheduler has answered.
        first = reservation.alteration.occurrence if reservation.alteration else reservation.current
        for occurrence in [first, *reservation.occurrences[1:]] if reservation is not excepting else ():
            exclusive = reservation.resources.place.exclusive
            kept = reservation.holding or [] if occurrence.has_lost_hosts else occurrence.allocation
            claims.append(_Claim(occurrence.start, occurrence.end, kept, exclusive))
    return [claim for claim in claims if claim.start < end and claim.end > start]


def rooms_between(
    server: Server, candidates: Iterable[Node], start: float, end: float, excepting: Reservation | None = None
) -> list[Room]:
    """What stays free from `start` to `end`, given running jobs' walltimes and confirmed reservations."""
    claims = _claims(server, start, end, excepting)
    closed = {node for claim in claims if claim.exclusive for node in vnodes.of(claim.allocation)}
    rooms = {
        node: Room(node, dict(node.capacity), False)
        for node in candidates
        if not node.flags and node not in closed
    }
    for moment in {max(claim.start, start) for claim in claims}:
        for node, taken in amounts_by_node(
            claim.allocation for claim in claims if claim.start <= moment < claim.end
        ).items():
            if room := rooms.get(node):
                left = _less(node.capacity, taken)
                room.free, room.is_shared = {name: min(room.free[name], left[name]) for name in left}, True
    return list(rooms.values())


def fit(wanted: Demand, rooms: list[Room]) -> Allocation | None:
    if wanted.place.exclusive:
        shared_hosts = {
            room.node.host for room in rooms if room.is_shared and wanted.place.sharing == "exclhost"
        }
        rooms = [room for room in rooms if not room.is_shared and room.node.host not in shared_hosts]
    grouping = next(iter(wanted.place.groups), "host" if wanted.place.arrangement == "pack" else None)
    for group in _grouped(rooms, grouping) if grouping else [rooms]:
        allocation = _fit_all(wanted, group)
        if allocation:
            return allocation
    return None


def _grouped(rooms: list[Room], resource: str) -> Iterable[list[Room]]:
    groups: dict[str | None, list[Room]] = {}
    for room in rooms:
        groups.setdefault(room.node.settings.group("resources_available").get(resource), []).append(room)
    return groups.values()


def _fit_all(wanted: Demand, rooms: list[Room]) -> Allocation | None:
    rooms = [Room(room.node, room.free, room.is_shared) for room in rooms]
    allocation: Allocation = []
    for need in wanted.needs:
        suitable = [room for room in rooms if _has_traits(room.node, need.traits)] if need.traits else rooms
        at = 0
        for _ in range(need.count):
            while at < len(suitable) and not _has_amounts(suitable[at], need.amounts):
                at += 1
            shares = (
                [_take(suitable[at], need.amounts)] if at < len(suitable) else _span(suitable, need.amounts)
            )
            if not shares:
                return None
            allocation.append(shares)
            _keep_apart(wanted.place.arrangement, shares, rooms)
    return allocation


def _keep_apart(arrangement: str, shares: list[Share], rooms: list[Room]) -> None:
    if arrangement in ("scatter", "vscatter"):
        used, host = [share.node for share in shares], shares[0].node.host
        for room in rooms:
            if room.node in used or (arrangement == "scatter" and room.node.host == host):
                room.free = {"ncpus": -1}


def _has_traits(node: Node, traits: Mapping[str, str]) -> bool:
    available = node.settings.group("resources_available")
    return all(
        text.lower() in available.get(name, "False" if text == "False" else "").lower().split(",")
        for name, text in traits.items()
    )


def _has_amounts(room: Room, amounts: Mapping[str, float]) -> bool:
    return all(room.free.get(name, 0) >= value for name, value in amounts.items())


def _take(room: Room, amounts: dict[str, float]) -> Share:
    room.free = _less(room.free, amounts)
    return Share(room.node, amounts)


def _span(rooms: list[Room], amounts: dict[str, float]) -> list[Share]:
    """Split one chunk over the vnodes of a host."""
    for group in _grouped(rooms, "host"):
        if all(
            sum(max(room.free.get(name, 0), 0) for room in group) >= value for name, value in amounts.items()
        ):
            shares, left = [], amounts
            for room in group:
                part = {name: min(value, room.free.get(name, 0)) for name, value in left.items()}
                part = {name: value for name, value in part.items() if value > 0}
                if part:
                    shares.append(_take(room, part))
                    left = _less(left, part)
            return shares
    return []


class Supply:
    """Rooms, with sums that rule most misfits out before `fit` has to try them."""

    def __init__(self, rooms: list[Room]) -> None:
        self.rooms = rooms
        self.totals: dict[str, float] = {}
        self.has_idle_room = not all(room.is_shared for room in rooms)
        hosts: dict[str, dict[str, float]] = {}
        for room in rooms:
            others = hosts.get(host := room.node.host)
            hosts[host] = _added(others, room.free) if others else room.free
        self._hosts = Counter(tuple(free.items()) for free in hosts.values())
        self._chunk_counts: dict[Hashable, float] = {}
        for free, count in self._hosts.items():
            for name, value in free:
                self.totals[name] = self.totals.get(name, 0) + max(value, 0) * count

    def fit(self, wanted: Demand) -> Allocation | None:
        if any(self._chunk_count(need.amounts) < need.count for need in wanted.needs):
            return None
        return fit(wanted, self.rooms)

    def _chunk_count(self, amounts: dict[str, float]) -> float:
        """At most how many such chunks the hosts can take."""
        key = tuple(amounts.items())
        if key not in self._chunk_counts:
            self._chunk_counts[key] = sum(
                count
                * min(
                    (max(dict(free).get(name, 0), 0) // value for name, value in key if value > 0),
                    default=math.inf,
                )
                for free, count in self._hosts.items()
            )
        return self._chunk_counts[key]


def _added(left: Mapping[str, float], right: Mapping[str, float]) -> dict[str, float]:
    return {name: max(left.get(name, 0), 0) + max(right.get(name, 0), 0) for name in {**left, **right}}


def has_room_for(allocation: Allocation, rooms: list[Room]) -> bool:
    by_node = {room.node: room for room in rooms}
    return all(
        node in by_node and _has_amounts(by_node[node], amounts)
        for node, amounts in amounts_by_node([allocation]).items()
    )
