"""How much of its request a job used, and what to ask for instead.

PBS measures memory only now and then, and may not see processes on a job's other nodes. So there is advice
only for work that finished, in one chunk, after a run long enough to have been measured many times.
"""

from collections.abc import Callable, Iterator
from math import ceil, inf
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select

from pbslife.history.model import FINISHED, RUNNING
from pbslife.history.queries.efficiency import COMPUTED, SEVERAL_UNITS
from pbslife.history.queries.model import JobRow
from pbslife.history.why.inquiry import Inquiry, is_subjob_of
from pbslife.history.why.wording import GB, Cause, counted, for_shell, length, listed, number, percent, size
from pbslife.rules.values import duration_text
from pbslife.store.tables.history import jobs

SHORTEST_MEASURED_SECONDS = 60
SHORTEST_ADVISED_SECONDS = 600
MEMORY_MARGIN, TIME_MARGIN = 1.5, 2
LEAST_SAVING = 2
"""Advice must at least halve a request."""
_QUARTER_HOUR = 900
_ONE_CPU = (0.8, 1.05)


class Range(NamedTuple):
    least: float
    most: float


class Use(NamedTuple):
    """The ranges over an array's subjobs that ran once and have ended. For a job, both ends are the same."""

    seconds: Range
    cpu_share: Range | None
    memory_bytes: Range | None
    asked_seconds: int | None
    asked_bytes: int | None
    """None also if subjobs asked for different amounts, as after a qalter of their array."""


def use_causes(inquiry: Inquiry, job: JobRow) -> Iterator[Cause]:
    is_array = job["subjobs"] is not None
    if job["state"] == RUNNING and not is_array:
        yield from _so_far(job)
    use = _of_subjobs(inquiry, job) if is_array else _of_job(job) if job["ended_at"] else None
    if use:
        yield Cause("use", f"{'Each subjob' if is_array else 'It'} used {listed(_shares(use))}.")
    if job["gpu_efficiency"] is not None and job["gpus"]:
        yield Cause("use", f"Its gpus were busy {percent(job['gpu_efficiency'])} of the time.")
    if job["energy_kwh"] is not None:
        yield Cause("use", f"It took {number(job['energy_kwh'])} kWh.")
    yield from _charge(job)
    # One subjob says little about what the others need.
    is_whole = is_array or "[" not in job["id"]
    is_plain = job["nodes"] == 1 and job["runs"] == (job["subjobs"] or 1)
    if (
        use
        and is_whole
        and is_plain
        and job["state"] == FINISHED
        and use.seconds.least >= SHORTEST_ADVISED_SECONDS
    ):
        yield from _advice(job, use)


def _charge(job: JobRow) -> Iterator[Cause]:
    charged, unit = job["charged_hours"], job["charged_unit"]
    if unit == SEVERAL_UNITS:
        listing = f"sbank transactions -j {for_shell(job['id'])}"
        yield Cause("charge", f"It was charged in several units, which `{listing}` lists.")
    elif charged and unit:
        named, so_far = unit.removesuffix("s") if charged == 1 else unit, "" if job["ended_at"] else " so far"
        yield Cause("charge", f"It was charged {number(charged)} {named}{so_far}.")


def _of_job(job: JobRow) -> Use | None:
    if not job["run_seconds"]:
        return None
    share, limit = job["walltime_efficiency"], job["walltime_seconds"]
    longest = share * limit if job["runs"] > 1 and share and limit else job["run_seconds"]
    cpu, memory = job["efficiency"], job["used_memory_bytes"]
    return Use(
        Range(longest, longest),
        None if cpu is None else Range(cpu, cpu),
        Range(memory, memory) if memory else None,
        limit,
        job["memory_bytes"],
    )


def _of_subjobs(inquiry: Inquiry, array: JobRow) -> Use | None:
    figures: list[ColumnElement[Any]] = [
        jobs.c.run_seconds,
        COMPUTED["efficiency"],
        func.nullif(jobs.c.used_memory_bytes, 0),
        func.coalesce(jobs.c.walltime_seconds, 0),
        func.coalesce(jobs.c.memory_bytes, 0),
    ]
    read = select(*(end(figure) for figure in figures for end in (func.min, func.max)))
    ran_once = jobs.c.runs == 1, jobs.c.ended_at.is_not(None)
    ends = inquiry.connection.execute(read.where(*is_subjob_of(array), *ran_once)).one()
    seconds, cpu, memory = (None if ends[n] is None else Range(*ends[n : n + 2]) for n in (0, 2, 4))
    asked = (ends[n] if ends[n] == ends[n + 1] else None for n in (6, 8))
    return Use(seconds, cpu, memory, *asked) if seconds and seconds.most else None


def _shares(use: Use) -> list[str]:
    def spread(ends: Range, spell: Callable[[Any], str]) -> str:
        return " to ".join(dict.fromkeys(map(spell, ends)))

    def of(ends: Range, spell: Callable[[Any], str], asked: int | None, name: str) -> str:
        used = spread(ends, lambda end: spell(round(end)))
        if not asked:
            return f"{used} of {name}"
        return f"{used} of its {spell(asked)} of {name} ({spread(ends, lambda end: percent(end / asked))})"

    parts = [of(use.seconds, length, use.asked_seconds, "walltime")]
    is_measured = use.seconds.most >= SHORTEST_MEASURED_SECONDS
    if use.cpu_share and is_measured:
        parts.append(f"{spread(use.cpu_share, percent)} of its cpu time")
    if use.memory_bytes and (is_measured or use.memory_bytes.most > (use.asked_bytes or inf)):
        parts.append(of(use.memory_bytes, size, use.asked_bytes, "memory"))
    return parts


def _so_far(job: JobRow) -> Iterator[Cause]:
    if elapsed := job["elapsed_so_far_seconds"]:
        cput, memory, cpus = job["cput_so_far_seconds"], job["memory_so_far_bytes"], job["cpus"]
        cpu = cput / elapsed / cpus if cput is not None and cpus else None
        use = Use(
            Range(elapsed, elapsed),
            None if cpu is None else Range(cpu, cpu),
            Range(memory, memory) if memory else None,
            job["walltime_seconds"],
            job["memory_bytes"],
        )
        yield Cause("use", f"So far it has used {listed(_shares(use))}.")


def _advice(job: JobRow, use: Use) -> Iterator[Cause]:
    who = "It" if job["subjobs"] is None else "No subjob"
    verb = "used only" if job["subjobs"] is None else "used more than"
    if use.memory_bytes and (asked := use.asked_bytes):
        enough = ceil(use.memory_bytes.most * MEMORY_MARGIN / GB)
        if enough * GB * LEAST_SAVING <= asked:
            text = f"{who} {verb} {size(int(use.memory_bytes.most))} of its {size(asked)}."
            yield Cause("advice", text, f"For the same work, ask for mem={enough}gb.")
    cpus = job["cpus"] or 0
    # With whole nodes, or with gpus, a job may hold cpus that it never meant to use.
    is_by_choice = cpus > 1 and not job["gpus"] and job["cpu_seconds"] == cpus * job["run_seconds"]
    if (
        is_by_choice
        and use.cpu_share
        and all(_ONE_CPU[0] <= end * cpus <= _ONE_CPU[1] for end in use.cpu_share)
    ):
        text = f"{who} {verb} one cpu's worth of its {counted(cpus, 'cpu')}."
        yield Cause("advice", text, "Ask for ncpus=1, or tell the program to use them all.")
    if limit := use.asked_seconds:
        enough = ceil(use.seconds.most * TIME_MARGIN / _QUARTER_HOUR) * _QUARTER_HOUR
        if enough * LEAST_SAVING <= limit:
            text = f"{who} {verb} {length(int(use.seconds.most))} of its {length(limit)}."
            yield Cause(
                "advice",
                text,
                f"For the same work, ask for walltime={duration_text(enough)}. It may start sooner.",
            )
