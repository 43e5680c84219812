"""The occurrences of a standing reservation, from its iCalendar rule and time zone."""

import datetime
import itertools
import zoneinfo

from dateutil import rrule

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster.errors import Code, PbsError

_MOST_OCCURRENCES = 10_000
_PARTS = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "BYDAY", "BYHOUR", "BYMONTH", "WKST"}
_PERIODS = {
    "YEARLY": (15126, 365 * 86400, "1 year"),
    "MONTHLY": (15127, 30 * 86400, "1 month"),
    "WEEKLY": (15128, 7 * 86400, "1 week"),
    "DAILY": (15129, 86400, "24 hours"),
    "HOURLY": (15130, 3600, "1 hour"),
    "MINUTELY": (15131, 60, "1 minute"),
    "SECONDLY": (15132, 1, "1 second"),
}


def starts(rule: str, timezone: str, first: int, seconds: int) -> list[int]:
    rule = rule.upper().rstrip(";")
    parts = dict(part.partition("=")[::2] for part in rule.split(";"))
    has_zero = not all(parts.get(name, "1").lstrip("0") for name in ("COUNT", "INTERVAL"))
    if (
        parts.get("FREQ") not in _PERIODS
        or parts.keys() - _PARTS
        or has_zero
        or parts.keys() >= {"COUNT", "UNTIL"}
    ):
        raise Code.BAD_RULE.error()
    if "COUNT" not in parts and "UNTIL" not in parts:
        raise Code.ENDLESS_RULE.error()
    try:
        zone = zoneinfo.ZoneInfo(timezone)
    except (ValueError, OSError, zoneinfo.ZoneInfoNotFoundError):
        raise Code.BAD_TIMEZONE.error() from None
    local = datetime.datetime.fromtimestamp(first, zone).replace(tzinfo=None)
    try:
        # UNTIL is in the reservation's own zone; a bare date leaves out the whole of that day.
        if len(until := parts.get("UNTIL", "")) == len("YYYYMMDD"):
            last = datetime.datetime.strptime(until, "%Y%m%d") - datetime.timedelta(seconds=1)
            rule = rule.replace(f"UNTIL={until}", f"UNTIL={last:%Y%m%dT%H%M%S}")
        dates = itertools.islice(rrule.rrulestr(rule, dtstart=local, ignoretz=True), _MOST_OCCURRENCES + 1)
        found = [int(date.replace(tzinfo=zone).timestamp()) for date in dates]
    except ValueError:
        raise Code.BAD_RULE.error() from None
    if len(found) > _MOST_OCCURRENCES:
        raise NotModelledError(f"fakepbs models at most {_MOST_OCCURRENCES} occurrences of a reservation")
    if not found:
        raise Code.BAD_TIMES.error()
    number, period, words = _PERIODS[parts["FREQ"]]
    if seconds > period:
        raise PbsError(number, f"{parts['FREQ']} recurrence duration cannot exceed {words}")
    return found
