"""Adds up runs by group and period. Those that have not ended are counted apart.

The database sums the runs that lie within one period. The few runs that cross a period's edge are split
here, with exact integers, so that the totals are the same however the time is divided.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import repeat
from typing import Any, cast

from sqlalchemy import (
    BigInteger,
    Connection,
    FromClause,
    Result,
    RowMapping,
    Select,
    bindparam,
    case,
    func,
    literal,
    null,
    select,
)

from pbslife.disk_sort import DiskSort
from pbslife.history.joins import RUN_OF_JOB, RUN_OF_PRUNED_JOB
from pbslife.history.model import RUNNING
from pbslife.history.queries import accounts
from pbslife.history.queries.conditions import Condition, known_until, ran_across, ratio, selected
from pbslife.history.queries.model import USAGE_KEYS, UsageQuery, UsageRow, check_choices
from pbslife.history.queries.node_shares import RECORD_OF_RUN, by_host
from pbslife.history.queries.periods import LATEST, Calendar, Period, Unit, share, zone_or_local
from pbslife.history.queries.reservation_use import occurrence_uses, overlapping
from pbslife.history.queries.usage_sums import Group, Summed, Sums, Totals, regrouped
from pbslife.history.queries.viewers import Viewer, readable
from pbslife.history.tables import JOB_USAGE_COLUMNS
from pbslife.store.literals import with_literals
from pbslife.store.tables.history import jobs, reservations, runs
from pbslife.store.tables.pruning import pruned_jobs

CALENDAR_KEYS: tuple[Unit, ...] = ("day", "month", "year")

# The keys of these two tables are fields of `Totals`.
_AMOUNTS = {
    **{name: runs.c[name] for name in (*JOB_USAGE_COLUMNS.values(), "cput_seconds")},
    "measured_cpu_seconds": case((runs.c.cput_seconds.is_not(None), runs.c.cpu_seconds), else_=0),
    "idle_cpu_seconds": case(
        (runs.c.cput_seconds < runs.c.cpu_seconds, runs.c.cpu_seconds - runs.c.cput_seconds), else_=0
    ),
}
_GROUP = func.coalesce(jobs.c.group, pruned_jobs.c.group)
_ON_SEVERAL_HOSTS = runs.c.hosts.contains(" ")
_SUMS = {
    **{name: func.sum(amount) for name, amount in _AMOUNTS.items()},
    "jobs": func.count(case((runs.c.number == 1, 1))),
    "runs": func.count(),
    "waits": func.count(runs.c.wait_seconds),
    "wait_seconds": func.sum(runs.c.wait_seconds),
}


def list_usage(connection: Connection, query: UsageQuery, viewer: Viewer | None) -> Iterator[UsageRow]:
    """The rows are in order of time, and within a period the largest group comes first."""
    check_choices("grouping", query.by, USAGE_KEYS)
    unit = next((key for key in CALENDAR_KEYS if key in query.by), None)
    calendar = Calendar(unit, zone_or_local(query.timezone), query.since, query.until)
    keys = [key for key in dict.fromkeys(query.by) if key not in CALENDAR_KEYS]

    def row(one: Summed) -> UsageRow:
        names = dict(zip(keys, one.group, strict=True))
        if unit:
            day = calendar.first_day(one.period).isoformat()
            names |= {"day": day, "month": day[:7], "year": day[:4]}
        return cast(UsageRow, {key: names[key] for key in query.by} | usage_figures(one.totals))

    return map(row, sum_usage(connection, query, viewer, calendar, keys, with_running=True))


def counts_whole_accounts(query: UsageQuery) -> bool:
    """Whether the query asks only for totals in accounts, which a member may see for other members too.

    A query by queue, project, group or node does not, since it would reveal details of their jobs.
    """
    is_detailed = query.queues or query.projects or {"queue", "project", "group", "node"} & set(query.by)
    return bool(query.accounts or "account" in query.by) and not is_detailed


def sum_usage(
    connection: Connection,
    query: UsageQuery,
    viewer: Viewer | None,
    calendar: Calendar,
    keys: Sequence[str],
    *,
    with_running: bool = False,
) -> DiskSort[Summed]:
    """Count what the viewer may read and, if `counts_whole_accounts`, all use of their other accounts."""
    has_accounts = "account" in keys or "project" in keys
    sums, grouped = Sums(), ["cluster", *keys] if has_accounts else keys

    def count(whose: Callable[[FromClause], list[Condition]], *, with_running: bool) -> None:
        def chosen(table: FromClause) -> list[Condition]:
            projects = [with_literals(accounts.in_projects(table, query.projects))] if query.projects else []
            return [*selected(table, query, None), *projects, *whose(table)]

        _add_runs(connection, sums, calendar, grouped, chosen(runs))
        if with_running:
            _add_running(connection, sums, calendar, grouped, chosen(runs))
        _add_idle(connection, sums, calendar, grouped, chosen(reservations))

    count(lambda table: readable(table, None, viewer), with_running=with_running)
    if viewer is not None and (shared := _only_totals_of(connection, query, viewer)):
        sums.begin_private_runs()
        count(
            lambda table: [table.c.user.is_distinct_from(viewer.user), accounts.in_pairs(table, shared)],
            with_running=False,  # Even an empty row would tell whose job is running, and since when.
        )
    if not has_accounts:
        return sums.finished()
    names = accounts.bank_names(
        connection, query.cluster, viewer and viewer.user, viewer.pairs if viewer else ()
    )
    return regrouped(sums.finished(), _regrouping(connection, keys, names))


def _only_totals_of(connection: Connection, query: UsageQuery, viewer: Viewer) -> accounts.Pairs:
    """The accounts in which the query counts others' use, though the viewer may not read their runs."""
    if not counts_whole_accounts(query):
        return ()
    return accounts.accounts_of_member(connection, viewer.user).difference(viewer.pairs)


def _regrouping(
    connection: Connection, keys: Sequence[str], bank_names: list[tuple[str, str]]
) -> Callable[[Group], Group]:
    """Drops the cluster that a group begins with, and merges accounts whose names differ only in case."""
    by_project = accounts.clusters_by_project(connection)
    spellings = {accounts.folded(name): name for _, name in bank_names}

    def spelled(cluster: str | None, key: str, name: str | None) -> str | None:
        is_account = key == "account" or (key == "project" and cluster in by_project)
        return spellings.setdefault(accounts.folded(name), name) if name and is_account else name

    return lambda group: tuple(map(spelled, repeat(group[0]), keys, group[1:]))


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
        "idle_cpu_seconds": totals.idle_cpu_seconds if measured else None,
        "running_jobs": None if totals.has_private_runs else totals.running_jobs,
        "running_cpu_seconds": None if totals.has_private_runs else totals.running_cpu_seconds,
    }


def _of_runs(keys: Sequence[str]) -> Select[Any]:
    """Selects the keys. `node` has all of a run's hosts."""
    others = {"account": accounts.account_of(runs), "group": _GROUP, "node": runs.c.hosts}
    columns = ((others[key] if key in others else runs.c[key]).label(key) for key in dict.fromkeys(keys))
    with_jobs = runs.outerjoin(jobs, RUN_OF_JOB).outerjoin(pruned_jobs, RUN_OF_PRUNED_JOB)
    return select(*columns).select_from(with_jobs if "group" in keys else runs)


def _one_by_one(keys: Sequence[str]) -> Select[Any]:
    record = case((_ON_SEVERAL_HOSTS, RECORD_OF_RUN)) if "node" in keys else null()
    return _of_runs(keys).add_columns(record.label("record"), runs.c.started_at)


def _parts(
    run: RowMapping, keys: Sequence[str], amounts: dict[str, int]
) -> list[tuple[Group, dict[str, int]]]:
    """The groups among which a run's amounts are shared. The run itself counts in the first."""
    if "node" not in keys:
        return [(tuple(run[key] for key in keys), amounts)]
    return [
        (tuple(host if key == "node" else run[key] for key in keys), part)
        for host, part in by_host(amounts, run["node"], run["record"])
    ]


def _add_runs(
    connection: Connection, sums: Sums, calendar: Calendar, keys: Sequence[str], conditions: list[Condition]
) -> None:
    others = {"group": _GROUP, "node": runs.c.hosts}
    grouped = [others[key] if key in others else runs.c[key] for key in keys]
    grouped += [runs.c.project] * ("account" in keys)
    ended = (runs.c.ended_at >= bindparam("start"), runs.c.ended_at < bindparam("end"), *conditions)
    next_end = select(func.min(runs.c.ended_at)).where(runs.c.ended_at >= bindparam("start"))
    figures = {**_SUMS, "max_wait_seconds": func.max(runs.c.wait_seconds)}
    is_whole = runs.c.started_at >= bindparam("start")
    if "node" in keys:
        is_whole &= ~_ON_SEVERAL_HOSTS & (runs.c.hosts != "")
    inside = _of_runs(keys).add_columns(*(func.coalesce(sql, 0) for sql in figures.values()))
    places = [list(dict.fromkeys(keys)).index(key) for key in keys]
    inside = inside.where(*ended, is_whole).group_by(*grouped).execution_options(yield_per=1000)
    to_split = _one_by_one(keys).add_columns(*runs.c["ended_at", "number", "wait_seconds"])
    to_split = to_split.add_columns(*(sql.label(name) for name, sql in _AMOUNTS.items()))
    to_split = to_split.execution_options(yield_per=1000)
    crossing = to_split.where(*ended, ~is_whole)
    start, until = calendar.whole
    while (moment := connection.scalar(next_end, {"start": start})) is not None and moment < until:
        period = calendar.period_at(moment)
        edges = {"start": period.start, "end": period.end}
        for row in connection.execute(inside, edges):
            found: dict[str, Any] = dict(zip(figures, map(int, row[-len(figures) :]), strict=True))
            if found["runs"]:  # With no keys, there is a row even for none.
                sums.count((period, tuple(row[place] for place in places)), Totals(**found))
        _add_split(sums, calendar, keys, connection.execute(crossing, edges))
        start = period.end
    if until < LATEST:
        later = to_split.where(ran_across(literal(until, BigInteger)), *conditions)
        _add_split(sums, calendar, keys, connection.execute(later))


def _add_split(sums: Sums, calendar: Calendar, keys: Sequence[str], to_split: Result[Any]) -> None:
    """Share each run's amounts among its periods and groups. Count it, and its wait, where it began."""
    for run in to_split.mappings():
        start, wait = min(run["started_at"], run["ended_at"]), run["wait_seconds"]
        end = max(run["ended_at"], start + 1)
        parts = _parts(run, keys, {name: amount for name in _AMOUNTS if (amount := run[name])})
        for period in calendar.periods(start, end):
            for group, amounts in parts:
                _add_shares(sums[period, group], amounts, start, end, period)
            if start >= period.start:
                totals = sums[period, parts[0][0]]
                totals.jobs += run["number"] == 1
                totals.runs += 1
                totals.waits += wait is not None
                totals.wait_seconds += wait or 0
                totals.max_wait_seconds = max(totals.max_wait_seconds, wait or 0)


def _add_shares(totals: Totals, amounts: dict[str, int], start: int, end: int, period: Period) -> None:
    for name, amount in amounts.items():
        setattr(totals, name, getattr(totals, name) + share(amount, start, end, period))


def _add_running(
    connection: Connection, sums: Sums, calendar: Calendar, keys: Sequence[str], conditions: list[Condition]
) -> None:
    """Count a running job's cpus from its start until the history ends."""
    is_running = select(jobs.c.id).where(RUN_OF_JOB, jobs.c.state == RUNNING).correlate(runs).exists()
    open_runs = (
        _one_by_one(["cluster", *keys]).add_columns(runs.c.cpus).where(runs.c.ended_at.is_(None), is_running)
    )
    end_of = cache(partial(known_until, connection))
    for run in connection.execute(open_runs.where(*conditions)).mappings().all():
        start, now = run["started_at"], end_of(run["cluster"])
        end = max(now, start + 1)
        parts = _parts(run, keys, {"running_cpu_seconds": (run["cpus"] or 0) * max(0, now - start)})
        for period in calendar.periods(start, end):
            for group, amounts in parts:
                _add_shares(sums[period, group], amounts, start, end, period)
            sums[period, parts[0][0]].running_jobs += start >= period.start


def _add_idle(
    connection: Connection, sums: Sums, calendar: Calendar, keys: Sequence[str], conditions: list[Condition]
) -> None:
    by_project = accounts.clusters_by_project(connection)
    for use in occurrence_uses(connection, [*conditions, *overlapping(*calendar.whole)]):
        one = use.occurrence
        names = {"cluster": one.cluster, "user": one.user, "account": one.account, "queue": use.queue}
        names["project"] = one.account if one.cluster in by_project else None
        for period in calendar.periods(*use.elapsed):
            if idle := use.idle(period):
                sums[period, tuple(map(names.get, keys))].idle_reserved_cpu_seconds += idle


def _hours(seconds: int) -> float:
    return round(seconds / 3600, 6)
