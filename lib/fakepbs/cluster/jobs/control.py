"""qdel, qrerun and qsig."""

import signal

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster import access, accounting, lookup
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.hooks import events
from fakepbs.cluster.jobs import arrays, dependencies, execution, job_states, mom_stages
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Array, Job, Run, Substate
from fakepbs.cluster.state.server import Server

_HOOK_REJECTED = 15169
_FROM_TERMINALS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_HARMLESS_SIGNALS = (0, signal.SIGCHLD, signal.SIGURG, signal.SIGWINCH, *_FROM_TERMINALS)


def delete(server: Server, job_id: str, user: str, *, forced: bool, with_history: bool) -> None:
    found = lookup.find_jobs(server, job_id)
    job = found[0]
    if job.state == "F" and not with_history and len(found) == 1:
        raise Code.FINISHED.error()
    if job.state == "M" and not with_history:
        raise Code.UNKNOWN_JOB.error()
    access.require_owner(server, user, job.owner)
    server.log_job(job, "delete job request received", LogClass.DEBUG)
    if job.parent and job.is_over and len(found) == 1:
        raise Code.FINISHED_SUBJOB.error()
    for one in found:
        if not one.is_over:
            # When a range is deleted, its queued subjobs get no accounting record.
            if one.parent and one.parent.array and not one.run and len(found) > 1:
                _drop_subjob(server, one, one.parent, one.parent.array)
            else:
                remove(server, one, user, forced=forced)
    if with_history and not job.parent:
        server.pending.append(lambda: _erase_history(server, job))


def _erase_history(server: Server, job: Job) -> None:
    if job in server.history:
        server.log_job(job, "Also deleted job history", LogClass.DEBUG)
        server.history.remove(job)
        job_states.forget(server, job)


def remove(server: Server, job: Job, user: str, *, forced: bool = False) -> None:
    """Delete an unfinished job, array or subjob."""
    running = sorted(job.array.active, key=lambda one: one.index) if job.array else [job] if job.run else []
    if not forced and not all(job_states.is_reachable(server, one) for one in running):
        if job.array:
            accounting.requested(server, "D", job.id, user)
        raise Code.NO_MOM.error()
    job.deleted_by = user
    server.log_job(job, f"Job to be deleted at request of {server.at_host(user)}")
    if job.run and not forced:
        _ask_to_terminate(server, job, job.run, user)
    elif job.run and not access.is_operator(server, user):
        _note_terminator(server, job, user)
    if job.array:
        _clear_idle_subjobs(server, job, job.array, user)
    accounting.requested(server, "D", job.id, user)
    if job.array:
        _remove_subjobs(server, job, job.array, running, user)
    elif job.run:
        server.log_job(job, "Job sent signal TermJob on delete")
        if forced or job.state == "S":
            _deliver(server, job, job.run, signal.SIGKILL)
        else:
            _terminate(server, job, job.run)
    elif job.parent and job.parent.array:
        _drop_subjob(server, job, job.parent, job.parent.array)
    else:
        dependencies.discard(server, job, Substate.TERMINATED)


def _terminate(server: Server, job: Job, run: Run) -> None:
    """SIGTERM, and SIGKILL after the queue's kill_delay. A job that is not launched yet misses them."""
    if job.substate == Substate.PRERUN:
        run.missed_termination = True
        return
    _deliver(server, job, run, signal.SIGTERM)
    if not run.ending:
        seconds = int(job.attributes["job_kill_delay"])
        server.clock.after(seconds, lambda: _deliver(server, job, run, signal.SIGKILL))


def _deliver(server: Server, job: Job, run: Run, number: int) -> None:
    exit_status = 0 if job.substate == Substate.PRERUN else execution.EXIT_BY_SIGNAL + number
    if number in _HARMLESS_SIGNALS or job.run is not run:
        return
    if number == signal.SIGSTOP:
        execution.stop_processes(server, job, run)
    elif number == signal.SIGCONT:
        execution.continue_processes(server, job, run)
    elif run.stopped_at is None or number == signal.SIGKILL:
        execution.kill(server, job, exit_status)
    else:
        run.status_when_continued = run.status_when_continued or exit_status


def _note_terminator(server: Server, job: Job, user: str) -> None:
    if "comment" in job.attributes and " and terminated" not in job.attributes["comment"]:
        job.attributes["comment"] += f" and terminated by {server.at_host(user)}"


def _ask_to_terminate(server: Server, job: Job, run: Run, user: str) -> None:
    """If a preterm hook refuses, the job runs on, although it will end as one that was deleted."""
    _note_terminator(server, job, user)
    hosts = mom_stages.hosts_of(server, job, run)
    if hosts and not run.ending and hosts.terminate():
        raise PbsError(_HOOK_REJECTED, "hook rejected request")


def _drop_subjob(server: Server, job: Job, parent: Job, array: Array) -> None:
    arrays.drop_queued(server, parent, array, job.index)
    arrays.finish_if_done(server, parent, array)


def _clear_idle_subjobs(server: Server, parent: Job, array: Array, user: str) -> None:
    for subjob in list(array.subjobs.values()):
        if subjob.is_over:
            job_states.forget(server, subjob)
        elif subjob.state == "H":
            accounting.requested(server, "D", subjob.id, user)
            arrays.end_held(server, subjob, parent, array)


def _remove_subjobs(server: Server, parent: Job, array: Array, running: list[Job], user: str) -> None:
    for index in reversed(array.queued):
        arrays.drop_queued(server, parent, array, index)
    for subjob in running:
        remove(server, subjob, user, forced=not job_states.is_reachable(server, subjob))
    arrays.finish_if_done(server, parent, array)


def _running(found: list[Job]) -> list[Job]:
    """The running jobs among those found. For an array, they are its running subjobs."""
    job = found[0]
    if job.array and job.state == "B":
        return sorted(job.array.active, key=lambda one: one.index)
    running = [one for one in found if one.run]
    if not running:
        raise Code.BAD_STATE.error()
    return running


def rerun(server: Server, job_id: str, user: str, *, forced: bool) -> None:
    found = lookup.owned_jobs(server, job_id, user)
    access.require_operator(server, user)
    first = found[0]
    if first.attributes.get("Rerunable") == "False" and not forced:
        raise Code.NOT_RERUNNABLE.error()
    if first.state == "S" and not forced:
        raise Code.BAD_STATE.error()
    running = _running(found)
    if first.array:
        _rerun_finished_subjobs(server, first, first.array)
    for job in running:
        if not forced and not job_states.is_reachable(server, job):
            raise Code.NO_MOM.error()
        if not forced and job.substate == Substate.PRERUN:
            raise NotModelledError(f"fakepbs does not model qrerun of a job that awaits its launch: {job.id}")
        server.log_job(job, "Job Rerun")
        execution.requeue(server, job, forced=forced)


def _rerun_finished_subjobs(server: Server, parent: Job, array: Array) -> None:
    """Rerunning an array repeats all of it. A subjob in the history has its last run logged again, as R."""
    array.deleted = 0
    for job in [lookup.subjob(parent, array, index) for index in array.indices]:
        if job.is_over:
            if job.index in array.subjobs:
                events.fire_for_job(server, "jobobit", job, "")
                accounting.ended(server, job, "R")
                job.state = "Q"
            arrays.on_subjob_requeue(server, job, parent, array)


def send_signal(server: Server, job_id: str, name: str, user: str) -> None:
    """qsig. A simulated job catches no signal, so any signal that would end a process ends the job."""
    found = lookup.owned_jobs(server, job_id, user)
    is_suspension = name.removeprefix("admin-") in ("suspend", "resume")
    if is_suspension:
        access.require_operator(server, user)
    for job in _running(found):
        server.log_job(job, "signal job request received", LogClass.DEBUG)
        if not job.run or not job_states.is_reachable(server, job):
            raise Code.NO_MOM.error()
        if is_suspension:
            (_suspend if name.endswith("suspend") else _resume)(server, job, job.run, name)
            continue
        number = _signal_number(name)
        if job.substate != Substate.RUNNING and number != signal.SIGKILL:
            raise Code.BAD_STATE.error()
        _deliver(server, job, job.run, number)


def _suspend(server: Server, job: Job, run: Run, name: str) -> None:
    if job.substate != Substate.RUNNING:
        raise Code.BAD_STATE.error()
    if mom_stages.Hosts(server, job, run).has_lost_sisters:
        raise PbsError(Code.SYSTEM.number, f"Server@{server.name}: System error: Success")
    execution.suspend(server, job, run, name)


def _resume(server: Server, job: Job, run: Run, name: str) -> None:
    """`resume` leaves it to the scheduler, and `admin-resume` does not ask whether there is room."""
    if vnodes.is_in_maintenance(job, run) != (name == "admin-resume"):
        raise Code.WRONG_RESUME.error()
    if job.state != "S":
        raise Code.BAD_STATE.error()
    if name == "resume":
        job.substate = Substate.RESUMING
        server.awaiting_resumption[job] = None
        server.wants_cycle = True
    else:
        is_resumed = execution.try_to_resume(server, job, run, name)
        vnodes.set_maintenance(server, job, run, is_on=False)  # Even if a hook has refused.
        if not is_resumed:
            raise Code.MOM_REFUSED.error()


def _signal_number(name: str) -> int:
    known = signal.Signals.__members__.get("SIG" + name.removeprefix("SIG"))
    number = int(name) if name.isdigit() else 0 if name in ("NULL", "SIGNULL") else known
    if number is None:
        raise Code.UNKNOWN_SIGNAL.error()
    return number
