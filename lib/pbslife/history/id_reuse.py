"""Divides the events of one job id among the jobs that have had it, since ids wrap."""

from bisect import bisect_right
from itertools import pairwise

from pbslife.events import types
from pbslife.events.model import Event, position_day
from pbslife.history.entries import SUPERSEDED, Entry, entries, logged_time
from pbslife.history.order import LONGEST_STEP_SECONDS, job_order

_CLOCK_SLACK_SECONDS = 5
_ZONE_SLACK_SECONDS = 86400
"""A file with no epoch times in it may have been read in the wrong zone."""


def lives(events: list[Event]) -> list[tuple[int, list[Entry]]]:
    """Each job's ctime and entries, oldest first. The events are `in_order`."""
    skipped = _count_superseded(events)
    ordered = entries(events[skipped:])
    given = [None if event.record == "a" else logged_time(fields.get("ctime")) for event, fields in ordered]
    found: dict[int, list[Entry]] = {}
    ctimes = sorted({ctime for ctime in given if ctime is not None})
    for entry, ctime in zip(ordered, given, strict=True):
        found.setdefault(_life_of(entry[0], ctimes, found) if ctime is None else ctime, []).append(entry)
    oldest_first = sorted(found.items())
    oldest_first[0][1][:0] = [(event, SUPERSEDED) for event in events[:skipped]]
    return [(ctime, job_order(own)) for ctime, own in oldest_first]


def _count_superseded(events: list[Event]) -> int:
    """Half of a busy log is Q records, and most are followed by another Q or the S of the same job."""
    count, first = 0, events[0].body
    start = first.rfind(" ctime=")
    ctime = first[start : first.find(" ", start + 1) + 1]
    for event, following in pairwise(events):
        body = event.body
        if (
            event.record != "Q"
            or following.record not in ("Q", "S")
            or "depend=" in body
            or "indices=" in body
        ):
            break
        if start < 0 or not ctime[7:-1].isdigit() or ctime not in following.body:
            break
        if (
            following.record == "S"
            and body[body.rfind(" queue=", 0, start) : start + 1] not in following.body
        ):
            break  # Only this record shows that qorder has changed the job's queue.
        # The clock may have stepped, so only their places in one file prove which came first.
        here, there = event.position, following.position
        if there < here or position_day(there) != position_day(here):
            break
        if any(other.record and here < other.position < there for other in events[count + 2 :]):
            break
        count += 1
    return count


def _life_of(event: Event, ctimes: list[int], found: dict[int, list[Entry]]) -> int:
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
