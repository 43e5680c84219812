"""Keeps track of a reservation's occurrences: those that have begun, the next, and those still planned."""

import json
from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice

from dateutil import tz

from pbslife.events.placement import placed_size
from pbslife.history import model
from pbslife.history.model import Occurrence, Reservation
from pbslife.history.runs import usage
from pbslife.rules.recurrence import wall_clock_starts

MAX_OCCURRENCES = 100_000


@dataclass
class OccurrenceDraft:
    number: int
    start: int
    end: int
    exec_vnode: str
    state: str = model.CONFIRMED
    resizes: list[tuple[int, str]] = field(default_factory=list)


class Schedule:
    def __init__(self) -> None:
        self.begun: list[OccurrenceDraft] = []
        self.planned: list[OccurrenceDraft] = []

    def running(self, time: int) -> OccurrenceDraft | None:
        last = self.begun[-1] if self.begun else None
        return last if last and last.state == model.RUNNING and time < last.end else None

    def to_come(self, time: int) -> list[OccurrenceDraft]:
        return [draft for draft in self.planned if draft.end > time]

    def confirm(self, time: int, start: int, end: int, exec_vnode: str, starts: list[int]) -> OccurrenceDraft:
        """Plan all `starts` at the first confirmation. A later confirmation changes only one occurrence."""
        last = self.begun[-1] if self.begun else None
        if last and last.state == model.RUNNING and (start == last.start or time < last.end):
            # PBS grants an end that is in the past, but the nodes were held until now.
            last.end = max(end, min(time, last.end))
            if exec_vnode != (last.resizes[-1][1] if last.resizes else last.exec_vnode):
                last.resizes.append((time, exec_vnode))
            return last
        if not self.begun and not self.planned:
            length = end - start
            self.planned = [OccurrenceDraft(n, at, at + length, exec_vnode) for n, at in enumerate(starts, 1)]
        self.planned = self.to_come(time) or self.planned[-1:]
        number = self.planned[0].number if self.planned else self._next_number()
        self.planned[:1] = [OccurrenceDraft(number, start, end, exec_vnode)]
        return self.planned[0]

    def begin(self, start: int, end: int, exec_vnode: str) -> OccurrenceDraft:
        if self.begun and start < self.begun[-1].end:
            self.begun[-1].state = model.RUNNING  # A server restart writes B again.
            return self.begun[-1]
        self.finish(start)
        after = bisect_left(self.planned, start, key=lambda draft: draft.start)
        near = range(max(after - 1, 0), min(after + 1, len(self.planned)))
        nearest = min(near, key=lambda place: abs(self.planned[place].start - start), default=-1)
        number = self.planned[nearest].number if self.planned else self._next_number()
        del self.planned[: nearest + 1]
        self.begun.append(OccurrenceDraft(number, start, end, exec_vnode, model.RUNNING))
        return self.begun[-1]

    def skip_to(self, start: int) -> None:
        """Drop the occurrences before this start. PBS skipped them, with no record, while it was down."""
        if any(draft.start == start for draft in self.planned):
            self.planned = [draft for draft in self.planned if draft.start >= start]

    def finish(self, time: int) -> None:
        """End the occurrence that began last, early if its window is not over."""
        if self.begun and (last := self.begun[-1]).state == model.RUNNING:
            last.state = model.ENDED if time >= last.end else model.DELETED
            last.end = max(last.start, min(time, last.end))

    def _next_number(self) -> int:
        return self.begun[-1].number + 1 if self.begun else 1

    def rows(self, reservation: Reservation) -> list[Occurrence]:
        return [_row(reservation, draft) for draft in self.begun + self.planned]


def _row(reservation: Reservation, draft: OccurrenceDraft) -> Occurrence:
    size = placed_size(draft.exec_vnode)
    changes = [(max(0, draft.end - time), placed_size(placed)) for time, placed in draft.resizes]
    return Occurrence(
        cluster=reservation.cluster,
        reservation_id=reservation.id,
        reservation_ctime=reservation.ctime,
        number=draft.number,
        state=draft.state,
        start=draft.start,
        end=draft.end,
        user=reservation.user,
        account=reservation.account,
        exec_vnode=draft.exec_vnode or None,
        assigned=size,
        usage=usage(size, max(0, draft.end - draft.start), changes),
        later_nodes=json.dumps(draft.resizes) if draft.resizes else None,
    )


def placements(occurrence: Occurrence) -> list[tuple[int, str]]:
    """List each exec_vnode that the occurrence has had, after the seconds for which it had it."""
    found, start = [], occurrence.start
    exec_vnode = occurrence.exec_vnode or ""
    for time, following in json.loads(occurrence.later_nodes or "[]"):
        end = max(min(time, occurrence.end), start)
        found.append((end - start, exec_vnode))
        start, exec_vnode = end, following
    return [*found, (max(occurrence.end - start, 0), exec_vnode)]


def rule_starts(first: int, rule: str | None, timezone: str | None, count: int) -> list[int]:
    """List the occurrences' starts. `count` is PBS's own, so the rule's COUNT and UNTIL are not needed."""
    if not rule or count < 2:
        return [first]
    try:
        zone = tz.gettz(timezone or "UTC") or UTC
        start = datetime.fromtimestamp(first, zone).replace(tzinfo=None)
        moments = islice(wall_clock_starts(rule, start), min(count, MAX_OCCURRENCES))
        starts = [int(moment.replace(tzinfo=zone).timestamp()) for moment in moments]
    except (ValueError, OverflowError):
        return [first]
    return [first, *(at for at in starts if at > first)][:count]
