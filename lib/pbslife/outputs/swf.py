"""Writes the history in the Standard Workload Format, version 2.2.

A workload that was imported, and is exported whole, keeps its lines as they were. In any other export,
jobs are numbered afresh.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from itertools import chain
from tempfile import TemporaryFile
from typing import IO, NamedTuple, TextIO

from sqlalchemy import Connection

from pbslife import __version__
from pbslife.history import model as history
from pbslife.history.queries.descriptions import descriptions
from pbslife.history.queries.model import Selection
from pbslife.history.queries.periods import local_zone_name, zone_or_local
from pbslife.history.queries.workload import SubmittedJob, Workload
from pbslife.outputs.disk_map import DiskMap
from pbslife.outputs.listing import printable
from pbslife.outputs.spill import needing_room
from pbslife.sources import workload as swf
from pbslife.sources.workload import PARTS, UNKNOWN, SwfJob, known_number, unpacked
from pbslife.sources.workload_header import header_value

_STATUSES = {history.FINISHED: swf.COMPLETED, history.FAILED: swf.FAILED, history.TERMINATED: swf.CANCELLED}
_WIDTHS = (5, 8, 6, 6, 4, 6, 5, 4, 6, 5, 2, 3, 3, 3, 2, 2, 2, 2)
_LINE = " ".join(f"%{width}s" for width in _WIDTHS) + "\n"
# These lines of an imported header describe the whole file, so they are false for a part of it.
_OF_THE_WHOLE = ("unixstarttime", "starttime", "endtime")
_ALWAYS_OURS = ("version", "maxjobs", "maxrecords")


class JobLines(NamedTuple):
    job: history.Job
    lines: list[SwfJob]


@dataclass
class ExportTotals:
    """Counts what has been exported, for the header."""

    jobs: int = 0
    lines: int = 0
    left_out: int = 0
    """Jobs that had not ended, or that moved to another server."""
    start: int | None = None
    end: int = 0
    widest: int = 0
    has_parts: bool = False
    has_parts_alone: bool = False
    numbers: defaultdict[str, DiskMap[str, int]] = field(
        default_factory=lambda: defaultdict(DiskMap[str, int])
    )
    """For each kind of name, the number that stands for each."""

    def number(self, kind: str, name: str | None) -> str:
        names = self.numbers[kind]
        return UNKNOWN if name is None else str(names.setdefault(name, len(names) + 1))

    def add(self, exported: JobLines) -> None:
        self.jobs += 1
        self.lines += len(exported.lines)
        self.end = max(self.end, exported.job.ended_at or 0)
        self.widest = max(
            self.widest, (exported.job.runs and known_number(exported.lines[0].processors)) or 0
        )
        self.has_parts |= known_number(exported.lines[-1].status) in PARTS
        self.has_parts_alone |= known_number(exported.lines[0].status) in PARTS


def write_swf(
    connection: Connection, selection: Selection, out: TextIO, *, names: bool = False, cpus: int | None = None
) -> ExportTotals:
    """With `names`, the header says what the numbers stand for. `cpus` is the machine's size, if known."""
    workload, tally = Workload(connection, selection), ExportTotals()
    clusters = workload.clusters()
    headers = descriptions(connection)[clusters[0]] if len(clusters) == 1 else []
    imported = headers[0] if len(headers) == 1 and workload.is_all_imported() else None
    is_whole = selection == Selection(cluster=selection.cluster, timezone=selection.timezone)
    if imported and is_whole:
        tally.start = imported.start
        found: Iterable[JobLines] = _as_imported(workload)
    else:
        found = _numbered_afresh(workload, tally, clusters, keep_numbers=imported is not None)
    with _counted_lines(found, tally) as body:
        dropped = _ALWAYS_OURS + (() if is_whole else _OF_THE_WHOLE) + (("maxprocs",) if cpus else ())
        kept = [text for text in imported.header if _label(text) not in dropped] if imported else []
        fields = _header_fields(tally, clusters, selection.timezone)
        if header_value(kept, "MaxProcs") is None:
            fields["MaxProcs"] = cpus or max(workload.peak_cpus(), tally.widest) or None
        if header_value(kept, "MaxNodes") is None:
            fields["MaxNodes"] = workload.host_count() or None
        ours = [f"{name}: {value}" for name, value in fields.items() if value is not None]
        header = [line for line in ours if header_value(kept, _label(line)) is None] + kept
        more = () if imported else chain(_legend(tally, names), _notes(tally, is_size_known=cpus is not None))
        out.writelines(f"; {printable(line)}".rstrip() + "\n" for line in chain(header, more))
        shutil.copyfileobj(body, out)
    return tally


def _counted_lines(found: Iterable[JobLines], tally: ExportTotals) -> IO[str]:
    """The header comes first but counts the lines, so they wait in a temporary file."""
    with needing_room(), ExitStack() as on_failure:
        body = on_failure.enter_context(TemporaryFile("w+"))
        for exported in found:
            tally.add(exported)
            for line in exported.lines:
                body.write(_LINE % line)
        body.seek(0)
        on_failure.pop_all()
    return body


def _as_imported(workload: Workload) -> Iterator[JobLines]:
    """The jobs in the imported file's order. That is nearly the order of submission, so few have to wait."""
    waiting = DiskMap[int, list[JobLines]]()
    next_order = 1
    for job, _ in workload.jobs():
        order, lines = unpacked(job.trace_fields or "")
        waiting[order] = [*waiting.get(order, ()), JobLines(job, lines)]
        while next_order in waiting:
            yield from waiting.pop(next_order)
            next_order += 1
    for order in sorted(waiting):
        yield from waiting[order]


def _numbered_afresh(
    workload: Workload, tally: ExportTotals, clusters: list[str], *, keep_numbers: bool
) -> Iterator[JobLines]:
    """`keep_numbers` leaves users, groups, executables and queues with the numbers that were imported."""
    # By cluster, the ctime, end and number of each job that another depends on.
    # An array has its last subjob's.
    ends = DiskMap[str, dict[str, tuple[int, int, int]]]()
    ends.update((name, {}) for depend in workload.dependencies() for name in _awaited(depend))
    for submitted in workload.jobs():
        job = submitted.job
        if job.state not in _STATUSES or job.ended_at is None:
            tally.left_out += 1
            continue
        if tally.start is None:
            tally.start = job.ctime
        number = tally.jobs + 1
        lines = unpacked(job.trace_fields)[1] if job.trace_fields else [_swf_line(submitted)]
        changes = {"number": str(number), "preceding": UNKNOWN, "think_time": UNKNOWN}
        if not keep_numbers:
            changes["user"] = tally.number("user", job.user)
            changes["group"] = tally.number("group", job.group)
            changes["executable"] = tally.number("executable", job.name)
            changes["queue"] = tally.number("queue", job.queue)
            changes["partition"] = tally.number("partition", job.cluster if len(clusters) > 1 else None)
        awaited = [ends.get(name, {}) for name in _awaited(job.depend)] if job.depend else ()
        if before := [one[job.cluster] for one in awaited if job.cluster in one]:
            ended_at, preceding = max((ended_at, its_number) for _, ended_at, its_number in before)
            thought = lines[0].think_time if job.trace_fields else str(max(job.ctime - ended_at, 0))
            changes |= {"preceding": str(preceding), "think_time": thought}
        for name in map(_short, (job.id, job.array_id or job.id)) if ends else ():
            if (known := ends.get(name)) is not None:
                this = (job.ctime, job.ended_at, number)
                ends[name] = known | {job.cluster: max(this, known.get(job.cluster, this))}
        submit = str(job.ctime - tally.start)
        yield JobLines(job, [_changed(line, changes, submit, place) for place, line in enumerate(lines)])


def _changed(line: SwfJob, changes: dict[str, str], submit: str, place: int) -> SwfJob:
    """A job that ran in parts has a line for each, and the later ones may have no submit time."""
    return line._replace(**changes, submit=UNKNOWN if place and known_number(line.submit) is None else submit)


def _swf_line(submitted: SubmittedJob) -> SwfJob:
    job, cpus = submitted
    asked = job.requested.get("ncpus")
    waited_until = job.ended_at if job.started_at is None else job.started_at
    # SWF has one cpu count for a job. If the count changed, scale the run time to keep the cpu-seconds.
    seconds = round(job.usage["ncpus"] / cpus) if cpus else job.run_seconds
    limit = job.walltime_seconds or job.max_walltime_seconds
    return SwfJob(
        number=UNKNOWN,
        submit=UNKNOWN,
        wait=_field(None if waited_until is None else max(waited_until - job.ctime, 0)),
        run=_field(seconds),
        processors=_field(cpus),
        cpu_time_each=_each(job.cput_seconds, cpus),
        memory_each=_each(job.used_memory_bytes, cpus and cpus * 1024),
        requested_processors=_field(asked),
        requested_time=_field(limit),
        requested_memory_each=_each(job.requested.get("mem"), asked and asked * 1024),
        status=_field(_STATUSES[job.state]),
    )


def _field(value: int | None) -> str:
    return UNKNOWN if value is None else str(value)


def _each(total: int | None, count: int | None) -> str:
    return _field(round(total / count) if total is not None and count else None)


def _awaited(depend: str) -> list[str]:
    """The jobs whose end this one waited for. `after` waits only for a start, which SWF cannot say."""
    lists = (part.split(":") for part in depend.split(","))
    return [
        _short(name)
        for kind, *names in lists
        if kind in ("afterok", "afternotok", "afterany")
        for name in names
    ]


def _short(job_id: str) -> str:
    return job_id.partition(".")[0].partition("@")[0]


def _label(line: str) -> str:
    return line.partition(":")[0].strip().lower()


def _header_fields(tally: ExportTotals, clusters: list[str], timezone: str | None) -> dict[str, object]:
    zone = zone_or_local(timezone)
    preemption = "Yes" if tally.has_parts_alone else "Double" if tally.has_parts else "No"
    return {
        "Version": "2.2",
        "Computer": ", ".join(clusters) or None,
        "Conversion": f"pbslife {__version__}",
        "MaxJobs": tally.jobs,
        "MaxRecords": tally.lines,
        "Preemption": preemption,
        "UnixStartTime": tally.start,
        "TimeZoneString": timezone or local_zone_name(),
        "StartTime": None if tally.start is None else _date(tally.start, zone),
        "EndTime": _date(tally.end, zone) if tally.jobs else None,
    }


def _date(moment: int, zone: tzinfo | None) -> str:
    return datetime.fromtimestamp(moment, zone).astimezone(zone).strftime("%a %b %d %H:%M:%S %Z %Y")


def _legend(tally: ExportTotals, names: bool) -> Iterator[str]:
    if queues := tally.numbers["queue"]:
        yield f"MaxQueues: {len(queues)}"
    yield from (f"Queue: {number} {name if names else f'queue{number}'}" for name, number in queues.items())
    if partitions := tally.numbers["partition"]:
        yield f"MaxPartitions: {len(partitions)}"
    yield from (f"Partition: {number} {name}" for name, number in partitions.items())
    for kind in ("user", "group", "executable") if names else ():
        yield from (f"Note: {kind} {number} is {name}" for name, number in tally.numbers[kind].items())


def _notes(tally: ExportTotals, *, is_size_known: bool) -> list[str]:
    notes = [
        "each subjob of an array is a job, and a job that was rerun has the sum of its runs as its run time",
        "a job that was cancelled before it started has its time in the queue as its wait",
        "MaxNodes counts the hosts on which these jobs ran",
    ]
    if not is_size_known:
        notes.append("MaxProcs is the most that these jobs held at once")
    if tally.left_out:
        notes.append(f"jobs left out, as they had not ended here: {tally.left_out}")
    return [f"Note: {note}" for note in notes]
