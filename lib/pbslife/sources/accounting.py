"""Turns the accounting records of OpenPBS, PBS Professional and TORQUE into events."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, tzinfo
from itertools import chain, islice

from pbslife.errors import PbslifeError
from pbslife.events import types
from pbslife.events.fields import record_fields, shortened
from pbslife.events.model import Event, Problem, event_id, record_position
from pbslife.events.values import MAX_ARRAY_SIZE, index_ranges
from pbslife.sources.clock import LogClock, shown_offset
from pbslife.sources.records import DAMAGED, Record, split_records

ARRAY_TOO_LARGE = "array past the limit"
WITHHELD = "(withheld)"
LOOK_AHEAD = 500

_LONG = {types.JOB_QUEUED, types.JOB_STARTED, types.JOB_REQUEUED, types.JOB_ENDED}
_JOB_ID = re.compile(r"\d{1,18}(?:\[\d{0,18}\]|-\d+)?(?:\.\S+)?", re.ASCII)
_RESERVATION_ID = re.compile(r"[RSM]\d{1,18}(\[\d+\])?(\.\S+)?", re.ASCII)
# A hook that changes one of these makes PBS write its whole value, unquoted, in an `a` record.
_SECRET = re.compile(r"\b(Variable_List|Submit_arguments|argument_list|executable)=.*", re.DOTALL)


def record_event(*, cluster: str, time: int, letter: str, subject: str, body: str, position: int) -> Event:
    """Build the event of a made-up accounting record, such as those that stand for a workload's jobs."""
    identity = event_id(time, cluster, f"{letter};{subject};{body}".encode())
    return Event(identity, cluster, time, position, _type(letter, subject), subject, letter, body)


def _type(letter: str, subject: str) -> str:
    if letter in types.JOB_RECORDS and _JOB_ID.fullmatch(subject):
        return types.JOB_RECORDS[letter]
    if letter in types.RESERVATION_RECORDS and _RESERVATION_ID.fullmatch(subject):
        return types.RESERVATION_RECORDS[letter]
    return types.LICENSE_REPORTED if letter == "L" else types.UNKNOWN_RECORD


class EventMaker:
    """Turns one file's records, given in order, into events. An event's id comes from its record's text
    alone, so it is the same wherever and however often the record is read."""

    def __init__(self, name: str, cluster: str, clock: LogClock, *, live: bool = False) -> None:
        self._name, self._cluster, self._clock = name, cluster, clock
        self._live = live
        self._stamp = 0
        self._seen: dict[bytes, int] = {}

    def make(self, record: Record | Problem) -> Event | Problem:
        if isinstance(record, Problem):
            return record
        stamp, day, letter, subject, body, offset, _ = record
        kind = _type(letter, subject)
        if letter == "a":
            body = _SECRET.sub(rf"\1={WITHHELD}", body)
        elif letter == "z" and not body.startswith("resources_"):
            body = ""  # With no usage to report, PBS writes uninitialised memory.
        elif "array_indices=" in body and (problem := self._array_problem(record)):
            return problem

        # A job can be suspended twice in one second. The lines are equal, but they need different ids.
        if stamp != self._stamp:
            self._stamp, self._seen = stamp, {}
        cluster, content = self._cluster, f"{letter};{subject};{body}".encode()
        identity = event_id(stamp, cluster, content)
        repeat = self._seen[identity] = self._seen.get(identity, -1) + 1
        if repeat:
            identity = event_id(stamp, cluster, b"%d;%b" % (repeat, content))
        time, position = self._clock.epoch(stamp, letter, body), record_position(day, offset)
        if kind in _LONG:
            body = shortened(body)
        about = None if letter == "L" else subject or None
        return Event(identity, cluster, time, position, kind, about, letter, body, live=self._live)

    def _array_problem(self, record: Record) -> Problem | None:
        indices = record_fields(record.body).get("array_indices")
        if indices is None:
            return None
        place, ranges = f"{self._name}:{record.line}", index_ranges(indices)
        if ranges is None:
            return Problem(DAMAGED, place, "cannot read array_indices")
        if (size := sum(map(len, ranges))) > MAX_ARRAY_SIZE:
            return Problem(ARRAY_TOO_LARGE, place, f"{size:,} subjobs; the limit is {MAX_ARRAY_SIZE:,}")
        return None


def servers_named(records: Iterable[Record]) -> Counter[str]:
    return Counter(record.subject.split(".")[1] for record in records if "." in record.subject)


def most_common(names: Counter[str]) -> str | None:
    """Return the commonest name. In a tie, the one that was counted first wins."""
    return max(names, key=names.__getitem__, default=None)


def record_ids(records: Iterable[Record], cluster: str) -> list[bytes]:
    """Return the event ids that a file's first records would have in this cluster."""
    results = map(EventMaker("", cluster, LogClock(UTC)).make, records)
    return [result.id for result in results if isinstance(result, Event)]


def read_accounting(
    pieces: Iterator[bytes], name: str, cluster_of: Callable[[str | None], str], zone: tzinfo
) -> Iterator[Event | Problem]:
    """Read a whole log. `cluster_of` names its cluster, given the server that most early job ids name."""
    results = split_records(pieces, name)
    first = list(islice(results, LOOK_AHEAD))
    records = [result for result in first if isinstance(result, Record)]
    if first and not records:
        raise PbslifeError(
            "not an accounting log, whose lines begin like `03/31/2026 14:00:00;Q;`. "
            "For a workload trace, use --from swf or --from kth."
        )
    if records and all(len(record.letter) > 1 for record in records):
        raise PbslifeError("a daemon's log, not an accounting log; those are in server_priv/accounting")
    cluster = cluster_of(most_common(servers_named(records)))
    offsets = ((record.stamp, shown_offset(record.stamp, record.letter, record.body)) for record in records)
    shown = next(((stamp, offset) for stamp, offset in offsets if offset is not None), None)
    return map(EventMaker(name, cluster, LogClock(zone, shown)).make, chain(first, results))
