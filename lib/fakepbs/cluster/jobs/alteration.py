"""qalter, qhold and qrls."""

import time
from collections.abc import Mapping

from fakepbs.cluster import access, accounting, lookup
from fakepbs.cluster.attributes import job_attributes, resource_lists, status
from fakepbs.cluster.errors import Code
from fakepbs.cluster.hooks import events
from fakepbs.cluster.jobs import arrays, dependencies, execution, job_states, limits, queueing
from fakepbs.cluster.state.model import PREFIX, Job, ResourceList
from fakepbs.cluster.state.server import Server

_ALTERABLE_WHILE_RUNNING = ("cput", "walltime", "soft_walltime", "min_walltime", "max_walltime")


def alter(server: Server, job_id: str, sent: Mapping[str, str], user: str) -> None:
    """qalter. In `sent`, "" means unset. The hooks run before the job or the user has been checked."""
    server.log_request(11, user)
    changes, by_hook = events.filter_request(server, "modifyjob", user, sent, job_id)
    job = lookup.owned_whole_job(server, job_id, user)
    if not changes:
        return
    privileged = access.is_operator(server, user)
    for name in changes:
        _check_alterable(server, job, name, privileged=privileged or name in by_hook)
    plain, requested = resource_lists.split(changes)
    resources = (
        _altered_resources(server, job, requested, by_hook, privileged) if requested else job.resources
    )
    attributes = _altered_attributes(server, job, plain, by_hook, user)
    depend = dependencies.decode(server, attributes.pop("depend", ""), job.id)

    server.backlog.discard(job)
    resource_lists.fill_defaults(server, resources, job.queue)
    job.attributes, job.resources = attributes, resources
    job_states.touch(server, job)
    if "depend" in changes:
        dependencies.replace(server, job, depend)
    shown = status.of_job(server, job)
    accounting.altered(
        server, job, {name: shown.get(name) for name in sorted(changes, key=job_attributes.position)}
    )
    server.log_job(job, f"Job Modified at request of {server.at_host(user)}")
    if "Execution_Time" in changes:
        job_states.drop_past_execution_time(server, job)
    job_states.update_state(server, job)
    queueing.route_soon(server, job)
    if job.run and requested:
        server.wants_cycle = True  # Its new end may leave room before a reservation.
        job.run.changed = server.clock.steady
        if "walltime" in requested:
            job.run.lost_walltime = "walltime" not in resources.values
        execution.replan(server, job)


def _check_alterable(server: Server, job: Job, name: str, *, privileged: bool) -> None:
    resource = name.removeprefix(PREFIX) if name.startswith(PREFIX) else None
    if resource and resource not in server.resources:
        raise Code.UNKNOWN_RESOURCE.error(f" {name}")
    is_fixed = "r" not in job_attributes.flags(name) or (
        resource and resource not in _ALTERABLE_WHILE_RUNNING
    )
    if job.run and is_fixed and name.partition(".")[0] in job_attributes.FLAGS:
        raise Code.RUNNING.error(f" {name}")
    job_attributes.check_settable(name, privileged=privileged, submitting=False)


def _altered_resources(
    server: Server, job: Job, requested: Mapping[str, str], by_hook: set[str], privileged: bool
) -> ResourceList:
    resources = job.resources.copy()
    for name, text in requested.items():
        if text and server.resources[name].is_chunk_level and "select" not in job.resources.defaulted:
            raise Code.ONLY_IN_SELECT.error(f": {name}")
        resources.defaulted.discard(name)
        resources.values.pop(name, None)
    resources.values |= resource_lists.from_request(
        server, requested, privileged=privileged, set_by_hook=by_hook
    ).values
    if requested.get("select"):
        resource_lists.check_select(server, requested["select"])
        resource_lists.sum_chunks(server, resources, requested["select"])
    # PBS checks the limits before it fills in the defaults again, so unsetting a resource passes.
    if not privileged:
        if job.run and _raises_any(server, job.resources, resources, requested):
            raise Code.UNAUTHORIZED.error()
        resource_lists.check_limits(server, resources, job.queue)
        limits.check_queued(server, job, resources, job.queue)
    resource_lists.check_walltimes(resources, is_array=job.array is not None)
    resource_lists.refresh(server, resources, job.queue)
    return resources


def _raises_any(server: Server, old: ResourceList, new: ResourceList, names: Mapping[str, str]) -> bool:
    return any(
        resource_lists.exceeds(server.resources[name], new.values[name], old.values[name])
        for name in names
        if name in new.values and name in old.values
    )


def _altered_attributes(
    server: Server, job: Job, plain: Mapping[str, str], by_hook: set[str], user: str
) -> dict[str, str]:
    server.backlog.update_comment(job)
    merged = job.attributes | {name: job_attributes.decode(name, text) for name, text in plain.items()}
    attributes = {name: text for name, text in merged.items() if text}
    for name in plain.keys() & job_attributes.WHEN_UNSET.keys():
        attributes.setdefault(name, job_attributes.WHEN_UNSET[name])
    if "Hold_Types" in plain and "Hold_Types" not in by_hook:
        access.require_hold_rights(server, user, job.holds ^ set(attributes["Hold_Types"]))
    if "run_count" in plain.keys() - by_hook and int(attributes.get("run_count", 0)) < int(
        job.attributes.get("run_count", 0)
    ):
        access.require_operator(server, user)
    if "max_run_subjobs" in attributes and not job.array:
        raise Code.NOT_AN_ARRAY.error()
    if job.array and attributes.get("Rerunable") == "False":
        raise Code.BAD_VALUE.error()
    if plain.keys() & {"User_List", "group_list"}:
        attributes |= access.execution_identity(server, job.owner, attributes)
    return attributes


def hold(server: Server, job_id: str, holds: str, user: str) -> None:
    job = lookup.owned_whole_job(server, job_id, user)
    access.require_hold_rights(server, user, set(holds))
    job_states.set_holds(job, job.holds | set(holds))
    server.log_job(job, f"Holds {holds} set at request of {server.at_host(user)}")
    if job.run:  # A waiting job's mtime is renewed only if its state changes.
        job_states.touch(server, job)
    job_states.update_state(server, job)
    job.attributes["comment"] = f"Job held by {user} on {time.ctime(server.clock.now)}"


def release(server: Server, job_id: str, holds: str, user: str) -> None:
    job = lookup.owned_whole_job(server, job_id, user)
    access.require_hold_rights(server, user, set(holds))
    job_states.set_holds(job, job.holds - set(holds))
    if not job.holds:
        server.backlog.update_comment(job)
        job.attributes.pop("comment", None)
        if job.array and "stime" in job.attributes:
            job.attributes["comment"] = arrays.began_comment(job)
    for subjob in job.array.subjobs.values() if job.array else ():
        if subjob.state == "H":
            job_states.set_holds(subjob, subjob.holds - set(holds))
            job_states.update_state(server, subjob)
    server.log_job(job, f"Holds {holds} released at request of {server.at_host(user)}")
    job_states.update_state(server, job)
    queueing.route_soon(server, job)
