"""Reads the Standard Workload Format, version 2.2, as the Parallel Workloads Archive has it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import PurePath

from pbslife.config import zone_named
from pbslife.errors import PbslifeError
from pbslife.events.model import Event, Problem
from pbslife.sources import workload
from pbslife.sources.workload import PARTS, SwfJob, WorkloadJob, known_number
from pbslife.sources.workload_header import WorkloadHeader, header_value

MAX_HEADER_LINES = 100_000
MAX_PARTS = 10_000
MAX_PROCESSORS = 10**8
MAX_SECONDS = 100 * 365 * 86400

_NUMBER = re.compile(r"[-+]?(\d{1,15}(\.\d{0,20})?|\.\d{1,20})([eE][-+]?0?\d)?", re.ASCII)
_UNDATED_START = 946_684_800
"""2000-01-01, the start of a workload whose header gives no date."""
_EARLIEST_START = 315_532_800
"""1980, before any workload. A submit time above this is an epoch time, and a start below it is false."""

_JobLines = list[tuple[str, SwfJob]]


def read_swf(lines: Iterable[bytes], name: str, cluster: str | None) -> Iterator[Event | Problem]:
    """Read the workload into events. The cluster is named after the file, unless a name is given."""
    header, rest = _split_header(workload.text_lines(lines, name), name)
    body = ((place, text) for place, text in rest if not text.startswith(";"))
    results = workload.parsed_lines(body, _parse_line, "an SWF workload")
    return _events(results, header, cluster or _cluster_name(name))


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


def _parse_line(text: str) -> SwfJob:
    fields = text.partition(";")[0].split()
    if len(fields) != len(SwfJob._fields):
        raise ValueError(f"expected {len(SwfJob._fields)} fields separated by spaces, found {len(fields)}")
    for place, field in enumerate(fields, 1):
        if not _NUMBER.fullmatch(field):
            raise ValueError(f"field {place} is not a number such as 12, 0.5 or -1")
    line = SwfJob(*fields)
    if known_number(line.number) is None:
        raise ValueError("the job number is negative")
    if max(float(line.processors), float(line.requested_processors)) > MAX_PROCESSORS:
        raise ValueError(f"more than {MAX_PROCESSORS:,} processors")
    if max(map(float, (line.submit, line.wait, line.run))) > MAX_SECONDS:
        raise ValueError("a time is over a century; SWF counts in seconds")
    return line


def _events(
    results: Iterable[tuple[str, SwfJob] | Problem], header: list[str], cluster: str
) -> Iterator[Event | Problem]:
    uses: Counter[int | None] = Counter()
    start, submit, order = None, 0, 0
    for result in _jobs(results):
        if isinstance(result, Problem):
            yield result
            continue
        place, first = result[0]
        # A job with no submit time takes that of the job before it.
        submit = submit if (given := known_number(first.submit)) is None else given
        if start is None:
            start = _start(header, submit)
            yield workload.description_event(cluster, WorkloadHeader(start, _timezone(header), header))
        number = known_number(first.number)
        uses[number] += 1
        job_id = f"{number}.{cluster}"
        if uses[number] > 1:
            job_id += f".{uses[number]}"
            yield Problem("job number repeated", place, f"kept as job {job_id}")
        order += 1
        user, group = workload.label("user", first.user), workload.label("group", first.group)
        yield from workload.anomalies(first, place)
        job_lines = [line for _, line in result]
        job = WorkloadJob(job_id, order, start + submit, job_lines, user, group)
        yield from workload.job_events(cluster, job)


def _jobs(results: Iterable[tuple[str, SwfJob] | Problem]) -> Iterator[_JobLines | Problem]:
    """Group the lines by job. A job that ran in parts has a further line for each part."""
    job: _JobLines = []
    seconds = 0
    for result in results:
        if isinstance(result, Problem):
            yield result
            continue
        place, line = result
        if job and (line.number != job[0][1].number or known_number(line.status) not in PARTS):
            yield job
            job, seconds = [], 0
        seconds += (known_number(line.wait) or 0) + (known_number(line.run) or 0)
        if len(job) > MAX_PARTS or seconds > 4 * MAX_SECONDS:
            yield Problem("bad line", place, f"the job's parts are over {MAX_PARTS:,}, or last for centuries")
        else:
            job.append(result)
    if job:
        yield job


def _start(header: list[str], first_submit: int) -> int:
    given = re.match(r"\d{1,10}\b", header_value(header, "UnixStartTime") or "", re.ASCII)
    if given and int(given[0]) >= _EARLIEST_START:
        return int(given[0])
    return 0 if first_submit >= _EARLIEST_START else _UNDATED_START


def _timezone(header: list[str]) -> str | None:
    """Read the header's `TimeZoneString`. Its `TimeZone`, an offset, is wrong in too many files to use."""
    try:
        return zone_named(header_value(header, "TimeZoneString") or "").key
    except PbslifeError:
        return None


def _cluster_name(path: str) -> str:
    stem = re.sub(r"(?i)(\.(swf|txt|gz|bz2|xz|zst))+$", "", PurePath(path).name)
    return re.sub(r"[^A-Za-z0-9_]+", "-", stem).strip("-")[:60] or "swf"
