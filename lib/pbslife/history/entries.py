"""The input of the fold: one subject's events, parsed and in order."""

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


Entry = tuple[Event, Fields]
"""An event with its record's fields or, if it is a hook's, the job or reservation as the hook found it."""
Note = tuple[str, str | None, str | None]
"""What the fold derived about one event: its type, its owner and its context."""

_LAST_TEN_DIGITS = 10**10 - 1


@lru_cache(maxsize=64)
def logged_time(text: str | None) -> int | None:
    """A ctime or start. It is after its record's stamp if the clock has been set back since."""
    return epoch(text, _LAST_TEN_DIGITS)


def end_time(fields: Fields, written_at: int) -> int:
    """An end is logged at once. So it cannot be after its record, whose zone may have been misjudged."""
    return epoch(fields.get("end"), written_at + 2 * 86400) or written_at


def context_text(context: Json) -> str | None:
    return json.dumps(context, separators=(",", ":")) if context else None


def in_order(events: Iterable[Event]) -> list[Event]:
    """Order events the same way whatever order they were read in, and drop repeats."""
    return sorted({event.id: event for event in events}.values(), key=_ORDER)


def entries(events: Iterable[Event]) -> list[Entry]:
    """Parse one subject's events, which are `in_order`."""
    records: list[Entry] = []
    hooks: list[Entry] = []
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
    hooks.sort(key=lambda entry: (entry[0].position, entry[0].time, entry[0].seq))
    places = [(bisect_right(reached, entry[0].position), 0, entry) for entry in hooks]
    places += [(place, 1, entry) for place, entry in enumerate(records)]
    return [entry for *_, entry in sorted(places, key=lambda place: place[:2])]
