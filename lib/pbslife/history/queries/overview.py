"""The figures of a report: how busy a cluster was, who used it, and how well."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.history.model import CONFIRMED, LOST
from pbslife.history.queries.conditions import known_until, selected, visible
from pbslife.history.queries.model import ReservationUse, Selection, UsageQuery
from pbslife.history.queries.periods import Calendar, Period, Unit, share, zone_or_local
from pbslife.history.queries.reservations import HeldOccurrence, held_occurrences, overlapping, use_of
from pbslife.history.queries.usage import Totals, sum_usage
from pbslife.history.queries.workload import peak_cpus
from pbslife.history.queries.workload_headers import descriptions
from pbslife.sources.description import header_value
from pbslife.store.tables.events import events
from pbslife.store.tables.history import occurrences, reservations, runs

DURATION_EDGES = (60, 600, 3600, 4 * 3600, 12 * 3600, 86400, 3 * 86400)
"""Durations fall into classes that end at these, inclusive, and one class above."""

_MOST_STEPS = 750
_STEPS: dict[Unit | int, int] = {
    **{seconds: seconds for seconds in (10, 60, 300, 900, 3600)},
    "day": 86400,
    "week": 7 * 86400,
}
_TENTHS = [tenth / 10 for tenth in range(1, 10)]


class Step(NamedTuple):
    period: Period
    cpu_seconds: int
    running_cpu_seconds: int
    """Of runs that have not ended, as far as is known."""
    idle_reserved_cpu_seconds: int
    gpu_seconds: int


class Reserved(NamedTuple):
    id: str
    user: str | None
    account: str | None
    use: ReservationUse


@dataclass
class Slice:
    """Some of the runs: their cpu time within the period, and the waits of those that started in it."""

    cpu_seconds: int = 0
    waits: "array[int]" = field(default_factory=lambda: array("q"))

    def wait_quantiles(self, *fractions: float) -> list[int | None]:
        ordered = sorted(self.waits)
        return [ordered[int(fraction * len(ordered))] if ordered else None for fraction in fractions]


@dataclass
class Spreads:
    everything: Slice = field(default_factory=Slice)
    by_queue: defaultdict[str | None, Slice] = field(default_factory=lambda: defaultdict(Slice))
    by_size: defaultdict[int, Slice] = field(default_factory=lambda: defaultdict(Slice))
    """Class n has up to 2**n cpus."""
    by_outcome: defaultdict[str, Slice] = field(default_factory=lambda: defaultdict(Slice))
    waits: Counter[int] = field(default_factory=Counter)
    """Runs by the duration class of their wait."""
    limits: Counter[tuple[int, int]] = field(default_factory=Counter)
    """Runs by the duration classes of their limit and of their use."""
    tenths: Counter[int] = field(default_factory=Counter)
    """Runs by how many whole tenths of their limit they used; 10 is all of it."""


class Overview(NamedTuple):
    clusters: list[str]
    period: Period
    calendar: Calendar
    """Of the steps: the part of the period that the logs cover in full."""
    capacity: int
    """In cpus."""
    is_capacity_known: bool
    """Else it is the most that were seen in use."""
    total: Totals
    steps: list[Step]
    accounts: dict[str | None, Totals]
    users: dict[str | None, Totals]
    spreads: Spreads
    reserved: list[Reserved]


def overview(connection: Connection, selection: Selection, cpus: int | None = None) -> Overview | None:
    """The period shrinks to what the history covers. None if it covers none of it."""
    clusters = sorted(
        {
            name
            for table in (runs, occurrences)
            for name in connection.scalars(select(table.c.cluster).distinct())
            if selection.cluster in (None, name)
        }
    )
    whole = _covered(connection, selection, clusters)
    if whole is None:
        return None
    zone = zone_or_local(selection.timezone)
    logged = _logged(connection, clusters, whole, zone)
    fitting = (unit for unit, size in _STEPS.items() if logged.end - logged.start <= size * _MOST_STEPS)
    calendar = Calendar(next(fitting, None) or "month", zone, *logged)

    def totals(by: Calendar, *keys: str) -> dict[tuple[Period, tuple[str | None, ...]], Totals]:
        return sum_usage(connection, UsageQuery(**vars(selection)), None, by, keys)

    uncut = Calendar(None, zone, *whole)
    over_time, running = totals(calendar), _running(connection, selection, calendar)
    steps = [
        Step(period, part.cpu_seconds, running[period], part.idle_reserved_cpu_seconds, part.gpu_seconds)
        for period in calendar.periods(*logged)
        for part in [over_time[period, ()]]
    ]
    stated = cpus or _stated_capacity(connection, clusters)
    return Overview(
        clusters=clusters,
        period=whole,
        calendar=calendar,
        capacity=stated or _seen_capacity(connection, selection.cluster, whole, steps),
        is_capacity_known=bool(stated),
        total=totals(uncut)[whole, ()],
        steps=steps,
        accounts={group[0]: part for (_, group), part in totals(uncut, "account").items()},
        users={group[0]: part for (_, group), part in totals(uncut, "user").items()},
        spreads=_spreads(connection, selection, whole),
        reserved=_reserved(connection, selection, whole),
    )


def _covered(connection: Connection, selection: Selection, clusters: list[str]) -> Period | None:
    ran = select(func.min(runs.c.started_at), func.max(runs.c.ended_at)).where(runs.c.cluster.in_(clusters))
    began = select(func.min(occurrences.c.start)).where(
        occurrences.c.cluster.in_(clusters), occurrences.c.state != CONFIRMED
    )
    first, last = connection.execute(ran).one()
    starts = [moment for moment in (first, connection.scalar(began)) if moment is not None]
    if not starts:
        return None
    start = min(starts)
    end = max(last or start, *(known_until(connection, cluster) for cluster in clusters)) + 1
    start = start if selection.since is None else max(start, selection.since)
    end = end if selection.until is None else min(end, selection.until)
    return Period(start, end) if start < end else None


def _logged(connection: Connection, clusters: list[str], whole: Period, zone: tzinfo | None) -> Period:
    """Before the day of the first log, only the runs that lasted until that day are known."""
    oldest = select(events.c.time).where(events.c.cluster.in_(clusters)).order_by(events.c.id).limit(1)
    start = Calendar("day", zone, None, None).period_at(connection.scalar(oldest) or whole.start).start
    return Period(start, whole.end) if whole.start < start < whole.end else whole


def _running(connection: Connection, selection: Selection, calendar: Calendar) -> Counter[Period]:
    now = cache(partial(known_until, connection))
    statement = select(*runs.c["cluster", "started_at", "walltime_seconds", "cpus"]).where(
        runs.c.ended_at.is_(None), *selected(runs, selection, None)
    )
    found: Counter[Period] = Counter()
    for cluster, start, limit, cpus in connection.execute(statement):
        # A run whose end is missing from the logs cannot have outlasted its limit.
        end = min(now(cluster), start + limit) if limit else now(cluster)
        for period in calendar.periods(start, end):
            found[period] += share(cpus * (end - start), start, end, period)
    return found


def _stated_capacity(connection: Connection, clusters: list[str]) -> int | None:
    traces = descriptions(connection)
    sizes = [header_value(traces[name][0].header, "MaxProcs") if traces[name] else None for name in clusters]
    numbers = [int(size) for size in sizes if size and size.isdecimal() and len(size) < 10]
    return sum(numbers) if len(numbers) == len(sizes) else None


def _seen_capacity(connection: Connection, cluster: str | None, whole: Period, steps: list[Step]) -> int:
    within = [runs.c.ended_at >= whole.start, runs.c.started_at < whole.end, *visible(runs, cluster, None)]
    means = (
        -(-(used + running + idle) // (period.end - period.start)) for period, used, running, idle, _ in steps
    )
    return max(peak_cpus(connection, within), *means)


def _spreads(connection: Connection, selection: Selection, whole: Period) -> Spreads:
    columns = runs.c[
        "started_at", "ended_at", "queue", "outcome", "cpus", "cpu_seconds", "wait_seconds", "seconds"
    ]
    statement = select(*columns, runs.c.walltime_seconds).where(
        runs.c.ended_at >= whole.start, runs.c.started_at < whole.end, *selected(runs, selection, None)
    )
    found = Spreads()
    for row in connection.execute(statement.execution_options(yield_per=1000)):
        start, end, queue, outcome, cpus, used, wait, seconds, limit = tuple(row)
        has_started = start >= whole.start
        if not has_started or end > whole.end:
            used = share(used, start, end, whole)
        size = found.by_size[max(cpus - 1, 0).bit_length()]
        for part in (found.everything, found.by_queue[queue], size, found.by_outcome[outcome]):
            part.cpu_seconds += used
            if has_started and wait is not None:
                part.waits.append(wait)
        if has_started and wait is not None:
            found.waits[bisect_left(DURATION_EDGES, wait)] += 1
        if has_started and limit and outcome != LOST:
            found.limits[bisect_left(DURATION_EDGES, limit), bisect_left(DURATION_EDGES, seconds)] += 1
            found.tenths[10 if seconds >= limit else bisect_right(_TENTHS, seconds / limit)] += 1
    return found


def _reserved(connection: Connection, selection: Selection, whole: Period) -> list[Reserved]:
    conditions = [*selected(reservations, selection, None), *overlapping(*whole)]
    parts: defaultdict[tuple[str, str, int], list[HeldOccurrence]] = defaultdict(list)
    for held in held_occurrences(connection, conditions):
        parts[
            (held.occurrence.cluster, held.occurrence.reservation_id, held.occurrence.reservation_ctime)
        ].append(held)
    found = [
        Reserved(one.reservation_id, one.user, one.account, use_of(own, whole))
        for own in parts.values()
        for one in [own[0].occurrence]
    ]
    found = [one for one in found if one.use["reserved_cpu_seconds"]]
    return sorted(found, key=lambda one: -one.use["idle_cpu_seconds"])
