"""Reads the raw log of KTH's IBM SP2, by the rules that give the Parallel Workloads Archive's SWF of it."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pbslife.errors import PbslifeError
from pbslife.events.model import Event, Problem
from pbslife.sources.description import Description
from pbslife.sources.workload import (
    COMPLETED,
    FAILED,
    SwfJob,
    WorkloadJob,
    anomalies,
    description_event,
    job_events,
    parsed_lines,
    text_lines,
)

_ZONE = ZoneInfo("Europe/Stockholm")
_HEADER = [
    "Computer: IBM SP2",
    "Installation: Swedish Royal Institute of Technology (KTH)",
    "Acknowledge: Lars Malinowsky",
    "MaxNodes: 100",
    "MaxProcs: 100",
    "Note: converted by the rules of Dror Feitelson's conversion for the Parallel Workloads Archive",
]
_HEADINGS = "usr cac jid req tstart tstop npe treq uwall reqcpu ucpu twait"
_NAME = re.compile(r"[\w.@+-]{1,64}")
_JID = re.compile(r"(\d{12})\d{4}", re.ASCII)
_REQUEST = re.compile(r"[0-9A-Z]{1,60}")
_COUNT = re.compile(r"\d{1,6}", re.ASCII)
_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", re.ASCII)
_DURATION = re.compile(r"(\d{1,6})h([0-5]\d)?", re.ASCII)
_OTHER_MACHINE = "U"


class _Entry(NamedTuple):
    user: str
    group: str
    submitted_at: int
    is_corrected: bool
    started_at: int
    ended_at: int
    processors: int
    requested_processors: int
    requested_seconds: int
    status: int


def read_kth(lines: Iterable[bytes], name: str, cluster: str | None) -> Iterator[Event | Problem]:
    """The cluster is `kth`, unless given."""
    body = (
        (place, text) for place, text in text_lines(lines, name) if text.lower().split() != _HEADINGS.split()
    )
    items = list(parsed_lines(body, _entry, "the raw KTH SP2 log"))
    if not items:
        raise PbslifeError(f"{name}: holds no jobs")
    return _events(items, cluster or "kth")


def _events(items: list[tuple[str, _Entry] | Problem], cluster: str) -> Iterator[Event | Problem]:
    yield from (item for item in items if isinstance(item, Problem))
    entries = [item for item in items if not isinstance(item, Problem)]
    users = _numbered(entry.user for _, entry in entries)
    groups = _numbered(entry.group for _, entry in entries)
    entries.sort(key=lambda item: item[1].submitted_at)
    start = entries[0][1].submitted_at
    yield description_event(cluster, Description(start, _ZONE.key, _HEADER))
    for number, (place, entry) in enumerate(entries, 1):
        if entry.is_corrected:
            yield Problem("submit time corrected", place, "its wait began before its id was given")
        if entry.processors <= 0:
            yield Problem("no processors", place, "left out: it ran only on another machine's nodes")
            continue
        record = SwfJob(
            number=str(number),
            submit=str(entry.submitted_at - start),
            wait=str(entry.started_at - entry.submitted_at),
            run=str(entry.ended_at - entry.started_at),
            processors=str(entry.processors),
            requested_processors=str(entry.requested_processors),
            requested_time=str(entry.requested_seconds),
            status=str(entry.status),
            user=str(users[entry.user]),
            group=str(groups[entry.group]),
        )
        yield from anomalies(record, place)
        job_id = f"{number}.{cluster}"
        job = WorkloadJob(
            job_id, number, entry.submitted_at, [record], entry.user, entry.group, entry.processors
        )
        yield from job_events(cluster, job)


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(names), 1)}


def _entry(text: str) -> _Entry:
    fields = text.split()
    if len(fields) < 14 or fields[14:] not in ([], ["autorel"]):
        raise ValueError(f"expected 14 fields separated by spaces, and perhaps autorel, found {len(fields)}")
    user, group, jid, request = fields[:4]
    started_at = _moment("tstart", _field("tstart", _TIME, " ".join(fields[4:6]))[0])
    ended_at = _moment("tstop", _field("tstop", _TIME, " ".join(fields[6:8]))[0])
    if ended_at < started_at:
        raise ValueError("tstop is before tstart")
    minute = _field("jid", _JID, jid)[1]
    # Administrators moved jobs up the queue by giving them false waits.
    numbered_at = _moment("jid", f"{minute[:8]}T{minute[8:]}")
    queued_at = started_at - _seconds("twait", fields[13])
    counts = _node_counts(_field("req", _REQUEST, request)[0])
    foreign = counts.pop(_OTHER_MACHINE, 0)
    return _Entry(
        user=_field("usr", _NAME, user)[0],
        group=_field("cac", _NAME, group)[0],
        submitted_at=max(queued_at, numbered_at),
        is_corrected=numbered_at > queued_at,
        started_at=started_at,
        ended_at=ended_at,
        processors=int(_field("npe", _COUNT, fields[8])[0]) - foreign,
        requested_processors=sum(counts.values()),
        requested_seconds=_seconds("treq", fields[9]),
        status=FAILED if fields[14:] else COMPLETED,
    )


def _node_counts(request: str) -> dict[str, int]:
    """Read `72T8W`. A letter with no count before it counts nothing, and a type counts only once."""
    counts: dict[str, int] = {}
    for count, kind in re.findall(r"(\d{1,6})([A-Z]?)", request):
        counts.setdefault(kind, int(count))
    return counts


def _field(name: str, form: re.Pattern[str], text: str) -> re.Match[str]:
    match = form.fullmatch(text)
    if not match:
        raise ValueError(f"cannot read {name}")
    return match


def _seconds(name: str, text: str) -> int:
    hours, minutes = _field(name, _DURATION, text).groups("0")
    return int(hours) * 3600 + int(minutes) * 60


def _moment(name: str, text: str) -> int:
    try:
        local = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{name} is not a date") from None
    if not 1980 <= local.year < 3000:
        raise ValueError(f"{name} is in the year {local.year}")
    return int(local.replace(tzinfo=_ZONE).timestamp())
