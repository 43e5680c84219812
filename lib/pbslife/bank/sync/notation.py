"""Reads numbers and dates in their local forms. What can be read in two ways is never guessed."""

import re
from collections.abc import Iterable
from datetime import datetime, tzinfo
from enum import StrEnum
from fractions import Fraction

from dateutil.parser import parserinfo
from dateutil.relativedelta import relativedelta

from pbslife.bank.amounts import MAX_HOURS
from pbslife.errors import PbslifeError
from pbslife.rules.pricing import UNITS_PER_HOUR


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '\u2019]\d{{3}}){{1,9}}"
    lakhs = rf"[1-9]\d?(?:{thousands}\d\d){{1,9}}{thousands}\d{{3}}"
    return re.compile(
        rf"\+?(\d{{1,30}}|{grouped}|{lakhs}|(?={decimal}\d))(?:{decimal}(\d{{0,30}}))?", re.ASCII
    )


_NUMBERS = {DecimalMark.POINT: _number_pattern(r"\.", ","), DecimalMark.COMMA: _number_pattern(",", r"\.")}
SHORTENED = re.compile(r"\d([.,]\d+)?E[+-]\d+|\d[.,]\d+E\d+", re.IGNORECASE)

_CLOCK = re.compile(
    r"(?:,? |T)(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([ap]m)? ?(Z|UTC|[+-]\d\d:?\d\d)?$", re.I
)
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.] ?(\d\d?)(?:[-/.] ?(\d\d?))?\.?|(\d\d)(\d\d))", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|(?<!-)\d\d)", re.ASCII)
_MONTH_YEAR = re.compile(r"(\d\d?)[-/.](\d{4})", re.ASCII)
_WORDS = parserinfo()


def _values(text: str) -> dict[DecimalMark, Fraction]:
    """What the text means with each decimal mark that it can have."""
    matches = ((mark, pattern.fullmatch(" ".join(text.split()))) for mark, pattern in _NUMBERS.items())
    return {
        mark: Fraction(f"{re.sub(r'[^0-9]', '', match[1]) or 0}.{match[2] or 0}")
        for mark, match in matches
        if match
    }


class Numbers:
    """`1,500` and `1.500` are read as the file's other numbers show, if they agree."""

    def __init__(self, texts: Iterable[str], delimiter: str, given: DecimalMark | None) -> None:
        shown = {mark for found in map(_values, set(texts)) if len(found) == 1 for mark in found}
        self._given = given
        self._mark = given or (min(shown) if len(shown) == 1 else None)
        self._commas_group = delimiter == "," and not shown

    def amount(self, text: str) -> int:
        found = _values(text)
        if not found:
            if SHORTENED.fullmatch(text):
                raise PbslifeError("it is shortened, and may have lost digits; format the column as a number")
            raise PbslifeError("it is not a number of 0 or more, such as 1000 or 2.5")
        mark = self._mark or (DecimalMark.POINT if self._commas_group and "," in text else None)
        if self._given and self._given not in found:
            raise PbslifeError(f"it is not a number with a decimal {self._given}")
        if mark is None and len(set(found.values())) > 1:
            small, large = sorted(found.values())
            raise PbslifeError(
                f"it may be {float(small):g} or {large}; write it without a thousands mark,"
                " or add --decimal point or --decimal comma"
            )
        number = found[mark if mark in found else min(found)]
        if number > MAX_HOURS:
            raise PbslifeError(f"it is more than {MAX_HOURS:,}")
        return round(number * UNITS_PER_HOUR)


def _orders(text: str) -> dict[DateOrder, tuple[int, int, int]]:
    """For a date with its year last, the year, month and day in each order that it can have."""
    match = _YEAR_LAST.fullmatch(_CLOCK.sub("", text))
    if not match:
        return {}
    first, second, year = int(match[1]), int(match[3]), _year(match[4])
    found = {DateOrder.DAY_FIRST: (year, second, first), DateOrder.MONTH_FIRST: (year, first, second)}
    if match[2] == "." and second <= 12:
        del found[DateOrder.MONTH_FIRST]
    return {order: date for order, date in found.items() if date[1] <= 12}


def _year(digits: str) -> int:
    return int(digits) + 2000 * (len(digits) == 2)


class Dates:
    """`03/04/2026` is read as the file's other dates show, if they agree."""

    def __init__(self, texts: Iterable[str], zone: tzinfo, given: DateOrder | None) -> None:
        short = {text for text in texts if len(text) < 100}
        shown = {order for found in map(_orders, short) if len(found) == 1 for order in found}
        self._zone, self._given = zone, given
        self._order = given or (min(shown) if len(shown) == 1 else None)

    def start(self, text: str) -> int:
        return int(self._moment(text)[0].timestamp())

    def end(self, text: str) -> int:
        """The end of that day or month."""
        moment, length = self._moment(text)
        return int((moment + length).timestamp())

    def _moment(self, text: str) -> tuple[datetime, relativedelta]:
        """When it begins, and how long it is. Spreadsheets add midnight to a day, so that is a day too."""
        text = " ".join(text[:100].split())
        try:
            year, month, day = self._date(_CLOCK.sub("", text))
            moment = datetime(year, month, 1 if day is None else day, tzinfo=self._zone)
            if not 1970 < year < 2199:
                raise PbslifeError("it must lie between the years 1971 and 2198")
            if not (clock := _CLOCK.search(text)):
                return moment, relativedelta(months=1) if day is None else relativedelta(days=1)
            hour = int(clock[1]) % 12 + 12 * (clock[4].lower() == "pm") if clock[4] else int(clock[1])
            moment = moment.replace(hour=hour, minute=int(clock[2]), second=int(clock[3] or 0))
            if clock[5]:
                offset = datetime.strptime(clock[5].upper().replace("UTC", "Z"), "%z").tzinfo
                moment = moment.replace(tzinfo=offset)
        except ValueError:
            raise PbslifeError("it is not a date; write it as 2026-03-31") from None
        is_day = moment.hour == moment.minute == moment.second == 0
        return moment, relativedelta(days=int(is_day))

    def _date(self, text: str) -> tuple[int, int, int | None]:
        if (match := _YEAR_FIRST.fullmatch(text)) is not None:
            day = match[3] or match[5]
            return int(match[1]), int(match[2] or match[4]), int(day) if day else None
        if match := _MONTH_YEAR.fullmatch(text):
            return int(match[2]), int(match[1]), None
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            raise PbslifeError("it is a spreadsheet's number for a day; format the column as a date")
        if not (found := _orders(text)):
            return _in_words(text)
        if self._given and self._given not in found:
            raise PbslifeError(f"it is not a date in the order {self._given}")
        if self._order is None and len(set(found.values())) > 1:
            one, other = ("{}-{:02}-{:02}".format(*date) for date in found.values())
            raise PbslifeError(f"it may be {one} or {other}; write it so, or add --dates dmy or --dates mdy")
        return found[self._order if self._order in found else min(found)]


def _in_words(text: str) -> tuple[int, int, int | None]:
    """Such as `31-Mar-26`, `Tuesday, March 31st, 2026` or `March 2026`. `Mar-26` may be a day or a month."""
    parts = re.findall(r"\d+|[^\W\d]+", text)
    words = [part for part in parts if not (part.isdigit() or _WORDS.jump(part))]
    months = [_WORDS.month(word) for word in words if _WORDS.weekday(word) is None]
    numbers = sorted((part for part in parts if part.isdigit()), key=lambda part: len(part) == 4)
    if len(months) == 1 and (month := months[0]):
        if len(numbers) == 2 and len(numbers[0]) <= 2:
            return _year(numbers[1]), month, int(numbers[0])
        if len(numbers) == 1 and len(numbers[0]) == 4:
            return int(numbers[0]), month, None
    raise ValueError(text)
