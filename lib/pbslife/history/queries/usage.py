"""Adds up the runs that have ended, by group and period.

The database sums the runs that lie within one period. The few that cross an edge are split here, in
integers of any size, so that no way of cutting time changes a total.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, cast

from sqlalchemy import Connection, FromClause, bindparam, case, func, select

from pbslife.history.queries import accounts
from pbslife.history.queries.conditions import Condition, ratio, selected, visible
from pbslife.history.queries.model import USAGE_KEYS, UsageQuery, UsageRow, check_choices
from pbslife.history.queries.periods import Calendar, Period, Unit, share, zone_or_local
from pbslife.history.queries.reservations import held_occurrences, overlapping
from pbslife.store.literals import with_literals
from pbslife.store.tables.history import reservations, runs

Group = tuple[str | None, ...]

_MEASURED = case((runs.c.cput_seconds.is_not(None), runs.c.cpu_seconds), else_=0)
_AMOUNTS = (*runs.c["cpu_seconds", "gpu_seconds", "node_seconds", "cput_seconds"], _MEASURED)


@dataclass(slots=True)
class Totals:
    cpu_seconds: int = 0
    gpu_seconds: int = 0
    node_seconds: int = 0
    cput_seconds: int = 0
    measured_cpu_seconds: int = 0
    """Of the runs whose cput is known."""
    jobs: int = 0
    runs: int = 0
    waits: int = 0
    wait_seconds: int = 0
    max_wait_seconds: int = 0
    idle_reserved_cpu_seconds: int = 0
    has_private_runs: bool = False
    """Whether it counts runs of which the reader may know only the amounts."""

    def add(self, other: "Totals") -> None:
        for field in fields(self):
            pair = getattr(self, field.name), getattr(other, field.name)
            is_largest = field.name in ("max_wait_seconds", "has_private_runs")
            setattr(self, field.name, max(pair) if is_largest else sum(pair))


Sums = defaultdict[tuple[Period, Group], Totals]


def list_usage(connection: Connection, query: UsageQuery, owner: str | None) -> list[UsageRow]:
    """In order of time, and within a period the largest first."""
    check_choices("grouping", query.by, USAGE_KEYS)
    unit: Unit | None = "day" if "day" in query.by else "month" if "month" in query.by else None
    calendar = Calendar(unit, zone_or_local(query.timezone), query.since, query.until)
    keys = [key for key in dict.fromkeys(query.by) if key not in ("day", "month")]
    rows = []
    for (period, group), totals in sorted(
        sum_usage(connection, query, owner, calendar, keys).items(), key=_order
    ):
        names = dict(zip(keys, group, strict=True))
        if unit:
            day = calendar.first_day(period).isoformat()
            names |= {"day": day, "month": day[:7]}
        rows.append(cast(UsageRow, {key: names[key] for key in query.by} | usage_figures(totals)))
    return rows


def counts_whole_accounts(query: UsageQuery) -> bool:
    """Whether it asks for no more than a member may know of the others: their totals in an account.

    Their queues and projects tell of their jobs.
    """
    is_detailed = query.queues or query.projects or {"queue", "project"} & set(query.by)
    return bool(query.accounts or "account" in query.by) and not is_detailed


def sum_usage(
    connection: Connection, query: UsageQuery, owner: str | None, calendar: Calendar, keys: Sequence[str]
) -> Sums:
    """Given an owner, it counts their own use, and the others' in their accounts if the query allows."""

    def summed(whose: Callable[[FromClause], list[Condition]]) -> Sums:
        def chosen(table: FromClause) -> list[Condition]:
            projects = [with_literals(accounts.in_projects(table, query.projects))] if query.projects else []
            return [*selected(table, query, None), *projects, *whose(table)]

        found: Sums = defaultdict(Totals)
        _add_runs(connection, found, calendar, ["cluster", *keys], chosen(runs))
        _add_idle(connection, found, calendar, ["cluster", *keys], chosen(reservations))
        return found

    sums = summed(lambda table: visible(table, None, owner))
    if owner is not None and counts_whole_accounts(query):
        others = summed(
            lambda table: [table.c.user.is_distinct_from(owner), accounts.in_accounts_of(table, owner)]
        )
        for place, totals in others.items():
            totals.has_private_runs = True
            sums[place].add(totals)
    return _regrouped(connection, sums, keys, accounts.bank_names(connection, query.cluster, owner))


def _regrouped(
    connection: Connection, sums: Sums, keys: Sequence[str], bank_names: list[tuple[str, str]]
) -> Sums:
    """Take the leading cluster out of each group, and join the spellings of an account under the bank's."""
    by_project = accounts.clusters_by_project(connection)
    spellings = {accounts.folded(name): name for _, name in bank_names}

    def spelled(cluster: str | None, key: str, name: str | None) -> str | None:
        is_account = key == "account" or (key == "project" and cluster in by_project)
        return spellings.setdefault(accounts.folded(name), name) if name and is_account else name

    found: Sums = defaultdict(Totals)
    for (period, (cluster, *group)), totals in sorted(sums.items(), key=_order):
        found[period, tuple(spelled(cluster, *pair) for pair in zip(keys, group, strict=True))].add(totals)
    return found


def usage_figures(totals: Totals) -> UsageRow:
    has_waits = totals.waits and not totals.has_private_runs
    measured = None if totals.has_private_runs else totals.measured_cpu_seconds
    return {
        "jobs": totals.jobs,
        "runs": totals.runs,
        "cpu_hours": _hours(totals.cpu_seconds),
        "gpu_hours": _hours(totals.gpu_seconds),
        "node_hours": _hours(totals.node_seconds),
        "mean_wait_seconds": round(totals.wait_seconds / totals.waits) if has_waits else None,
        "max_wait_seconds": totals.max_wait_seconds if has_waits else None,
        "efficiency": ratio(totals.cput_seconds, measured),
        "idle_reserved_cpu_hours": _hours(totals.idle_reserved_cpu_seconds),
        "cpu_seconds": totals.cpu_seconds,
        "gpu_seconds": totals.gpu_seconds,
        "node_seconds": totals.node_seconds,
        "idle_reserved_cpu_seconds": totals.idle_reserved_cpu_seconds,
    }


def _add_runs(
    connection: Connection, sums: Sums, calendar: Calendar, keys: Sequence[str], conditions: list[Condition]
) -> None:
    columns = [accounts.account_of(runs) if key == "account" else runs.c[key] for key in keys]
    grouped = [runs.c[key] for key in keys] + [runs.c.project] * ("account" in keys)
    ended = (runs.c.ended_at >= bindparam("start"), runs.c.ended_at < bindparam("end"), *conditions)
    next_end = select(func.min(runs.c.ended_at)).where(runs.c.ended_at >= bindparam("start"))
    waits = runs.c.wait_seconds
    counts = (func.count(case((runs.c.number == 1, 1))), func.count(), func.count(waits))
    inside = (
        select(*map(func.sum, _AMOUNTS), *counts, func.sum(waits), func.max(waits), *columns)
        .where(*ended, runs.c.started_at >= bindparam("start"))
        .group_by(*grouped)
    )
    crossing = select(*runs.c["started_at", "ended_at", "number"], waits, *_AMOUNTS, *columns).where(
        *ended, runs.c.started_at < bindparam("start")
    )
    start, until = calendar.whole
    while (moment := connection.scalar(next_end, {"start": start})) is not None and moment < until:
        period = calendar.period_at(moment)
        edges = {"start": period.start, "end": period.end}
        for row in connection.execute(inside, edges):
            _add_sums(sums, period, row)
        _add_split(sums, calendar, connection.execute(crossing, edges))
        start = period.end
    _add_split(sums, calendar, connection.execute(crossing, {"start": until, "end": 2**63 - 1}))


def _add_sums(sums: Sums, period: Period, row: Sequence[Any]) -> None:
    cpu, gpu, node, cput, measured, jobs, count, waits, waited, longest = (
        int(value or 0) for value in row[:10]
    )
    if count:
        totals = sums[period, tuple(row[10:])]
        totals.cpu_seconds += cpu
        totals.gpu_seconds += gpu
        totals.node_seconds += node
        totals.cput_seconds += cput
        totals.measured_cpu_seconds += measured
        _count_starts(totals, jobs, count, waits, waited, longest)


def _add_split(sums: Sums, calendar: Calendar, rows: Iterable[Sequence[Any]]) -> None:
    for row in rows:
        start, end, number, wait, cpu, gpu, node, cput, measured = row[:9]
        group = tuple(row[9:])
        for period in calendar.periods(start, end):
            totals = sums[period, group]
            totals.cpu_seconds += share(cpu, start, end, period)
            totals.node_seconds += share(node, start, end, period)
            if gpu:
                totals.gpu_seconds += share(gpu, start, end, period)
            if cput is not None:
                totals.cput_seconds += share(cput, start, end, period)
                totals.measured_cpu_seconds += share(measured, start, end, period)
            if start >= period.start:
                _count_starts(totals, number == 1, 1, wait is not None, wait or 0, wait or 0)


def _count_starts(totals: Totals, jobs: int, count: int, waits: int, waited: int, longest: int) -> None:
    totals.jobs += jobs
    totals.runs += count
    totals.waits += waits
    totals.wait_seconds += waited
    totals.max_wait_seconds = max(totals.max_wait_seconds, longest)


def _add_idle(
    connection: Connection, sums: Sums, calendar: Calendar, keys: Sequence[str], conditions: list[Condition]
) -> None:
    by_project = accounts.clusters_by_project(connection)
    for held in held_occurrences(connection, [*conditions, *overlapping(*calendar.whole)]):
        one = held.occurrence
        names = {"cluster": one.cluster, "user": one.user, "account": one.account, "queue": held.queue}
        names["project"] = one.account if one.cluster in by_project else None
        for period in calendar.periods(*held.held):
            if idle := held.idle(period):
                sums[period, tuple(map(names.get, keys))].idle_reserved_cpu_seconds += idle


def _order(item: tuple[tuple[Period, Group], Totals]) -> tuple[int, int, list[str]]:
    (period, group), totals = item
    return period.start, -totals.cpu_seconds, [name or "" for name in group]


def _hours(seconds: int) -> float:
    return round(seconds / 3600, 6)
