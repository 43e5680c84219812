"""Splits what the nodes offered into used, reserved, idle and down.

A cpu that a run holds is used, wherever it is. Any other is down if its node is out of service, else reserved
if a reservation holds it, and else idle.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Connection, Row, Text, and_, bindparam, case, exists, func, or_, select

from pbslife.events import placement
from pbslife.events.node_news import UP
from pbslife.history import model as history
from pbslife.history.nodes import Span
from pbslife.history.queries import holdings
from pbslife.history.queries.conditions import known_until, ran_across
from pbslife.history.queries.holdings import Holding, Size
from pbslife.history.queries.outages import host_of, overlapping_spans, spans_where
from pbslife.history.queries.periods import LATEST, Period
from pbslife.history.queries.reservation_use import overlapping, part_of_reservation
from pbslife.history.tables import OCCURRENCES
from pbslife.store.tables.events import events
from pbslife.store.tables.history import occurrences, reservations, runs
from pbslife.store.tables.nodes import node_spans

_RUNS_AT_ONCE = 900
_LONGEST_PIECE = 8 * 86400
_LONGEST_STRETCH = 96 * 86400
"""The spans of nodes and the reservations of one stretch of time are in memory together."""

_END = case(
    (runs.c.outcome == history.LOST, runs.c.started_at + runs.c.seconds + runs.c.suspended_seconds),
    else_=func.coalesce(runs.c.ended_at, bindparam("last")),
)
# The row of a run that has not ended does not show its suspensions.
_WAS_PAUSED = exists().where(events.c.subject == runs.c.job_id, events.c.record.in_(list(holdings.PAUSED)))
_HAS_CHANGED = or_(
    runs.c.suspended_seconds > 0,
    runs.c.later_sizes.is_not(None),
    runs.c.cpu_seconds != runs.c.cpus * runs.c.seconds,
    runs.c.gpu_seconds != runs.c.gpus * runs.c.seconds,
    case((runs.c.ended_at.is_(None), _WAS_PAUSED), else_=False),
)
_RUNS = select(
    *runs.c["job_id", "cpus", "gpus", "hosts", "reservation_id"],
    runs.c.started_at.label("start"),
    _END.label("end"),
    _HAS_CHANGED.label("may_have_changed"),
).where(runs.c.cluster == bindparam("cluster"), runs.c.started_at < bindparam("last"))
_RUNS = _RUNS.execution_options(yield_per=_RUNS_AT_ONCE)
_ENDS_IN_PIECE = runs.c.ended_at > bindparam("start"), runs.c.ended_at <= bindparam("end")
_IS_PLAIN = and_(
    runs.c.started_at >= bindparam("start"),
    runs.c.started_at < runs.c.ended_at,
    runs.c.outcome != history.LOST,
    runs.c.reservation_id.is_(None),
    ~_HAS_CHANGED,
    ~runs.c.hosts.contains(" "),
    runs.c.hosts.not_in(bindparam("claimed", type_=Text(), expanding=True, literal_execute=True)),
)
"""A run that lies within a piece of time, with one size, on one host that was neither down nor reserved."""
_PLAIN_SUMS = select(
    *(func.sum(size * (runs.c.ended_at - runs.c.started_at)) for size in runs.c["cpus", "gpus"])
).where(runs.c.cluster == bindparam("cluster"), *_ENDS_IN_PIECE, _IS_PLAIN)
_NOT_PLAIN = _RUNS.where(*_ENDS_IN_PIECE, case((_IS_PLAIN, False), else_=True))
_UNENDED = _RUNS.where(runs.c.ended_at.is_(None))
_ENDED_LATER = _RUNS.where(ran_across(bindparam("last", type_=BigInteger) + 1))


class Split(NamedTuple):
    """Cpu-seconds, or gpu-seconds."""

    used: int = 0
    reserved: int = 0
    idle: int = 0
    down: int = 0

    @property
    def capacity(self) -> int:
        return sum(self)


class Capacity(NamedTuple):
    cpus: Split = Split()
    gpus: Split = Split()


def total(parts: Iterable[Capacity]) -> Capacity:
    return Capacity(*(Split(*map(sum, zip(*splits, strict=True))) for splits in zip(*parts, strict=True)))


def watched_periods(connection: Connection, cluster: str | None) -> dict[str, Period]:
    """For each cluster, the time for which the sizes of its nodes are known. No log has them."""
    first = select(node_spans.c.cluster, func.min(node_spans.c.started_at)).group_by(node_spans.c.cluster)
    starts = connection.execute(
        first.where(node_spans.c.mom.is_not(None)).order_by(node_spans.c.cluster)
    ).all()
    return {
        name: Period(start, known_until(connection, name))
        for name, start in starts
        if cluster in (None, name)
    }


def capacities(
    connection: Connection, cluster: str, known: Period, periods: Sequence[Period]
) -> list[Capacity]:
    """The split of each of these consecutive periods. Only the time within `known` counts."""
    edges = [
        min(max(edge, known.start), known.end) for edge in (periods[0].start, *(one.end for one in periods))
    ]
    parts = _Parts(*(_Integral(edges) for _ in _Parts._fields))
    for start, end in pairwise([*range(edges[0], edges[-1], _LONGEST_STRETCH), edges[-1]]):
        _Splitter(connection, cluster, parts, Period(start, end)).add_all()
    cpus, gpus = (map(_split, *(part.seconds(resource) for part in parts)) for resource in (0, 1))
    return list(map(Capacity, cpus, gpus))


class _Integral:
    """Sums sizes over time for each step between `edges`. A long holding costs no more than a short one."""

    def __init__(self, edges: Sequence[int]) -> None:
        self.edges = edges
        self.stretch = Period(edges[0], edges[-1])
        """Only the part of a holding that lies within this is added."""
        self._rises = [[0] * len(edges) for _ in Size._fields]
        self._missed = [[0] * len(edges) for _ in Size._fields]

    def add(self, start: int, end: int, size: Size, sign: int = 1) -> None:
        self.add_each([(start, end, sign * size.cpus, sign * size.gpus)])

    def add_each(self, holdings: Iterable[tuple[int, int, int, int]]) -> None:
        """Each is a start, an end, cpus and gpus. There may be one for every run of a year."""
        edges, (first, last) = self.edges, self.stretch
        (cpu_rises, gpu_rises), (cpus_missed, gpus_missed) = self._rises, self._missed
        for start, end, cpus, gpus in holdings:
            start, end = start if start > first else first, end if end < last else last
            if start < end:
                rise, fall = bisect_right(edges, start) - 1, bisect_right(edges, end) - 1
                late, over = start - edges[rise], end - edges[fall]
                cpu_rises[rise] += cpus
                cpu_rises[fall] -= cpus
                cpus_missed[rise] += cpus * late
                cpus_missed[fall] -= cpus * over
                if gpus:
                    gpu_rises[rise] += gpus
                    gpu_rises[fall] -= gpus
                    gpus_missed[rise] += gpus * late
                    gpus_missed[fall] -= gpus * over

    def seconds(self, resource: int) -> list[int]:
        steps = zip(
            pairwise(self.edges), accumulate(self._rises[resource]), self._missed[resource], strict=False
        )
        return [level * (end - start) - missed for (start, end), level, missed in steps]


class _Parts(NamedTuple):
    offered: _Integral
    used: _Integral
    reserved: _Integral
    down: _Integral


class _Claim(NamedTuple):
    """A time in which all of a vnode that no run holds belongs to one part."""

    start: int
    end: int
    part: _Integral


class _Splitter:
    """Adds one stretch of time to the parts."""

    def __init__(self, connection: Connection, cluster: str, parts: _Parts, stretch: Period) -> None:
        self._connection, self._cluster, self._whole = connection, cluster, stretch
        inner = (edge for edge in parts.used.edges if stretch.start < edge < stretch.end)
        self._edges = [stretch.start, *inner, stretch.end]
        self._offered, self._used, self._reserved, self._down = parts
        for part in parts:
            part.stretch = stretch
        self._spans: defaultdict[str, list[Span]] = defaultdict(list)
        self._hosts: dict[str, str] = {}
        self._claims: defaultdict[str, list[_Claim]] = defaultdict(list)
        self._host_claims: defaultdict[str, list[_Claim]] = defaultdict(list)
        self._windows: defaultdict[str, list[Period]] = defaultdict(list)
        """When each reservation that shares its nodes held its part of them."""

    def add_all(self) -> None:
        whole_nodes, shared = self._reservations()
        here = node_spans.c.cluster == self._cluster
        for span in spans_where(self._connection, here, *overlapping_spans(*self._whole)):
            self._add_span(span, whole_nodes[span.node])
        for held in shared:
            hosts = {self._hosts.get(name, name) for name in placement.vnodes(held.exec_vnode)}
            self._reserved.add(held.start, held.end, held.size)
            for start, end, size, _ in self._claimed(held, hosts):
                self._reserved.add(start, end, size, -1)
        for batch in self._other_runs():
            self._add_runs(batch)

    def _reservations(self) -> tuple[defaultdict[str, list[Period]], list[Holding]]:
        """When each vnode was reserved whole, and the holdings of all other reservations."""
        statement = OCCURRENCES.select(reservations.c.place).join(
            reservations, part_of_reservation(occurrences)
        )
        begun = occurrences.c.cluster == self._cluster, occurrences.c.state != history.CONFIRMED
        whole_nodes = defaultdict(list)
        shared: list[Holding] = []
        for row in self._connection.execute(statement.where(*begun, *overlapping(*self._whole))):
            one = OCCURRENCES.read(row)
            if one.reservation_id.startswith("M") or "excl" in (row.place or ""):
                for held in holdings.of_occurrence(one):
                    for name in placement.vnodes(held.exec_vnode):
                        whole_nodes[name].append(Period(held.start, held.end))
            else:
                shared += holdings.of_occurrence(one)
                self._windows[one.reservation_id].append(Period(one.start, one.end))
        return whole_nodes, shared

    def _add_span(self, span: Span, reserved: list[Period]) -> None:
        start, end, host = span.started_at, span.ended_at or LATEST, host_of(span)
        self._spans[host].append(span)
        self._hosts[span.node] = host
        self._offered.add(start, end, _size(span))
        part, windows = (
            (self._reserved, sorted(reserved)) if span.state == UP else (self._down, [(start, end)])
        )
        for since, until in windows:
            claim = _Claim(max(since, start), min(until, end), part)
            if claim.start < claim.end:
                part.add(claim.start, claim.end, _size(span))
                self._claims[span.node].append(claim)
                self._host_claims[host].append(claim)
                start = claim.end

    def _other_runs(self) -> Iterator[Sequence[Any]]:
        """Has the database sum the plain runs of each piece of time, and yields the others in batches."""
        execute, here = self._connection.execute, {"cluster": self._cluster, "last": self._whole.end}
        cuts = [cut for start, end in pairwise(self._edges) for cut in range(start, end, _LONGEST_PIECE)]
        claims = [(host, one.start, one.end) for host, own in self._host_claims.items() for one in own]
        for start, end in pairwise([*cuts, self._whole.end]):
            claimed = sorted({host for host, since, until in claims if since < end and start < until})
            piece = here | {"start": start, "end": end, "claimed": claimed}
            sums = (int(seconds or 0) for seconds in execute(_PLAIN_SUMS, piece).one())
            self._used.add(start, start + 1, Size(*sums))
            yield from execute(_NOT_PLAIN, piece).partitions(_RUNS_AT_ONCE)
        for rest in (_ENDED_LATER, _UNENDED):
            yield from execute(rest, here).partitions(_RUNS_AT_ONCE)

    def _add_runs(self, batch: Sequence[Any]) -> None:
        """Most runs need no more than their rows. For the others, the records are read."""
        detailed, plain = [], []
        for run in batch:
            _, cpus, gpus, hosts, reservation, start, end, may_have_changed = run
            may_be_claimed = " " in hosts or hosts in self._host_claims
            if may_have_changed or (may_be_claimed and self._meets_a_claim(start, end, hosts.split())):
                detailed.append(run)
            elif reservation:
                self._add_use(run, Holding(start, end, Size(cpus, gpus), ""))
            else:
                plain.append((start, end, cpus, gpus))
        self._used.add_each(plain)
        for run, held in holdings.of_runs(self._connection, self._cluster, detailed):
            self._add_use(run, held)
            for start, end, size, part in self._claimed(held, run.hosts.split()):
                part.add(start, end, size, -1)
                self._take_from_reservation(run, start, end, size, -1)  # It has been counted out already.

    def _add_use(self, run: Row[Any], held: Holding) -> None:
        self._used.add(held.start, held.end, held.size)
        self._take_from_reservation(run, held.start, held.end, held.size, 1)

    def _take_from_reservation(self, run: Row[Any], start: int, end: int, size: Size, sign: int) -> None:
        for window in self._windows.get(run.reservation_id, ()):
            self._reserved.add(max(start, window.start), min(end, window.end), size, -sign)

    def _meets_a_claim(self, start: int, end: int, hosts: Iterable[str]) -> bool:
        for host in hosts:
            for one in self._host_claims.get(host, ()):
                if one.start < end and start < one.end:
                    return True
        return False

    def _claimed(self, held: Holding, hosts: Iterable[str]) -> Iterator[tuple[int, int, Size, _Integral]]:
        """The parts of a holding that lie on claimed vnodes: the start, end, size and part of each."""
        if not self._meets_a_claim(held.start, held.end, hosts):
            return
        spans = (span for host in hosts for span in self._spans.get(host, ()))
        moment = max(held.start, self._whole.start)
        offered = {span.node: _size(span) for span in spans if span.started_at <= moment}
        for name, size in held.by_vnode(offered).items():
            for claim in self._claims.get(name, ()):
                yield max(claim.start, held.start), min(claim.end, held.end), size, claim.part


def _size(span: Span) -> Size:
    return Size(span.cpus or 0, span.gpus or 0)


def _split(offered: int, used: int, reserved: int, down: int) -> Split:
    """A node that is made smaller keeps its jobs and reservations, so these can exceed what is offered."""
    free = max(offered - used, 0)
    down = min(max(down, 0), free)
    reserved = min(max(reserved, 0), free - down)
    return Split(used=used, reserved=reserved, idle=free - down - reserved, down=down)
