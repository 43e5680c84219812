"""Makes a large import quicker: a job that was only queued, run and ended gets its rows from its text.

Most jobs are like that, and the fold spends most of its time on finding that nothing else happened to them.
This decides nothing of its own. It declines whatever is not plain, and the fold then takes that job.
A test holds that the rows are the fold's. docs/measurements.md has what it saves.
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from pbslife.events import placement
from pbslife.events.fields import record_fields
from pbslife.events.model import Event
from pbslife.events.values import seconds, size_bytes
from pbslife.history import model, sizes
from pbslife.history.runs import MAX_USAGE
from pbslife.history.tables import AMOUNT_COLUMNS, JOB_USAGE_COLUMNS, JOBS, RUNS, USAGE_COLUMNS, HistoryTable
from pbslife.rules import resources
from pbslife.rules.resources import Amounts

# The patterns are of `shortened` text, in which \x02 is " Resource_List." and \x03 is " resources_used.".
_PLAIN = "!#-&(-~"  # Printable ASCII, without spaces and quotes.
_WORD = f"[{_PLAIN}]++"
_NAME = f"[{_PLAIN}]{{1,{model.LONGEST_ACCOUNT}}}+"
_TIME = r"[1-9]\d{0,9}+"
_ASKED = rf"\x02[\x02{_PLAIN}]++"
_LETTERS = re.compile("(Q+)(?:SR)*SE")
_QUEUED = re.compile(rf"({_WORD}) ctime=({_TIME}) qtime=(\d++) etime=\d++{_ASKED}", re.ASCII)
_STARTED = re.compile(
    rf'(?P<who>\x01user=(?P<user>{_WORD}) group=(?P<group>{_WORD}) (?:account="(?P<account>{_NAME})" )?'
    rf"project=(?P<project>{_NAME}) jobname=(?P<name>{_WORD}) queue=)(?P<queue>{_WORD}) "
    rf"ctime=(?P<ctime>{_TIME}) qtime=\d++ etime=(?P<etime>{_TIME}) start=(?P<start>{_TIME}) "
    rf"exec_host=(?P<exec_host>\w{_WORD}) exec_vnode=(?P<exec_vnode>{_WORD})(?P<asked>{_ASKED})"
    rf"(?P<given>(?: resource_assigned\.\w++={_WORD})*)(?: eligible_time=[\d:]++)?",
    re.ASCII,
)
_ENDED = re.compile(
    rf" session=\d++ end=({_TIME}) Exit_status=(-?\d{{1,9}})"
    rf"(?:\x03(?:cput=({_WORD})|mem=({_WORD})|walltime=({_WORD})|\w++={_WORD}))+"
    r"(?: eligible_time=[\d:]++)? run_count=(\d{1,3})",
    re.ASCII,
)
_RESOURCE = re.compile(r"\x02[\w-]+=", re.ASCII)
_OF_THE_JOB = ("who", "queue", "ctime")
_SUMMED = ("cput_seconds", *JOB_USAGE_COLUMNS.values())
_AS_LAST_RUN = ("cluster", "user", "account", "project", "queue", "ended_at", "exit_status")

Row = dict[str, Any]
"""By column, in the order of `HistoryTable.columns`."""


class _Request(NamedTuple):
    """What follows from a record's resources, which very many jobs have in common."""

    size: Amounts
    job: Row
    run: Row


def ordinary_rows(events: list[Event]) -> tuple[Row, list[Row]] | None:
    """The job and its runs. `events` are `in_order`, and are all of one id that is not in an array."""
    letters = _LETTERS.fullmatch("".join([event.record or "?" for event in events]))
    positions = [event.position for event in events]
    if not letters or positions != sorted(positions) or not (last := _STARTED.fullmatch(events[-2].body)):
        return None
    first_run, of_the_job = letters.end(1), last.group(*_OF_THE_JOB)
    request = _request(last["asked"], last["given"])
    if not request or not _are_submission(events[:first_run], *of_the_job):
        return None
    runs: list[Row] = []
    for place in range(first_run, len(events), 2):
        started = last if place == len(events) - 2 else _STARTED.fullmatch(events[place].body)
        if not started or (started is not last and started.group(*_OF_THE_JOB) != of_the_job):
            return None
        if not (run := _run(started, events[place + 1], runs)):
            return None
        runs.append(run)
    return _job(request, last, runs), runs


def _are_submission(events: list[Event], who: str, queue: str, ctime: str) -> bool:
    """Whether these Q records take the job from its submission to the queue in which it ran."""
    for event in events:
        queued = event.body.startswith(who) and _QUEUED.fullmatch(event.body, len(who))
        if not queued:
            return False
        its_queue, its_ctime, qtime = queued.groups()
        if its_ctime != ctime or (event is events[0] and qtime != ctime):
            return False
    return its_queue == queue


@lru_cache(maxsize=1024)
def _request(asked: str, given: str) -> _Request | None:
    fields = record_fields(f"\x01{asked}{given}")
    requested, count = sizes.requested(fields), asked.count("\x02")
    is_plain = len(_RESOURCE.findall(asked)) == count and len(fields) == count + given.count(" ")
    if not is_plain or "ncpus" not in requested or "Resource_List.mppwidth" in fields:
        return None
    size, _ = sizes.assigned(fields | {"exec_vnode": "(any)"})
    job = model.Job(cluster="", id="", ctime=0, state="", requested=requested, usage={})
    job.select, job.place = fields.get("Resource_List.select"), fields.get("Resource_List.place")
    job.walltime_seconds = seconds(fields.get("Resource_List.walltime"))
    job.max_walltime_seconds = seconds(fields.get("Resource_List.max_walltime"))
    run = model.Run(
        cluster="", job_id="", job_ctime=0, number=0, started_at=0, hosts="", assigned=size, usage={}
    )
    run.walltime_seconds = job.walltime_seconds
    return _Request(size, _by_column(JOBS, job), _by_column(RUNS, run))


def _by_column(table: HistoryTable[Any], one: model.Job | model.Run) -> Row:
    return {str(column.name): value for column, value in zip(table.columns, table.values(one), strict=True)}


def _run(started: re.Match[str], ending: Event, earlier: list[Row]) -> Row | None:
    """An end record repeats its start record, as far as the end of the request."""
    request, repeated = _request(started["asked"], started["given"]), started.string[: started.end("asked")]
    ended = ending.body.startswith(repeated) and _ENDED.fullmatch(ending.body, len(repeated))
    if not request or not ended:
        return None
    end, status, cput, memory, walltime, count = ended.groups()
    ctime, start, end, status = int(started["ctime"]), int(started["start"]), int(end), int(status)
    length, cput, number = seconds(walltime), seconds(cput), len(earlier) + 1
    if length is None or (cput and not length) or not start <= end <= ending.time + 86400:
        return None
    if int(count) != number or (earlier and start <= earlier[-1]["started_at"]):
        return None
    hosts = placement.hosts(started["exec_host"])
    used = resources.usage((request.size | {"nodect": len(hosts)}, length))
    if max(used.values()) > MAX_USAGE:
        return None
    run = request.run.copy()
    run["cluster"], run["job_id"], run["job_ctime"] = ending.cluster, ending.subject, ctime
    run["number"] = run["run_count"] = number
    run["user"], run["account"], run["project"] = started["user"], started["account"], started["project"]
    run["queue"], run["hosts"], run[AMOUNT_COLUMNS["nodect"]] = started["queue"], " ".join(hosts), len(hosts)
    run["started_at"], run["ended_at"], run["seconds"] = start, end, length
    run["wait_seconds"] = max(0, start - (earlier[-1]["ended_at"] if earlier else ctime))
    run["outcome"] = model.REQUEUED if ending.record == "R" else model.FAILED if status else model.FINISHED
    run["exit_status"], run["cput_seconds"], run["used_memory_bytes"] = status, cput, size_bytes(memory)
    for name, column in USAGE_COLUMNS.items():
        run[column] = used[name]
    return run


def _job(request: _Request, started: re.Match[str], runs: list[Row]) -> Row:
    job, last = request.job.copy(), runs[-1]
    for column in (*_AS_LAST_RUN, *_SUMMED, "used_memory_bytes"):
        job[column] = last[column]
    job["id"], job["ctime"], job["state"] = last["job_id"], last["job_ctime"], last["outcome"]
    job["group"], job["name"], job["exec_vnode"] = started["group"], started["name"], started["exec_vnode"]
    job["eligible_at"], job["started_at"] = int(started["etime"]), runs[0]["started_at"]
    job["runs"], job["run_seconds"] = len(runs), last["seconds"]
    for run in runs[:-1]:
        job["run_seconds"] += run["seconds"]
        for column in _SUMMED:
            if run[column] is not None:
                job[column] = (job[column] or 0) + run[column]
        if run["used_memory_bytes"] is not None:
            job["used_memory_bytes"] = max(job["used_memory_bytes"] or 0, run["used_memory_bytes"])
    return job
