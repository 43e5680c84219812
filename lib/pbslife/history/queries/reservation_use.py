"""Works out how much of reservations jobs used, with the runs of one occurrence in memory at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection, FromClause, and_, func, or_, select

from pbslife.history import model as history
from pbslife.history.queries import model
from pbslife.history.queries.accounts import account_of
from pbslife.history.queries.conditions import Condition, known_until, ratio
from pbslife.history.queries.periods import EARLIEST, LATEST, Period, share
from pbslife.history.tables import OCCURRENCES
from pbslife.store.tables.history import occurrences, reservations, runs

ALL_TIME = Period(EARLIEST, LATEST)
_IDENTITY = occurrences.c["reservation_id", "cluster", "reservation_ctime"]

Identity = tuple[str, str, int]
"""A reservation's id, cluster and ctime."""


class ReservedRun(NamedTuple):
    """A run in a reservation. If it has not ended, it counts up to the time that the history has reached."""

    reservation: Identity
    start: int
    end: int
    job_id: str
    cpu_seconds: int

    def is_in(self, one: history.Occurrence) -> bool:
        """A run that ends as the window starts, or starts as it ends, belongs to the adjacent occurrence."""
        if self.start == self.end:
            return one.start <= self.start <= one.end
        return self.start < one.end and self.end > one.start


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


class WholeUse(NamedTuple):
    """Of one reservation's chosen occurrences."""

    first: history.Occurrence
    last: history.Occurrence
    use: model.ReservationUse


def identity_of(one: history.Occurrence) -> Identity:
    return one.reservation_id, one.cluster, one.reservation_ctime


def part_of_reservation(table: FromClause) -> Condition:
    return and_(
        table.c.reservation_id == reservations.c.id,
        table.c.cluster == reservations.c.cluster,
        table.c.reservation_ctime == reservations.c.ctime,
    )


def overlapping(since: int | None, until: int | None) -> list[Condition]:
    found = [] if since is None else [occurrences.c.end > since]
    return found if until is None else [*found, occurrences.c.start < until]


def occurrence_uses(connection: Connection, conditions: Sequence[Condition]) -> Iterator[OccurrenceUse]:
    """In order of `Identity`, and then of start. The conditions may be on occurrences and on reservations."""
    joined = occurrences.join(reservations, part_of_reservation(occurrences))
    now = cache(partial(known_until, connection))
    statement = OCCURRENCES.select(reservations.c.queue, account_of(reservations).label("payer"))
    statement = statement.select_from(joined).where(*conditions).order_by(*_IDENTITY, occurrences.c.start)
    unread = _reserved_runs(connection, joined, conditions, now)
    following, begun = next(unread, None), list[ReservedRun]()
    for row in connection.execute(statement.execution_options(yield_per=1000)):
        one = replace(OCCURRENCES.read(row), account=row.payer)
        end, identity = one.start if one.state == history.CONFIRMED else one.end, identity_of(one)
        if one.state == history.RUNNING:
            end = max(min(end, now(one.cluster)), one.start)
            # PBS writes no record when an earlier occurrence of a standing reservation ends.
            one.state = history.ENDED if end == one.end else history.RUNNING
        while following and (following.reservation, following.start) <= (identity, one.end):
            begun.append(following)
            following = next(unread, None)
        begun = [run for run in begun if run.reservation == identity and run.end >= one.start]
        its_runs = [run for run in begun if run.is_in(one)]
        yield OccurrenceUse(occurrence=one, queue=row.queue, elapsed=Period(one.start, end), runs=its_runs)


def _reserved_runs(
    connection: Connection, joined: FromClause, conditions: Sequence[Condition], now: Callable[[str], int]
) -> Iterator[ReservedRun]:
    """Those from each reservation's first chosen occurrence to its last, in the order of the occurrences."""
    edges = func.min(occurrences.c.start).label("start"), func.max(occurrences.c.end).label("end")
    spans = select(*_IDENTITY, *edges).select_from(joined).where(*conditions).group_by(*_IDENTITY).subquery()
    in_span = and_(
        runs.c.reservation_id == spans.c.reservation_id,
        runs.c.cluster == spans.c.cluster,
        runs.c.started_at <= spans.c.end,
        or_(runs.c.ended_at.is_(None), runs.c.ended_at >= spans.c.start),
    )
    order = *spans.c["reservation_id", "cluster", "reservation_ctime"], runs.c.started_at
    statement = select(*order, *runs.c["ended_at", "job_id", "cpu_seconds", "cpus"])
    statement = statement.join_from(spans, runs, in_span).order_by(*order).execution_options(yield_per=1000)
    for name, cluster, ctime, start, end, job_id, cpu_seconds, cpus in connection.execute(statement):
        if end is None:
            end = max(now(cluster), start)
            cpu_seconds = cpus * (end - start)
        yield ReservedRun((name, cluster, ctime), start, end, job_id, cpu_seconds)


def reservation_uses(
    connection: Connection, conditions: Sequence[Condition], period: Period = ALL_TIME
) -> Iterator[WholeUse]:
    """In order of `Identity`."""
    uses = occurrence_uses(connection, conditions)
    for _, parts in groupby(uses, lambda part: identity_of(part.occurrence)):
        yield whole_use(parts, period)


def whole_use(parts: Iterable[OccurrenceUse], period: Period = ALL_TIME) -> WholeUse:
    """There must be at least one part."""
    ends: list[history.Occurrence] = []
    job_ids: set[str] = set()
    reserved = used = idle = 0
    for part in parts:
        ends[1:] = [part.occurrence]
        job_ids.update(run.job_id for run in part.runs)
        reserved += part.reserved(period)
        used += part.used(period)
        idle += part.idle(period)
    return WholeUse(ends[0], ends[-1], use_figures(len(job_ids), reserved, used, idle))


def use_figures(jobs: int = 0, reserved: int = 0, used: int = 0, idle: int = 0) -> model.ReservationUse:
    return {
        "jobs": jobs,
        "reserved_cpu_seconds": reserved,
        "used_cpu_seconds": used,
        "idle_cpu_seconds": idle,
        "utilisation": ratio(used, reserved),
    }
