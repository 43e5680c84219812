"""Reads the Standard Workload Format, version 2.2, as the Parallel Workloads Archive has it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import PurePath

from pbslife.config import zone_named
from pbslife.errors import PbslifeError
from pbslife.events.model import Event, Problem
from pbslife.sources.description import Description, header_value
from pbslife.sources.workload import (
    PARTS,
    SwfJob,
    WorkloadJob,
    anomalies,
    description_event,
    job_events,
    known,
    label,
    parsed_lines,
    text_lines,
)

MAX_HEADER_LINES = 100_000
MAX_PARTS = 10_000
MAX_PROCESSORS = 10**8
MAX_SECONDS = 100 * 365 * 86400

_NUMBER = re.compile(r"[-+]?(\d{1,15}(\.\d{0,20})?|\.\d{1,20})([eE][-+]?0?\d)?", re.ASCII)
_UNDATED_START = 946_684_800
"""2000-01-01, for a trace whose header gives no date."""
_EARLIEST_START = 315_532_800
"""1980. No trace is older, so a submit time above this is a date, and a start below it is none."""

Lines = list[tuple[str, SwfJob]]


def read_swf(lines: Iterable[bytes], name: str, cluster: str | None) -> Iterator[Event | Problem]:
    """The cluster is named after the file, unless given."""
    header, rest = _split_header(text_lines(lines, name), name)
    body = ((place, text) for place, text in rest if not text.startswith(";"))
    items = parsed_lines(body, _record, "an SWF trace")
    return _events(items, header, cluster or _cluster_name(name))


def _split_header(lines: Iterator[tuple[str, str]], name: str) -> tuple[list[str], Iterable[tuple[str, str]]]:
    header: list[str] = []
    for place, text in lines:
        if not text.startswith(";"):
            return header, chain([(place, text)], lines)
        if len(header) == MAX_HEADER_LINES:
            raise PbslifeError(f"{name}: the header is longer than {MAX_HEADER_LINES:,} lines")
        header.append(text[1:].replace("\xa0", " ").removeprefix(" ").expandtabs())
    if not header:
        raise PbslifeError(f"{name}: the file is empty")
    return header, ()


def _record(text: str) -> SwfJob:
    fields = text.partition(";")[0].split()
    if len(fields) != len(SwfJob._fields):
        raise ValueError(f"expected {len(SwfJob._fields)} fields separated by spaces, found {len(fields)}")
    for place, field in enumerate(fields, 1):
        if not _NUMBER.fullmatch(field):
            raise ValueError(f"field {place} is not a number such as 12, 0.5 or -1")
    record = SwfJob(*fields)
    if known(record.number) is None:
        raise ValueError("the job number is negative")
    if max(float(record.processors), float(record.requested_processors)) > MAX_PROCESSORS:
        raise ValueError(f"more than {MAX_PROCESSORS:,} processors")
    if max(map(float, (record.submit, record.wait, record.run))) > MAX_SECONDS:
        raise ValueError("a time is over a century; SWF counts in seconds")
    return record


def _events(
    items: Iterable[tuple[str, SwfJob] | Problem], header: list[str], cluster: str
) -> Iterator[Event | Problem]:
    uses: Counter[int | None] = Counter()
    start, submit, order = None, 0, 0
    for item in _jobs(items):
        if isinstance(item, Problem):
            yield item
            continue
        place, first = item[0]
        # Without a submit time, the job came when the one before it did.
        submit = submit if (given := known(first.submit)) is None else given
        if start is None:
            start = _start(header, submit)
            yield description_event(cluster, Description(start, _timezone(header), header))
        number = known(first.number)
        uses[number] += 1
        job_id = f"{number}.{cluster}"
        if uses[number] > 1:
            job_id += f".{uses[number]}"
            yield Problem("job number repeated", place, f"kept as job {job_id}")
        order += 1
        user, group = label("user", first.user), label("group", first.group)
        yield from anomalies(first, place)
        records = [record for _, record in item]
        yield from job_events(cluster, WorkloadJob(job_id, order, start + submit, records, user, group))


def _jobs(items: Iterable[tuple[str, SwfJob] | Problem]) -> Iterator[Lines | Problem]:
    """Join to a job's first line the lines after it that give its parts."""
    job: Lines = []
    seconds = 0
    for item in items:
        if isinstance(item, Problem):
            yield item
            continue
        place, record = item
        if job and (record.number != job[0][1].number or known(record.status) not in PARTS):
            yield job
            job, seconds = [], 0
        seconds += (known(record.wait) or 0) + (known(record.run) or 0)
        if len(job) > MAX_PARTS or seconds > 4 * MAX_SECONDS:
            yield Problem("bad line", place, f"the job's parts are over {MAX_PARTS:,}, or last for centuries")
        else:
            job.append(item)
    if job:
        yield job


def _start(header: list[str], first_submit: int) -> int:
    given = re.match(r"\d{1,10}\b", header_value(header, "UnixStartTime") or "", re.ASCII)
    if given and int(given[0]) >= _EARLIEST_START:
        return int(given[0])
    return 0 if first_submit >= _EARLIEST_START else _UNDATED_START


def _timezone(header: list[str]) -> str | None:
    """`TimeZone`, an offset, is wrong in many files, so only a zone's name is believed."""
    try:
        return zone_named(header_value(header, "TimeZoneString") or "").key
    except PbslifeError:
        return None


def _cluster_name(path: str) -> str:
    stem = re.sub(r"(?i)(\.(swf|txt|gz|bz2|xz|zst))+$", "", PurePath(path).name)
    return re.sub(r"[^A-Za-z0-9_]+", "-", stem).strip("-")[:60] or "swf"
