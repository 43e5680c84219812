"""Each object's attributes as flat text, in PBS's order: what the commands print and hooks read."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from fakepbs.cluster.attributes import eligible_time, job_attributes
from fakepbs.cluster.state.model import (
    PREFIX,
    Allocation,
    Array,
    Behaviour,
    Job,
    Node,
    Occurrence,
    Queue,
    Reservation,
    ResourceList,
    Run,
)
from fakepbs.cluster.state.server import VERSION, Server
from fakepbs.rules import values

_STATE_NAMES = {
    "T": "Transit",
    "Q": "Queued",
    "H": "Held",
    "W": "Waiting",
    "R": "Running",
    "E": "Exiting",
    "B": "Begun",
}
_ALWAYS_ASSIGNED = ("accelerator_memory", "hbmem", "mem", "naccelerators", "ncpus", "vmem")
RESERVATION_ORDER = """
    Reserve_Name Reserve_Owner reserve_state reserve_substate reserve_start reserve_end reserve_duration
    queue Resource_List schedselect resv_nodes User_List group_list Authorized_Users Authorized_Groups
    Authorized_Hosts server Account_Name ctime Mail_Points Mail_Users mtime hop_count Priority interactive
    Variable_List euser egroup qmove reserve_standing reserve_rrule reserve_index reserve_count
    reserve_execvnodes reserve_timezone reserve_retry delete_idle_time reserve_job schedselect_orig
    Submit_Host partition reserve_standing_revert
""".split()  # noqa: SIM905


def exec_vnode(server: Server, allocation: Allocation) -> str:
    def describe(node: Node, amounts: Mapping[str, float]) -> str:
        pairs = (f":{name}={server.resources[name].format_amount(value)}" for name, value in amounts.items())
        return node.name + "".join(pairs)

    return "+".join(
        "(" + "+".join(describe(one.node, one.amounts) for one in chunk) + ")" for chunk in allocation
    )


def exec_attributes(server: Server, run: Run) -> dict[str, str]:
    slots = []
    for (host, number), chunk in zip(run.host_slots, run.allocation, strict=True):
        cpus = int(sum(share.amounts.get("ncpus", 0) for share in chunk))
        slots.append((host, f"/{number}" + ("" if cpus == 1 else f"*{cpus}")))
    return {
        "exec_host": "+".join(host + slot for host, slot in slots),
        "exec_host2": "+".join(f"{host}:15002{slot}" for host, slot in slots),
        "exec_vnode": exec_vnode(server, run.allocation),
    }


def resource_list(resources: ResourceList) -> dict[str, str]:
    return {PREFIX + name: resources.values[name] for name in sorted(resources.values, key=str.lower)}


def depend_text(server: Server, depend: Mapping[str, list[str]]) -> str:
    return ",".join(
        ":".join([kind, *(ids if kind == "on" else map(server.at_host, ids))]) for kind, ids in depend.items()
    )


def usage(job: Job, run: Run, now: float) -> dict[str, str]:
    """A job's resources_used. No process really runs, so cput and memory are zero unless a test sets them."""
    seconds = (now if run.suspended_at is None else run.suspended_at) - run.started - run.suspended_seconds
    told = job.told_behaviour or Behaviour()
    measured = {
        "cpupercent": str(round(100 * told.busy_cpus)),
        "cput": values.format_duration(max(seconds, 0) * told.busy_cpus),
        "mem": "0kb",
        "ncpus": run.ncpus,
        "vmem": "0kb",
        "walltime": values.format_duration(max(seconds, 0) + 1e-6),
    }
    return dict(sorted({**measured, **told.used, **run.reported}.items()))


def format_indices(indices: Iterable[int], step: int) -> str:
    parts = []
    for _, pairs in itertools.groupby(enumerate(indices), lambda pair: pair[1] - pair[0] * step):
        first, *rest = (index for _, index in pairs)
        if rest:
            parts.append(f"{first}-{rest[-1]}" + (f":{step}" if step > 1 else ""))
        else:
            parts.append(str(first))
    return ",".join(parts) or "-"


def _array_status(job: Job, array: Array) -> dict[str, str]:
    expired = len(array.indices) - len(array.queued) - len(array.active)
    if "history_timestamp" in job.attributes:
        expired -= len(array.subjobs)  # Their state has gone from X to F.
    return {
        "array_state_count": f"Queued:{len(array.queued)} Running:{len(array.active)} "
        f"Exiting:0 Expired:{expired}",
        "array_indices_remaining": format_indices(array.queued, array.indices.step),
    }


def of_job(server: Server, job: Job) -> dict[str, str]:
    """All of a job's attributes, including those that only hooks and operators see."""
    server.backlog.update_comment(job)
    found = job.attributes | resource_list(job.resources)
    found |= {
        "job_state": job.state,
        "substate": str(int(job.substate)),
        "queue": job.queue.name,
        "schedselect": job.resources.schedselect,
        "queue_rank": str(job.rank),
        "queue_type": "R" if job.queue.routes else "E",
    }
    if server.settings.is_on("eligible_time_enable"):
        found["eligible_time"] = eligible_time.current(server, job)
    used = job.used
    if job.run and job.state != "E" and server.clock.steady >= job.run.unreported_until:
        used = usage(job, job.run, server.clock.steady)
        if job.state == "R" and (reported := job.run.last_report(server.clock.steady)) > job.touched:
            found["mtime"] = str(int(server.clock.reading_at(reported)))
    found |= {f"resources_used.{name}": value for name, value in used.items()}
    if job.depend:
        found["depend"] = depend_text(server, job.depend)
    if job.array:
        found |= _array_status(job, job.array)
    if job.submitted_to and job.submitted_to.id in server.reservations:
        found["resv"] = job.submitted_to.id
    return dict(sorted(found.items(), key=lambda item: job_attributes.position(item[0])))


def reservation_resources(reservation: Reservation) -> dict[str, str]:
    """A reservation's Resource_List is sorted like a job's, except that four resources come last."""
    last = {PREFIX + name: number for number, name in enumerate(("nodect", "select", "place", "walltime"))}
    return dict(sorted(resource_list(reservation.resources).items(), key=lambda item: last.get(item[0], -1)))


def reserved_nodes(server: Server, occurrence: Occurrence) -> str:
    """The resv_nodes. Once a host has been taken out of it, PBS shows stray bytes that are not UTF-8."""
    return "O\udcceXd\x05" if occurrence.has_lost_hosts else exec_vnode(server, occurrence.allocation)


def of_reservation(server: Server, reservation: Reservation) -> dict[str, str]:
    current = reservation.current
    found = reservation.attributes | reservation_resources(reservation)
    found |= {
        "reserve_state": str(int(reservation.state)),
        "reserve_substate": str(int(reservation.substate)),
        "reserve_start": str(current.start),
        "reserve_end": str(current.end),
        "reserve_duration": str(current.end - current.start),
        "queue": reservation.queue.name,
        "schedselect": reservation.resources.schedselect,
    }
    if any(current.allocation):
        found["resv_nodes"] = reserved_nodes(server, current)
    if reservation.retry_at:
        found["reserve_retry"] = str(int(reservation.retry_at))
    return dict(sorted(found.items(), key=lambda item: RESERVATION_ORDER.index(item[0].partition(".")[0])))


def state_counts(server: Server, queues: Collection[Queue]) -> Counter[str]:
    jobs = [job for queue in queues for job in queue.jobs.values()]
    jobs += (job for job in server.running if job.parent and job.queue in queues)
    return Counter("R" if job.state == "S" else job.state for job in jobs)


def _totals(server: Server, queues: Collection[Queue], history: int) -> dict[str, str]:
    counts = state_counts(server, queues)
    return {
        "total_jobs": str(counts.total() + history),
        "state_count": "".join(f"{name}:{counts[state]} " for state, name in _STATE_NAMES.items()),
    }


def assigned_amounts(server: Server, jobs: Iterable[Job]) -> dict[str, float]:
    """The job-wide consumables that these jobs hold."""
    sums: dict[str, float] = {}
    for job in jobs:
        is_resuming = job.run and job in job.run.allocation[0][0].node.jobs
        for name, text in job.resources.values.items() if job.state != "S" or is_resuming else ():
            resource = server.resources[name]
            if resource.is_summed:
                sums[name] = sums.get(name, 0) + resource.amount(text)
    return sums


def _spelled(server: Server, amounts: Mapping[str, float]) -> dict[str, str]:
    return {name: server.resources[name].format_amount(value) for name, value in amounts.items()}


def _assigned(server: Server, queues: Collection[Queue]) -> dict[str, str]:
    if not any(queue.has_run_jobs for queue in queues):
        return {}
    running = (job for job in server.running if job.queue in queues)
    return _spelled(server, {"ncpus": 0, "nodect": 0} | assigned_amounts(server, running))


def of_queue(server: Server, queue: Queue) -> dict[str, str]:
    found = _totals(server, [queue], 0)
    if any(node.settings.plain.get("queue") == queue.name for node in server.nodes.values()):
        found["hasnodes"] = "True"
    return queue.settings.flat(found, _assigned(server, [queue]))


def of_server(server: Server) -> dict[str, str]:
    queues = set(server.queues.values())
    found = _totals(server, queues, len(server.history)) | {
        "server_state": "Active" if server.settings.is_on("scheduling") else "Idle",
        "server_host": server.name,
        "license_count": "Avail_Global:1000000 Avail_Local:1000000 Used:0 High_Use:0",
        "pbs_version": VERSION,
        "power_provisioning": "False",
    }
    return server.settings.flat(found, _assigned(server, queues))


def of_scheduler(server: Server) -> dict[str, str]:
    found = {name: server.settings.plain[name] for name in ("scheduling", "scheduler_iteration")}
    return server.scheduler_settings.flat(found | {"state": "idle" if server.scheduler_is_up else "down"}, {})


def of_node(server: Server, node: Node) -> dict[str, str]:
    found = {
        "pbs_version": VERSION,
        "ntype": "PBS",
        "state": node.state,
        "sharing": node.settings.plain.get("sharing", "default_shared"),
        "license": "l",
        "last_state_change_time": str(node.changed_at),
    }
    if node.jobs:
        cpus = sorted((cpu, job.id) for job, taken in node.jobs.items() for cpu in taken or [0])
        found["jobs"] = ", ".join(f"{job_id}/{cpu}" for cpu, job_id in cpus)
    booked = [
        reservation.id
        for reservation in reversed(server.reservations.values())
        for chunk in reservation.current.allocation
        if any(share.node is node for share in chunk)
    ]
    if booked:
        found["resv"] = ", ".join(booked)
    if node.maintenance_jobs:
        found["maintenance_jobs"] = ",".join(job.id for job in node.maintenance_jobs)
    if node.used_at:
        found["last_used_time"] = str(node.used_at)
    return node.settings.flat(found, _spelled(server, dict.fromkeys(_ALWAYS_ASSIGNED, 0.0) | node.assigned))
