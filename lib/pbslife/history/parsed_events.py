"""Prepares the input of the fold: the events of one job or reservation id, parsed and in order."""

import json
from bisect import bisect_right
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from operator import attrgetter

from pbslife.events.fields import Fields, record_fields
from pbslife.events.model import Event, Json, hook_data
from pbslife.events.values import epoch

_ORDER = attrgetter("time", "position", "id")


# These are plain tuples because an import builds one of each for every record, and named ones cost more.
ParsedEvent = tuple[Event, Fields]
"""An event with its record's fields or, for a hook's event, the attributes that the hook found."""
Derived = tuple[str, str | None, str | None]
"""The type, owner and context that the fold derived for an event."""

_LAST_TEN_DIGITS = 10**10 - 1


@lru_cache(maxsize=64)
def logged_time(text: str | None) -> int | None:
    """Read a ctime or start. It may be later than its record's stamp, if the clock was set back since."""
    return epoch(text, _LAST_TEN_DIGITS)


def end_time(fields: Fields, written_at: int) -> int:
    """Read a run's end. It is logged at once, so it can pass the stamp only by a misjudged time zone."""
    return epoch(fields.get("end"), written_at + 2 * 86400) or written_at


def context_text(context: Json) -> str | None:
    return json.dumps(context, separators=(",", ":")) if context else None


def in_order(events: Iterable[Event]) -> list[Event]:
    """Order events the same way whatever order they were read in, and drop repeats."""
    return sorted({event.id: event for event in events}.values(), key=_ORDER)


def parse_events(events: Iterable[Event]) -> list[ParsedEvent]:
    """Parse one subject's events, which are `in_order`, and place the hooks' events among the records."""
    records: list[ParsedEvent] = []
    hooks: list[ParsedEvent] = []
    for event in events:
        if event.record is None:
            data = hook_data(event)
            hooks.append((event, dict(data.previous or data.attributes)))
        else:
            records.append((event, record_fields(event.body)))
    if not hooks:
        return records
    # A record bears the time at which its request came in, which may be a second before the hook ran.
    # So a hook's event is placed by the size that the accounting file had, not by its time.
    reached = list(accumulate((event.position for event, _ in records), max))
    hooks.sort(key=lambda parsed: (parsed[0].position, parsed[0].time, parsed[0].seq))
    places = [(bisect_right(reached, parsed[0].position), 0, parsed) for parsed in hooks]
    places += [(place, 1, parsed) for place, parsed in enumerate(records)]
    return [parsed for *_, parsed in sorted(places, key=lambda place: place[:2])]
