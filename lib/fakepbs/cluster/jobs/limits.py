"""Limits on how much a user, a group, a project or everyone may have queued or running."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.state.model import Job, Queue, ResourceList
from fakepbs.cluster.state.server import Server
from fakepbs.cluster.state.settings import Settings, parse_limits

_ENTITIES = {"u": ("user", "euser"), "g": ("group", "egroup"), "p": ("project", "project")}
_OLD_RUN_LIMITS = {
    "max_running": "o:PBS_ALL",
    "max_user_run": "u:PBS_GENERIC",
    "max_group_run": "g:PBS_GENERIC",
}


@dataclass(frozen=True, slots=True)
class _Breach:
    entity: str
    """Whom the limit is for: "user", "group", "project", or "" for the overall limit."""
    name: str
    """The name of the user, group or project if the limit is their own, or "" if it is generic."""
    resource: str | None


def _limits(settings: Settings, name: str) -> Iterator[tuple[str | None, str]]:
    if name in settings.plain:
        yield None, settings.plain[name]
    yield from settings.group(f"{name}_res").items()
    if name == "max_run":
        yield from (
            (None, f"[{who}={settings.plain[old]}]")
            for old, who in _OLD_RUN_LIMITS.items()
            if old in settings.plain
        )
        for old, who in ("max_user_res", "u:PBS_GENERIC"), ("max_group_res", "g:PBS_GENERIC"):
            yield from ((resource, f"[{who}={most}]") for resource, most in settings.group(old).items())


def any_run_limits(server: Server) -> bool:
    every = [server.settings, *(queue.settings for queue in server.queues.values())]
    return any(next(_limits(settings, "max_run"), None) for settings in every)


def _counted_amount(
    server: Server, job: Job, given: Mapping[str, str], resource: str | None, limit: str
) -> float:
    count = 1
    if job.array and limit != "max_run":
        count = len(job.array.queued) + (len(job.array.active) if limit == "max_queued" else 0)
    if resource is None:
        return count
    return count * server.resources[resource].amount(given[resource]) if resource in given else 0


def _breach(
    server: Server, settings: Settings, name: str, job: Job, resources: ResourceList, others: Collection[Job]
) -> _Breach | None:
    for resource, text in _limits(settings, name):
        limits = parse_limits(text)
        for kind, (entity, attribute) in ({"o": ("", "server")} | _ENTITIES).items():
            who = job.attributes[attribute]
            own = limits.get((kind, who)) if entity else None
            limit = own or limits.get((kind, "PBS_GENERIC" if entity else "PBS_ALL"))
            if limit is None:
                continue
            used = _counted_amount(server, job, resources.values, resource, name) + sum(
                _counted_amount(server, other, other.resources.values, resource, name)
                for other in others
                if other is not job and other.attributes[attribute] == who
            )
            if used > (server.resources[resource].amount(limit) if resource else int(limit)):
                return _Breach(entity, who if own else "", resource)
    return None


def check_queued(server: Server, job: Job, resources: ResourceList, queue: Queue) -> None:
    """Refuse a job that would pass max_queued or queued_jobs_threshold, of the queue or the server."""
    for settings, queues in (queue.settings, [queue]), (server.settings, server.queues.values()):
        for name in "max_queued", "queued_jobs_threshold":
            if not next(_limits(settings, name), None):
                continue
            counted = [
                one for each in queues for one in each.jobs.values() if name == "max_queued" or not one.run
            ]
            breach = _breach(server, settings, name, job, resources, counted)
            if breach:
                raise _refusal(breach, queue.name if settings is queue.settings else None, name)


def _refusal(breach: _Breach, queue: str | None, limit: str) -> PbsError:
    where = f"queue {queue}" if queue else "complex"
    state = "" if limit == "max_queued" else " in 'Q' state"
    if breach.resource:
        whose = (
            f"{breach.entity} {breach.name}'s " if breach.name else breach.entity and f"per-{breach.entity} "
        )
        suffix = state and f" for jobs{state}"
        return Code.TOO_MANY_RESOURCES.error(
            f"would exceed {whose}limit on resource {breach.resource} in {where}{suffix}"
        )
    if breach.entity and not breach.name:
        suffix = state and f" of jobs{state}"
        scope = "queue generic" if queue and breach.entity == "user" else where
        return Code.TOO_MANY_JOBS.error(f"would exceed {scope}'s per-{breach.entity} limit{suffix}")
    whose = f" for {breach.entity} {breach.name}" if breach.name else ""
    return Code.TOO_MANY_JOBS.error(f"Maximum number of jobs{state}{whose} already in {where}")


def run_obstacle(server: Server, job: Job) -> str | None:
    """The scheduler's reason, if starting the job would pass a run limit."""
    running = [other for other in server.running if other.state == "R"]
    in_queue = [other for other in running if other.queue is job.queue]
    for settings, others, queue in (
        (server.settings, running, ""),
        (job.queue.settings, in_queue, job.queue.name),
    ):
        breach = _breach(server, settings, "max_run", job, job.resources, others)
        if breach is None:
            continue
        where = f"queue {queue}" if queue else "server"
        scope = f"Queue {queue}" if queue else "Server"
        if breach.resource:
            whose = f"{breach.entity} {breach.name}" if breach.name else f"per-{breach.entity}"
            return f"{scope} {whose if breach.entity else 'job'} limit reached on resource {breach.resource}"
        if breach.name:
            return f"{scope} job limit reached for {breach.entity} {breach.name}"
        if breach.entity:
            return f"{breach.entity.title()} has reached {where} running job limit."
        return f"{scope} job limit has been reached."
    return None
