"""Turns a job of an SWF or KTH workload into the accounting records that PBS would have written.

The records carry the job's original fields as text, so that an export gives back exactly what came in.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from pbslife.errors import PbslifeError
from pbslife.events import types
from pbslife.events.model import Event, HookData, Problem, hook_event, record_position
from pbslife.rules.values import duration_text
from pbslife.sources.accounting import record_event
from pbslife.sources.workload_header import DESCRIPTION_SUBJECT, WorkloadHeader

FAILED, COMPLETED, CONTINUED, LAST_COMPLETED, LAST_FAILED, CANCELLED = range(6)
PARTS = (CONTINUED, LAST_COMPLETED, LAST_FAILED)
UNKNOWN = "-1"

_LINES_TO_JUDGE_BY = 50

T = TypeVar("T")


class SwfJob(NamedTuple):
    """One line of SWF 2.2, spelled as in the file. Times are seconds, and memory is KB."""

    number: str
    submit: str
    wait: str = UNKNOWN
    run: str = UNKNOWN
    processors: str = UNKNOWN
    cpu_time_each: str = UNKNOWN
    memory_each: str = UNKNOWN
    requested_processors: str = UNKNOWN
    requested_time: str = UNKNOWN
    requested_memory_each: str = UNKNOWN
    status: str = UNKNOWN
    user: str = UNKNOWN
    group: str = UNKNOWN
    executable: str = UNKNOWN
    queue: str = UNKNOWN
    partition: str = UNKNOWN
    preceding: str = UNKNOWN
    think_time: str = UNKNOWN


class WorkloadJob(NamedTuple):
    id: str
    order: int
    """The job's place among the jobs of its file."""
    submitted_at: int
    lines: Sequence[SwfJob]
    """The job's summary line, the lines of the parts in which it ran, or both."""
    user: str | None
    group: str | None
    nodes: int | None = None


def known_number(field: str) -> int | None:
    """Read a field as a whole number, or None if it is negative. SWF has -1 for unknown, and files vary."""
    value = float(field)
    return None if value < 0 else round(value)


def packed(job: WorkloadJob) -> str:
    return ",".join(chain([str(job.order)], *job.lines))


def unpacked(trace_fields: str) -> tuple[int, list[SwfJob]]:
    order, *fields = trace_fields.split(",")
    size = len(SwfJob._fields)
    return int(order), [SwfJob(*fields[first : first + size]) for first in range(0, len(fields), size)]


def text_lines(lines: Iterable[bytes], name: str) -> Iterator[tuple[str, str]]:
    """Yield the place (`file:line`) and the text of each line that is not blank."""
    pieces = (piece for line in lines for piece in line.splitlines() or [b""])
    for number, piece in enumerate(pieces, 1):
        if text := piece.decode("utf-8-sig", "replace").strip():
            if number == 1 and "\0" in text:
                raise PbslifeError(f"{name}: not UTF-8 text; if it is a workload, save it as UTF-8")
            yield f"{name}:{number}", text


def parsed_lines(
    lines: Iterable[tuple[str, str]], parse: Callable[[str], T], kind: str
) -> Iterator[tuple[str, T] | Problem]:
    """Parse each line, but refuse a file whose first lines are all bad. `parse` raises ValueError for a bad
    line, and must not quote it."""

    def attempt(place: str, text: str) -> tuple[str, T] | Problem:
        try:
            return place, parse(text)
        except ValueError as error:
            return Problem("bad line", place, str(error))

    results = (attempt(*line) for line in lines)
    first = list(islice(results, _LINES_TO_JUDGE_BY))
    problems = [result for result in first if isinstance(result, Problem)]
    if problems and len(problems) == len(first):
        raise PbslifeError(f"{problems[0].place}: {problems[0].message}; this is not {kind}. Check --from.")
    return chain(first, results)


def description_event(cluster: str, description: WorkloadHeader) -> Event:
    return hook_event(
        cluster=cluster,
        type=types.TRACE_DESCRIBED,
        subject=DESCRIPTION_SUBJECT,
        time=description.start,
        position=_position(description.start, 0),
        data=HookData(details=description._asdict()),
        unique=json.dumps(description).encode(),
    )


def anomalies(line: SwfJob, place: str) -> Iterator[Problem]:
    """Report the oddities that the Parallel Workloads Archive counts. The job is imported unchanged."""
    run, limit = known_number(line.run), known_number(line.requested_time)
    got, wanted = known_number(line.processors), known_number(line.requested_processors)
    if got is not None and wanted is not None and got > wanted:
        yield Problem("more processors than requested", place, f"got {got} processors for {wanted}")
    if run is not None and limit and run > limit:
        message = f"ran {run} s of {limit} s"
        yield Problem("ran longer than requested", place, message)
        if run > limit + 60:
            yield Problem("ran over a minute longer than requested", place, message)


def job_events(cluster: str, job: WorkloadJob) -> Iterator[Event]:
    for step, (moment, letter, body) in enumerate(_accounting_records(cluster, job)):
        position = _position(moment, step)
        yield record_event(
            cluster=cluster, time=moment, letter=letter, subject=job.id, body=body, position=position
        )


def _accounting_records(cluster: str, job: WorkloadJob) -> Iterator[tuple[int, str, str]]:
    parts = [line for line in job.lines if known_number(line.status) in PARTS] or job.lines
    ran = [part for part in parts if known_number(part.run) is not None]
    is_cancelled = known_number(job.lines[0].status) == CANCELLED
    if is_cancelled and not any(known_number(part.run) for part in ran):
        ran = []
    request = _request(cluster, job)
    original = f"trace_fields={packed(job)}"
    has_failed = any(known_number(line.status) in (FAILED, LAST_FAILED) for line in job.lines)
    outcome = original if is_cancelled else f"Exit_status={int(has_failed)} {original}"
    now = job.submitted_at
    yield now, "Q", f"{request} {original}"
    for count, part in enumerate(ran, 1):
        start = now + (known_number(part.wait) or 0)
        now = start + (known_number(part.run) or 0)
        cpus = _first_known(part.processors, part.requested_processors) or 0
        yield start, "S", f"{request} start={start} resource_assigned.ncpus={cpus}"
        usage = f"{request} start={start} end={now} run_count={count} {_used(part, cpus)}"
        if count < len(ran):
            yield now, "R", usage
            continue
        if is_cancelled:
            yield now, "D", ""
        yield now, "E", f"{usage} {outcome}"
    if not ran:
        now += known_number(job.lines[0].wait) or 0
        yield (now, "D", "") if is_cancelled else (now, "E", f"{request} start=0 end={now} {outcome}")


def _request(cluster: str, job: WorkloadJob) -> str:
    line = job.lines[0]
    cpus = _first_known(line.requested_processors, line.processors)
    limit, preceding = known_number(line.requested_time), known_number(line.preceding)
    return _tokens(
        {
            "user": job.user,
            "group": job.group,
            "account": job.group,
            "jobname": label("app", line.executable),
            "queue": label("queue", line.queue),
            "ctime": job.submitted_at,
            "depend": f"afterany:{preceding}.{cluster}" if preceding else None,
            "Resource_List.ncpus": cpus,
            "Resource_List.nodect": job.nodes,
            "Resource_List.mem": _memory(line.requested_memory_each, cpus),
            "Resource_List.walltime": duration_text(limit) if limit else None,
        }
    )


def _used(part: SwfJob, cpus: int) -> str:
    each = float(part.cpu_time_each)
    return _tokens(
        {
            "resources_used.cput": round(each * cpus) if each >= 0 else None,
            "resources_used.mem": _memory(part.memory_each, cpus),
            "resources_used.walltime": duration_text(known_number(part.run) or 0),
        }
    )


def label(kind: str, field: str) -> str | None:
    """Make a name from one of SWF's numbers: user 7 becomes `user7`."""
    number = known_number(field)
    return None if number is None else f"{kind}{number}"


def _memory(each: str, cpus: int | None) -> str | None:
    return f"{round(float(each) * cpus)}kb" if cpus and float(each) >= 0 else None


def _first_known(*fields: str) -> int | None:
    return next((value for value in map(known_number, fields) if value is not None), None)


def _tokens(values: dict[str, object]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items() if value is not None)


def _position(moment: int, step: int) -> int:
    """Make up a position, as if a server on UTC had logged it. `step` orders one job's records."""
    return record_position(int(time.strftime("%Y%m%d", time.gmtime(moment))), (moment % 86400 << 20) + step)
