"""Lists reservations and their occurrences, with how much of them jobs used."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, Text, and_, func, or_, select

from pbslife.errors import PbslifeError
from pbslife.history import model as history
from pbslife.history.queries import model
from pbslife.history.queries.accounts import account_of
from pbslife.history.queries.conditions import Condition, any_of, known_until, ratio, selected
from pbslife.history.queries.periods import EARLIEST, LATEST, Period, share
from pbslife.history.queries.viewers import Viewer
from pbslife.history.tables import OCCURRENCES, RESERVATIONS
from pbslife.store.literals import with_literals
from pbslife.store.stream import id_matches
from pbslife.store.tables.history import alterations, occurrences, reservations, runs

STATES = (*history.LIVE_RESERVATION_STATES, history.ENDED, history.DELETED, history.DENIED)


class ReservedRun(NamedTuple):
    """A run in a reservation. If it has not ended, it counts up to the time that the history has reached."""

    job_id: str
    start: int
    end: int
    cpu_seconds: int


class OccurrenceUse(NamedTuple):
    """An occurrence and the runs in it. Its methods give cpu-seconds within a period."""

    occurrence: history.Occurrence
    queue: str | None
    elapsed: Period
    """The part of its window that has passed."""
    runs: list[ReservedRun]

    def reserved(self, period: Period) -> int:
        whole = self.occurrence
        return share(whole.usage["ncpus"], whole.start, whole.end, self._within(period))

    def used(self, period: Period) -> int:
        within = self._within(period)
        return sum(share(run.cpu_seconds, run.start, run.end, within) for run in self.runs)

    def idle(self, period: Period) -> int:
        """Subtracts two running totals, so that periods add up even if jobs used more than was reserved."""
        return self._idle_until(period.end) - self._idle_until(period.start)

    def _idle_until(self, moment: int) -> int:
        before = Period(EARLIEST, moment)
        return max(self.reserved(before) - self.used(before), 0)

    def _within(self, period: Period) -> Period:
        return Period(max(period.start, self.elapsed.start), min(period.end, self.elapsed.end))


def part_of_reservation(table: FromClause) -> Condition:
    return and_(
        table.c.reservation_id == reservations.c.id,
        table.c.cluster == reservations.c.cluster,
        table.c.reservation_ctime == reservations.c.ctime,
    )


def overlapping(since: int | None, until: int | None) -> list[Condition]:
    found = [] if since is None else [occurrences.c.end > since]
    return found if until is None else [*found, occurrences.c.start < until]


def occurrence_uses(connection: Connection, conditions: Sequence[Condition]) -> list[OccurrenceUse]:
    """The occurrences in order of their start. The conditions may be on occurrences and on reservations."""
    joined = occurrences.join(reservations, part_of_reservation(occurrences))
    now = cache(partial(known_until, connection))
    statement = OCCURRENCES.select(reservations.c.queue, account_of(reservations).label("payer"))
    statement = statement.select_from(joined).where(*conditions)
    found = []
    by_id: defaultdict[tuple[str, str], list[OccurrenceUse]] = defaultdict(list)
    for row in connection.execute(statement.order_by(*occurrences.c["start", "cluster", "reservation_id"])):
        one = replace(OCCURRENCES.read(row), account=row.payer)
        end = one.start if one.state == history.CONFIRMED else one.end
        if one.state == history.RUNNING:
            end = max(min(end, now(one.cluster)), one.start)
            # PBS writes no record when an earlier occurrence of a standing reservation ends.
            one.state = history.ENDED if end == one.end else history.RUNNING
        found.append(OccurrenceUse(occurrence=one, queue=row.queue, elapsed=Period(one.start, end), runs=[]))
        by_id[one.cluster, one.reservation_id].append(found[-1])
    for key, its_runs in _reserved_runs(connection, joined, conditions, now).items():
        _place(its_runs, by_id[key])
    return found


def by_reservation(uses: list[OccurrenceUse]) -> defaultdict[tuple[str, str, int], list[OccurrenceUse]]:
    """Group occurrences by their reservation's cluster, id and ctime."""
    groups = defaultdict(list)
    for use in uses:
        one = use.occurrence
        groups[one.cluster, one.reservation_id, one.reservation_ctime].append(use)
    return groups


def _reserved_runs(
    connection: Connection, joined: FromClause, conditions: Sequence[Condition], now: Callable[[str], int]
) -> dict[tuple[str, str], list[ReservedRun]]:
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
    for row in connection.execute(select(*read).join_from(spans, runs, in_span)):
        run = ReservedRun(
            job_id=row.job_id, start=row.started_at, end=row.ended_at, cpu_seconds=row.cpu_seconds
        )
        if row.ended_at is None:
            end = max(now(row.cluster), run.start)
            run = run._replace(end=end, cpu_seconds=row.cpus * (end - run.start))
        found[row.cluster, row.reservation_id].append(run)
    return found


def _place(its_runs: list[ReservedRun], parts: list[OccurrenceUse]) -> None:
    """Give each run to the occurrences that it overlaps. `parts` is in order of start."""
    starts = [part.occurrence.start for part in parts]
    reached = list(accumulate((part.occurrence.end for part in parts), max))
    for run in its_runs:
        for part in parts[bisect_left(reached, run.start) : bisect_right(starts, run.end)]:
            one = part.occurrence
            # A run that ends as this window starts, or starts as it ends, belongs to the adjacent occurrence.
            if run.start == run.end <= one.end or (run.start < one.end and run.end > one.start):
                part.runs.append(run)


def list_occurrences(
    connection: Connection, query: model.ReservationQuery, viewer: Viewer | None
) -> list[model.OccurrenceRow]:
    conditions = [*_conditions(query, viewer), *overlapping(query.since, query.until)]
    rows = map(occurrence_row, occurrence_uses(connection, conditions))
    return [row for row in rows if not query.states or row["state"] in query.states][-(query.limit or 0) :]


def list_reservations(
    connection: Connection, query: model.ReservationQuery, viewer: Viewer | None
) -> list[model.ReservationRow]:
    conditions = [*_conditions(query, viewer), *any_of(reservations.c.state, query.states)]
    # A reservation that never got a window, such as a denied one, counts at the time of its submission.
    start = func.coalesce(_of_occurrences(func.min(occurrences.c.start)), *reservations.c["start", "ctime"])
    end = func.coalesce(
        _of_occurrences(func.max(occurrences.c.end)), reservations.c.end, reservations.c.ctime + 1
    )
    conditions += [] if query.since is None else [end > query.since]
    conditions += [] if query.until is None else [start < query.until]
    if query.limit:
        latest = select(reservations.c.ctime).where(*conditions).order_by(reservations.c.ctime.desc())
        if (oldest := connection.scalar(latest.offset(query.limit - 1).limit(1))) is not None:
            conditions.append(reservations.c.ctime >= oldest)
    return reservations_where(connection, conditions)[-(query.limit or 0) :]


def _of_occurrences(figure: ColumnElement[int]) -> ColumnElement[int]:
    """Of all the reservation's, even within a statement that joins one of them."""
    return select(figure).where(part_of_reservation(occurrences)).correlate(reservations).scalar_subquery()


def reservations_where(connection: Connection, conditions: Sequence[Condition]) -> list[model.ReservationRow]:
    parts = by_reservation(occurrence_uses(connection, conditions))
    altered = select(func.count()).where(part_of_reservation(alterations), alterations.c.took_effect)
    others = altered.scalar_subquery().label("altered"), account_of(reservations).label("payer")
    statement = RESERVATIONS.select(*others).where(*conditions)
    order = (reservations.c.ctime, func.length(reservations.c.id), func.substr(reservations.c.id, 2))
    found = []
    for row in connection.execute(statement.order_by(*order, reservations.c.cluster)):
        one = replace(RESERVATIONS.read(row), account=row.payer)
        found.append(_reservation_row(one, parts[one.cluster, one.id, one.ctime], row.altered))
    return found


def occurrence_row(use: OccurrenceUse) -> model.OccurrenceRow:
    one = use.occurrence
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
        **use_of([use]),
    }


def use_of(parts: Sequence[OccurrenceUse], period: Period | None = None) -> model.ReservationUse:
    period = period or Period(EARLIEST, LATEST)
    reserved = sum(part.reserved(period) for part in parts)
    used = sum(part.used(period) for part in parts)
    return {
        "jobs": len({run.job_id for part in parts for run in part.runs}),
        "reserved_cpu_seconds": reserved,
        "used_cpu_seconds": used,
        "idle_cpu_seconds": sum(part.idle(period) for part in parts),
        "utilisation": ratio(used, reserved),
    }


def _reservation_row(
    one: history.Reservation, parts: list[OccurrenceUse], altered: int
) -> model.ReservationRow:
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
    """The letter of `R14`, `S14` or `M14` may be in lower case, or left out."""
    if typed[:1].isdigit():
        return id_matches(func.substr(reservations.c.id, 2, type_=Text), typed)
    return id_matches(reservations.c.id, typed[:1].upper() + typed[1:])


def _conditions(query: model.ReservationQuery, viewer: Viewer | None) -> list[Condition]:
    model.check_choices("state", query.states, STATES)
    if query.limit is not None and query.limit < 1:
        raise PbslifeError("the limit must be at least 1")
    named = [with_literals(or_(*map(is_reservation_named, query.ids)))] if query.ids else []
    return [*selected(reservations, query, viewer), *named]
