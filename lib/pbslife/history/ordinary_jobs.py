"""Makes a large import quicker: a job that has only been queued and run gets its rows from its text.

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

# The patterns are of `shortened` text, in which \x02 is " Resource_List." and \x03 is " resources_used.".
_PLAIN = "!#-&(-~"  # Printable ASCII, without spaces and quotes.
_WORD = f"[{_PLAIN}]++"
_NAME = f"[{_PLAIN}]{{1,{model.LONGEST_ACCOUNT}}}+"
_TIME = r"[1-9]\d{0,9}+"
_LETTERS = re.compile("Q+(?:(?:SR)*SE?)?")
_WHO = re.compile(
    rf'\x01user=({_WORD}) group=({_WORD}) (?:account="({_NAME})" )?project=({_NAME}) jobname=({_WORD}) '
)
_WHAT = re.compile(
    rf"queue=(?P<queue>{_WORD}) ctime=(?P<ctime>{_TIME}) qtime=(?P<qtime>\d++) etime=(?P<etime>\d{{1,10}})"
    rf"(?: start=(?P<start>{_TIME}) exec_host=(?P<exec_host>\w{_WORD}) exec_vnode=(?P<exec_vnode>{_WORD}))?"
    rf"(?P<asked>\x02[\x02{_PLAIN}]++)"
    rf"(?P<given>(?: resource_assigned\.\w++={_WORD})*)(?: eligible_time=[\d:]++)?",
    re.ASCII,
)
"""The rest of a Q or S record."""
_OUTCOME = re.compile(
    rf" session=\d++ end=({_TIME}) Exit_status=(-?\d{{1,9}})"
    rf"(?:\x03(?:cput=({_WORD})|mem=({_WORD})|walltime=({_WORD})|\w++={_WORD}))+"
    r"(?: eligible_time=[\d:]++)? run_count=(\d{1,3})",
    re.ASCII,
)
"""The rest of an R or E record, which repeats its S record as far as the end of the request."""
_RESOURCE = re.compile(r"\x02[\w-]+=", re.ASCII)
_SUMMED = ("cput_seconds", *JOB_USAGE_COLUMNS.values())

Row = dict[str, Any]
"""By column, in the order of `HistoryTable.columns`."""


class _Request(NamedTuple):
    """The rows of a queued job and an open run, as far as they follow from resources. Many jobs share it."""

    job: Row
    run: Row


def ordinary_rows(events: list[Event]) -> tuple[Row, list[Row]] | None:
    """The job and its runs. `events` are `in_order`, and are all of one id that is not in an array."""
    # What was collected is left to the fold, which also goes by the order in which it was read.
    letters = _LETTERS.fullmatch("".join(["?" if event.live else event.record or "?" for event in events]))
    positions, who = [event.position for event in events], _WHO.match(events[0].body)
    if not letters or not who or positions != sorted(positions):
        return None
    runs: list[Row] = []
    last, beginning = None, who[0]
    for event in events:
        if last and event.record in ("R", "E"):
            if not _end_run(runs, last, event):
                return None
            continue
        what = _WHAT.fullmatch(event.body, len(beginning)) if event.body.startswith(beginning) else None
        if not what or not (_is_move(last, what) if event.record == "Q" else _begin_run(runs, last, what)):
            return None
        last = what
    job = _job(last, runs) if last else None
    if not job:
        return None
    cluster, job_id = events[0].cluster, events[0].subject
    user, group, account, project, name = who.groups()
    job["id"], job["group"], job["name"] = job_id, group, name
    for run in runs:
        run["job_id"] = job_id
    for row in job, *runs:
        row["cluster"], row["user"], row["account"], row["project"] = cluster, user, account, project
    return job, runs


def _is_move(last: re.Match[str] | None, what: re.Match[str]) -> bool:
    """Whether a Q record is the job's submission, or else only moves it to another queue."""
    return not what["start"] and what["ctime"] == (last["ctime"] if last else what["qtime"])


def _begin_run(runs: list[Row], last: re.Match[str] | None, what: re.Match[str]) -> bool:
    queue, ctime, start, asked, given = what.group("queue", "ctime", "start", "asked", "given")
    request = _request(asked, given)
    if not request or not start or not last or last.group("queue", "ctime") != (queue, ctime):
        return False
    if runs and int(start) <= runs[-1]["started_at"]:
        return False
    run, hosts = request.run.copy(), placement.hosts(what["exec_host"])
    run["job_ctime"], run["number"], run["started_at"] = int(ctime), len(runs) + 1, int(start)
    run["queue"], run["hosts"], run[AMOUNT_COLUMNS["nodect"]] = queue, " ".join(hosts), len(hosts)
    run["wait_seconds"] = max(0, run["started_at"] - (runs[-1]["ended_at"] if runs else run["job_ctime"]))
    runs.append(run)
    return True


def _end_run(runs: list[Row], started: re.Match[str], ending: Event) -> bool:
    run, repeated = runs[-1], started.string[: started.end("asked")]
    outcome = ending.body.startswith(repeated) and _OUTCOME.fullmatch(ending.body, len(repeated))
    if not outcome:
        return False
    end, status, cput, memory, walltime, count = outcome.groups()
    end, status, cput, length = int(end), int(status), seconds(cput), seconds(walltime)
    if length is None or (cput and not length) or int(count) != len(runs):
        return False
    used = resources.usage(({name: run[column] for name, column in AMOUNT_COLUMNS.items()}, length))
    for name, column in USAGE_COLUMNS.items():
        run[column] = used[name]
    run["ended_at"], run["seconds"], run["run_count"] = end, length, len(runs)
    run["outcome"] = model.REQUEUED if ending.record == "R" else model.FAILED if status else model.FINISHED
    run["exit_status"], run["cput_seconds"], run["used_memory_bytes"] = status, cput, size_bytes(memory)
    return bool(run["started_at"] <= end <= ending.time + 86400) and max(used.values()) <= MAX_USAGE


def _job(what: re.Match[str], runs: list[Row]) -> Row | None:
    queue, ctime, etime, asked, given = what.group("queue", "ctime", "etime", "asked", "given")
    if not (request := _request(asked, given)):
        return None
    job = request.job.copy()
    job["ctime"], job["queue"], job["eligible_at"] = int(ctime), queue, int(etime) or None
    for run in runs:
        job["run_seconds"] += run["seconds"]
        for column in _SUMMED:
            if run[column] is not None:
                job[column] = (job[column] or 0) + run[column]
        if run["used_memory_bytes"] is not None:
            job["used_memory_bytes"] = max(job["used_memory_bytes"] or 0, run["used_memory_bytes"])
    if runs:
        last = runs[-1]
        job["runs"], job["started_at"], job["exec_vnode"] = (
            len(runs),
            runs[0]["started_at"],
            what["exec_vnode"],
        )
        job["state"] = last["outcome"] or model.RUNNING
        if last["outcome"]:
            job["ended_at"], job["exit_status"], job["other_resources"] = (
                last["ended_at"],
                last["exit_status"],
                None,
            )
    return job


@lru_cache(maxsize=1024)
def _request(asked: str, given: str) -> _Request | None:
    fields = record_fields(f"\x01{asked}{given}")
    requested, count = sizes.requested(fields), asked.count("\x02")
    is_plain = len(_RESOURCE.findall(asked)) == count and len(fields) == count + given.count(" ")
    if not is_plain or "ncpus" not in requested or "Resource_List.mppwidth" in fields:
        return None
    unused, (size, _) = resources.NOTHING, sizes.assigned(fields | {"exec_vnode": "(any)"})
    job = model.Job(cluster="", id="", ctime=0, state=model.QUEUED, requested=requested, usage=unused)
    job.select, job.place = fields.get("Resource_List.select"), fields.get("Resource_List.place")
    job.walltime_seconds = seconds(fields.get("Resource_List.walltime"))
    job.max_walltime_seconds = seconds(fields.get("Resource_List.max_walltime"))
    job.other_resources = sizes.other_resources(fields)
    run = model.Run(
        cluster="", job_id="", job_ctime=0, number=0, started_at=0, hosts="", assigned=size, usage=unused
    )
    run.walltime_seconds = job.walltime_seconds
    return _Request(_by_column(JOBS, job), _by_column(RUNS, run))


def _by_column(table: HistoryTable[Any], one: model.Job | model.Run) -> Row:
    return {str(column.name): value for column, value in zip(table.columns, table.values(one), strict=True)}
