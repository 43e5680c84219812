"""Reads the raw log of KTH's IBM SP2, by the rules that give the Parallel Workloads Archive's SWF of it."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pbslife.errors import PbslifeError
from pbslife.events.model import Event, Problem
from pbslife.sources import workload
from pbslife.sources.workload import COMPLETED, FAILED, SwfJob, WorkloadJob
from pbslife.sources.workload_header import WorkloadHeader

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


class _KthJob(NamedTuple):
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
    """Read the log into events. The cluster is named `kth`, unless a name is given."""
    body = ((place, text) for place, text in workload.text_lines(lines, name) if not _is_headings(text))
    results = list(workload.parsed_lines(body, _parse_job, "the raw KTH SP2 log"))
    if not results:
        raise PbslifeError(f"{name}: holds no jobs")
    return _events(results, cluster or "kth")


def _is_headings(text: str) -> bool:
    return text.lower().split() == _HEADINGS.split()


def _events(results: list[tuple[str, _KthJob] | Problem], cluster: str) -> Iterator[Event | Problem]:
    yield from (result for result in results if isinstance(result, Problem))
    jobs = [result for result in results if not isinstance(result, Problem)]
    users = _numbered(logged.user for _, logged in jobs)
    groups = _numbered(logged.group for _, logged in jobs)
    jobs.sort(key=lambda result: result[1].submitted_at)
    start = jobs[0][1].submitted_at
    yield workload.description_event(cluster, WorkloadHeader(start, _ZONE.key, _HEADER))
    for number, (place, logged) in enumerate(jobs, 1):
        if logged.is_corrected:
            yield Problem("submit time corrected", place, "its wait began before its id was given")
        if logged.processors <= 0:
            yield Problem("no processors", place, "left out: it ran only on another machine's nodes")
            continue
        line = SwfJob(
            number=str(number),
            submit=str(logged.submitted_at - start),
            wait=str(logged.started_at - logged.submitted_at),
            run=str(logged.ended_at - logged.started_at),
            processors=str(logged.processors),
            requested_processors=str(logged.requested_processors),
            requested_time=str(logged.requested_seconds),
            status=str(logged.status),
            user=str(users[logged.user]),
            group=str(groups[logged.group]),
        )
        yield from workload.anomalies(line, place)
        job_id = f"{number}.{cluster}"
        job = WorkloadJob(
            job_id, number, logged.submitted_at, [line], logged.user, logged.group, logged.processors
        )
        yield from workload.job_events(cluster, job)


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(names), 1)}


def _parse_job(text: str) -> _KthJob:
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
    return _KthJob(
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
    """Read counts of nodes by type, such as `72T8W`. A type with no count, or a repeated one, is ignored."""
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
