"""Puts the events of one job or reservation into the order in which they happened.

Stamps mostly give that order, but the server's clock can step. Within one day's file, the places of the
records still tell it. Between files, the collector's order tells it, and what PBS can do: a job is queued
before it starts, for example.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import pairwise, product
from math import inf

from pbslife.events.model import position_day
from pbslife.events.values import integer
from pbslife.history.entries import Entry

LONGEST_STEP_SECONDS = 31 * 86400
"""Events of one id that are further out of order than this belong to different uses of the id."""

Pairs = Iterator[tuple[int, int]]
"""Places in a list of entries, of which the first happened before the second."""

_OF_A_RUN = frozenset("SsuceRE")


def job_order(entries: list[Entry]) -> list[Entry]:
    """`entries` are in the order of their stamps."""
    return _ordered(entries, _job_pairs)


def reservation_order(entries: list[Entry]) -> list[Entry]:
    """`entries` are in the order of their stamps, and may be of several reservations with one id."""
    submitted = [event.time for event, _ in entries if event.record == "U"]
    if len(submitted) != 1 or submitted[0] - entries[0][0].time > LONGEST_STEP_SECONDS:
        return entries
    return _ordered(entries, _reservation_pairs)


def _ordered(by_time: list[Entry], pairs_in: Callable[[Sequence[Entry]], Pairs]) -> list[Entry]:
    by_place = sorted(by_time, key=lambda entry: entry[0].position)
    days = [position_day(event.position) for event, _ in by_place]
    if days[0] == days[-1] and by_place == by_time:
        return by_time
    # A collector that followed the files has seen in which order they grew.
    is_collected = all(event.live for event, _ in by_place)
    as_seen = sorted(by_place, key=lambda entry: entry[0].seq) if is_collected else by_place
    rank = {event.id: place for place, (event, _) in enumerate(as_seen)}
    same_file = [
        (rank[one.id], rank[other.id])
        for (one, _), (other, _) in pairwise(by_place)
        if position_day(one.position) == position_day(other.position)
    ]
    # Places mean nothing in a file that was sorted or split, and then give an order that cannot be.
    return (
        _obeying(as_seen, [*same_file, *pairs_in(as_seen)]) or _obeying(by_time, pairs_in(by_time)) or by_time
    )


def _obeying(entries: list[Entry], pairs: Iterable[tuple[int, int]]) -> list[Entry] | None:
    """Put off each entry until those that it must follow have come. None if the pairs contradict."""
    followers, awaited = defaultdict(list), [0] * len(entries)
    for before, after in pairs:
        if before != after:
            followers[before].append(after)
            awaited[after] += 1
    ready, found = [place for place, count in enumerate(awaited) if not count], []
    while ready:
        place = heappop(ready)
        found.append(entries[place])
        for after in followers[place]:
            awaited[after] -= 1
            if not awaited[after]:
                heappush(ready, after)
    return found if len(found) == len(entries) else None


def _places(entries: Sequence[Entry], letters: str) -> list[int]:
    return [place for place, (event, _) in enumerate(entries) if event.record and event.record in letters]


def _reservation_pairs(entries: Sequence[Entry]) -> Pairs:
    yield from product(_places(entries, "U"), range(len(entries)))
    yield from product(_places(entries, "Y")[:1], _places(entries, "B"))
    yield from product(_places(entries, "YB"), _places(entries, "Kk")[:1])


def _job_pairs(entries: Sequence[Entry]) -> Pairs:
    is_subjob = "[" in (subject := entries[0][0].subject or "") and "[]" not in subject
    runs, starts = _runs(entries, is_subjob), _places(entries, "S")
    yield from _run_pairs(entries, runs)

    submission = [place for place in _places(entries, "Q") if _is_submission(entries[place])][:1]
    yield from product(submission, range(len(entries)))
    if submission or (is_subjob and len(runs) == 1):  # Else the log may have begun in the middle of a run.
        for leave, back in ("zr", "CT"):
            left, returned = _places(entries, leave), _places(entries, back)
            yield from product(starts[:1], left)
            yield from zip(left, returned, strict=False)
            if len(runs) == 1:
                yield from zip(returned, left[1:], strict=False)
    if is_subjob and len(runs) > 1:
        return  # A subjob can run again after its end or its deletion.
    deletions = _places(entries, "DA")
    yield from product(starts, deletions[:1])
    # TORQUE, which counts no runs, can also rerun a job that has ended.
    ends = [place for place in _places(entries, "E") if "run_count" in entries[place][1]]
    yield from product(_places(entries, "QazrCTPp") + deletions, ends[-1:])


def _is_submission(entry: Entry) -> bool:
    """Q is written again at each move, with a new qtime."""
    fields = entry[1]
    return fields.get("qtime") == fields.get("ctime") and "exec_host" not in fields


def _run_pairs(entries: Sequence[Entry], runs: list[list[int]]) -> Pairs:
    last: list[int] = []
    for run in runs:
        opening = [place for place in run if entries[place][0].record == "S"][:1]
        ends = [place for place in run if entries[place][0].record in ("R", "E")]
        phases = [place for place in run if entries[place][0].record not in ("S", "R", "E")]
        yield from product(last, opening or run)
        yield from product(opening, run)
        yield from product(phases, ends[-1:])
        last = ends[:1] or run[-1:]


def _runs(entries: Sequence[Entry], is_subjob: bool) -> list[list[int]]:
    """The places of each run's records, which have its start in common. Earlier runs come first."""
    places: dict[str, list[int]] = defaultdict(list)
    counts: dict[str, float] = {}
    for place, (event, fields) in enumerate(entries):
        if event.record in _OF_A_RUN and (start := fields.get("start", "0")) != "0":
            places[start].append(place)
            if event.record in ("R", "E") and (count := integer(fields.get("run_count"))) is not None:
                # A manager can set the count back, but a job's E is its last run's all the same.
                counts.setdefault(start, inf if event.record == "E" and not is_subjob else count)
    by_count = iter(sorted(counts, key=counts.__getitem__))
    order = [next(by_count) if start in counts else start for start in places]
    uncounted = [start for start in order if start not in counts]
    if len(uncounted) == 1 and _leaves_no_room(entries, places, counts, uncounted[0]):
        order.sort(key=uncounted.__contains__)
    order.sort(key=lambda start: counts.get(start) == inf)
    return [places[start] for start in order]


def _leaves_no_room(
    entries: Sequence[Entry], places: dict[str, list[int]], counts: dict[str, float], unended: str
) -> bool:
    """Whether a run with no end record must be the present one, since all earlier runs are accounted for."""
    if sorted(counts.values()) != list(range(1, len(counts) + 1)) or _places(entries, "EDA"):
        return False
    # After a restart, the same file can have a second S of one run, whose start the end record then has.
    first = places[unended][0]
    following = [place for place in _places(entries, "S") if place > first][:1]
    return len({position_day(entries[place][0].position) for place in (first, *following)}) > 1
