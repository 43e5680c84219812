"""Job arrays. A subjob becomes a job of its own, copied from its parent, only when it is to run."""

import bisect
import re
import time

from fakepbs.cluster import dependencies, events, job_attributes, jobs, records
from fakepbs.cluster.errors import Code
from fakepbs.cluster.model import Array, Job, Substate
from fakepbs.cluster.state import Server

_RANGE = re.compile(r"(\d+)(?:-(\d+)(?::(\d+))?)?", re.ASCII)
_NOT_INHERITED = frozenset(
    """array array_indices_submitted Checkpoint Hold_Types Submit_arguments comment stime Exit_status
    Stageout_status max_run_subjobs Execution_Time release_nodes_on_stageout""".split()  # noqa: SIM905
)


def parse_range(text: str) -> range:
    """X, X-Y or X-Y:Z. Raises ValueError for anything else."""
    match = _RANGE.fullmatch(text)
    if not match:
        raise ValueError(text)
    return range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))


def new(server: Server, text: str) -> Array:
    try:
        indices = parse_range(text)
    except ValueError:
        raise Code.BAD_VALUE.error() from None
    if not indices:
        raise Code.BAD_VALUE.error()
    if indices[server.settings.integer("max_array_size") :]:
        raise Code.ARRAY_TOO_BIG.error()
    return Array(indices, list(indices))


def subjob_id(parent: Job, index: int) -> str:
    return parent.id.replace("[]", f"[{index}]")


def is_queued(array: Array, index: int) -> bool:
    at = bisect.bisect_left(array.queued, index)
    return array.queued[at : at + 1] == [index]


def subjob(parent: Job, array: Array, index: int) -> Job:
    """The subjob if it has started, else a stand-in that shows its parent's attributes."""
    if index in array.subjobs and array.subjobs[index].state != "Q":
        return array.subjobs[index]
    # PBS stops copying at the first attribute about arrays, so the project is not shown either.
    last = job_attributes.position("array")
    attributes = {
        name: text for name, text in parent.attributes.items() if job_attributes.position(name) < last
    }
    stand_in = Job(
        subjob_id(parent, index), parent.owner, parent.queue, attributes, parent.resources, parent.program
    )
    stand_in.parent, stand_in.rank, stand_in.depend = parent, parent.rank, parent.depend
    if is_queued(array, index):
        stand_in.state, stand_in.substate = "Q", Substate.QUEUED
        attributes.pop("comment", None)
    else:
        stand_in.state, stand_in.substate = "F" if parent.is_over else "X", parent.substate
        attributes["comment"] = "Subjob finished"
        parent.attributes.setdefault("comment", "Subjob finished")  # PBS leaves it behind on the parent.
    return stand_in


def find(server: Server, job_id: str) -> list[Job]:
    """The job with this id, or the subjobs that an index or a range names."""
    job_id = jobs.full_id(server, job_id)
    if job_id in server.jobs:
        return [server.jobs[job_id]]
    match = jobs.ID.fullmatch(job_id)
    parent = server.jobs.get(f"{match[1]}[].{match[3]}") if match and match[2] else None
    if match and parent and parent.array:
        try:
            wanted = [parse_range(part) for part in match[2].split(",")]
        except ValueError:
            raise Code.INVALID_REQUEST.error() from None
        array = parent.array
        found = [
            subjob(parent, array, index) for index in array.indices if any(index in one for one in wanted)
        ]
        if found:
            return found
    raise Code.UNKNOWN_JOB.error()


def materialise(server: Server, parent: Job, array: Array, index: int) -> Job:
    """Make a queued subjob afresh from its parent, with any alterations. A rerun one keeps its resources."""
    server.backlog.update_comment(parent)
    attributes = {name: text for name, text in parent.attributes.items() if name not in _NOT_INHERITED}
    attributes |= {"array_id": parent.id, "array_index": str(index)}
    resources = array.subjobs.get(index, parent).resources.copy()
    if index in array.subjobs:
        earlier = array.subjobs[index].attributes
        attributes |= {name: earlier[name] for name in ("run_count", "run_version") if name in earlier}
    job = Job(
        subjob_id(parent, index),
        parent.owner,
        parent.queue,
        attributes,
        resources,
        parent.program,
    )
    job.parent, job.rank, job.state, job.substate = parent, server.take_rank(), "Q", Substate.QUEUED
    job.submitted_to = parent.submitted_to
    server.jobs[job.id] = array.subjobs[index] = job
    return job


def _unqueue(server: Server, parent: Job, array: Array, index: int) -> None:
    jobs.touch(server, parent)
    del array.queued[bisect.bisect_left(array.queued, index)]
    if not array.queued:
        server.backlog.discard(parent)


def on_subjob_start(server: Server, job: Job, parent: Job, array: Array) -> None:
    _unqueue(server, parent, array, job.index)
    array.active.add(job)
    if parent.state == "Q":
        jobs.set_state(server, parent, "B", Substate.BEGUN)
        parent.attributes["stime"] = str(server.clock.seconds)
        server.backlog.comment_on(parent, began_comment(parent))
        records.started(server, parent)
        dependencies.on_start(server, parent)


def began_comment(parent: Job) -> str:
    return time.strftime(
        "Job Array Began at %a %b %d at %H:%M", time.localtime(int(parent.attributes["stime"]))
    )


def _note_exit(job: Job, parent: Job) -> None:
    """The parent's Exit_status follows the last run to end: 0, 1 for a failure, 2 for PBS's own doing."""
    status = int(job.attributes.get("Exit_status", 0))
    parent.attributes["Exit_status"] = "2" if status < 0 else str(min(status, 1))


def on_subjob_requeue(server: Server, job: Job, parent: Job, array: Array) -> None:
    jobs.touch(server, parent)
    array.active.discard(job)
    bisect.insort(array.queued, job.index)
    array.outcomes.pop(job.index, None)
    if "Exit_status" in job.attributes:
        _note_exit(job, parent)
    if parent not in server.backlog:
        jobs.offer(server, parent)


def on_subjob_end(server: Server, job: Job, parent: Job, array: Array) -> None:
    jobs.touch(server, parent)
    array.active.discard(job)
    array.deleted += job.deleted_by is not None
    if job.substate != Substate.FINISHED and server.keeps_history:
        array.outcomes[job.index] = Substate(job.substate)
    _note_exit(job, parent)
    if "Stageout_status" in job.attributes:
        parent.attributes["Stageout_status"] = "1"
    finish_if_done(server, parent, array)


def drop_queued(server: Server, parent: Job, array: Array, index: int) -> None:
    _unqueue(server, parent, array, index)
    array.deleted += 1
    if index in array.subjobs:
        jobs.forget(server, array.subjobs[index])


def finish_if_done(server: Server, parent: Job, array: Array) -> None:
    if array.queued or array.active or parent.is_over:
        return
    begun = parent.state == "B"
    if begun:
        parent.attributes["obittime"] = str(server.clock.seconds)
        jobs.set_state(server, parent, "F", Substate.FINISHED)
        events.about_job(server, "jobobit", parent, "")
        records.ended(server, parent, "E")
    dependencies.on_end(server, parent, ran=True)
    if parent.deleted_by:
        outcome = Substate.TERMINATED
    else:
        outcome = array.outcomes[min(array.outcomes)] if array.outcomes else Substate.FINISHED
    jobs.retire(server, parent, outcome)
