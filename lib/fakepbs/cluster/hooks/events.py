"""Fires hook events: builds what each one shows, and turns a refusal into the request's error."""

import re
from collections.abc import Mapping

from fakepbs.api.contract import BatchObject, EventName, HookRequest, Management, Outcome
from fakepbs.cluster.attributes import status
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.state.model import PREFIX, Job, Node, Reservation
from fakepbs.cluster.state.server import Server


def is_hooked(server: Server, event: EventName) -> bool:
    return event in server.hooks.by_event


def fire(server: Server, request: HookRequest) -> Outcome:
    server.logs.flush()
    return server.run_hooks(request, server.hooks.by_event[request.event])


def require_accepted(outcome: Outcome) -> None:
    if not outcome.accepted:
        raise PbsError(outcome.code or Code.HOOK.number, outcome.message)


def readable(attributes: Mapping[str, str]) -> dict[str, str]:
    """A hook sees the executable without its XML tag."""
    shown = dict(attributes)
    if "executable" in shown:
        shown["executable"] = re.sub(r"</?jsdl-hpcpa:Executable>", "", shown["executable"])
    return shown


def job_object(server: Server, job: Job) -> BatchObject:
    return BatchObject(job.id, readable(status.of_job(server, job)))


def reservation_object(server: Server, reservation: Reservation) -> BatchObject:
    shown = status.of_reservation(server, reservation)
    if reservation.current.has_lost_hosts:  # Its nodes are garbage, which does not make it into Python.
        shown.pop("resv_nodes", None)
    return BatchObject(reservation.id, readable(shown))


def node_object(server: Server, node: Node) -> BatchObject:
    return BatchObject(node.name, status.of_node(server, node) | {"license_info": "0"})


def filter_request(
    server: Server, request: HookRequest, sent: Mapping[str, str]
) -> tuple[dict[str, str], set[str]]:
    """A request as it leaves its hooks, with "" for an unset, and the names that they assigned."""
    outcome = fire(server, request)
    require_accepted(outcome)
    changes = {name: value or "" for name, value in outcome.changes.items()}
    kept = {name: value for name, value in sent.items() if name not in outcome.withdrawn}
    # PBS rebuilds the request from the hooks' objects, with resources in the order of their definition.
    order = {PREFIX + name: number for number, name in enumerate(server.resources)}
    return dict(sorted((kept | changes).items(), key=lambda item: order.get(item[0], -1))), set(changes)


def fire_for_job(server: Server, event: EventName, job: Job, requestor: str, **more: str) -> Outcome | None:
    if not is_hooked(server, event):
        return None
    shown = BatchObject(job.id, {**job_object(server, job).attributes, **more})
    return fire(server, HookRequest(event, requestor, requestor and server.name, job=shown))


def fire_for_reservation(server: Server, event: EventName, reservation: Reservation, requestor: str) -> None:
    """PBS ignores the verdict."""
    if is_hooked(server, event):
        fire(server, HookRequest(event, requestor, server.name, resv=reservation_object(server, reservation)))


def fire_for_management(server: Server, operation: Management, requestor: str) -> None:
    if is_hooked(server, "management"):
        fire(server, HookRequest("management", requestor, server.name, management=operation))
