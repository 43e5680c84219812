"""Job dependencies. A dependent job has hold `s`; each job that it waits for lists it under `before...`."""

import re

from fakepbs.cluster import accounting, lookup
from fakepbs.cluster.errors import Code
from fakepbs.cluster.jobs import job_states
from fakepbs.cluster.state.model import Job, Substate
from fakepbs.cluster.state.server import Server

Depend = dict[str, list[str]]
_ID = re.compile(r"\d+(\[\])?(\.[\w.-]+)?(@[\w.-]+)?", re.ASCII)
"""The id of a job or an array. A dependency cannot name a subjob."""
_CONDITIONS = ("", "ok", "notok", "any")
_AFTER = tuple("after" + condition for condition in _CONDITIONS)
_BEFORE = tuple("before" + condition for condition in _CONDITIONS)
_OPPOSITE = dict(zip(_AFTER + _BEFORE, _BEFORE + _AFTER, strict=True))


def parse(server: Server, text: str) -> Depend:
    """Raises ValueError for bad syntax."""
    depend: Depend = {}
    for part in text.split(","):
        kind, *ids = part.strip().split(":")
        if kind == "on" and len(ids) == 1 and ids[0].isdecimal():
            depend[kind] = ids
        elif kind in (*_OPPOSITE, "runone") and ids and all(_ID.fullmatch(one) for one in ids):
            depend.setdefault(kind, []).extend(lookup.full_id(server, one) for one in ids)
        else:
            raise ValueError(text)
    return depend


def decode(server: Server, text: str, job_id: str) -> Depend:
    if re.search(r"(?<!\bon):\d+(\[\])?(?=[:,]|$)", text):
        raise Code.BAD_VALUE.error(" depend")  # The client should have added the server's name.
    try:
        depend = parse(server, text) if text else {}
    except ValueError:
        raise Code.BAD_VALUE.error(" depend") from None
    for kind, ids in depend.items():
        if kind != "on" and job_id in ids:
            raise Code.INVALID_REQUEST.error()
    return depend


def hold_if_waiting(server: Server, job: Job) -> None:
    if any(kind in job.depend for kind in (*_AFTER, "on")):
        job_states.set_holds(job, job.holds | {"s"})
        job.substate = Substate.DEPENDENT
    elif job.substate == Substate.DEPENDENT:
        job_states.set_holds(job, job.holds - {"s"})
        job.substate = Substate.HELD
    job_states.update_state(server, job)


def register(server: Server, job: Job) -> None:
    """Register with each job in `job.depend`. If one is unknown or ended the wrong way, abort `job`."""
    for kind, ids in list(job.depend.items()):
        for other_id in list(ids) if kind != "on" else ():
            if not job.is_over:
                _register_with(server, job, kind, other_id)


def _register_with(server: Server, job: Job, kind: str, other_id: str) -> None:
    other = server.jobs.get(other_id)
    if other is None:
        _reject(server, job, other_id, Code.UNKNOWN_JOB)
    elif kind == "runone":
        _join_runone_group(server, job, other)
    elif other.is_over:
        # Only the exit status counts here, so a job that was deleted while queued has succeeded.
        if kind in _AFTER and _is_met(kind, succeeded=other.attributes.get("Exit_status", "0") == "0"):
            server.log_job(job, f"{other_id} Job has finished, dependency satisfied")
            _release(server, job, kind, other_id)
        else:
            _reject(server, job, other_id, Code.FINISHED_DEPENDENCY)
    elif kind == "after" and (other.run or other.state == "B"):
        _release(server, job, kind, other_id)
    elif job.id not in other.depend.get(_OPPOSITE[kind], ()):
        if kind in _BEFORE and not _take_one(other):
            _reject(server, job, other_id, Code.BAD_DEPENDENCY)
            return
        other.depend.setdefault(_OPPOSITE[kind], []).append(job.id)


def _runone_group(server: Server, job: Job) -> list[Job]:
    """The other unfinished jobs in this job's `runone` group. Only one job of a group may run."""
    named = (server.jobs.get(other_id) for other_id in job.depend.get("runone", ()))
    return [other for other in named if other and other is not job and not other.is_over]


def _join_runone_group(server: Server, job: Job, other: Job) -> None:
    for member in [] if other.is_over else [other, *_runone_group(server, other)]:
        for one, partner in (job, member), (member, job):
            if partner.id not in one.depend.setdefault("runone", []):
                one.depend["runone"].append(partner.id)
        if member.run or member.state == "B":
            _hold_runone_group(server, member)


def _hold_runone_group(server: Server, job: Job) -> None:
    for other in _runone_group(server, job):
        job_states.set_holds(other, other.holds | {"s"})
        job_states.update_state(server, other)


def on_requeue(server: Server, job: Job) -> None:
    for other in _runone_group(server, job):
        job_states.set_holds(other, other.holds - {"s"})
        hold_if_waiting(server, other)


def _take_one(job: Job) -> bool:
    """Count down the job's `on`, which says how many jobs may name it in `before`. False if none is left."""
    if "on" not in job.depend:
        return False
    left = int(job.depend.pop("on")[0]) - 1
    if left > 0:
        job.depend = {"on": [str(left)], **job.depend}
    return True


def _reject(server: Server, job: Job, other_id: str, code: Code) -> None:
    if code is Code.FINISHED_DEPENDENCY:
        server.log_job(job, f"{other_id} {code.text}")
    else:
        server.log_job(job, f"Dependency request for job rejected by {other_id}")
    abort(server, job, f" {code.text}")


def replace(server: Server, job: Job, depend: Depend) -> None:
    for kind in _AFTER:
        for other_id in job.depend.get(kind, ()):
            if other_id in server.jobs and other_id not in depend.get(kind, ()):
                _remove(server.jobs[other_id], _OPPOSITE[kind], job.id)
    job.depend = depend
    if not job.queue.routes:
        hold_if_waiting(server, job)
        server.pending.append(lambda: register(server, job))


def _remove(job: Job, kind: str, other_id: str) -> bool:
    if other_id not in job.depend.get(kind, ()):
        return False
    job.depend[kind].remove(other_id)
    if not job.depend[kind]:
        del job.depend[kind]
    return True


def _release(server: Server, job: Job, kind: str, other_id: str) -> None:
    if _remove(job, kind, other_id) and not job.is_over:
        server.log_job(job, f"Dependency on job {other_id} released.")
        hold_if_waiting(server, job)


def _is_met(kind: str, *, succeeded: bool) -> bool:
    return {"afterok": succeeded, "afternotok": not succeeded}.get(kind, True)


def on_start(server: Server, job: Job) -> None:
    _hold_runone_group(server, job)
    for other_id in job.depend.get("before", ()):
        if other_id in server.jobs:
            _release(server, server.jobs[other_id], "after", job.id)


def on_end(server: Server, job: Job, *, ran: bool) -> None:
    """Release or delete the jobs that wait for `job`."""
    succeeded = job.attributes.get("Exit_status") == "0" and not job.deleted_by
    for partner in _runone_group(server, job) if ran else ():
        if not partner.run:
            abort(server, partner, f"Job deleted as result of dependency on job {job.id}")
    for before in _BEFORE:
        kind = _OPPOSITE[before]
        for other_id in list(job.depend.get(before, ())):
            other = server.jobs.get(other_id)
            if other and job.id not in other.depend.get(kind, ()):
                continue
            if other and ran and kind != "after" and _is_met(kind, succeeded=succeeded):
                _release(server, other, kind, job.id)
            elif other and not other.is_over and not other.run:
                abort(server, other, f"Job deleted as result of dependency on job {job.id}")


def abort(server: Server, job: Job, reason: str) -> None:
    """The server deletes a job that has not started."""
    accounting.write(server, "A", job.id, reason)
    server.log_job(job, reason)
    discard(server, job, Substate.FINISHED)


def discard(server: Server, job: Job, outcome: Substate) -> None:
    """End a job that has not started. If it was itself waiting for a job, its dependents end too."""
    if job.substate == Substate.DEPENDENT:
        # Queued instead of called, because a chain of dependent jobs can be too long for recursion.
        server.pending.append(lambda: on_end(server, job, ran=False))
    for other in _runone_group(server, job) if outcome == Substate.TERMINATED else ():
        _remove(other, "runone", job.id)
    job_states.retire(server, job, outcome)
