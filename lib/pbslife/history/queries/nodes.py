"""Lists nodes, their outages, and the split of their capacity.

Anyone may see a node's state and comment, as in pbsnodes. An owner sees only their own runs, and no author.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial
from itertools import groupby
from typing import Any, cast

from sqlalchemy import Connection, Row, func, or_, select

from pbslife import disk_sort
from pbslife.disk_sort import DiskSort
from pbslife.errors import PbslifeError
from pbslife.events.node_news import DOWN, OFFLINE, REMOVED, UP
from pbslife.history.model import FAILED, FINISHED
from pbslife.history.nodes import Span
from pbslife.history.queries import capacity, model
from pbslife.history.queries.conditions import Condition, known_until, matches, ratio, visible
from pbslife.history.queries.outages import (
    EARLY_SECONDS,
    HAS_ENDED_ITSELF,
    SISTER_SECONDS,
    Outage,
    host_of,
    outages_in,
    spans_where,
)
from pbslife.history.queries.periods import EARLIEST, LATEST, Calendar, Period, Unit, zone_or_local
from pbslife.store.database import batches
from pbslife.store.tables.history import runs
from pbslife.store.tables.nodes import node_spans

STATES = (UP, OFFLINE, DOWN, REMOVED)
UNITS = ("hour", "day", "week", "month")
JOBS_NAMED = 10
_FEW_HOSTS = 4


def list_nodes(connection: Connection, query: model.NodeQuery, owner: str | None) -> Iterator[model.NodeRow]:
    model.check_choices("state", query.states, STATES)
    rows = _node_rows(connection, query, owner)
    return iter(DiskSort(rows, lambda row: (row["cluster"], _by_number(row["node"]))))


def _node_rows(connection: Connection, query: model.NodeQuery, owner: str | None) -> Iterator[model.NodeRow]:
    since, until = query.since or EARLIEST, LATEST if query.until is None else query.until
    now = cache(partial(known_until, connection))
    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for outage, its_runs in _with_runs(connection, _outages(connection, query), owner):
        in_period = sum(since <= run.ended_at < until for run in its_runs)
        counts[outage.cluster, outage.node].update(outages=1, runs_ended=in_period)
    hosts = set(map(host_of, spans_where(connection, *_chosen(query)))) if query.names else set()
    ran = _runs_by_host(connection, query, owner, hosts)
    for key, grouped in groupby(
        spans_where(connection, *_chosen(query)), lambda one: (one.cluster, one.node)
    ):
        spans = list(grouped)
        last, end = spans[-1], min(until, now(key[0]))
        state = REMOVED if last.ended_at else last.state
        is_in_period = spans[0].started_at < until and (last.ended_at or LATEST) > since
        if not is_in_period or (query.states and not set(query.states) & set(state.split(","))):
            continue
        out_seconds = _seconds((span for span in spans if span.state != UP), since, end)
        # An imported log does not tell since when a node was in service before its first outage.
        watched = [span for span in spans if span.mom]
        up_seconds = _seconds((span for span in watched if span.state == UP), since, end)
        tally = ran[last.cluster, host_of(last)]
        yield {
            "node": last.node,
            "cluster": last.cluster,
            "host": host_of(last),
            "state": state,
            "changed_at": last.ended_at or _state_began(spans),
            "reason": None if last.ended_at else last.comment,
            "cpus": last.cpus,
            "gpus": last.gpus,
            "outages": counts[key]["outages"],
            "outage_seconds": out_seconds,
            "availability": ratio(up_seconds, _seconds(watched, since, end)),
            "runs": tally.total(),
            "runs_failed": tally[FAILED],
            "runs_ended": counts[key]["runs_ended"],
        }


def list_outages(
    connection: Connection, query: model.NodeQuery, owner: str | None
) -> Iterator[model.OutageRow]:
    model.check_choices("state of an outage", query.states, (OFFLINE, DOWN))
    found = _outages(connection, query)
    outages = (one for one in found if not query.states or set(query.states) & set(one.state.split(",")))
    now = cache(partial(known_until, connection))
    rows: Iterator[model.OutageRow] = (
        {
            "node": one.node,
            "cluster": one.cluster,
            "state": one.state,
            "started_at": one.started_at,
            "ended_at": one.ended_at,
            "outage_seconds": max((one.ended_at or now(one.cluster)) - one.started_at, 0),
            "reason": one.reason,
            "author": one.author if owner is None else None,
            "runs_ended": len(ended),
            "jobs": " ".join(run.job_id for run in ended[:JOBS_NAMED]) or None,
        }
        for one, ended in _with_runs(connection, outages, owner)
    )
    return iter(DiskSort(rows))


def list_capacity(
    connection: Connection, query: model.CapacityQuery, owner: str | None
) -> Iterator[model.CapacityRow]:
    if owner is not None:
        raise PbslifeError(
            "only admins may see how the whole machine was used, since that tells of other users' jobs"
        )
    model.check_choices("period", [query.by] if query.by else [], UNITS)
    unit = 3600 if query.by == "hour" else cast(Unit | None, query.by)
    calendar = Calendar(unit, zone_or_local(query.timezone), query.since, query.until)
    rows = DiskSort[model.CapacityRow]()
    for cluster, known in capacity.watched_periods(connection, query.cluster).items():
        for period, found in _capacities(connection, cluster, known, calendar):
            row: dict[str, object] = {"cluster": cluster}
            row |= {"started_at": max(period.start, known.start), "ended_at": min(period.end, known.end)}
            for resource, split in (("cpu", found.cpus), ("gpu", found.gpus)):
                parts = {"capacity": split.capacity, **split._asdict()}
                row |= {f"{part}_{resource}_seconds": seconds for part, seconds in parts.items()}
            row["utilisation"] = ratio(found.cpus.used, found.cpus.capacity)
            row["availability"] = ratio(found.cpus.capacity - found.cpus.down, found.cpus.capacity)
            rows.add(cast(model.CapacityRow, row))
    return iter(rows)


def _capacities(
    connection: Connection, cluster: str, known: Period, calendar: Calendar
) -> Iterator[tuple[Period, capacity.Capacity]]:
    for periods in batches(calendar.periods(*known), disk_sort.MEMORY_ROWS):
        yield from zip(periods, capacity.capacities(connection, cluster, known, periods), strict=True)


def _outages(connection: Connection, query: model.NodeQuery) -> Iterator[Outage]:
    spans = spans_where(connection, *_chosen(query), node_spans.c.state != UP)
    return outages_in(spans, query.since, query.until)


def _chosen(query: model.NodeQuery) -> list[Condition]:
    found = visible(node_spans, query.cluster, None)
    if query.names:
        # An imported span has no host, so a node is chosen whole if any of its spans fits.
        fits = or_(matches(node_spans.c.node, query.names), matches(node_spans.c.host, query.names))
        found.append(node_spans.c.node.in_(select(node_spans.c.node).where(fits).correlate(None)))
    return found


def _by_number(name: str) -> str:
    """Sorts n2 before n10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _seconds(spans: Iterable[Span], since: int, until: int) -> int:
    return sum(max(min(one.ended_at or until, until) - max(one.started_at, since), 0) for one in spans)


def _state_began(spans: list[Span]) -> int:
    """A new size or comment does not begin a new state."""
    began = spans[-1]
    for span in reversed(spans[:-1]):
        if (span.state, span.ended_at) != (began.state, began.started_at):
            break
        began = span
    return began.started_at


def _runs_by_host(
    connection: Connection, query: model.NodeQuery, owner: str | None, wanted: Collection[str]
) -> defaultdict[tuple[str, str], Counter[str]]:
    """How many runs ended with each outcome in the period. If hosts are `wanted`, others may be left out."""
    keys = runs.c.cluster, runs.c.hosts, runs.c.outcome
    ended = (
        runs.c.ended_at >= (query.since or 0),
        runs.c.ended_at < (LATEST if query.until is None else query.until),
    )
    statement = (
        select(*keys, func.count()).where(*ended, *visible(runs, query.cluster, owner)).group_by(*keys)
    )
    if 0 < len(wanted) <= _FEW_HOSTS:
        statement = statement.where(or_(*(runs.c.hosts.contains(host, autoescape=True) for host in wanted)))
    found: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for cluster, hosts, outcome, count in connection.execute(statement.execution_options(yield_per=1000)):
        for host in hosts.split():
            found[cluster, host][outcome] += count
    return found


def _with_runs(
    connection: Connection, outages: Iterable[Outage], owner: str | None
) -> Iterator[tuple[Outage, list[Row[Any]]]]:
    """The outages in order of time, each with the runs that it ended."""
    ordered = DiskSort(outages, lambda one: (one.started_at, one.cluster, _by_number(one.node)))
    for batch in batches(ordered, disk_sort.MEMORY_ROWS):
        yield from zip(batch, _runs_ended(connection, batch, owner), strict=True)


def _runs_ended(connection: Connection, outages: list[Outage], owner: str | None) -> list[list[Row[Any]]]:
    """For each outage, the runs that it ended."""
    ended: list[list[Row[Any]]] = [[] for _ in outages]
    by_host = defaultdict(list)
    for outage, its_runs in zip(outages, ended, strict=True):
        if outage.down:
            by_host[outage.cluster, outage.host].append((outage, its_runs))
    if by_host:
        first = min(one.started_at for one in outages) - EARLY_SECONDS
        down = [part for one in outages for part in one.down]
        last = max(until or LATEST for _, until in down) + SISTER_SECONDS
        statement = select(
            *runs.c["cluster", "job_id", "hosts", "started_at", "ended_at", "outcome", "exit_status"]
        )
        cut_short = (
            runs.c.ended_at.between(first, last),
            runs.c.started_at <= max(since for since, _ in down),
            runs.c.outcome != FINISHED,
            ~HAS_ENDED_ITSELF,
            *visible(runs, None, owner),
        )
        statement = statement.where(*cut_short).order_by(*runs.c["ended_at", "started_at", "job_id"])
        for run in connection.execute(statement.execution_options(yield_per=1000)):
            for host in run.hosts.split():
                for outage, its_runs in by_host.get((run.cluster, host), ()):
                    if outage.has_ended(run):
                        its_runs.append(run)
    return ended
