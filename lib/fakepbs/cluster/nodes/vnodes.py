"""Creates vnodes, changes their state, and counts what jobs and reservations take from them."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from fakepbs.api.constants import NODE_STATE_WORDS
from fakepbs.api.contract import HookRequest
from fakepbs.cluster.hooks import events
from fakepbs.cluster.state import settings
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Allocation, Job, Node, Reservation, Run, Share, amounts_by_node
from fakepbs.cluster.state.server import Server
from fakepbs.cluster.state.settings import Settings

DEFAULT_RESOURCES = {"arch": "linux", "mem": "33554432kb", "ncpus": "8"}


def new(server: Server, name: str, host: str) -> Node:
    available = DEFAULT_RESOURCES | {"host": host, "vnode": name}
    plain = {"Mom": host, "Port": "15002", "pcpus": available["ncpus"], "resv_enable": "True"}
    node = Node(
        name, Settings(settings.NODE, plain, {"resources_available": available}), server.clock.seconds
    )
    update_capacity(server, node)
    return node


def update_capacity(server: Server, node: Node) -> None:
    if node.name not in server.nodes:
        available = node.settings.group("resources_available")
        node.hardware = {name: available.get(name, text) for name, text in DEFAULT_RESOURCES.items()}
    node.capacity = {
        name: server.resources[name].amount(text)
        for name, text in node.settings.group("resources_available").items()
        if server.resources[name].is_consumable
    }


def in_allocation(allocation: Allocation) -> list[Node]:
    return list({share.node: None for chunk in allocation for share in chunk})


@contextmanager
def changing_state(server: Server, node: Node) -> Iterator[None]:
    """Fire modifyvnode after the block. PBS does so whenever it sets a state, even an unchanged one."""
    before = events.for_hooks(server, node) if events.is_hooked(server, "modifyvnode") else None
    old, old_time = node.state, node.changed_at
    yield
    if node.state != old:
        node.changed_at = server.clock.seconds
        server.log(
            LogClass.DEBUG3,
            "Node",
            node.name,
            f"set_vnode_state;vnode.state={_bits(node.state):#x} vnode_o.state={_bits(old):#x} "
            f"vnode.last_state_change_time={node.changed_at} vnode_o.last_state_change_time={old_time}",
        )
    if before:
        events.fire(
            server, HookRequest("modifyvnode", "", "", vnode=events.for_hooks(server, node), vnode_o=before)
        )


def _bits(state: str) -> int:
    return sum(NODE_STATE_WORDS.get(word, 0) for word in state.split(","))


def set_flags(server: Server, node: Node, flags: set[str]) -> None:
    with changing_state(server, node):
        node.flags = flags | {"maintenance"} if node.maintenance_jobs else flags - {"maintenance"}
    note_change(server)


def note_change(server: Server) -> None:
    """PBS does not tell the scheduler of a change to a node, so a job waits for the next cycle."""
    server.backlog.forget_nodes()
    server.ask_for_routine_cycle()


def is_in_maintenance(job: Job, run: Run) -> bool:
    return job in run.allocation[0][0].node.maintenance_jobs


def set_maintenance(server: Server, job: Job, run: Run, *, is_on: bool) -> None:
    """Count the job among its nodes' maintenance_jobs, or no longer."""
    if is_on != is_in_maintenance(job, run):
        for node in in_allocation(run.allocation):
            (node.maintenance_jobs.append if is_on else node.maintenance_jobs.remove)(job)
            set_flags(server, node, node.flags)
        server.nodes_need_review = True


def add_to_assigned(allocation: Allocation, sign: int) -> None:
    for node, amounts in amounts_by_node([allocation]).items():
        for name, value in amounts.items():
            node.assigned[name] = node.assigned.get(name, 0) + sign * value


def occupy(server: Server, job: Job, run: Run) -> None:
    server.occupancy.begin(job, run.allocation, run.reservation)
    assign(server, job, run)


def assign(server: Server, job: Job, run: Run) -> None:
    """Count the job on its nodes. The server does so before it knows whether MoM will have the job."""
    if run.is_counted:
        add_to_assigned(run.allocation, 1)
    for node, amounts in amounts_by_node([run.allocation]).items():
        with changing_state(server, node):
            taken = set(itertools.chain.from_iterable(node.jobs.values()))
            free = itertools.filterfalse(taken.__contains__, itertools.count())
            node.jobs[job] = list(itertools.islice(free, int(amounts.get("ncpus", 0))))
            _note_exclusive(node)


def vacate(server: Server, job: Job, run: Run) -> None:
    server.occupancy.end(job)
    _free(server, job, run, run.allocation, staying={})


def take_back(server: Server, job: Job, run: Run) -> None:
    """Undo `assign`. Nothing is free that was not free before, so no cycle follows."""
    wants_cycle = server.wants_cycle
    _free(server, job, run, run.allocation, staying={})
    server.wants_cycle = wants_cycle


def shrink(server: Server, job: Job, run: Run, kept: Allocation) -> None:
    """The job keeps these chunks, or parts of chunks, and frees the rest."""
    if run.suspended_at is None:
        staying = amounts_by_node([kept])
        freed = [
            Share(node, {name: amount - staying.get(node, {}).get(name, 0) for name, amount in held.items()})
            for node, held in amounts_by_node([run.allocation]).items()
            if held != staying.get(node)
        ]
        _free(server, job, run, [freed], staying)
    run.allocation = kept
    if job.state == "R":
        server.occupancy.begin(job, kept, run.reservation)


def _free(
    server: Server, job: Job, run: Run, allocation: Allocation, staying: Mapping[Node, Mapping[str, float]]
) -> None:
    if run.is_counted:
        add_to_assigned(allocation, -1)
    for node in in_allocation(allocation):
        with changing_state(server, node):
            if node in staying:
                del node.jobs[job][int(staying[node].get("ncpus", 0)) :]
            else:
                del node.jobs[job]
            node.used_at = server.clock.seconds
            _note_exclusive(node)
    server.backlog.openings += 1
    server.wants_cycle = True


def assign_to_reservation(server: Server, reservation: Reservation, allocation: Allocation | None) -> None:
    """Free what the reservation had on its nodes, and give it `allocation` instead."""
    for sign, held in (-1, reservation.assigned), (1, allocation):
        add_to_assigned(held or [], sign)
        for node in in_allocation(held or []):
            with changing_state(server, node):
                (node.reservations.append if sign > 0 else node.reservations.remove)(reservation)
                _note_exclusive(node)
    reservation.assigned = allocation
    if allocation:
        server.occupancy.begin(reservation, allocation, None)
    else:
        server.occupancy.end(reservation)
    server.backlog.openings += 1
    server.wants_cycle = True


def _note_exclusive(node: Node) -> None:
    words = []
    if any(job.resources.place.exclusive for job in node.jobs):
        words.append("job-exclusive")
    if any(reservation.resources.place.exclusive for reservation in node.reservations):
        words.append("resv-exclusive")
    node.exclusive = ",".join(words)
