"""Changes a job's state, and moves a finished job into the history."""

from collections.abc import Hashable

from fakepbs.cluster.attributes import eligible_time, job_attributes
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Job, Substate
from fakepbs.cluster.state.server import Server
from fakepbs.rules import values

_HISTORY_SECONDS = "336:00:00"
_VERDICTS = {Substate.FINISHED: "finished", Substate.FAILED: "failed", Substate.TERMINATED: "terminated"}


def touch(server: Server, job: Job) -> None:
    """The server saves the job, which renews its mtime."""
    server.backlog.update_comment(job)
    job.attributes["mtime"], job.touched = str(server.clock.seconds), server.clock.steady


def set_state(server: Server, job: Job, state: str, substate: int) -> None:
    eligible_time.accrue(server, job)
    server.backlog.discard(job)
    if (job.state, job.substate) != (state, substate):
        touch(server, job)
    job.state, job.substate = state, substate
    if state == "Q" and not job.queue.routes:
        job.attributes.setdefault("etime", str(server.clock.seconds))
        job.attributes.pop("stime", None)
    elif state in "HW":
        job.attributes.pop("etime", None)
    show_to_scheduler(server, job)


def show_to_scheduler(server: Server, job: Job) -> None:
    """Show a job to the scheduler, if it is ready to run."""
    has_work = not job.array or job.array.next_index is not None
    if job.state in "QB" and not job.queue.routes and not job.parent and has_work:
        server.backlog.add(job, _equivalence_class(server, job))
        server.wants_cycle = True


def _equivalence_class(server: Server, job: Job) -> Hashable:
    given = job.resources.values
    wanted = tuple((name, text) for name, text in given.items() if name in server.scheduled_resources)
    key = job.queue, job.resources.schedselect, given["place"], wanted
    if server.has_run_limits:
        return key, job.attributes["euser"], job.attributes["egroup"], job.attributes["project"]
    return key


def regroup(server: Server) -> None:
    """Regroup the queued jobs. Call it when the scheduled resources or the run limits have changed."""
    for job in server.backlog.jobs():
        server.backlog.discard(job)
        show_to_scheduler(server, job)


def update_state(server: Server, job: Job) -> None:
    """Put a job that is not running in the state that its holds and its execution time call for."""
    if job.run or job.is_over:
        return
    job.set_timer(None)
    not_before = int(job.attributes.get("Execution_Time", 0))
    if not_before > server.clock.now:
        job.set_timer(server.clock.at(not_before, lambda: _stop_waiting(server, job)))
    if job.holds:
        dependent = job.substate == Substate.DEPENDENT
        set_state(server, job, "H", Substate.DEPENDENT if dependent else Substate.HELD)
    elif not_before > server.clock.now:
        set_state(server, job, "W", Substate.WAITING)
    elif job.array and (
        job.state == "B" or len(job.array.queued) + job.array.deleted < len(job.array.indices)
    ):
        set_state(server, job, "B", Substate.BEGUN)
    else:
        set_state(server, job, "Q", Substate.QUEUED)


def _stop_waiting(server: Server, job: Job) -> None:
    del job.attributes["Execution_Time"]
    update_state(server, job)


def drop_past_execution_time(server: Server, job: Job) -> None:
    """A time that a user gives is dropped if it has passed. One from a MoM's hook is kept."""
    if int(job.attributes.get("Execution_Time", 0)) <= server.clock.now:
        job.attributes.pop("Execution_Time", None)


def set_holds(job: Job, holds: set[str]) -> None:
    job.attributes["Hold_Types"] = job_attributes.format_holds(holds)


def retire(server: Server, job: Job, substate: Substate, *, with_verdict: bool = True) -> None:
    """Take a job that is over out of its queue. It stays in the history if the server keeps one."""
    job.set_timer(None)
    job.queue.remove(job)
    has_moved = substate == Substate.MOVED
    set_state(server, job, "M" if has_moved else "X" if job.parent else "F", substate)
    if server.peers and not has_moved:
        _tell_origin(server, job)
    if not server.keeps_history:
        server.log_job(
            job, f"dequeuing from {job.queue.name}, state {'T' if has_moved else 'E'}", LogClass.DEBUG2
        )
        forget(server, job)
        return
    job.attributes["history_timestamp"] = str(server.clock.seconds)
    comment = job.attributes.get("comment")
    if with_verdict and not has_moved and comment is not None and " and terminated" not in comment:
        verdict = (
            "exceeded resource walltime"
            if job.attributes.get("Exit_status") == "-29"
            else _VERDICTS[substate]
        )
        job.attributes["comment"] += f" and {verdict}"
    if job.array:
        for subjob in job.array.subjobs.values():
            subjob.state = "F"
    if not job.parent:
        server.history.append(job)


def _tell_origin(server: Server, job: Job) -> None:
    """Tell the job's home server that it is over. There it stays in state M, with a new substate."""
    origin = server.peers.get(job.id.partition(".")[2])
    if origin and origin.is_up and (left := origin.jobs.get(job.id)):
        set_state(origin, left, "M", Substate.FINISHED)
        left.attributes["comment"] = f'Job finished at "{server.name}"'


def forget(server: Server, job: Job) -> None:
    server.jobs.pop(job.id, None)
    if job.parent and job.parent.array:
        job.parent.array.subjobs.pop(job.index, None)
    if job.array:
        for subjob in job.array.subjobs.values():
            server.jobs.pop(subjob.id, None)


def purge_history(server: Server) -> None:
    """Forget the finished jobs that are older than job_history_duration."""
    duration = values.parse_duration(server.settings.plain.get("job_history_duration", _HISTORY_SECONDS))
    while server.history and (
        not server.keeps_history
        or int(server.history[0].attributes["history_timestamp"]) + duration <= server.clock.now
    ):
        forget(server, server.history.popleft())


def is_reachable(server: Server, job: Job) -> bool:
    """Whether the MoM of a running job's first node answers."""
    return job.run is not None and job.run.host_slots[0][0] not in server.stopped_moms
