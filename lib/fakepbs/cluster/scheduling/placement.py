"""Fits a select on nodes: first fit, in the nodes' order.

A `FreeSpace` is what one vnode can offer for some span of time. `free_now`, `free_between` and
`free_inside` make them for a job that is to start, for a span in the calendar, and for a job in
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
    ChunkDemand,
    Demand,
    Job,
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
class FreeSpace:
    node: Node
    free: dict[str, float]
    is_shared: bool
    """Whether a job or reservation is already there, so that an exclusive request does not fit."""


@dataclass(frozen=True, slots=True)
class _Claim:
    start: float
    end: float
    allocation: Allocation
    exclusive: bool


def demand(server: Server, resources: ResourceList) -> Demand:
    result = Demand([], resources.place)
    for chunk in chunks.parse_select(resources.schedselect):
        need = ChunkDemand(chunk.count, {}, {})
        for name, text in chunk.resources:
            resource = server.resources[name]
            if resource.is_consumable and name in server.scheduled_resources:
                need.amounts[name] = resource.amount(text)
                result.totals[name] = resource.amount(resources.values[name])
            elif name in server.scheduled_resources or resource.type == "boolean":
                need.properties[name] = values.unquote(text)
        result.needs.append(need)
    return result


def free_now(candidates: Iterable[Node]) -> list[FreeSpace]:
    return [
        FreeSpace(node, _less(node.capacity, node.assigned), bool(node.jobs or node.reservations))
        for node in candidates
        if not node.flags and not node.exclusive and not _is_full(node)
    ]


def free_without(candidates: Iterable[Node], leaving: Collection[Job]) -> list[FreeSpace]:
    """What would be free now if these jobs left."""
    freed = amounts_by_node(job.run.allocation for job in leaving if job.run)
    spaces = []
    for node in candidates:
        staying = [job for job in node.jobs if job not in leaving]
        if not node.flags and not any(job.resources.place.exclusive for job in staying):
            taken = _less(node.assigned, freed.get(node, {}))
            spaces.append(FreeSpace(node, _less(node.capacity, taken), bool(staying)))
    return spaces


def _is_full(node: Node) -> bool:
    return node.assigned.get("ncpus", 0) >= max(node.capacity.get("ncpus", 0), 1)


def free_if_idle(candidates: Iterable[Node]) -> list[FreeSpace]:
    return [FreeSpace(node, node.capacity, False) for node in candidates]


def _less(amounts: Mapping[str, float], taken: Mapping[str, float]) -> dict[str, float]:
    return {name: value - taken.get(name, 0) for name, value in amounts.items()}


def free_inside(reservation: Reservation) -> list[FreeSpace]:
    spaces = []
    for node, amounts in amounts_by_node([reservation.assigned or []]).items():
        inside = [job.run.allocation for job in node.jobs if job.run and job.run.reservation is reservation]
        if not node.flags and "job-exclusive" not in node.exclusive:
            spaces.append(
                FreeSpace(node, _less(amounts, amounts_by_node(inside).get(node, {})), bool(inside))
            )
    return spaces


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
        # A reservation that is being altered keeps its old place until the scheduler has answered.
        first = reservation.alteration.occurrence if reservation.alteration else reservation.current
        for occurrence in [first, *reservation.occurrences[1:]] if reservation is not excepting else ():
            exclusive = reservation.resources.place.exclusive
            kept = reservation.assigned or [] if occurrence.has_lost_hosts else occurrence.allocation
            claims.append(_Claim(occurrence.start, occurrence.end, kept, exclusive))
    return [claim for claim in claims if claim.start < end and claim.end > start]


def free_between(
    server: Server, candidates: Iterable[Node], start: float, end: float, excepting: Reservation | None = None
) -> list[FreeSpace]:
    """What stays free from `start` to `end`, given running jobs' walltimes and confirmed reservations."""
    claims = _claims(server, start, end, excepting)
    closed = {node for claim in claims if claim.exclusive for node in vnodes.in_allocation(claim.allocation)}
    spaces = {
        node: FreeSpace(node, dict(node.capacity), False)
        for node in candidates
        if not node.flags and node not in closed
    }
    for moment in {max(claim.start, start) for claim in claims}:
        for node, taken in amounts_by_node(
            claim.allocation for claim in claims if claim.start <= moment < claim.end
        ).items():
            if space := spaces.get(node):
                left = _less(node.capacity, taken)
                space.free, space.is_shared = {name: min(space.free[name], left[name]) for name in left}, True
    return list(spaces.values())


def fit(wanted: Demand, spaces: list[FreeSpace]) -> Allocation | None:
    if wanted.place.exclusive:
        shared_hosts = {
            space.node.host for space in spaces if space.is_shared and wanted.place.sharing == "exclhost"
        }
        spaces = [space for space in spaces if not space.is_shared and space.node.host not in shared_hosts]
    grouping = next(iter(wanted.place.groups), "host" if wanted.place.arrangement == "pack" else None)
    for group in _grouped(spaces, grouping) if grouping else [spaces]:
        allocation = _fit_all(wanted, group)
        if allocation:
            return allocation
    return None


def _grouped(spaces: list[FreeSpace], resource: str) -> Iterable[list[FreeSpace]]:
    groups: dict[str | None, list[FreeSpace]] = {}
    for space in spaces:
        groups.setdefault(space.node.settings.group("resources_available").get(resource), []).append(space)
    return groups.values()


def _fit_all(wanted: Demand, spaces: list[FreeSpace]) -> Allocation | None:
    spaces = [FreeSpace(space.node, space.free, space.is_shared) for space in spaces]
    allocation: Allocation = []
    for need in wanted.needs:
        suitable = (
            [space for space in spaces if _has_properties(space.node, need.properties)]
            if need.properties
            else spaces
        )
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
            _keep_apart(wanted.place.arrangement, shares, spaces)
    return allocation


def _keep_apart(arrangement: str, shares: list[Share], spaces: list[FreeSpace]) -> None:
    if arrangement in ("scatter", "vscatter"):
        used, host = [share.node for share in shares], shares[0].node.host
        for space in spaces:
            if space.node in used or (arrangement == "scatter" and space.node.host == host):
                space.free = {"ncpus": -1}


def _has_properties(node: Node, properties: Mapping[str, str]) -> bool:
    available = node.settings.group("resources_available")
    return all(
        text.lower() in available.get(name, "False" if text == "False" else "").lower().split(",")
        for name, text in properties.items()
    )


def _has_amounts(space: FreeSpace, amounts: Mapping[str, float]) -> bool:
    return all(space.free.get(name, 0) >= value for name, value in amounts.items())


def _take(space: FreeSpace, amounts: dict[str, float]) -> Share:
    space.free = _less(space.free, amounts)
    return Share(space.node, amounts)


def _span(spaces: list[FreeSpace], amounts: dict[str, float]) -> list[Share]:
    """Split one chunk over the vnodes of a host."""
    for group in _grouped(spaces, "host"):
        if all(
            sum(max(space.free.get(name, 0), 0) for space in group) >= value
            for name, value in amounts.items()
        ):
            shares, left = [], amounts
            for space in group:
                part = {name: min(value, space.free.get(name, 0)) for name, value in left.items()}
                part = {name: value for name, value in part.items() if value > 0}
                if part:
                    shares.append(_take(space, part))
                    left = _less(left, part)
            return shares
    return []


class FreePool:
    """The free space on many vnodes, with totals that reject most jobs without a full search."""

    def __init__(self, spaces: list[FreeSpace]) -> None:
        self.spaces = spaces
        self.totals: dict[str, float] = {}
        self.has_idle_room = not all(space.is_shared for space in spaces)
        hosts: dict[str, dict[str, float]] = {}
        for space in spaces:
            others = hosts.get(host := space.node.host)
            hosts[host] = _added(others, space.free) if others else space.free
        self._hosts = Counter(tuple(free.items()) for free in hosts.values())
        self._chunk_counts: dict[Hashable, float] = {}
        for free, count in self._hosts.items():
            for name, value in free:
                self.totals[name] = self.totals.get(name, 0) + max(value, 0) * count

    def fit(self, wanted: Demand) -> Allocation | None:
        if any(self._chunk_count(need.amounts) < need.count for need in wanted.needs):
            return None
        return fit(wanted, self.spaces)

    def _chunk_count(self, amounts: dict[str, float]) -> float:
        """An upper bound on how many chunks of this size the hosts can take."""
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


def has_room_for(allocation: Allocation, place: chunks.Place, spaces: list[FreeSpace]) -> bool:
    by_node = {space.node: space for space in spaces if not (place.exclusive and space.is_shared)}
    return all(
        node in by_node and _has_amounts(by_node[node], amounts)
        for node, amounts in amounts_by_node([allocation]).items()
    )
