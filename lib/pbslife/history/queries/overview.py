"""The figures of a report: how busy a cluster was, who used it, and how well."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field, fields, replace
from datetime import tzinfo
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.history.model import CONFIRMED, LOST
from pbslife.history.queries.capacity import watched_periods
from pbslife.history.queries.conditions import Condition, known_until, selected, visible
from pbslife.history.queries.descriptions import descriptions
from pbslife.history.queries.machine import Machine, extent_of, machine_of
from pbslife.history.queries.model import (
    ReportQuery,
    ReservationUse,
    Selection,
    UsageQuery,
)
from pbslife.history.queries.periods import Calendar, Period, Unit, share, zone_or_local
from pbslife.history.queries.reservation_use import overlapping, reservation_uses
from pbslife.history.queries.usage import sum_usage
from pbslife.history.queries.usage_sums import Group, Totals
from pbslife.history.queries.workload import peak_cpus
from pbslife.sources.workload_header import header_value
from pbslife.store.prunings import logged_from
from pbslife.store.tables.history import occurrences, reservations, runs

DURATION_EDGES = (60, 600, 3600, 4 * 3600, 12 * 3600, 86400, 3 * 86400)
"""The upper edges, inclusive, of the classes into which durations are sorted. A last class has the rest."""

_MOST_STEPS = 750
_STEPS: dict[Unit | int, int] = {
    **{seconds: seconds for seconds in (10, 60, 300, 900, 3600)},
    "day": 86400,
    "week": 7 * 86400,
}
_TENTHS = [tenth / 10 for tenth in range(1, 10)]


class Step(NamedTuple):
    period: Period
    totals: Totals
    running_cpu_seconds: int
    """The cpu-seconds so far of runs that have not ended."""


class Reserved(NamedTuple):
    id: str
    user: str | None
    account: str | None
    use: ReservationUse


@dataclass
class RunGroup:
    """A group's cpu time within the period, and the waits of its runs that started in the period."""

    cpu_seconds: int = 0
    waits: "array[int]" = field(default_factory=lambda: array("q"))

    def wait_quantiles(self, *fractions: float) -> list[int | None]:
        ordered = sorted(self.waits)
        return [ordered[int(fraction * len(ordered))] if ordered else None for fraction in fractions]


@dataclass
class Distributions:
    everything: RunGroup = field(default_factory=RunGroup)
    by_queue: defaultdict[str | None, RunGroup] = field(default_factory=lambda: defaultdict(RunGroup))
    by_size: defaultdict[int, RunGroup] = field(default_factory=lambda: defaultdict(RunGroup))
    """Class n has the runs with up to 2**n cpus."""
    by_outcome: defaultdict[str, RunGroup] = field(default_factory=lambda: defaultdict(RunGroup))
    waits: Counter[int] = field(default_factory=Counter)
    """How many runs have a wait in each class of `DURATION_EDGES`."""
    limits: Counter[tuple[int, int]] = field(default_factory=Counter)
    """How many runs have each pair of classes: that of the walltime limit, and that of the time used."""
    tenths: Counter[int] = field(default_factory=Counter)
    """How many runs used each number of whole tenths of their limit. 10 is the whole limit."""


class Overview(NamedTuple):
    clusters: list[str]
    period: Period
    calendar: Calendar
    """The steps' calendar. It spans the part of the period that the logs cover in full."""
    capacity: int
    """In cpus."""
    is_capacity_known: bool
    """If not, `capacity` is the most cpus that were in use at once."""
    total: Totals
    steps: list[Step]
    accounts: dict[str | None, Totals]
    users: dict[str | None, Totals]
    distributions: Distributions
    reserved: list[Reserved]
    machine: Machine | None
    """None if the nodes are unknown, or only some jobs were selected."""


def overview(connection: Connection, query: ReportQuery, owner: str | None = None) -> Overview | None:
    """The period is cut to the part that the history covers. Returns None if no part is covered.

    Given an owner, nothing in it depends on other users' jobs.
    """
    if owner is not None and query.users and owner not in query.users:
        return None
    selection = Selection(**{one.name: getattr(query, one.name) for one in fields(Selection)})
    selection = selection if owner is None else replace(selection, users=(owner,))
    ran, booked = (
        select(table.c.cluster).where(*visible(table, query.cluster, owner)) for table in (runs, occurrences)
    )
    watched = {} if query.cpus else watched_periods(connection, query.cluster)
    clusters = sorted({*connection.scalars(ran.distinct().union(booked)), *watched})
    whole = _covered(connection, selection, clusters, owner, [one.start for one in watched.values()])
    if whole is None:
        return None
    zone = zone_or_local(selection.timezone)
    logged = _logged(connection, clusters, whole, zone)
    fitting = (unit for unit, size in _STEPS.items() if logged.end - logged.start <= size * _MOST_STEPS)
    calendar = Calendar(next(fitting, None) or "month", zone, *logged)

    def totals(by: Calendar, *keys: str) -> dict[tuple[Period, Group], Totals]:
        found = sum_usage(connection, UsageQuery(**vars(selection)), None, by, keys)
        return defaultdict(Totals, {(one.period, one.group): one.totals for one in found})

    uncut = Calendar(None, zone, *whole)
    over_time, running = totals(calendar), _running(connection, selection, calendar)
    steps = [Step(period, over_time[period, ()], running[period]) for period in calendar.periods(*logged)]
    extent = extent_of(connection, watched, logged) if set(clusters) <= set(watched) else None
    stated = (
        query.cpus
        or _stated_capacity(connection, clusters)
        or (extent.mean_cpus if extent and extent.is_whole else None)
    )
    is_filtered = selection.users or selection.accounts or selection.queues
    machine = (
        machine_of(connection, watched, extent, [step.period for step in steps])
        if extent and not is_filtered
        else None
    )
    return Overview(
        clusters=clusters,
        period=whole,
        calendar=calendar,
        capacity=stated or _seen_capacity(connection, visible(runs, query.cluster, owner), whole, steps),
        is_capacity_known=bool(stated),
        total=totals(uncut)[whole, ()],
        steps=steps,
        accounts={group[0]: part for (_, group), part in totals(uncut, "account").items()},
        users={group[0]: part for (_, group), part in totals(uncut, "user").items()},
        distributions=_distributions(connection, selection, whole),
        reserved=_reserved(connection, selection, whole),
        machine=machine,
    )


def _covered(
    connection: Connection,
    selection: Selection,
    clusters: list[str],
    owner: str | None,
    watched_since: list[int],
) -> Period | None:
    ran = select(func.min(runs.c.started_at), func.max(runs.c.ended_at)).where(runs.c.cluster.in_(clusters))
    began = select(func.min(occurrences.c.start)).where(
        occurrences.c.cluster.in_(clusters), occurrences.c.state != CONFIRMED
    )
    first, last = connection.execute(ran.where(*visible(runs, None, owner))).one()
    first_booked = connection.scalar(began.where(*visible(occurrences, None, owner)))
    starts = [moment for moment in (first, first_booked, *watched_since) if moment is not None]
    if not starts:
        return None
    start = min(starts)
    end = max(last or start, *(known_until(connection, cluster) for cluster in clusters)) + 1
    start = start if selection.since is None else max(start, selection.since)
    end = end if selection.until is None else min(end, selection.until)
    return Period(start, end) if start < end else None


def _logged(connection: Connection, clusters: list[str], whole: Period, zone: tzinfo | None) -> Period:
    """Start the period on the day of the first log. Runs that ended earlier are unknown, so earlier days
    would look too idle."""
    start = (
        Calendar("day", zone, None, None).period_at(logged_from(connection, clusters) or whole.start).start
    )
    return Period(start, whole.end) if whole.start < start < whole.end else whole


def _running(connection: Connection, selection: Selection, calendar: Calendar) -> Counter[Period]:
    now = cache(partial(known_until, connection))
    statement = select(*runs.c["cluster", "started_at", "walltime_seconds", "cpus"]).where(
        runs.c.ended_at.is_(None), *selected(runs, selection, None)
    )
    found: Counter[Period] = Counter()
    for run in connection.execute(statement):
        start, end = run.started_at, now(run.cluster)
        if run.walltime_seconds:  # A run whose end is missing from the logs cannot have outlasted its limit.
            end = min(end, start + run.walltime_seconds)
        for period in calendar.periods(start, end):
            found[period] += share(run.cpus * (end - start), start, end, period)
    return found


def _stated_capacity(connection: Connection, clusters: list[str]) -> int | None:
    found = descriptions(connection)
    sizes = [header_value(found[name][0].header, "MaxProcs") if found[name] else None for name in clusters]
    numbers = [int(size) for size in sizes if size and size.isdecimal() and len(size) < 10]
    return sum(numbers) if len(numbers) == len(sizes) else None


def _seen_capacity(
    connection: Connection, conditions: list[Condition], whole: Period, steps: list[Step]
) -> int:
    within = [runs.c.ended_at >= whole.start, runs.c.started_at < whole.end, *conditions]
    means = []
    for period, totals, running in steps:
        taken = totals.cpu_seconds + totals.idle_reserved_cpu_seconds + running
        means.append(-(-taken // (period.end - period.start)))
    return max(peak_cpus(connection, within), *means)


def _distributions(connection: Connection, selection: Selection, whole: Period) -> Distributions:
    times = runs.c["started_at", "ended_at", "wait_seconds", "seconds", "walltime_seconds"]
    statement = select(*times, *runs.c["queue", "outcome", "cpus", "cpu_seconds"]).where(
        runs.c.ended_at >= whole.start, runs.c.started_at < whole.end, *selected(runs, selection, None)
    )
    found = Distributions()
    for run in connection.execute(statement.execution_options(yield_per=1000)):
        has_started = run.started_at >= whole.start
        used, wait = run.cpu_seconds, run.wait_seconds if has_started else None
        if not has_started or run.ended_at > whole.end:
            used = share(used, run.started_at, run.ended_at, whole)
        size = found.by_size[max(run.cpus - 1, 0).bit_length()]
        for part in (found.everything, found.by_queue[run.queue], size, found.by_outcome[run.outcome]):
            part.cpu_seconds += used
            if wait is not None:
                part.waits.append(wait)
        if wait is not None:
            found.waits[bisect_left(DURATION_EDGES, wait)] += 1
        limit, seconds = run.walltime_seconds, run.seconds
        if has_started and limit and run.outcome != LOST:
            found.limits[bisect_left(DURATION_EDGES, limit), bisect_left(DURATION_EDGES, seconds)] += 1
            found.tenths[10 if seconds >= limit else bisect_right(_TENTHS, seconds / limit)] += 1
    return found


def _reserved(connection: Connection, selection: Selection, whole: Period) -> list[Reserved]:
    conditions = [*selected(reservations, selection, None), *overlapping(*whole)]
    uses = (one for one in reservation_uses(connection, conditions, whole) if one.use["reserved_cpu_seconds"])
    return [
        Reserved(id=first.reservation_id, user=first.user, account=first.account, use=use)
        for first, _, use in sorted(uses, key=lambda one: (-one.use["idle_cpu_seconds"], one.first.start))
    ]
