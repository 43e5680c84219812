"""PBS's default scheduling: queues by priority, jobs first in first out, and any job that fits may start."""

import heapq
from dataclasses import dataclass
from functools import lru_cache

from fakepbs.api.contract import NotModelledError, Outcome
from fakepbs.cluster import access, lookup
from fakepbs.cluster.attributes import eligible_time, status
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.jobs import execution, limits
from fakepbs.cluster.scheduling import booking, placement, preemption
from fakepbs.cluster.scheduling.placement import FreePool
from fakepbs.cluster.state.backlog import Group
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import FOREVER_SECONDS, Allocation, Demand, Job, Node, Queue, Share, Substate
from fakepbs.cluster.state.server import Server
from fakepbs.rules import values
from fakepbs.rules.resources import Resource

_MOST_CPUS = 1_000_000


@dataclass(frozen=True, slots=True)
class Obstacle:
    reason: str
    stops_group: bool = True
    """Whether it also stops every other job of the same group."""
    is_permanent: bool = False
    needs_room: bool = False
    """Whether it lasts until resources are freed or the nodes change."""

    @property
    def comment(self) -> str:
        return f"{'Can Never Run' if self.is_permanent else 'Not Running'}: {self.reason}"


def cycle(server: Server) -> None:
    server.wants_cycle = False
    if not server.scheduler_is_up or not server.settings.is_on("scheduling"):
        return
    server.log_scheduler(LogClass.DEBUG, "Req", "", "Starting Scheduling Cycle")
    if server.reservations:
        booking.answer_requests(server)
    if server.pending:
        server.wants_cycle = True  # A reservation may be about to begin.
        return
    server.backlog.cycle += 1
    server.last_cycle = server.clock.steady
    if server.cycle_timer:
        server.cycle_timer.cancel()
    groups = list(server.backlog.groups.values())
    express = [group for group in groups if preemption.is_express(server, group.jobs[0])]
    _start_jobs(server, express)
    if _resume_jobs(server):
        ordinary = [group for group in groups if group.jobs and group not in express]
        _start_jobs(server, [group for group in ordinary if not server.backlog.is_still_blocked(group)])
    server.log_scheduler(LogClass.DEBUG, "Req", "", "Leaving Scheduling Cycle")


def _start_jobs(server: Server, groups: list[Group]) -> None:
    heads = [(_priority(group.jobs[0]), group) for group in groups]
    heapq.heapify(heads)
    view = _View(server)
    while heads:
        priority, group = heapq.heappop(heads)
        job = group.after(priority[-1] - 1)
        if job is None:
            continue
        if job.rank == priority[-1]:
            job = _consider(server, view, group, job)
        if job:
            heapq.heappush(heads, (_priority(job), server.backlog.groups.get(group.key, group)))


def _queue_priority(job: Job) -> int:
    return job.queue.settings.integer("Priority")


def _priority(job: Job) -> tuple[bool, int, int, int]:
    queue = job.queue
    return queue.reservation is None, -_queue_priority(job), queue.order, job.rank


def _consider(server: Server, view: "_View", group: Group, job: Job) -> Job | None:
    """Try to start a job, and return the next of its group that is worth trying."""
    found = view.find_place(job, group)
    if (
        isinstance(found, Obstacle)
        and preemption.is_express(server, job)
        and not _policy_obstacle(server, job)
    ):
        wants_cycle = server.wants_cycle
        if preemption.make_room(server, job, view.nodes_for(job.queue)):
            view.forget()
            found = view.find_place(job, group)
        # If a hook refuses the job, the others resume. Another cycle at once would suspend them again.
        server.wants_cycle = wants_cycle
    if not isinstance(found, Obstacle):
        try:
            _start(server, job, found, "Scheduler")
        except PbsError as error:
            # PBS would retry a refused subjob without end; here it waits for the next cycle.
            found = Obstacle(f"PBS Error: {error.text}", stops_group=False)
            server.ask_for_routine_cycle()  # The hook may accept the job later.
        else:
            view.forget()
            return job if job in server.backlog else group.after(job.rank)
    if not found.needs_room or found.comment != group.comment:
        server.log_scheduler(LogClass.SCHED, "Job", job.id, found.reason)
    if found.stops_group:
        if server.has_run_limits and eligible_time.blames_owner(found.comment) != eligible_time.blames_owner(
            group.comment
        ):
            for waiting in group.jobs:
                eligible_time.accrue(server, waiting)
        server.backlog.comment_from(job, found.comment, needs_room=found.needs_room)
        return None
    if job.state != "B":
        server.backlog.comment_on(job, found.comment)
    return group.after(job.rank)


def _start(server: Server, job: Job, allocation: Allocation, requestor: str) -> Outcome | None:
    eligible_time.accrue(server, job)
    if job.array and (index := job.array.next_index) is not None:
        job = lookup.subjob(job, job.array, index)
    refusal = execution.start(server, job, allocation, requestor)
    server.log_scheduler(LogClass.SCHED, "Job", job.id, "Job run")
    return refusal


def _resume_jobs(server: Server) -> bool:
    """Returns False if a hook refuses one. PBS then offers that job without end, and starts no other."""
    for job in list(server.awaiting_resumption):
        run = job.run
        if run and job.state == "S":
            spaces = (
                placement.free_inside(run.reservation)
                if run.reservation
                else placement.free_now(server.nodes.values())
            )
            if not placement.has_room_for(run.allocation, job.resources.place, spaces):
                continue
            if job.substate == Substate.PREEMPTED:
                execution.comment_on_start(job)
            if not execution.resume(server, job, run):
                # The pauses grow, or a test that lets days pass would spend minutes here.
                run.refused_resumptions += 1
                server.cycle_timer = server.clock.after(run.refused_resumptions, server.ask_for_cycle)
                return False
        del server.awaiting_resumption[job]
    return True


class _View:
    """What the scheduler has worked out about the nodes since it last started a job."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._pools: dict[Queue, FreePool] = {}
        self._nodes: dict[Queue, list[Node]] = {}

    def forget(self) -> None:
        self._pools.clear()

    def nodes_for(self, queue: Queue) -> list[Node]:
        """The nodes that are tied to the queue. If there are none, the nodes that are tied to no queue."""
        if queue not in self._nodes:
            every = self._server.nodes.values()
            own = [node for node in every if node.settings.plain.get("queue") == queue.name]
            self._nodes[queue] = own or [node for node in every if "queue" not in node.settings.plain]
        return self._nodes[queue]

    def _pool_for(self, queue: Queue) -> FreePool:
        if queue not in self._pools:
            reservation = queue.reservation
            spaces = (
                placement.free_inside(reservation)
                if reservation
                else placement.free_now(self.nodes_for(queue))
            )
            self._pools[queue] = FreePool(spaces)
        return self._pools[queue]

    def find_place(self, job: Job, group: Group | None) -> Allocation | Obstacle:
        """Find nodes, or the reason why not. For qrun `group` is None, and limits are not checked."""
        server = self._server
        obstacle = _policy_obstacle(server, job) if group else None
        if obstacle:
            return obstacle
        group = group or Group(None)
        wanted = group.demand = group.demand or placement.demand(server, job.resources)
        allocation = self._pool_for(job.queue).fit(wanted)
        if allocation is None:
            return self._explain(job, group, wanted)
        if job.queue.reservation or not server.reservations:
            _shrink(job, job.resources.seconds("max_walltime"))
            return allocation
        return self._avoid_reservations(job, wanted)

    def _avoid_reservations(self, job: Job, wanted: Demand) -> Allocation | Obstacle:
        server, now = self._server, self._server.clock.seconds
        least = job.resources.seconds("min_walltime")
        most = job.resources.seconds("walltime" if least is None else "max_walltime") or FOREVER_SECONDS
        spans = {most}
        if least is not None:
            starts = (one.start - now for each in server.reservations.values() for one in each.occurrences)
            spans.update(span for span in starts if least <= span < most)
        for span in sorted(spans, reverse=True):
            allocation = placement.fit(
                wanted, placement.free_between(server, self.nodes_for(job.queue), now, now + span)
            )
            if allocation:
                _shrink(job, span if span < FOREVER_SECONDS else None)
                return allocation
        return Obstacle("Job would conflict with reservation or top job", stops_group=False)

    def _explain(self, job: Job, group: Group, wanted: Demand) -> Obstacle:
        server = self._server
        if group.when_idle is None:
            idle = FreePool(placement.free_if_idle(self.nodes_for(job.queue)))
            group.when_idle = idle.totals, idle.fit(wanted) is not None
        capacity, never = group.when_idle[0], not group.when_idle[1]
        pool = self._pool_for(job.queue)
        left = capacity if never else pool.totals
        reason = placement.TOO_FEW_NODES if never else placement.NO_FREE_NODES
        if never or left.get("ncpus", 0) > 0 or pool.has_idle_room:
            for name, value in wanted.totals.items():
                if value > left.get(name, 0):
                    reason = _shortage(
                        "resource", server.resources[name], value, left.get(name, 0), capacity.get(name, 0)
                    )
                    break
        return Obstacle(reason, is_permanent=never, needs_room=True)


@lru_cache(maxsize=4096)
def _shortage(scope: str, resource: Resource, wanted: float, left: float, total: float) -> str:
    amounts = (resource.format_amount(one) for one in (wanted, left, total))
    return "Insufficient amount of {}: {} (R: {} A: {} T: {})".format(scope, resource.name, *amounts)


def _shrink(job: Job, seconds: int | None) -> None:
    """A shrink-to-fit job gets the longest walltime that fits."""
    if seconds is not None and "min_walltime" in job.resources.values:
        job.resources.values["walltime"] = values.format_duration(seconds)


def _policy_obstacle(server: Server, job: Job) -> Obstacle | None:
    if not job.queue.settings.is_on("started"):
        return Obstacle("Queue not started.")
    if job.queue.reservation and job.queue.reservation.current.has_lost_hosts:
        return Obstacle("Reservation is in an invalid state", is_permanent=True)
    if server.has_run_limits and (reason := limits.run_obstacle(server, job)):
        return Obstacle(reason)
    most = job.attributes.get("max_run_subjobs")
    if job.array and most and sum(subjob.state in "RT" for subjob in job.array.active) >= int(most):
        return Obstacle("Number of concurrent running subjobs limit reached.", stops_group=False)
    return _shared_resource_obstacle(server, job)


def _shared_resource_obstacle(server: Server, job: Job) -> Obstacle | None:
    """Check the job against the resources_available of its queue and of the server."""
    for scope, settings in ("queue", job.queue.settings), ("server", server.settings):
        for name, text in settings.group("resources_available").items():
            resource = server.resources[name]
            if name in server.scheduled_resources and name in job.resources.values and resource.is_summed:
                others = (other for other in server.running if scope == "server" or other.queue is job.queue)
                total, wanted = (
                    resource.amount(text),
                    resource.amount(job.resources.values[name]),
                )
                left = total - status.assigned_amounts(server, others).get(name, 0)
                if wanted > left:
                    reason = _shortage(f"{scope} resource", resource, wanted, left, total)
                    return Obstacle(reason, is_permanent=wanted > total)
    return None


def run_now(server: Server, job_id: str, user: str, where: str | None) -> None:
    """qrun. Vnodes named with -H are used even if that overfills them."""
    access.require_operator(server, user)
    for job in lookup.find_jobs(server, job_id):
        lookup.require_unfinished(job)
        if job.array or job.queue.routes:
            raise Code.INVALID_REQUEST.error()
        if job.run or job.is_over:
            raise Code.BAD_STATE.error()
        if where is None and not server.scheduler_is_up:
            raise Code.NO_SCHEDULER.error()
        if where is None:
            preemption.make_room(server, job, _View(server).nodes_for(job.queue), by_qrun=True)
        found = _View(server).find_place(job, None) if where is None else _named_vnodes(server, job, where)
        if isinstance(found, Obstacle):
            raise PbsError(Code.UNAVAILABLE.number, found.reason)
        refusal = _start(server, job, found, "Scheduler" if where is None else user)
        if refusal and where is not None:
            raise PbsError(execution.refusal_code(job, refusal), refusal.message)


def _named_vnodes(server: Server, job: Job, where: str) -> Allocation:
    """Read -H: `(a:ncpus=1)+(b:ncpus=2)`, or bare vnode names, which take the job's chunks in turn."""
    needs = [
        need.amounts for need in placement.demand(server, job.resources).needs for _ in range(need.count)
    ]
    allocation = []
    parts = where.split("+")
    for number in range(len(parts) if ":" in where else max(len(parts), len(needs))):
        name, *fields = parts[number % len(parts)].strip("()").split(":")
        if name not in server.nodes:
            raise Code.UNKNOWN_NODE.error()
        try:
            given = {
                key: server.resources[key].amount(text) for key, text in (one.split("=") for one in fields)
            }
        except (KeyError, ValueError):
            raise Code.BAD_VALUE.error() from None
        amounts = given or needs[number % len(needs)]
        if amounts.get("ncpus", 0) > _MOST_CPUS:
            raise NotModelledError(f"fakepbs models at most {_MOST_CPUS} cpus on a vnode")
        allocation.append([Share(server.nodes[name], amounts)])
    return allocation
