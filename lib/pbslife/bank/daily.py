"""An account's balance at the end of each day, by the rules of a statement's closing balance."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, literal_column, select

from pbslife.bank.allocation import LATEST, Funding, Grant
from pbslife.bank.amounts import hours
from pbslife.bank.balances import Books, read_books
from pbslife.bank.changes import PARENT
from pbslife.bank.model import Purse
from pbslife.bank.pace import DAY, Pace, paces
from pbslife.bank.queries import DailyQuery, DayRow
from pbslife.bank.statements.past import Trees, fundings_before, upwards
from pbslife.bank.statements.usage import place
from pbslife.errors import PbslifeError
from pbslife.history.queries.periods import Calendar
from pbslife.store.database import batches
from pbslife.store.tables.bank import bank_changes, bank_entries

MAX_DAYS_BACK = 3660
MAX_DAYS_AHEAD = 1100
_AT_ONCE = 150
"""Accounts. Most of the time goes in sorting their entries, which is quickest for few, and by a number."""

Usage = defaultdict[int, Counter[int]]
"""By the place of the first edge at which it counts, and then by its start."""

_entry = bank_entries.c


class _Point(NamedTuple):
    edge: int
    """The first second that no longer counts."""
    left: int
    even: int | None


@dataclass
class _Share:
    """A grant, with its start."""

    start: int
    end: int
    amount: int
    left: int


def daily_balances(
    connection: Connection, cluster: str, key: str, query: DailyQuery, zone: tzinfo | None, now: int
) -> list[DayRow]:
    books, days = read_books(connection, cluster, now, [key]), Calendar("day", zone, None, None)
    funded = [purse for purse in books.purses(key, now) if books.funding[purse].entries]
    if not funded:
        return []
    opened = {purse: _first_time(books.funding[purse]) for purse in funded}
    since = min(max(now - 365 * DAY if query.since is None else query.since, min(opened.values())), now)
    if since < now - MAX_DAYS_BACK * DAY:
        raise PbslifeError(f"daily balances reach back at most {MAX_DAYS_BACK:,} days; ask from a later day")
    edges = [*(day.end for day in days.periods(since, now) if day.end <= now), now + 1]
    fundings = {purse: fundings_before(books.funding[purse], edges) for purse in funded}
    cuts = {time for own in fundings.values() for one in set(own) for time in _cuts(one, now)}
    usage = _usage(connection, cluster, key, edges, cuts)
    pace = paces(connection, cluster, books, funded, zone, now) if query.ahead else {}

    def row(purse: Purse, point: _Point, *, is_past: bool) -> DayRow:
        edge, left, even = point
        return DayRow(
            cluster=cluster,
            account=books.tree[key].name,
            unit=purse.unit,
            day=datetime.fromtimestamp(edge - 1, zone).date().isoformat(),
            time=edge - 1,
            balance_hours=hours(left) if is_past else None,
            projected_hours=None if is_past else hours(left),
            even_hours=None if even is None else hours(even),
        )

    rows = []
    for purse in funded:
        past = _past(fundings[purse], usage[purse.unit], edges)
        rows += [row(purse, one, is_past=True) for one in past if one.edge > min(opened[purse], now)]
        if query.ahead:
            rows += [row(purse, one, is_past=False) for one in _ahead(books, purse, pace[purse], days, now)]
    return rows


def _first_time(funding: Funding) -> int:
    """A deposit that was later voided or put off still counts in the days before that."""
    return min(min(one.dated, one.start or one.dated) for one in funding.entries)


def _past(fundings: Sequence[Funding], usage: Usage, edges: Sequence[int]) -> Iterator[_Point]:
    """A deposit that ends with a day expires in that day."""
    used: Counter[int] = Counter()
    for number, (funding, edge) in enumerate(zip(fundings, edges, strict=True)):
        used.update(usage[number])
        spending: Counter[int] = Counter()
        for start, amount in used.items():
            if (period := funding.period_of(start)) is not None:
                spending[period] += amount
        position = funding.position(spending, edge - 1)
        shares = _shares(funding, position.grants, edge - 1)
        ending = sum(one.left for one in shares if one.end == edge != edges[-1])
        yield _Point(edge, position.left - ending, _even(shares, edge))


def _ahead(books: Books, purse: Purse, pace: Pace, days: Calendar, now: int) -> Iterator[_Point]:
    """It goes on until the hours run out or those in force have ended, whichever is later."""
    funding, balance = books.funding[purse], books.own_balance(purse, now)
    shares = _shares(funding, books.grants_left(purse, now), now)
    last = max(now, (pace.runs_out_at or 0) + DAY, *(one.end for one in shares if one.end < LATEST))
    edges = {day.end for day in days.periods(now, min(last, now + MAX_DAYS_AHEAD * DAY))}
    last = max(edges, default=now)
    shares += [_Share(start, end, amount, amount) for start, end, amount in funding.to_come(now, last)]
    shares.sort(key=attrgetter("end"))
    changes = {time for one in shares for time in (one.start, one.end) if now < time < last}
    debt = max(balance.usage - balance.limit, 0)
    for start, end in pairwise(sorted({now, *edges, *changes})):
        in_force = [one for one in shares if one.start <= start < one.end]
        due = debt + pace.daily * (end - start) // DAY
        for one in in_force:
            paid = min(due, one.left)
            one.left, due = one.left - paid, due - paid
        debt = min(debt, due)
        if end in edges:
            yield _Point(end, sum(one.left for one in in_force if one.end > end), _even(in_force, end))


def _shares(funding: Funding, grants: Iterable[Grant], time: int) -> list[_Share]:
    starts = {deposit.id: start for deposit, start in funding.begun(time)}
    return [_Share(starts[one.deposit], one.end[0], one.amount, one.left) for one in grants]


def _even(shares: Collection[_Share], time: int) -> int | None:
    if not shares or any(one.end >= LATEST for one in shares):
        return None
    return sum(one.amount * (one.end - time) // max(one.end - one.start, 1) for one in shares)


def _cuts(funding: Funding, until: int) -> set[int]:
    """The times at which a grant began or ended."""
    found, time = set(), funding.period_of(until)
    while time is not None:
        found.add(time)
        time = funding.period_of(time - 1)
    return found


def _usage(
    connection: Connection, cluster: str, key: str, edges: Sequence[int], cuts: Collection[int]
) -> defaultdict[str, Usage]:
    """By unit. An account that moves in or out takes its earlier usage with it."""
    usage: defaultdict[str, Usage] = defaultdict(lambda: defaultdict(Counter))
    starts = [0, *sorted(set(cuts) - {0})]
    sums = select(
        _day_place(edges).label("day_place"),
        place("start", starts[1:]).label("start_place"),
        _entry.unit,
        func.sum(_entry.amount),
    ).where(_entry.cluster == cluster, _entry.subject.is_not(None), _entry.dated < edges[-1])
    for stays, keys in _stays(connection, cluster, key, edges).items():
        for batch in batches(keys, _AT_ONCE):
            query = sums.where(_entry.account.in_(batch)).group_by("day_place", "start_place", "unit")
            for day, start, unit, amount in connection.execute(query).all():
                for first, end in stays:
                    if day < end:
                        usage[unit][max(day, first)][starts[start]] -= int(amount)
                        usage[unit][end][starts[start]] += int(amount)
    return usage


def _day_place(edges: Sequence[int]) -> ColumnElement[int]:
    """`place` of `dated`, before the last edge. Among days of one length, dividing beats searching."""
    cases, number = [f"WHEN dated < {edges[0]} THEN 0"], 0
    for seconds, days in groupby(end - start for start, end in pairwise(edges)):
        first, number = number, number + len(list(days))
        cases.append(
            f"WHEN dated < {edges[number]} THEN {first + 1} + (dated - {edges[first]}) / {seconds or 1}"
        )
    return literal_column(f"CASE {' '.join(cases)} END")


def _stays(
    connection: Connection, cluster: str, key: str, edges: Sequence[int]
) -> dict[tuple[tuple[int, int], ...], list[str]]:
    """The accounts that count against this one, grouped by the ranges of edges at which they do."""
    trees = Trees(connection, cluster, [key], edges[0])
    moved = select(bank_changes.c.time).filter_by(cluster=cluster, action=PARENT)
    moves = sorted(connection.scalars(moved.where(bank_changes.c.time >= edges[0])))
    ranges: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for _, same in groupby(range(len(edges)), lambda number: bisect_left(moves, edges[number])):
        numbers = list(same)
        parents = trees.before(edges[numbers[0]])
        for other in trees.accounts:
            if key in upwards(parents, other):
                ranges[other].append((numbers[0], numbers[-1] + 1))
    grouped = defaultdict(list)
    for other, own in ranges.items():
        grouped[tuple(own)].append(other)
    return grouped
