"""PBS's default preemption: a job in an express queue, or one given to qrun, suspends others."""

from collections.abc import Collection

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster.jobs import execution
from fakepbs.cluster.scheduling import placement
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Job, Node, Substate
from fakepbs.cluster.state.server import Server


def is_express(server: Server, job: Job) -> bool:
    threshold = server.scheduler_settings.integer("preempt_queue_prio", 150)
    return job.queue.settings.integer("Priority") >= threshold


def make_room(server: Server, job: Job, candidates: list[Node], *, by_qrun: bool = False) -> list[Job]:
    """Suspend the newest jobs until this one fits, and return them. Suspend none if it cannot fit."""
    others = [
        other
        for other in reversed(server.running)
        if other.state == "R"
        and not other.queue.reservation
        and other.parent is not (job.parent or job)
        and (by_qrun or not is_express(server, other))
    ]
    wanted = placement.demand(server, job.resources)

    def fits(without: Collection[Job]) -> bool:
        return placement.fit(wanted, placement.free_without(candidates, without)) is not None

    if not others or job.queue.reservation or fits([]) or not fits(others):
        return []
    if server.reservations:
        raise NotModelledError(f"fakepbs does not model preemption beside reservations, as {job.id} needs")
    victims = list(others)
    for other in reversed(others):
        if fits(rest := [one for one in victims if one is not other]):
            victims = rest
    for victim in victims:
        _suspend(server, victim)
    return victims


def _suspend(server: Server, job: Job) -> None:
    if job.run:
        server.log_job(job, f"job signaled with suspend by {server.at_host('Scheduler')}")
        execution.suspend(server, job, job.run)
        job.substate, job.attributes["comment"] = (
            Substate.PREEMPTED,
            f"Not Running: {placement.NO_FREE_NODES}",
        )
        server.log_scheduler(LogClass.SCHED, "Job", job.id, "Job preempted by suspension")
        server.awaiting_resumption[job] = None
