"""Divides the events of one job id among the jobs that have had it, since ids wrap."""

from bisect import bisect_right
from collections.abc import Iterable

from pbslife.events.model import STAMP_LAG_SECONDS, Event
from pbslife.history.order import LONGEST_STEP_SECONDS, job_order
from pbslife.history.parsed_events import ParsedEvent, logged_time, parse_events

_ZONE_SLACK_SECONDS = 86400
"""A file with no epoch times in it may have been read in the wrong zone."""


def uses_of_id(events: list[Event], known: Iterable[int] = ()) -> list[tuple[int, list[ParsedEvent]]]:
    """Return the ctime and the parsed events of each job, oldest first. `events` must be `in_order`.

    `known` has ctimes that the events may not tell.
    """
    ordered = parse_events(events)
    given = [None if event.record == "a" else logged_time(fields.get("ctime")) for event, fields in ordered]
    ctimes = sorted({*filter(None, given), *known})
    found: dict[int, list[ParsedEvent]] = {}
    for parsed, ctime in zip(ordered, given, strict=True):
        found.setdefault(ctime or _ctime_of(parsed[0], ctimes, found), []).append(parsed)
    return [(ctime, job_order(found[ctime])) for ctime in sorted(found)]


def _ctime_of(event: Event, ctimes: list[int], found: dict[int, list[ParsedEvent]]) -> int:
    """Assign an event with no ctime to the latest job by then. A Q after that job's end begins a new one."""
    place = bisect_right(ctimes, event.time + STAMP_LAG_SECONDS)
    if place:
        earlier = found.get(ctimes[place - 1], ())
        if event.record != "Q" or not any(other.record in ("E", "D") for other, _ in earlier):
            return ctimes[place - 1]
    # Only a Q can be a job's first record. Any other precedes its job only if the clock was set back.
    slack = _ZONE_SLACK_SECONDS if event.record == "Q" else LONGEST_STEP_SECONDS
    if place < len(ctimes) and ctimes[place] - event.time <= slack:
        return ctimes[place]
    ctimes.insert(place, event.time)
    return event.time
