"""A reservation's life once it is accepted: confirmation, each occurrence's start and end, deletion."""

import itertools
import signal
import time

from fakepbs.api.contract import ManagedAttribute, Management
from fakepbs.cluster import access, accounting, lookup
from fakepbs.cluster.attributes import resource_lists, status
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.hooks import events
from fakepbs.cluster.jobs import control, execution, queueing
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Alteration, Node, Reservation, ResvState
from fakepbs.cluster.state.server import Server
from fakepbs.rules import values

_RETRY_SECONDS = 600


def log(server: Server, reservation: Reservation, message: str, event: LogClass = LogClass.RESV) -> None:
    server.log(event, "Resv", reservation.id, message)


def set_state(
    server: Server, reservation: Reservation, state: ResvState, substate: ResvState | None = None
) -> None:
    reservation.state, reservation.substate = state, substate or state
    reservation.attributes["mtime"] = str(server.clock.seconds)


def manage_queue(server: Server, reservation: Reservation, command: str, **settings: str) -> None:
    """The server manages a reservation's queue as qmgr would, so management hooks see it."""
    queue = reservation.queue
    queue.settings.plain |= settings
    done = {"CREATE": "created", "DELETE": "deleted"}.get(command, "attributes set: ")
    server.log(LogClass.ADMIN, "Que", queue.name, f"{done} at request of {server.at_host('pbs_server')}")
    for name, value in settings.items():
        server.log(LogClass.ADMIN, "Que", queue.name, f"attributes set: {name} = {value}")
    changes = tuple(ManagedAttribute(name, None, value) for name, value in settings.items())
    events.fire_for_management(server, Management(command, "QUEUE", queue.name, changes), "pbs_server")


def limit_queue(server: Server, reservation: Reservation) -> None:
    """Limit the reservation's queue to the reservation's size, and to the users that it authorizes."""
    settings, attributes = reservation.queue.settings, reservation.attributes
    amounts = {
        name: text
        for name, text in reservation.resources.values.items()
        if name != "nodect" and server.resources[name].is_summed
    }
    settings.groups |= {"resources_max": amounts, "resources_available": dict(amounts)}
    for acl, name in (
        ("acl_user", "Authorized_Users"),
        ("acl_group", "Authorized_Groups"),
        ("acl_host", "Authorized_Hosts"),
    ):
        if name in attributes:
            settings.plain |= {f"{acl}_enable": "True", f"{acl}s": attributes[name]}


def confirm(server: Server, reservation: Reservation, requestor: str) -> None:
    """Confirm a reservation whose occurrences have their nodes, after a submission, change or repair."""
    attributes = reservation.attributes
    attributes["partition"] = reservation.queue.settings.plain["partition"] = "pbs-default"
    if reservation.is_standing and not reservation.alteration:
        attributes["reserve_execvnodes"] = _execvnodes(server, reservation)
    if reservation.assigned:
        vnodes.assign_to_reservation(server, reservation, reservation.current.allocation)
    set_state(server, reservation, ResvState.RUNNING if reservation.assigned else ResvState.CONFIRMED)
    limit_queue(server, reservation)
    manage_queue(server, reservation, "SET", enabled="True")
    if "qmove" in attributes and not reservation.last_answer and not _move_job_in(server, reservation):
        return
    log(
        server,
        reservation,
        "Reservation alter confirmed" if reservation.alteration else "Reservation confirmed",
    )
    events.fire_for_reservation(server, "resv_confirm", reservation, requestor)
    if requestor == "Scheduler":
        server.log_scheduler(LogClass.RESV, "Resv", reservation.id, "Reservation Confirmed")
    accounting.confirmed(server, reservation, (requestor and server.at_host(requestor)) or "@")
    reservation.alteration, reservation.retry_at, reservation.last_answer = None, None, "CONFIRMED"
    set_timers(server, reservation)


def _execvnodes(server: Server, reservation: Reservation) -> str:
    places = [status.exec_vnode(server, occurrence.allocation) for occurrence in reservation.occurrences]
    text = f"{len(places)}#"
    for place in dict.fromkeys(places):
        runs = itertools.groupby(enumerate(places), lambda pair: pair[1])
        spans = [[number for number, _ in run] for where, run in runs if where == place]
        text += (
            place
            + "{"
            + ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)
            + "}"
        )
    return text


def _move_job_in(server: Server, reservation: Reservation) -> bool:
    job = server.jobs.get(reservation.attributes["qmove"])
    if job is None or job.state not in "QHW":
        deny(server, reservation)
        return False
    queueing.enqueue(
        server, job, reservation.queue, resource_lists.for_queue(server, job.resources, reservation.queue)
    )
    return True


def deny(server: Server, reservation: Reservation) -> None:
    reservation.last_answer = "DENIED"
    log(server, reservation, "Reservation denied", LogClass.JOB)
    accounting.requested(server, "K", reservation.id, server.at_host("Server"))
    _remove(server, reservation, "Server")


def set_timers(server: Server, reservation: Reservation) -> None:
    _cancel_timers(reservation)
    current, reservation.timed_at = reservation.current, server.clock.steady
    if reservation.assigned and current.start > server.clock.now:
        _stop(server, reservation)
    if not reservation.assigned and current.allocation:
        if current.start <= server.clock.now:
            server.pending.append(lambda: _begin(server, reservation))
        else:
            reservation.timers.append(server.clock.at(current.start, lambda: _begin(server, reservation)))
    reservation.timers.append(server.clock.at(current.end, lambda: _end_occurrence(server, reservation)))


def _cancel_timers(reservation: Reservation) -> None:
    while reservation.timers:
        reservation.timers.pop().cancel()


def _begin(server: Server, reservation: Reservation) -> None:
    if (
        server.clock.now >= reservation.current.end
        or reservation.assigned
        or reservation.id not in server.reservations
    ):
        return
    degraded = reservation.is_degraded
    if not reservation.alteration:
        set_state(server, reservation, ResvState.RUNNING, ResvState.DEGRADED if degraded else None)
    server.occupancy.count_run(reservation)
    # If the reservation has lost a host, PBS can no longer read its nodes, so it runs with none.
    current = reservation.current
    vnodes.assign_to_reservation(server, reservation, [[]] if current.has_lost_hosts else current.allocation)
    for job in reservation.queue.jobs.values():
        if job.run and not job.run.reservation:
            if job.state == "R":
                vnodes.add_to_assigned(job.run.allocation, -1 if job.run.is_counted else 0)
                server.occupancy.begin(job, job.run.allocation, reservation)
            job.run.reservation, job.run.is_counted = reservation, False
    accounting.began(server, reservation)
    manage_queue(server, reservation, "SET", started="True")
    events.fire_for_reservation(server, "resv_begin", reservation, "root")
    if "delete_idle_time" in reservation.attributes:
        reservation.queue.on_job_leaving = lambda: _delete_if_idle(server, reservation)
        _delete_if_idle(server, reservation)


def _delete_if_idle(server: Server, reservation: Reservation) -> None:
    """End the occurrence once its queue has been empty for delete_idle_time."""
    if reservation.queue.jobs or not reservation.assigned:
        return
    since = reservation.idle_since = server.clock.now

    def check() -> None:
        if reservation.assigned and reservation.idle_since == since and not reservation.queue.jobs:
            _end_occurrence(server, reservation)

    seconds = values.parse_duration(reservation.attributes["delete_idle_time"])
    reservation.timers.append(server.clock.at(since + seconds, check))


def _stop(server: Server, reservation: Reservation) -> None:
    vnodes.assign_to_reservation(server, reservation, None)
    set_state(server, reservation, ResvState.DEGRADED if reservation.is_degraded else ResvState.CONFIRMED)
    manage_queue(server, reservation, "SET", started="False")


def _end_occurrence(server: Server, reservation: Reservation) -> None:
    # The server may have been down at the end, or its clock may have jumped over it.
    due = server.clock.steady_at(reservation.current.end)
    server.occupancy.end(reservation, min(max(due, reservation.timed_at), server.clock.steady))
    if len(reservation.occurrences) == 1:
        _end(server, reservation, "root", "K")
        return
    if reservation.current.allocation:
        events.fire_for_reservation(server, "resv_end", reservation, "root")
        for job in [job for job in server.running if job.queue is reservation.queue]:
            accounting.write(server, "A", job.id, "Deleting running job at end of reservation occurrence")
            execution.kill(server, job, execution.EXIT_BY_SIGNAL + signal.SIGKILL)
        _stop(server, reservation)
    del reservation.occurrences[0]
    reservation.alteration = None
    if reservation.standing_resources:
        reservation.resources, reservation.standing_resources = reservation.standing_resources, None
        limit_queue(server, reservation)
    reservation.attributes["reserve_index"] = str(int(reservation.attributes["reserve_index"]) + 1)
    set_timers(server, reservation)


def delete(server: Server, reservation_id: str, user: str) -> None:
    reservation = lookup.find_reservation(server, reservation_id)
    access.require_reservation_owner(server, user, reservation.owner)
    _end(server, reservation, user, "k" if user == reservation.owner else "K")


def _end(server: Server, reservation: Reservation, user: str, record_type: str) -> None:
    accounting.requested(server, record_type, reservation.id, user)
    if reservation.current.allocation or (
        reservation.alteration and reservation.alteration.occurrence.allocation
    ):
        events.fire_for_reservation(server, "resv_end", reservation, user)
    _remove(server, reservation, user)


def _delete_jobs(server: Server, reservation: Reservation, user: str) -> None:
    for job in list(reservation.queue.jobs.values()):
        if not job.is_over:
            try:
                control.remove(server, job, user)
            except PbsError:
                control.remove(server, job, user, forced=True)


def _remove(server: Server, reservation: Reservation, user: str) -> None:
    _cancel_timers(reservation)
    _delete_jobs(server, reservation, user)
    vnodes.assign_to_reservation(server, reservation, None)
    del server.reservations[reservation.id], server.queues[reservation.queue.name]
    log(server, reservation, "reservation deleted", LogClass.DEBUG)
    manage_queue(server, reservation, "DELETE")


def revert_alteration(server: Server, reservation: Reservation, alteration: Alteration) -> None:
    """Undo a pbs_ralter that the scheduler denied, or had not answered when the server restarted."""
    reservation.occurrences[0], reservation.resources = alteration.occurrence, alteration.resources
    reservation.alteration, reservation.last_answer = None, "DENIED"
    reservation.attributes.pop("schedselect_orig", None)
    state = ResvState.RUNNING if reservation.assigned else alteration.state
    set_state(server, reservation, state, None if reservation.assigned else reservation.substate)
    log(server, reservation, "Reservation alter denied")
    server.wants_cycle = True


def _lost_nodes(reservation: Reservation) -> list[Node]:
    return [
        node
        for occurrence in reservation.occurrences
        for node in vnodes.in_allocation(occurrence.allocation)
        if node.flags
    ]


def review_nodes(server: Server) -> None:
    """Call this when a node's state changes. A reservation is degraded while a node is unavailable."""
    for reservation in server.reservations.values():
        if reservation.alteration or not reservation.current.allocation or reservation.current.has_lost_hosts:
            continue
        running = ResvState.RUNNING if reservation.assigned else None
        if _lost_nodes(reservation):
            if reservation.substate != ResvState.DEGRADED:
                set_state(server, reservation, running or ResvState.DEGRADED, ResvState.DEGRADED)
                retry_later(server, reservation)
        elif reservation.substate == ResvState.DEGRADED:
            set_state(server, reservation, running or ResvState.CONFIRMED)
            reservation.retry_at = None


def retry_later(server: Server, reservation: Reservation) -> None:
    retry_at = server.clock.now + max(server.settings.integer("reserve_retry_time", _RETRY_SECONDS), 1)
    if server.clock.now < reservation.current.start < retry_at:
        retry_at = reservation.current.start
    reservation.retry_at = retry_at
    server.clock.at(retry_at, server.ask_for_cycle)
    notice = f"An attempt to reconfirm reservation will be made on {time.ctime(retry_at)}"
    log(server, reservation, notice, LogClass.DEBUG2)
