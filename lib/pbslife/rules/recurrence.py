"""Lays out a standing reservation's occurrences from its iCalendar rule, which PBS does only after the hook.

It knows the parts of a rule that PBS accepts. Like PBS, it reads UNTIL as the wall clock of the
reservation's time zone, even if it ends in Z, and an UNTIL with no time as the end of the day before.
"""

import struct
from bisect import bisect_left, bisect_right
from datetime import datetime, timedelta

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

_EPOCH = datetime(1970, 1, 1)
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_STEP_SECONDS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600}
_PARTS = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "BYDAY", "BYHOUR", "BYMONTH", "WKST"}
_KNOWN = "it knows FREQ, INTERVAL, BYDAY, BYHOUR, BYMONTH and WKST, with COUNT or UNTIL"
_DAY_SECONDS = 86400
_MAX_DAYS = 3 * 366
_MAX_COUNTED_DAYS = 10 * 366
_MAX_LISTED_DAYS = 100 * 366
_ZONES = "/usr/share/zoneinfo/"


def count(rule: str, start: int, zone: str) -> int:
    """Count the occurrences. Raise ValueError, with the reason, for a rule that cannot be counted."""
    counts = [int(value) for name, value in _pairs(rule) if name == "COUNT"]
    if counts:
        return max(1, *counts)
    return max(1, *(sum(map(len, one.starts())) for one in _candidate_rules(rule, start, zone)))


def counts_between(rule: str, start: int, zone: str, dates: "Sequence[int]") -> "list[int]":
    """Count the occurrences before the first of these rising dates, between each two, and after the last.

    If the zone's file leaves summer time in doubt, one within an hour of a date counts on both sides.
    """
    total = count(rule, start, zone)
    if not dates:
        return [total]
    offsets = [_utc_offsets(zone, date) for date in dates]
    fewest, most = [total] * len(dates), [0] * len(dates)
    for candidate in _candidate_rules(rule, start, zone):
        first = int((candidate.first - _EPOCH).total_seconds())
        for pick in (min, max):
            limits = [date + pick(offset) - first for date, offset in zip(dates, offsets)]
            before = candidate.counts_before(limits, total)
            fewest, most = list(map(min, fewest, before)), list(map(max, most, before))
    return [high - low for low, high in zip([0, *fewest], [*most, total])]


def wall_clock_starts(rule: str, first: datetime) -> "Iterator[datetime]":
    """Yield the occurrences' local starts for a century. The rule's COUNT and UNTIL are ignored."""
    parts = dict(_pairs(rule + ";COUNT=1"))
    if not {"FREQ"} <= set(parts) <= _PARTS:
        raise ValueError(_KNOWN)
    for starts in _Rule(parts, first, _MAX_LISTED_DAYS).starts():
        for offset in starts:
            yield first + timedelta(seconds=offset)


def _pairs(rule: str) -> "list[tuple[str, str]]":
    return [part.partition("=")[::2] for part in rule.upper().split(";") if part]


def _candidate_rules(rule: str, start: int, zone: str) -> "list[_Rule]":
    """Parse the rule once for each local time that `start` may be, since summer time can be in doubt."""
    pairs = _pairs(rule)
    parts = dict(pairs)
    has_end = "COUNT" in parts or "UNTIL" in parts
    if len(parts) < len(pairs) or not has_end or not {"FREQ"} <= set(parts) <= _PARTS:
        raise ValueError(_KNOWN)
    firsts = [_EPOCH + timedelta(seconds=start + offset) for offset in _utc_offsets(zone, start)]
    return [_Rule(parts, first, _MAX_COUNTED_DAYS) for first in firsts]


class _Rule:
    def __init__(self, parts: "dict[str, str]", first: datetime, counted_days: int) -> None:
        def listed(name: str) -> "list[str]":
            return parts[name].split(",") if name in parts else []

        self.first, self.frequency = first, parts["FREQ"]
        self.interval = max(int(parts.get("INTERVAL", "1")), 1)
        self.is_counted = "COUNT" in parts
        self.until = first + timedelta(days=counted_days) if self.is_counted else _until(parts["UNTIL"])
        days = [(name[:-2].lstrip("+"), name[-2:]) for name in listed("BYDAY")]
        if not {*(day for _, day in days), *listed("WKST")} <= set(_WEEKDAYS):
            raise ValueError("write the days as MO,TU,WE")
        self.weekdays = {(int(nth or 0), _WEEKDAYS.index(day)) for nth, day in days}
        """Pairs of an ordinal and a weekday: 2TU is the second Tuesday, -1FR the last Friday, and 0 all."""
        # PBS accepts a numbered day in a weekly rule too, but then picks unrelated days.
        most = {"MONTHLY": 5, "YEARLY": 53}.get(self.frequency, 0)
        if any(abs(nth) > most for nth, _ in self.weekdays):
            raise ValueError("a numbered day, such as 1MO, must lie within a month or year that FREQ names")
        self.week_start = _WEEKDAYS.index(parts.get("WKST", "MO"))
        self.hours = set(map(int, listed("BYHOUR")))
        self.months = set(map(int, listed("BYMONTH")))

    def starts(self) -> "Iterator[range]":
        """Yield ranges of starts, in order, as wall-clock seconds from the first. COUNT is ignored."""
        midnight = self.first.replace(hour=0, minute=0, second=0)
        days = (self.until - midnight).days + 1
        if days > _MAX_DAYS and not self.is_counted:
            raise ValueError("UNTIL is more than three years after the start")
        for number in range(days):
            date = midnight + timedelta(days=number)
            if self._is_on(date):
                yield from filter(None, self._starts_on(date))

    def counts_before(self, limits: "list[int]", total: int) -> "list[int]":
        """Count how many of the first `total` occurrences start before each of these rising times."""
        found: list[int] = []
        passed = 0
        for starts in self.starts():
            while len(found) < len(limits) and limits[len(found)] <= starts[-1]:
                found.append(min(passed + bisect_left(starts, limits[len(found)]), total))
            passed += len(starts)
            if passed >= total or len(found) == len(limits):
                break
        else:
            if self.is_counted:
                raise ValueError("they go on for more than ten years")
        return found + [total] * (len(limits) - len(found))

    def _is_on(self, date: datetime) -> bool:
        first = self.first
        is_in_month = not self.months or date.month in self.months
        if not is_in_month or (self.weekdays and not self._is_on_weekday(date)):
            return False
        days, years = date.toordinal() - first.toordinal(), date.year - first.year
        if self.frequency in _STEP_SECONDS:
            return True
        if self.frequency == "DAILY":
            periods, is_like_first = days, True
        elif self.frequency == "WEEKLY":
            periods, is_like_first = (days + (first.weekday() - self.week_start) % 7) // 7, days % 7 == 0
        elif self.frequency == "MONTHLY":
            periods, is_like_first = 12 * years + date.month - first.month, date.day == first.day
        elif self.frequency == "YEARLY":
            is_in_month = date.month in (self.months or {first.month})
            periods, is_like_first = years, is_in_month and date.day == first.day
        else:
            raise ValueError("FREQ is unknown")
        return periods % self.interval == 0 and (is_like_first or bool(self.weekdays))

    def _is_on_weekday(self, date: datetime) -> bool:
        def period(day: datetime) -> int:
            return day.month if self.frequency == "MONTHLY" or self.months else day.year

        def is_nth(nth: int) -> bool:
            # Going back that many weeks must leave the period, and going back one week fewer must not.
            inside, outside = (date - timedelta(weeks=n) for n in (nth - 1 if nth > 0 else nth + 1, nth))
            return inside.year == date.year and period(inside) == period(date) != period(outside)

        return any(day == date.weekday() and (not nth or is_nth(nth)) for nth, day in self.weekdays)

    def _starts_on(self, date: datetime) -> "Iterator[range]":
        midnight, last = (int((moment - self.first).total_seconds()) for moment in (date, self.until))
        if self.frequency in _STEP_SECONDS:
            step = _STEP_SECONDS[self.frequency] * self.interval
            spans = [(hour * 3600, 3600) for hour in sorted(self.hours)] or [(0, _DAY_SECONDS)]
        else:
            step, past_the_hour = 1, self.first.minute * 60 + self.first.second
            spans = [(hour * 3600 + past_the_hour, 1) for hour in sorted(self.hours or {self.first.hour})]
        for begin, length in spans:
            low, high = max(midnight + begin, 0), min(midnight + begin + length - 1, last)
            yield range(low + -low % step, high + 1, step)


def _until(text: str) -> datetime:
    day, _, clock = text.rstrip("Z").partition("T")
    if len(day) != 8 or len(clock) not in (0, 6):
        raise ValueError("write UNTIL as 20270131T120000")
    midnight = datetime(int(day[:4]), int(day[4:6]), int(day[6:]))
    seconds = int(clock[:2]) * 3600 + int(clock[2:4]) * 60 + int(clock[4:]) if clock else -1
    return midnight + timedelta(seconds=seconds)


def _utc_offsets(zone: str, time: int) -> "set[int]":
    """The zone's offset at that time, or both of its offsets where its file lists no more changes.

    Python 3.6 has no zoneinfo, and setting TZ would change the server's own clock. This reads the TZif file.
    """
    if zone == "UTC":
        return {0}
    try:
        if ".." in zone:
            raise OSError
        with open(_ZONES + zone, "rb") as file:
            data = file.read()
        data = data[data.index(b"TZif", 4) :]
    except (OSError, ValueError):
        raise ValueError("its time zone is unknown") from None
    changes, kinds = struct.unpack_from(">2I", data, 32)
    times = struct.unpack_from(f">{changes}q", data, 44)
    offsets = [struct.unpack_from(">i", data, 44 + 9 * changes + 6 * kind)[0] for kind in range(kinds)]
    in_turn = [offsets[kind] for kind in b"\0" + data[44 + 8 * changes : 44 + 9 * changes]]
    place = bisect_right(times, time)
    changes_yearly = b"," in data.rsplit(b"\n", 2)[-2]
    return set(in_turn[-2:]) if place == changes and changes_yearly else {in_turn[place]}
