"""Fires hook events: builds what each one shows, and turns a refusal into the request's error."""

import re
from collections.abc import Mapping

from fakepbs.api.contract import BatchObject, EventName, HookRequest, Management, Outcome
from fakepbs.cluster.attributes import status
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.state.model import PREFIX, Job, Node, Queue, Reservation
from fakepbs.cluster.state.server import Server
from fakepbs.rules.resources import find_resource


def is_hooked(server: Server, event: EventName) -> bool:
    return event in server.hooks.by_event


def fire(server: Server, request: HookRequest) -> Outcome:
    server.logs.flush()
    return server.run_hooks(request, server.hooks.by_event[request.event])


def require_accepted(outcome: Outcome) -> None:
    if not outcome.accepted:
        raise PbsError(Code.HOOK.number, outcome.message)


def batch_object(name: str, attributes: Mapping[str, str]) -> BatchObject:
    """A hook sees the executable without its XML tag."""
    shown = dict(attributes)
    if "executable" in shown:
        shown["executable"] = re.sub(r"</?jsdl-hpcpa:Executable>", "", shown["executable"])
    return BatchObject(name, shown)


def for_hooks(server: Server, subject: Job | Reservation | Node | Queue, **overrides: str) -> BatchObject:
    """What a hook is shown of an object that the server holds."""
    if isinstance(subject, Job):
        return batch_object(subject.id, status.of_job(server, subject) | overrides)
    if isinstance(subject, Queue):
        return BatchObject(subject.name, status.of_queue(server, subject))
    if isinstance(subject, Node):
        return BatchObject(subject.name, status.of_node(server, subject) | {"license_info": "0"})
    shown = status.of_reservation(server, subject)
    if subject.current.has_lost_hosts:  # Its resv_nodes is then not UTF-8, so it never reaches Python.
        shown.pop("resv_nodes", None)
    return batch_object(subject.id, shown)


def filter_request(
    server: Server, event: EventName, user: str, sent: Mapping[str, str], subject_id: str = ""
) -> tuple[dict[str, str], set[str]]:
    """Put a submission or an alteration through its hooks, and raise if one refuses it.

    Returns the attributes as the hooks left them, with "" for an unset, and the names that they assigned.
    """
    sent = {
        _proper_name(server, name) if name.startswith(PREFIX) else name: text for name, text in sent.items()
    }
    if not is_hooked(server, event):
        return sent, set()
    known = {"modifyjob": server.jobs.get(subject_id), "modifyresv": server.reservations.get(subject_id)}.get(
        event
    )
    shown, original = batch_object(subject_id, sent), for_hooks(server, known) if known else None
    if event in ("queuejob", "modifyjob"):
        outcome = fire(server, HookRequest(event, user, server.client_host, job=shown, job_o=original))
    else:
        outcome = fire(server, HookRequest(event, user, server.client_host, resv=shown, resv_o=original))
    require_accepted(outcome)
    changes = {name: value or "" for name, value in outcome.changes.items()}
    kept = {name: value for name, value in sent.items() if name not in outcome.withdrawn}
    # PBS rebuilds the request from the hooks' objects, with resources in the order of their definition.
    order = {PREFIX + name: number for number, name in enumerate(server.resources)}
    return dict(sorted((kept | changes).items(), key=lambda item: order.get(item[0], -1))), set(changes)


def _proper_name(server: Server, name: str) -> str:
    resource = find_resource(server.resources, name.removeprefix(PREFIX))
    return PREFIX + resource.name if resource else name


def fire_for_job(server: Server, event: EventName, job: Job, requestor: str, **more: str) -> Outcome | None:
    if not is_hooked(server, event):
        return None
    shown = for_hooks(server, job, **more)
    return fire(server, HookRequest(event, requestor, requestor and server.name, job=shown))


def fire_for_reservation(server: Server, event: EventName, reservation: Reservation, requestor: str) -> None:
    """Fire a reservation's event. PBS ignores the hooks' verdict."""
    if is_hooked(server, event):
        fire(server, HookRequest(event, requestor, server.name, resv=for_hooks(server, reservation)))


def fire_for_management(server: Server, operation: Management, requestor: str) -> None:
    if is_hooked(server, "management"):
        fire(server, HookRequest("management", requestor, server.name, management=operation))
