"""Job arrays. A subjob becomes a job of its own, copied from its parent, only when it is to run."""

import bisect
import time

from fakepbs.cluster import accounting, lookup
from fakepbs.cluster.errors import Code
from fakepbs.cluster.hooks import events
from fakepbs.cluster.jobs import dependencies, job_states
from fakepbs.cluster.state.model import Array, Job, Substate
from fakepbs.cluster.state.server import Server

_NOT_INHERITED = frozenset(
    """array array_indices_submitted Checkpoint Hold_Types Submit_arguments comment stime Exit_status
    Stageout_status max_run_subjobs Execution_Time release_nodes_on_stageout""".split()  # noqa: SIM905
)


def new(server: Server, text: str) -> Array:
    try:
        indices = lookup.parse_range(text)
    except ValueError:
        raise Code.BAD_VALUE.error() from None
    if not indices:
        raise Code.BAD_VALUE.error()
    if indices[server.settings.integer("max_array_size") :]:
        raise Code.ARRAY_TOO_BIG.error()
    return Array(indices, list(indices))


def create_subjob(server: Server, parent: Job, array: Array, index: int) -> Job:
    """Copy a subjob from its parent as it is now. A subjob that is being rerun keeps its resources."""
    server.backlog.update_comment(parent)
    attributes = {name: text for name, text in parent.attributes.items() if name not in _NOT_INHERITED}
    attributes |= {"array_id": parent.id, "array_index": str(index)}
    resources = array.subjobs.get(index, parent).resources.copy()
    if index in array.subjobs:
        earlier = array.subjobs[index].attributes
        attributes |= {name: earlier[name] for name in ("run_count", "run_version") if name in earlier}
    job = Job(
        lookup.subjob_id(parent, index),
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
    job_states.touch(server, parent)
    del array.queued[bisect.bisect_left(array.queued, index)]
    if array.next_index is None:
        server.backlog.discard(parent)


def on_subjob_start(server: Server, job: Job, parent: Job, array: Array) -> None:
    _unqueue(server, parent, array, job.index)
    array.active.add(job)


def on_subjob_accepted(server: Server, parent: Job) -> None:
    """An array begins when a host has first accepted one of its subjobs."""
    if parent.state == "Q":
        job_states.set_state(server, parent, "B", Substate.BEGUN)
        parent.attributes["stime"] = str(server.clock.seconds)
        server.backlog.comment_on(parent, began_comment(parent))
        accounting.started(server, parent)
        dependencies.on_start(server, parent)


def began_comment(parent: Job) -> str:
    return time.strftime(
        "Job Array Began at %a %b %d at %H:%M", time.localtime(int(parent.attributes["stime"]))
    )


def _note_exit(job: Job, parent: Job) -> None:
    """The parent's Exit_status is that of the last run: 0, 1 if it failed, or 2 if PBS ended it."""
    status = int(job.attributes.get("Exit_status", 0))
    parent.attributes["Exit_status"] = "2" if status < 0 else str(min(status, 1))


def on_subjob_requeue(server: Server, job: Job, parent: Job, array: Array) -> None:
    job_states.touch(server, parent)
    array.active.discard(job)
    bisect.insort(array.queued, job.index)
    array.outcomes.pop(job.index, None)
    if "Exit_status" in job.attributes:
        _note_exit(job, parent)
    if parent not in server.backlog:
        job_states.show_to_scheduler(server, parent)


def on_subjob_end(server: Server, job: Job, parent: Job, array: Array) -> None:
    job_states.touch(server, parent)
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
        job_states.forget(server, array.subjobs[index])


def end_held(server: Server, job: Job, parent: Job, array: Array) -> None:
    """A subjob that has run and is held stays in the history when its array is deleted."""
    _unqueue(server, parent, array, job.index)
    array.deleted += 1
    _note_exit(job, parent)
    job_states.retire(server, job, Substate.TERMINATED)


def finish_if_done(server: Server, parent: Job, array: Array) -> None:
    if array.queued or array.active or parent.is_over:
        return
    begun = parent.state == "B"
    if begun:
        parent.attributes["obittime"] = str(server.clock.seconds)
        job_states.set_state(server, parent, "F", Substate.FINISHED)
        events.fire_for_job(server, "jobobit", parent, "")
        accounting.ended(server, parent, "E")
    dependencies.on_end(server, parent, ran=True)
    if parent.deleted_by:
        outcome = Substate.TERMINATED
    else:
        outcome = array.outcomes[min(array.outcomes)] if array.outcomes else Substate.FINISHED
    job_states.retire(server, parent, outcome)
