"""Cuts time into periods, and shares amounts among them so that the shares add up exactly."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Literal, NamedTuple

from pbslife.config import zone_named
from pbslife.errors import PbslifeError

Unit = Literal["day", "week", "month", "year"]

EARLIEST = -(2**62)
LATEST = 2**62


class Period(NamedTuple):
    start: int
    end: int


def zone_or_local(name: str | None) -> tzinfo | None:
    """Without a name this returns None, which `datetime` takes as this machine's zone."""
    return zone_named(name) if name else None


def local_zone_name() -> str | None:
    """This machine's zone, if it has a name such as Europe/Oslo."""
    source = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    try:
        return zone_named(source.rpartition("zoneinfo/")[2]).key
    except PbslifeError:
        return None


def share(amount: int, start: int, end: int, period: Period) -> int:
    """Spread an amount evenly from `start` to a later `end`, and return the part within `period`."""
    first, last = max(start, period.start), min(end, period.end)
    if last <= first:
        return 0
    # Subtracting two running totals makes the rounding errors of neighbouring periods cancel.
    return amount * (last - start) // (end - start) - amount * (first - start) // (end - start)


class Calendar:
    """Divides `since` to `until` by a unit: one of the local calendar, a number of seconds, or None."""

    def __init__(
        self, unit: Unit | int | None, zone: tzinfo | None, since: int | None, until: int | None
    ) -> None:
        self.unit = unit
        self.zone = zone
        self.whole = Period(EARLIEST if since is None else since, LATEST if until is None else until)
        self._known: list[Period] = []
        """The local periods met so far, in order. Working one out takes far longer than finding it."""

    def period_at(self, moment: int) -> Period:
        """The period that contains a moment between `since` and `until`."""
        if self.unit is None:
            return self.whole
        if isinstance(self.unit, int):
            start = moment - moment % self.unit
            end = start + self.unit
        else:
            place = bisect_right(self._known, (moment, LATEST))
            if not place or self._known[place - 1].end <= moment:
                self._known.insert(place, Period(*self._local_edges(moment)))
                place += 1
            start, end = self._known[place - 1]
        return Period(max(start, self.whole.start), min(end, self.whole.end))

    def periods(self, start: int, end: int) -> Iterator[Period]:
        """The periods that overlap the time from `start` to `end`."""
        moment, end = max(start, self.whole.start), min(end, self.whole.end)
        while moment < end:
            period = self.period_at(moment)
            yield period
            moment = period.end

    def first_day(self, period: Period) -> date:
        return datetime.fromtimestamp(period.start, self.zone).date()

    def _local_edges(self, moment: int) -> tuple[int, int]:
        first = datetime.fromtimestamp(moment, self.zone).date()
        if self.unit == "year":
            first = first.replace(month=1, day=1)
        elif self.unit == "month":
            first = first.replace(day=1)
        elif self.unit == "week":
            first -= timedelta(days=first.weekday())
        following = self._next(first)
        end = self._midnight(following)
        # Where clocks go back across midnight, a moment can bear the date of a day that has ended.
        return (end, self._midnight(self._next(following))) if end <= moment else (self._midnight(first), end)

    def _next(self, first: date) -> date:
        if self.unit == "year":
            return first.replace(year=first.year + 1)
        if self.unit == "month":
            return (first + timedelta(days=31)).replace(day=1)
        return first + timedelta(days=7 if self.unit == "week" else 1)

    def _midnight(self, day: date) -> int:
        return int(datetime.combine(day, time(), self.zone).timestamp())
