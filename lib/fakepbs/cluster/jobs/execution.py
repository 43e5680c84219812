"""A job on its nodes: its start, its suspension, and the end of each run."""

import itertools
import math
import signal
import time
from functools import partial

from fakepbs.api.contract import NotModelledError, Outcome
from fakepbs.cluster import accounting
from fakepbs.cluster.attributes import job_attributes, status
from fakepbs.cluster.hooks import events
from fakepbs.cluster.jobs import (
    arrays,
    dependencies,
    hook_changes,
    job_states,
    mom_hooks,
    mom_stages,
    mom_start,
    node_release,
    scripts,
    tasks,
)
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Allocation, Behaviour, Job, Run, Substate, Task
from fakepbs.cluster.state.server import Server
from fakepbs.rules import values

EXIT_RERUN = -11
EXIT_NODE_FAILED = -20
EXIT_WALLTIME = -29
EXIT_BY_SIGNAL = 256
_EXIT_CANNOT_EXECUTE = 254
_MAX_RUNS = 20
_MOM_REFUSED = "Not Running: PBS Error: Execution server rejected request"
_REFUSED = 15169
_REFUSED_AND_DELETED = 15171
_DISCARDED = "Discard running job, A sister Mom failed to delete job "
_MOM_CHECK_SECONDS = 10
_FIRST_SESSION = 1000


def start(server: Server, job: Job, allocation: Allocation, requestor: str) -> Outcome | None:
    """Run a job or a queued subjob.

    Raises PbsError if a runjob hook refuses, and returns the refusal of the primary host's begin hook.
    """
    parent = job.parent
    if parent and parent.array:
        job = arrays.create_subjob(server, parent, parent.array, job.index)
        hook_changes.after_queueing(server, job)
        for name in "Output_Path", "Error_Path":
            job.attributes[name] = job.attributes[name].replace("^array_index^", str(job.index))
    where = status.exec_vnode(server, allocation)
    hook_changes.before_running(server, job, where, requestor)
    if parent and parent.array:
        arrays.on_subjob_start(server, job, parent, parent.array)

    now, reservation = server.clock.steady, job.queue.reservation
    job.run = run = Run(allocation, now, now, reservation if reservation and reservation.assigned else None)
    # After a qorder, PBS still counts the job by its original queue, and so can overfill a node.
    run.is_counted = not (run.reservation if job.submitted_to is reservation else job.submitted_to)
    job.used, run.ncpus = {}, job.resources.values.get("ncpus", "0")
    job.queue.has_run_jobs = True
    job_states.set_state(server, job, "R", Substate.RUNNING)
    _take_host_slots(run)
    server.running[job] = None
    server.occupancy.count_run(job)
    vnodes.occupy(server, job, run)
    _describe_run(server, job, run)
    server.log_job(job, f"Job Run at request of {server.at_host(requestor)} on exec_vnode {where}")
    hosts = mom_start.Start(server, job, run) if server.has_work_for_moms else None
    if hosts and (refusal := hosts.arrive()):
        _take_back(server, job, run, refusal)
        return refusal
    if parent:
        arrays.on_subjob_accepted(server, parent)
    accounting.started(server, job)
    dependencies.on_start(server, job)
    if hosts:
        _take_step(server, job, run, hosts.steps())
    else:
        replan(server, job)
    return None


def _take_step(server: Server, job: Job, run: Run, steps: mom_start.Steps) -> None:
    """Go on with the start, until it is over or the primary host has to wait."""
    try:
        seconds = next(steps)
    except StopIteration as over:
        exit_status = over.value
    else:
        job.substate, run.unreported_until = Substate.PRERUN, server.clock.steady + seconds
        job.set_timer(server.clock.after(seconds, partial(_take_step, server, job, run, steps)))
        return
    if exit_status:
        run.ending = True
        end = finish if exit_status == mom_start.EXIT_HOOK_DELETE else partial(requeue, forced=False)
        server.pending.append(lambda: end(server, job, exit_status) if job.run is run else None)
    else:
        job.substate = Substate.RUNNING
        run.started = run.changed = max(run.started, server.clock.steady)  # Its hooks may have slept.
        replan(server, job)


def refusal_code(job: Job, refusal: Outcome) -> int:
    return _REFUSED_AND_DELETED if refusal.acts.fates.get(job.id) == "delete" else _REFUSED


def _take_back(server: Server, job: Job, run: Run, refusal: Outcome) -> None:
    """The primary host refused the job. The attempt counts as a run, but has no accounting record."""
    code = refusal_code(job, refusal)
    is_deleted = code == _REFUSED_AND_DELETED
    server.log_job(job, f"send of job to {run.hosts[0]} failed error = {code} reject_msg=,{refusal.message}")
    server.log_job(job, "Unable to Run Job, MOM rejected")
    del server.running[job]
    job.run = None
    # The scheduler counts the job's resources as used until its cycle ends.
    server.pending.appendleft(partial(vnodes.vacate, server, job, run))
    job.attributes.pop("session_id")
    job.attributes["comment"] = _MOM_REFUSED
    # The rest waits for the end of this cycle, in which the job must not be tried again.
    job_states.set_state(server, job, "T", 0)
    server.pending.append(lambda: _abort(server, job) if is_deleted else _queue_again(server, job))


def _abort(server: Server, job: Job) -> None:
    reason = "hook rejected request, requiring job to be deleted"
    server.log_job(job, reason)
    accounting.write(server, "A", job.id, reason)
    _forget_nodes(job)
    dependencies.on_end(server, job, ran=False)
    job_states.retire(server, job, Substate.FAILED)
    if job.parent and job.parent.array:
        arrays.on_subjob_end(server, job, job.parent, job.parent.array)


def _take_host_slots(run: Run) -> None:
    """Give each chunk the lowest free slot number on its host, as exec_host shows it."""
    taken: dict[str, set[int]] = {}
    for chunk in run.allocation:
        node = chunk[0].node
        host = node.mom
        if host not in taken:
            others = (slot for other in node.jobs if other.run for slot in other.run.host_slots)
            taken[host] = {number for name, number in others if name == host}
        number = next(number for number in itertools.count() if number not in taken[host])
        taken[host].add(number)
        run.host_slots.append((host, number))


def _describe_run(server: Server, job: Job, run: Run) -> None:
    attributes = job.attributes
    attributes |= status.exec_attributes(server, run) | {
        "hashname": job.id,
        "job_kill_delay": job.queue.settings.plain.get("kill_delay", "10"),
        "jobdir": server.users[attributes["euser"]].home,
        "session_id": str(_FIRST_SESSION + next(server.serial)),
        "run_count": str(int(attributes.get("run_count", 0)) + 1),
        "run_version": str(int(attributes.get("run_version", 0)) + 1),
    }
    attributes.pop("Exit_status", None)
    stamp_start(server, job)


def stamp_start(server: Server, job: Job) -> None:
    job.attributes["stime"] = str(server.clock.seconds)
    comment_on_start(job)


def comment_on_start(job: Job) -> None:
    when = time.strftime("%a %b %d at %H:%M", time.localtime(int(job.attributes["stime"])))
    job.attributes["comment"] = f"Job run at {when} on {job.attributes['exec_vnode']}"


def replan(server: Server, job: Job) -> None:
    """Work out the run's end when the clock next moves. Until then a test can set the job's behaviour."""
    if job.run and job.state == "R" and job.substate != Substate.PRERUN:
        job.set_timer(server.clock.after(0, lambda: _watch(server, job)))


def _behaviour(server: Server, job: Job, run: Run) -> Behaviour:
    if told := job.told_behaviour:
        return told
    environment = job_attributes.environment(job.attributes.get("Variable_List", ""))
    environment |= {"PBS_JOBID": job.id, "PBS_JOBNAME": job.attributes["Job_Name"]}
    if job.parent:
        environment["PBS_ARRAY_INDEX"] = str(job.index)
    try:
        if not tasks.can_start(run.launch, run.hosts[0]):
            return Behaviour(0, _EXIT_CANNOT_EXECUTE)
        return scripts.predict(run.program or job.program, run.environment or environment, run.tasks)
    except NotModelledError as error:
        replan(server, job)  # Each later advance must raise too, or the job would run for ever.
        raise type(error)(f"{job.id}: {error}") from None


def _walltime(job: Job, run: Run) -> int | None:
    """The primary host enforces its own copy of the limit, which a hook can have changed."""
    own = run.copies.get(run.host_slots[0][0])
    changed = own.changes.get("Resource_List.walltime") if own else None
    return values.parse_duration(changed) if changed else job.resources.seconds("walltime")


def _watch(server: Server, job: Job) -> None:
    run = job.run
    if run is None or not job_states.is_reachable(server, job):
        return
    behaviour = _behaviour(server, job, run)
    paused = 0 if behaviour.sleeps else run.suspended_seconds + run.stopped_seconds
    end = run.started + behaviour.seconds + paused if run.stopped_at is None else math.inf
    exit_status = behaviour.exit_status
    walltime = _walltime(job, run)
    if walltime is not None and run.started + run.suspended_seconds + walltime < end:
        end, exit_status = run.started + run.suspended_seconds + walltime, EXIT_WALLTIME
    if run.lost_walltime and run.changed + _MOM_CHECK_SECONDS < end:
        end, exit_status = run.changed + _MOM_CHECK_SECONDS, EXIT_WALLTIME
    if run.missed_termination and run.started + _MOM_CHECK_SECONDS < end:
        end, exit_status = run.started + _MOM_CHECK_SECONDS, EXIT_BY_SIGNAL + signal.SIGKILL
    end = max(end, run.changed)
    for task in behaviour.tasks[len(run.tasks) :][:1] if run.stopped_at is None else ():
        if (due := run.started + task.after_seconds) <= end:
            job.set_timer(server.clock.at_steady(due, partial(_start_task, server, job, run, task)))
            return
    if end <= server.clock.steady:
        finish(server, job, exit_status, at=end)
    elif end < math.inf:
        job.set_timer(server.clock.at_steady(end, lambda: _end_if_reachable(server, job, exit_status, end)))


def _start_task(server: Server, job: Job, run: Run, task: Task) -> None:
    try:
        run.tasks.append(tasks.start(server, job, run, task))
    finally:
        replan(server, job)


def _end_if_reachable(server: Server, job: Job, exit_status: int, end: float) -> None:
    if job_states.is_reachable(server, job):
        finish(server, job, exit_status, at=end)


def _close_run(server: Server, job: Job, run: Run, exit_status: int, at: float) -> None:
    job.set_timer(None)
    if job.substate == Substate.PRERUN:
        run.started = at
    at = server.stopped_moms.get(run.host_slots[0][0], at)
    server.occupancy.end(job, at)
    job.used = status.usage(job, run, at)
    own = run.copies.get(run.host_slots[0][0])
    if (
        own
        and not own.is_polled
        and run.has_failed_to_start
        and not server.hooks.by_event.get("execjob_epilogue")
    ):
        # MoM measures a job that it never launched only for the sake of an epilogue hook.
        job.used = {name: text for name, text in job.used.items() if name in ("walltime", *run.reported)}
    for name in [name for name in own.used if name not in server.resources][:1] if own else ():
        server.log_job(job, f"unable to update attribute resources_used.{name} in job_obit", LogClass.ERROR)
        job.used = {}  # One resource that is not defined loses all of the usage.
    job.attributes |= {"Exit_status": str(exit_status), "obittime": str(server.clock.seconds)}
    server.log_job(
        job, f"Obit received momhop:1 serverhop:1 state:R substate:{int(job.substate)}", LogClass.DEBUG
    )


def _leave_nodes(server: Server, job: Job, run: Run) -> None:
    if run.suspended_at is None:
        vnodes.vacate(server, job, run)
    vnodes.set_maintenance(server, job, run, is_on=False)
    del server.running[job]
    job.run = None


def kill(server: Server, job: Job, exit_status: int) -> None:
    """End the run just after the reply to the current request."""
    run = job.run
    if run and not run.ending:
        run.ending = True
        server.pending.append(lambda: finish(server, job, exit_status) if job.run is run else None)


def finish(server: Server, job: Job, exit_status: int, at: float | None = None) -> None:
    """End the job. `at` is the steady time when its processes ended, if the server hears of it late."""
    run = job.run
    if run is None:
        return
    at, run.ending = server.clock.steady if at is None else at, True
    if hosts := mom_stages.hosts_of(server, job, run):
        hosts.exit(exit_status)
    if _mark(job, run) == mom_hooks.MARKS["rerun"]:
        job.deleted_by = None
        _requeue(server, job, run, exit_status, forced=False, mark=mom_hooks.MARKS["rerun"])
    else:
        _end(server, job, run, exit_status, at)


def _end(server: Server, job: Job, run: Run, exit_status: int, at: float) -> None:
    mark = _mark(job, run)
    _close_run(server, job, run, exit_status, at)
    job.attributes["Stageout_status"] = "1"
    job_states.set_state(server, job, "E", Substate.EXITED)
    recorded = node_release.as_recorded(job, job.used)
    node_release.on_exit(server, job, run)
    in_phase = node_release.used_in_phase(server, job, run)
    dependencies.on_end(server, job, ran=True)
    events.fire_for_job(server, "jobobit", job, "")
    if hosts := mom_stages.hosts_of(server, job, run):
        hosts.end(is_requeued=False)
        mark = mark or job.attributes["Exit_status"]
        job.attributes["Exit_status"] = str(exit_status)
    _leave_nodes(server, job, run)
    node_release.record_end(server, job, run, recorded, in_phase)
    if mark:  # The record has the program's own status, but the job keeps the hook's mark.
        job.attributes["Exit_status"] = mark
    used = " ".join(f"resources_used.{name}={value}" for name, value in job.used.items())
    server.log_job(job, f"Exit_status={exit_status} {used}", LogClass.USAGE)
    has_failed = job.attributes["Exit_status"] != "0"
    outcome = Substate.TERMINATED if job.deleted_by else Substate.FAILED if has_failed else Substate.FINISHED
    if run.is_discarded:
        server.log_job(job, _DISCARDED)
        outcome = Substate.FAILED
    job_states.retire(server, job, outcome, with_verdict=not run.is_discarded)
    if job.parent and job.parent.array:
        arrays.on_subjob_end(server, job, job.parent, job.parent.array)


def requeue(server: Server, job: Job, exit_status: int = EXIT_RERUN, *, forced: bool) -> None:
    run = job.run
    if run is None:
        return
    run.ending = True
    if not forced and (hosts := mom_stages.hosts_of(server, job, run)):
        hosts.exit(exit_status)
    if _mark(job, run) == mom_hooks.MARKS["delete"]:
        _end(server, job, run, exit_status, server.clock.steady)
    else:
        _requeue(server, job, run, exit_status, forced=forced, mark=_mark(job, run) or "")


def _mark(job: Job, run: Run) -> str | None:
    """What a hook's rerun() or delete() has left in Exit_status. It does not count if the start failed."""
    return job.attributes.get("Exit_status") if run.copies and not run.has_failed_to_start else None


def _requeue(server: Server, job: Job, run: Run, exit_status: int, *, forced: bool, mark: str = "") -> None:
    _close_run(server, job, run, exit_status, server.clock.steady)
    used, job.used = job.used, {}  # The accounting record has the usage, but the hooks do not.
    was_suspended = job.state == "S"  # The server then does not wait for MoM's answer.
    job_states.set_state(
        server, job, "R" if was_suspended else "E", Substate.RERUN_FORCED if forced else Substate.RERUN
    )
    events.fire_for_job(server, "jobobit", job, "")
    if hosts := mom_stages.hosts_of(server, job, run):
        hosts.end(is_requeued=True)
    if run.is_discarded:
        server.log_job(job, _DISCARDED)
        server.log_job(job, "Job requeued, execution node  down")
    job.used, job.attributes["Exit_status"] = node_release.as_recorded(job, used), str(exit_status)
    accounting.ended(server, job, "R")
    job.used, job.attributes["Exit_status"] = {}, mark or str(exit_status)
    if was_suspended:
        del job.attributes["Exit_status"]
    _return_to_queue(server, job, run, is_rerun=exit_status == EXIT_RERUN and not mark)


def give_up(server: Server, job: Job, host: str) -> None:
    """Requeue a job whose MoM stayed down. One that cannot be rerun is deleted, with no E record."""
    run = job.run
    if run is None:
        return
    if hosts := mom_stages.hosts_of(server, job, run):
        hosts.lose_primary()
    _close_run(server, job, run, EXIT_NODE_FAILED, server.clock.steady)
    server.log_job(job, f"Exit_status={EXIT_NODE_FAILED}")
    if job.attributes.get("Rerunable") == "False":
        dependencies.on_end(server, job, ran=True)
        events.fire_for_job(server, "jobobit", job, "")
        reason = f"Job deleted, execution node {host} down"
        server.log_job(job, reason)
        accounting.write(server, "D", job.id, reason)
        _leave_nodes(server, job, run)
        job_states.retire(server, job, Substate.FAILED)
        return
    server.log_job(job, f"Job requeued, execution node {host} down")
    job.substate = Substate.RERUN
    events.fire_for_job(server, "jobobit", job, "")
    # The record has the status that MoM last reported, not the job's attribute.
    job.attributes["Exit_status"], job.used = "0", node_release.as_recorded(job, job.used)
    accounting.ended(server, job, "R")
    job.attributes["Exit_status"], job.used = str(EXIT_NODE_FAILED), {}
    _return_to_queue(server, job, run)


def _return_to_queue(server: Server, job: Job, run: Run, *, is_rerun: bool = False) -> None:
    dependencies.on_requeue(server, job)
    _leave_nodes(server, job, run)
    if run.release:
        job.resources = run.release.resources
    _queue_again(server, job, is_rerun=is_rerun)


def _forget_nodes(job: Job) -> None:
    for name in "exec_host", "exec_host2", "exec_vnode", "exec_vnode_orig", "jobdir":
        job.attributes.pop(name, None)


def _queue_again(server: Server, job: Job, *, is_rerun: bool = False) -> None:
    """A job that has run too often is held, but not after qrerun."""
    _forget_nodes(job)
    if job.parent and int(job.attributes.get("Execution_Time", 0)) > server.clock.now:
        raise NotModelledError(f"fakepbs does not model a subjob that a hook has deferred: {job.id}")
    if int(job.attributes["run_count"]) > _MAX_RUNS and not is_rerun:
        _hold(server, job, "job held, too many failed attempts to run")
        if job.parent and "s" not in job.parent.holds:
            _hold(server, job.parent, f"Job Array Held, too many failed attempts to run subjob {job.id}")
    job_states.update_state(server, job)
    if job.parent and job.parent.array:
        arrays.on_subjob_requeue(server, job, job.parent, job.parent.array)


def _hold(server: Server, job: Job, comment: str) -> None:
    job_states.set_holds(job, job.holds | {"s"})
    server.backlog.comment_on(job, comment)
    job_states.update_state(server, job)


def stop_processes(server: Server, job: Job, run: Run) -> None:
    if run.stopped_at is None:
        run.stopped_at = server.clock.steady
        replan(server, job)


def _count_stop(server: Server, run: Run) -> None:
    if run.stopped_at is not None:
        run.stopped_seconds += server.clock.steady - run.stopped_at
        run.stopped_at, run.changed = None, server.clock.steady


def continue_processes(server: Server, job: Job, run: Run) -> None:
    _count_stop(server, run)
    if run.status_when_continued:
        kill(server, job, run.status_when_continued)
    else:
        replan(server, job)


def suspend(server: Server, job: Job, run: Run, name: str = "suspend") -> None:
    job.set_timer(None)
    _count_stop(server, run)
    run.suspended_at = server.clock.steady
    job_states.set_state(server, job, "S", Substate.SUSPENDED)
    vnodes.vacate(server, job, run)
    vnodes.set_maintenance(server, job, run, is_on=name == "admin-suspend")
    accounting.suspended(server, job, run)
    if hosts := mom_stages.hosts_of(server, job, run):
        hosts.suspend(name)


def resume(server: Server, job: Job, run: Run) -> bool:
    """Resume the job at the scheduler's request. Returns False if a hook refuses."""
    is_resumed = try_to_resume(server, job, run, "resume")
    if not is_resumed:
        job.attributes["comment"] = _MOM_REFUSED
    return is_resumed


def try_to_resume(server: Server, job: Job, run: Run, name: str) -> bool:
    """Returns False if a hook refuses."""
    vnodes.assign(server, job, run)
    if (hosts := mom_stages.hosts_of(server, job, run)) and not hosts.resume(name):
        vnodes.take_back(server, job, run)
        return False
    now = server.clock.steady
    run.suspended_seconds += now - (now if run.suspended_at is None else run.suspended_at)
    run.suspended_at, run.changed = None, now
    job_states.set_state(server, job, "R", Substate.RUNNING)
    server.occupancy.begin(job, run.allocation, run.reservation)
    accounting.write(server, "r", job.id, "")
    continue_processes(server, job, run)
    return True
