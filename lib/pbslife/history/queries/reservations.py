"""Lists reservations and their occurrences, with how much of them jobs used."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple

from sqlalchemy import Connection, FromClause, Text, and_, func, or_, select

from pbslife.history.model import (
    CONFIRMED,
    DELETED,
    DENIED,
    ENDED,
    LIVE_RESERVATION_STATES,
    RUNNING,
    Occurrence,
    Reservation,
)
from pbslife.history.queries.accounts import account_of
from pbslife.history.queries.conditions import Condition, any_of, known_until, ratio, selected
from pbslife.history.queries.model import (
    OccurrenceRow,
    ReservationQuery,
    ReservationRow,
    ReservationUse,
    check_choices,
)
from pbslife.history.queries.periods import EARLIEST, LATEST, Period, share
from pbslife.history.tables import OCCURRENCES, RESERVATIONS
from pbslife.store.literals import with_literals
from pbslife.store.stream import id_matches
from pbslife.store.tables.history import alterations, occurrences, reservations, runs

STATES = (*LIVE_RESERVATION_STATES, ENDED, DELETED, DENIED)

Key = tuple[str, str, int]


class Stay(NamedTuple):
    """A run in a reservation. One that still lasts counts as far as is known."""

    job_id: str
    start: int
    end: int
    cpu_seconds: int


class HeldOccurrence(NamedTuple):
    """An occurrence, the time for which it has held its cpus so far, and the runs in that time."""

    occurrence: Occurrence
    queue: str | None
    held: Period
    stays: list[Stay]

    def reserved(self, period: Period) -> int:
        whole = self.occurrence
        return share(whole.usage["ncpus"], whole.start, whole.end, self._within(period))

    def used(self, period: Period) -> int:
        within = self._within(period)
        return sum(share(stay.cpu_seconds, stay.start, stay.end, within) for stay in self.stays)

    def idle(self, period: Period) -> int:
        """A difference of running totals, so that periods add up even where jobs took more than was held."""
        return self._idle_until(period.end) - self._idle_until(period.start)

    def _idle_until(self, moment: int) -> int:
        before = Period(EARLIEST, moment)
        return max(self.reserved(before) - self.used(before), 0)

    def _within(self, period: Period) -> Period:
        return Period(max(period.start, self.held.start), min(period.end, self.held.end))


def part_of_reservation(table: FromClause) -> Condition:
    return and_(
        table.c.reservation_id == reservations.c.id,
        table.c.cluster == reservations.c.cluster,
        table.c.reservation_ctime == reservations.c.ctime,
    )


def overlapping(since: int | None, until: int | None) -> list[Condition]:
    found = [] if since is None else [occurrences.c.end > since]
    return found if until is None else [*found, occurrences.c.start < until]


def held_occurrences(connection: Connection, conditions: Sequence[Condition]) -> list[HeldOccurrence]:
    """In order of their start. The conditions may be on occurrences and on reservations."""
    joined = occurrences.join(reservations, part_of_reservation(occurrences))
    now = cache(partial(known_until, connection))
    stays = _stays(connection, joined, conditions, now)
    found = []
    statement = OCCURRENCES.select(reservations.c.queue, account_of(reservations).label("payer"))
    statement = statement.select_from(joined).where(*conditions)
    order = occurrences.c["start", "cluster", "reservation_id"]
    for row in connection.execute(statement.order_by(*order)):
        one = replace(OCCURRENCES.read(row), account=row.payer)
        end = one.start if one.state == CONFIRMED else one.end
        if one.state == RUNNING:
            end = max(min(end, now(one.cluster)), one.start)
            # PBS writes no record when an earlier occurrence of a standing reservation ends.
            one.state = ENDED if end == one.end else RUNNING
        found.append(HeldOccurrence(one, row.queue, Period(one.start, end), []))
    by_name: defaultdict[tuple[str, str], list[HeldOccurrence]] = defaultdict(list)
    for held in found:
        by_name[held.occurrence.cluster, held.occurrence.reservation_id].append(held)
    for name, its_stays in stays.items():
        _place(its_stays, by_name[name])
    return found


def _stays(
    connection: Connection, joined: FromClause, conditions: Sequence[Condition], now: Callable[[str], int]
) -> dict[tuple[str, str], list[Stay]]:
    """For each cluster and reservation id, the runs from its first chosen occurrence to its last."""
    names = occurrences.c["cluster", "reservation_id"]
    edges = func.min(occurrences.c.start).label("start"), func.max(occurrences.c.end).label("end")
    spans = select(*names, *edges).select_from(joined).where(*conditions).group_by(*names).subquery()
    in_span = and_(
        runs.c.reservation_id == spans.c.reservation_id,
        runs.c.cluster == spans.c.cluster,
        runs.c.started_at <= spans.c.end,
        or_(runs.c.ended_at.is_(None), runs.c.ended_at >= spans.c.start),
    )
    read = runs.c["cluster", "reservation_id", "job_id", "started_at", "ended_at", "cpu_seconds", "cpus"]
    found = defaultdict(list)
    for cluster, name, job_id, start, end, used, cpus in connection.execute(
        select(*read).join_from(spans, runs, in_span)
    ):
        if end is None:
            end = max(now(cluster), start)
            used = cpus * (end - start)
        found[cluster, name].append(Stay(job_id, start, end, used))
    return found


def _place(stays: list[Stay], parts: list[HeldOccurrence]) -> None:
    """Give each run to the occurrences that it overlaps. They are in order of their start."""
    starts = [part.occurrence.start for part in parts]
    reached = list(accumulate((part.occurrence.end for part in parts), max))
    for stay in stays:
        for part in parts[bisect_left(reached, stay.start) : bisect_right(starts, stay.end)]:
            one = part.occurrence
            # A run that only touches the window belongs to its neighbour.
            if stay.start == stay.end <= one.end or (stay.start < one.end and stay.end > one.start):
                part.stays.append(stay)


def list_occurrences(
    connection: Connection, query: ReservationQuery, owner: str | None
) -> list[OccurrenceRow]:
    conditions = [*_conditions(query, owner), *overlapping(query.since, query.until)]
    rows = map(occurrence_row, held_occurrences(connection, conditions))
    return [row for row in rows if not query.states or row["state"] in query.states]


def list_reservations(
    connection: Connection, query: ReservationQuery, owner: str | None
) -> list[ReservationRow]:
    conditions = [*_conditions(query, owner), *any_of(reservations.c.state, query.states)]
    since = EARLIEST if query.since is None else query.since
    until = LATEST if query.until is None else query.until
    # One that never got a window, such as a denied one, counts when it was submitted.
    return [
        row
        for row in reservations_where(connection, conditions)
        if (row["starts_at"] or row["submitted_at"]) < until
        and (row["ends_at"] or row["submitted_at"] + 1) > since
    ]


def reservations_where(connection: Connection, conditions: Sequence[Condition]) -> list[ReservationRow]:
    parts: defaultdict[Key, list[HeldOccurrence]] = defaultdict(list)
    for held in held_occurrences(connection, conditions):
        one = held.occurrence
        parts[one.cluster, one.reservation_id, one.reservation_ctime].append(held)
    altered = select(func.count()).where(part_of_reservation(alterations), alterations.c.took_effect)
    others = altered.scalar_subquery().label("altered"), account_of(reservations).label("payer")
    statement = RESERVATIONS.select(*others).where(*conditions)
    order = (reservations.c.ctime, func.length(reservations.c.id), func.substr(reservations.c.id, 2))
    found = []
    for row in connection.execute(statement.order_by(*order, reservations.c.cluster)):
        reservation = replace(RESERVATIONS.read(row), account=row.payer)
        found.append(
            _reservation_row(
                reservation, parts[reservation.cluster, reservation.id, reservation.ctime], row.altered
            )
        )
    return found


def occurrence_row(held: HeldOccurrence) -> OccurrenceRow:
    one = held.occurrence
    return {
        "id": one.reservation_id,
        "cluster": one.cluster,
        "occurrence": one.number,
        "user": one.user,
        "account": one.account,
        "state": one.state,
        "starts_at": one.start,
        "ends_at": one.end,
        "cpus": one.assigned["ncpus"],
        "gpus": one.assigned["ngpus"],
        "nodes": one.assigned["nodect"],
        **use_of([held]),
    }


def use_of(parts: Sequence[HeldOccurrence], period: Period | None = None) -> ReservationUse:
    period = period or Period(EARLIEST, LATEST)
    reserved = sum(part.reserved(period) for part in parts)
    used = sum(part.used(period) for part in parts)
    return {
        "jobs": len({stay.job_id for part in parts for stay in part.stays}),
        "reserved_cpu_seconds": reserved,
        "used_cpu_seconds": used,
        "idle_cpu_seconds": sum(part.idle(period) for part in parts),
        "utilisation": ratio(used, reserved),
    }


def _reservation_row(one: Reservation, parts: list[HeldOccurrence], altered: int) -> ReservationRow:
    return {
        "id": one.id,
        "cluster": one.cluster,
        "name": one.name,
        "user": one.user,
        "account": one.account,
        "queue": one.queue,
        "state": one.state,
        "submitted_at": one.ctime,
        "starts_at": parts[0].occurrence.start if parts else one.start,
        "ends_at": parts[-1].occurrence.end if parts else one.end,
        "rule": one.rule,
        "occurrences": one.occurrences,
        "alterations": altered,
        "cpus": one.amounts.get("ncpus"),
        "gpus": one.amounts.get("ngpus"),
        "nodes": one.amounts.get("nodect"),
        **use_of(parts),
    }


def is_reservation_named(typed: str) -> Condition:
    """The letter of `R14`, `S14` or `M14` may be small, or left out."""
    if typed[:1].isdigit():
        return id_matches(func.substr(reservations.c.id, 2, type_=Text), typed)
    return id_matches(reservations.c.id, typed[:1].upper() + typed[1:])


def _conditions(query: ReservationQuery, owner: str | None) -> list[Condition]:
    check_choices("state", query.states, STATES)
    named = [with_literals(or_(*map(is_reservation_named, query.ids)))] if query.ids else []
    return [*selected(reservations, query, owner), *named]
