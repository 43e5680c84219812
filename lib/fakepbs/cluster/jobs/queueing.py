"""How a job enters a queue: by submission, by routing or by qmove."""

from fakepbs.api.contract import HookRequest, NotModelledError
from fakepbs.cluster import access, accounting, lookup
from fakepbs.cluster.attributes import resource_lists
from fakepbs.cluster.errors import WORTH_RETRYING, Code, PbsError
from fakepbs.cluster.hooks import events
from fakepbs.cluster.jobs import departures, dependencies, hook_changes, job_states, limits
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Job, Queue, ResourceList
from fakepbs.cluster.state.server import Server

_RETRY_SECONDS = 30


def destination_queue(server: Server, destination: str) -> Queue:
    name, _, host = destination.partition("@")
    if host not in ("", server.name):
        raise NotModelledError(f"{server.name} cannot reach the server {host}: join them with add_peer()")
    name = name or server.settings.plain.get("default_queue", "")
    if not name:
        raise Code.NO_DEFAULT_QUEUE.error()
    return lookup.find_queue(server, name)


def admit(server: Server, job: Job, queue: Queue, *, routed: bool = False) -> ResourceList:
    """Check that the queue takes the job, and return the resources that it would have there."""
    settings = queue.settings
    if not settings.is_on("enabled"):
        raise Code.QUEUE_DISABLED.error()
    if "max_queuable" in settings.plain and len(queue.jobs) >= settings.integer("max_queuable"):
        raise Code.QUEUE_FULL.error()
    if job.array and len(job.array.indices) > settings.integer("max_array_size", len(job.array.indices)):
        raise Code.ARRAY_TOO_BIG.error()
    if settings.is_on("from_route_only") and not routed:
        raise Code.QUEUE_DENIED.error()
    return check_entry(server, job, queue)


def check_entry(server: Server, job: Job, queue: Queue) -> ResourceList:
    """The part of `admit` that is about the job: access lists and limits."""
    settings = queue.settings
    if not access.admits_host(server, settings, job.attributes["Submit_Host"]):
        raise Code.BAD_HOST.error()
    groups = server.users[job.attributes["euser"]].groups
    if not access.admits(server, settings, "acl_user", job.owner) or not access.admits(
        server, settings, "acl_group", *groups
    ):
        raise Code.UNAUTHORIZED.error()
    resources = resources_in(server, job, queue)
    limits.check_queued(server, job, resources, queue)
    resource_lists.check_limits(server, resources, queue)
    return resources


def resources_in(server: Server, job: Job, queue: Queue) -> ResourceList:
    if not queue.routes and job.unknown_resources:
        raise Code.UNKNOWN_RESOURCE.error()
    return resource_lists.for_queue(server, job.resources, queue)


def change_queue(server: Server, job: Job, queue: Queue, resources: ResourceList) -> None:
    server.backlog.discard(job)
    if job.id in job.queue.jobs:
        job.queue.remove(job)
        server.log_job(job, f"dequeuing from {job.queue.name}, state {job.state}", LogClass.DEBUG2)
    job.queue, job.resources = queue, resources
    queue.jobs[job.id] = server.jobs[job.id] = job
    job.attributes["qtime"] = str(server.clock.seconds)
    job_states.touch(server, job)


def announce(server: Server, job: Job) -> None:
    hops = job.attributes["hop_count"]
    server.log_job(job, f"enqueuing into {job.queue.name}, state {job.state} hop {hops}", LogClass.DEBUG2)
    hook_changes.after_queueing(server, job)


def enqueue(server: Server, job: Job, queue: Queue, resources: ResourceList) -> None:
    change_queue(server, job, queue, resources)
    job.rank, job.submitted_to = server.take_rank(), queue.reservation
    if queue.reservation and not job.run:
        job.attributes["reserve_ID"] = queue.reservation.id
    if job.depend and not queue.routes and not job.run:
        dependencies.hold_if_waiting(server, job)
        server.pending.append(lambda: dependencies.register(server, job))
    else:
        job_states.update_state(server, job)
    announce(server, job)
    accounting.queued(server, job)


def log_arrival(server: Server, job: Job, requestor: str) -> None:
    server.log_job(
        job,
        f"Job Queued at request of {server.at_host(requestor)}, owner = {job.attributes['Job_Owner']}, "
        f"job name = {job.attributes['Job_Name']}, queue = {job.queue.name}",
    )


def route(server: Server, job: Job, *, is_new: bool = False) -> None:
    """Pass a job on until it is in an execution queue or must wait. Raises if no destination can take it."""
    visited = set()
    while job.queue.routes and job.queue not in visited and _may_leave(job):
        visited.add(job.queue)
        if not _route_once(server, job, is_new):
            break
    if job.queue.routes and not job.is_over:
        seconds = job.queue.settings.integer("route_retry_time", _RETRY_SECONDS)
        if job.state == "W" or _may_leave(job):
            due = server.clock.now + max(seconds, 1)
            job.set_route_timer(server.clock.at(due, lambda: retry_route(server, job)))


def _may_leave(job: Job) -> bool:
    needs = {"Q": "started", "H": "route_held_jobs", "W": "route_waiting_jobs"}.get(job.state)
    return needs is not None and job.queue.settings.is_on("started") and job.queue.settings.is_on(needs)


def _route_once(server: Server, job: Job, is_new: bool) -> bool:
    names = [name for name in job.queue.settings.as_list("route_destinations") if name not in job.refused_by]
    for name in names:
        peer = departures.peer_of(server, name)
        if peer and is_new:  # qsub does not wait for another server's answer.
            route_soon(server, job)
            return False
        try:
            if peer:
                departures.send(server, job, peer, name)
            else:
                queue = destination_queue(server, name)
                enqueue(server, job, queue, admit(server, job, queue, routed=True))
        except PbsError as error:
            if not error.matches(Code.HOOK, *WORTH_RETRYING):
                job.refused_by.add(name)
        else:
            return True
    if job.refused_by.issuperset(names):
        server.log_job(job, Code.NO_ROUTE.text)
        raise Code.NO_ROUTE.error()
    return False


def retry_route(server: Server, job: Job) -> None:
    try:
        route(server, job)
    except PbsError as error:
        dependencies.abort(server, job, error.text)


def route_soon(server: Server, job: Job) -> None:
    if job.queue.routes:
        server.pending.append(lambda: retry_route(server, job))


def move(server: Server, job_id: str, destination: str, user: str) -> None:
    """qmove. When a manager moves a job, the queue's limits and access lists are not checked."""
    if events.is_hooked(server, "movejob"):
        request = HookRequest("movejob", user, server.client_host)
        if known := server.jobs.get(job_id):
            moved = events.for_hooks(server, known, queue=destination)
            request = HookRequest("movejob", user, server.client_host, job=moved, src_queue=known.queue.name)
        events.require_accepted(events.fire(server, request))
    job = lookup.owned_whole_job(server, job_id, user)
    if job.state not in "QHW":
        raise Code.BAD_STATE.error()
    if job.array and job.array.active:
        raise Code.INVALID_REQUEST.error()
    if peer := departures.peer_of(server, destination):
        try:
            departures.send(server, job, peer, destination, user)
        except PbsError:
            server.log_job(job, Code.NO_ROUTE.text)
            raise Code.NO_ROUTE.error() from None
        return
    queue = destination_queue(server, destination)
    if access.is_manager(server, user):
        resources = resources_in(server, job, queue)
    else:
        resources = admit(server, job, queue)
    enqueue(server, job, queue, resources)
    server.log_job(job, f"Job moved to {destination} at request of {server.at_host(user)}")
    route_soon(server, job)
