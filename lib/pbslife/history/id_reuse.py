"""Divides the events of one job id among the jobs that have had it, since ids wrap."""

from bisect import bisect_right

from pbslife.events import types
from pbslife.events.model import Event
from pbslife.history.entries import Entry, entries, logged_time
from pbslife.history.order import LONGEST_STEP_SECONDS, job_order

_CLOCK_SLACK_SECONDS = 5
_ZONE_SLACK_SECONDS = 86400
"""A file with no epoch times in it may have been read in the wrong zone."""


def uses_of_id(events: list[Event]) -> list[tuple[int, list[Entry]]]:
    """Each job's ctime and entries, oldest first. The events are `in_order`."""
    ordered = entries(events)
    given = [None if event.record == "a" else logged_time(fields.get("ctime")) for event, fields in ordered]
    found: dict[int, list[Entry]] = {}
    ctimes = sorted({ctime for ctime in given if ctime is not None})
    for entry, ctime in zip(ordered, given, strict=True):
        found.setdefault(_ctime_of(entry[0], ctimes, found) if ctime is None else ctime, []).append(entry)
    return [(ctime, job_order(own)) for ctime, own in sorted(found.items())]


def _ctime_of(event: Event, ctimes: list[int], found: dict[int, list[Entry]]) -> int:
    """An event with no ctime is about the last job that had been made by then, unless that one is over."""
    place = bisect_right(ctimes, event.time + _CLOCK_SLACK_SECONDS)
    if place:
        earlier = found.get(ctimes[place - 1], ())
        if event.record != "Q" or not any(other.record in ("E", "D") for other, _ in earlier):
            return ctimes[place - 1]
    # Only a Q can be the first record of a job. Any other is early because the clock was set back.
    slack = _ZONE_SLACK_SECONDS if event.record == "Q" else LONGEST_STEP_SECONDS
    if place < len(ctimes) and ctimes[place] - event.time <= slack:
        return ctimes[place]
    ctimes.insert(place, event.time)
    return event.time


def is_outcome(event: Event) -> bool:
    return event.record is not None or event.type in types.FINDINGS
