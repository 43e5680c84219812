"""Puts the events of one job or reservation into the order in which they happened.

Stamps mostly give that order, but the server's clock can be set. Within one day's file, the positions of the
records still give it. Between files, it follows from the order in which the collector read them, and from
what PBS can do: a job is queued before it starts, for example.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import pairwise, product
from math import inf

from pbslife.events import types
from pbslife.events.fields import Fields
from pbslife.events.model import position_day
from pbslife.events.values import integer
from pbslife.history.parsed_events import ParsedEvent

LONGEST_STEP_SECONDS = 31 * 86400
"""Events of one id that are further out of order than this belong to different uses of the id."""

Pairs = Iterator[tuple[int, int]]
"""Pairs of indices into a list of events. In each pair, the first event happened before the second."""

_OF_A_RUN = frozenset("SsuceRE")
_OF_QUEUEJOB = (types.JOB_SUBMIT_REQUESTED, types.JOB_REFUSED)
"""These come before the Q record, and yet have the id of a job that arrives from another server."""


def job_order(events: list[ParsedEvent]) -> list[ParsedEvent]:
    """Reorder a job's events, which are given in the order of their stamps."""
    return _ordered(events, _job_pairs)


def reservation_order(events: list[ParsedEvent]) -> list[ParsedEvent]:
    """Reorder events given by stamp, unless they may be of several reservations that shared an id."""
    submitted = [event.time for event, _ in events if event.record == "U"]
    if len(submitted) != 1 or submitted[0] - events[0][0].time > LONGEST_STEP_SECONDS:
        return events
    return _ordered(events, _reservation_pairs)


def _ordered(by_time: list[ParsedEvent], pairs_in: Callable[[list[ParsedEvent]], Pairs]) -> list[ParsedEvent]:
    positions = [event.position for event, _ in by_time]
    if positions == sorted(positions) and position_day(positions[0]) == position_day(positions[-1]):
        return by_time
    by_place = sorted(by_time, key=lambda parsed: parsed[0].position)
    # A collector that followed the files has seen in which order they grew.
    is_collected = all(event.live for event, _ in by_place)
    as_seen = sorted(by_place, key=lambda parsed: parsed[0].seq) if is_collected else by_place
    rank = {event.id: place for place, (event, _) in enumerate(as_seen)}
    same_file = [
        (rank[one.id], rank[other.id])
        for (one, _), (other, _) in pairwise(by_place)
        if position_day(one.position) == position_day(other.position)
    ]
    # In a file that was sorted or split, positions give an impossible order. Then the stamps are used.
    by_position = _obeying(as_seen, [*same_file, *pairs_in(as_seen)])
    return by_position or _obeying(by_time, pairs_in(by_time)) or by_time


def _obeying(events: list[ParsedEvent], pairs: Iterable[tuple[int, int]]) -> list[ParsedEvent] | None:
    """Delay each event until those that it must follow have come. Return None if the pairs contradict."""
    followers, awaited = defaultdict(list), [0] * len(events)
    for before, after in pairs:
        if before != after:
            followers[before].append(after)
            awaited[after] += 1
    ready, found = [place for place, count in enumerate(awaited) if not count], []
    while ready:
        place = heappop(ready)
        found.append(events[place])
        for after in followers[place]:
            awaited[after] -= 1
            if not awaited[after]:
                heappush(ready, after)
    return found if len(found) == len(events) else None


def _places(events: Sequence[ParsedEvent], letters: str) -> list[int]:
    return [place for place, (event, _) in enumerate(events) if event.record and event.record in letters]


def _reservation_pairs(events: Sequence[ParsedEvent]) -> Pairs:
    yield from product(_places(events, "U"), range(len(events)))
    yield from product(_places(events, "Y")[:1], _places(events, "B"))
    yield from product(_places(events, "YB"), _places(events, "Kk")[:1])


def _job_pairs(events: Sequence[ParsedEvent]) -> Pairs:
    is_subjob = "[" in (subject := events[0][0].subject or "") and "[]" not in subject
    runs, starts = _runs(events, is_subjob), _places(events, "S")
    yield from _run_pairs(events, runs)

    submission = [place for place in _places(events, "Q") if _is_submission(events[place][1])][:1]
    later = [place for place, (event, _) in enumerate(events) if event.type not in _OF_QUEUEJOB]
    yield from product(submission, later)
    if submission or (is_subjob and len(runs) == 1):  # Else the log may have begun in the middle of a run.
        for leave, back in ("zr", "CT"):
            left, returned = _places(events, leave), _places(events, back)
            yield from product(starts[:1], left)
            yield from zip(left, returned, strict=False)
            if len(runs) == 1:
                yield from zip(returned, left[1:], strict=False)
    if is_subjob and len(runs) > 1:
        return  # A subjob can run again after its end or its deletion.
    deletions = _places(events, "DA")
    yield from product(starts, deletions[:1])
    # TORQUE, which counts no runs, can also rerun a job that has ended.
    ends = [place for place in _places(events, "E") if "run_count" in events[place][1]]
    yield from product(_places(events, "QazrCTPp") + deletions, ends[-1:])


def _is_submission(fields: Fields) -> bool:
    """Whether a Q record is the submission. PBS writes another Q at each move, with a new qtime."""
    return fields.get("qtime") == fields.get("ctime") and "exec_host" not in fields


def _run_pairs(events: Sequence[ParsedEvent], runs: list[list[int]]) -> Pairs:
    last: list[int] = []
    for run in runs:
        opening = [place for place in run if events[place][0].record == "S"][:1]
        ends = [place for place in run if events[place][0].record in ("R", "E")]
        phases = [place for place in run if events[place][0].record not in ("S", "R", "E")]
        yield from product(last, opening or run)
        yield from product(opening, run)
        yield from product(phases, ends[-1:])
        last = ends[:1] or run[-1:]


def _runs(events: Sequence[ParsedEvent], is_subjob: bool) -> list[list[int]]:
    """Group the indices of the records by run, which they name by its start. Earlier runs come first."""
    places: dict[str, list[int]] = defaultdict(list)
    counts: dict[str, float] = {}
    for place, (event, fields) in enumerate(events):
        if event.record in _OF_A_RUN and (start := fields.get("start", "0")) != "0":
            places[start].append(place)
            if event.record in ("R", "E") and (count := integer(fields.get("run_count"))) is not None:
                # A manager can set run_count back, but a job's E still belongs to its last run.
                counts.setdefault(start, inf if event.record == "E" and not is_subjob else count)
    by_count = iter(sorted(counts, key=counts.__getitem__))
    order = [next(by_count) if start in counts else start for start in places]
    uncounted = [start for start in order if start not in counts]
    if len(uncounted) == 1 and _leaves_no_room(events, places, counts, uncounted[0]):
        order.sort(key=uncounted.__contains__)
    order.sort(key=lambda start: counts.get(start) == inf)
    return [places[start] for start in order]


def _leaves_no_room(
    events: Sequence[ParsedEvent], places: dict[str, list[int]], counts: dict[str, float], unended: str
) -> bool:
    """Whether a run with no end record must be the present one, since all earlier runs are accounted for."""
    if sorted(counts.values()) != list(range(1, len(counts) + 1)) or _places(events, "EDA"):
        return False
    # After a server restart, one file can have a second S of a run, whose start its end record repeats.
    first = places[unended][0]
    following = [place for place in _places(events, "S") if place > first][:1]
    return len({position_day(events[place][0].position) for place in (first, *following)}) > 1
