"""Reads users' requests from the events that hooks recorded, as they were before a hook changed them."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from fakepbs import Request
from pbslife.events import types
from pbslife.events.model import Event, HookData, hook_data, owner_named
from pbslife.history.queries.model import Selection
from pbslife.hook.hooked_events import ALTER, BANK_EVENTS, HOOKED_EVENTS, JOB, MOVE, RESERVATION
from pbslife.store.stream import EventFilter, events_in_time_order
from pbslife.store.tables.events import events

COMMANDS = {
    "queuejob": "qsub",
    "modifyjob": "qalter",
    "movejob": "qmove",
    "resvsub": "pbs_rsub",
    "modifyresv": "pbs_ralter",
}
_HOOK_EVENTS = {HOOKED_EVENTS[name].event_type: name for name in BANK_EVENTS}
_TYPES = (*_HOOK_EVENTS, JOB.refused_type, RESERVATION.refused_type, types.HOOK_REJECTED, types.HOOK_FAILED)


class RecordedRequest(NamedTuple):
    sequence: int
    time: int
    subject: str | None
    user: str
    account: str | None
    queue: str | None
    request: Request


def recorded_since(connection: Connection, cluster: str) -> int | None:
    """When the hooks recorded their first submission."""
    submissions = events.c.cluster == cluster, events.c.type == types.JOB_SUBMIT_REQUESTED
    first: int | None = connection.scalar(select(func.min(events.c.time)).where(*submissions))
    return first


def recording_clusters(connection: Connection) -> set[str]:
    return set(connection.scalars(select(events.c.cluster).where(events.c.type.in_(_TYPES)).distinct()))


def recorded_requests(connection: Connection, selection: Selection) -> Iterator[RecordedRequest]:
    wanted = EventFilter(selection.cluster, types=_TYPES, since=selection.since, until=selection.until)
    accounts = [account.lower() for account in selection.accounts]
    for found in filter(None, map(_recorded, events_in_time_order(connection, wanted))):
        filters = (
            (selection.users, found.user),
            (accounts, (found.account or "").lower()),
            (selection.queues, found.queue),
        )
        if all(value in chosen for chosen, value in filters if chosen):
            yield found


def _recorded(event: Event) -> RecordedRequest | None:
    data = hook_data(event)
    name = data.details.get("hook_event") or _HOOK_EVENTS.get(data.details.get("request", event.type))
    # After a fault that a guard caught, the request went on, and has another event.
    if name not in COMMANDS or data.details.get("guarded"):
        return None
    sent = {
        key: text
        for key, text in {**data.attributes, **data.details.get("asked", {})}.items()
        if text is not None
    }
    whole = {**data.previous, **sent}
    user = (
        (owner_named(sent) if name == "queuejob" and event.subject else None) or data.requestor or "unknown"
    )
    return RecordedRequest(
        sequence=event.seq,
        time=event.time,
        subject=event.subject,
        user=user,
        account=whole.get("Account_Name") or None,
        queue=whole.get("queue"),
        request=_request(name, event.subject, data, sent),
    )


def _request(name: str, subject: str | None, data: HookData, sent: dict[str, str]) -> Request:
    hooked, user = HOOKED_EVENTS[name], data.requestor or "unknown"
    named = {hooked.subject.id_attribute: subject} if subject else {}
    variables = {"Variable_List": _usual_variables(owner_named(data.previous) or user)}
    stored = {**named, **data.previous, **variables} if data.previous else None
    if hooked.action == ALTER:
        own, original = named | sent, stored
    else:
        own, original = (stored or named) | variables | sent, None
    is_job = hooked.subject is JOB
    return Request(
        event=name,
        requestor=user,
        requestor_host=data.requestor_host,
        job=own if is_job else None,
        job_o=original if is_job else None,
        src_queue=data.previous.get("queue") if hooked.action == MOVE else None,
        resv=None if is_job else own,
        resv_o=None if is_job else original,
    )


def _usual_variables(user: str) -> str:
    """No event has a job's environment. These are the variables that qsub always adds."""
    home = f"/home/{user}"
    usual = {"HOME": home, "LOGNAME": user, "WORKDIR": home, "PATH": "/usr/bin:/bin", "SHELL": "/bin/bash"}
    return ",".join(f"PBS_O_{name}={text}" for name, text in (usual | {"SYSTEM": "Linux"}).items())
