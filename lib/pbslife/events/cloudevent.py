"""The public form of an event: CloudEvents 1.0, described by schema/v1.json."""

import json
from datetime import UTC, datetime
from urllib.parse import quote

from pbslife.events import data, types
from pbslife.events.fields import record_fields, without_cut_end
from pbslife.events.model import Event, HookData, Json, hook_data, owner_named

SCHEMA_ID = "urn:pbslife:event:v1"

_ALTERATIONS = (types.JOB_ALTER_REQUESTED, types.RESERVATION_ALTER_REQUESTED)


def cloudevent(event: Event) -> Json:
    return {
        "specversion": "1.0",
        "id": event.id.hex(),
        "source": "/pbs/" + quote(event.cluster, safe=""),
        "type": event.type,
        **({"subject": event.subject} if event.subject else {}),
        "time": datetime.fromtimestamp(event.time, UTC).isoformat().replace("+00:00", "Z"),
        "datacontenttype": "application/json",
        "dataschema": SCHEMA_ID,
        # CloudEvents compares sequences as text, so the number is padded with zeros.
        "sequence": f"{event.seq:020}",
        "data": event_data(event),
    }


def event_data(event: Event) -> Json:
    """Combine what the event's own text says with what the fold derived from earlier events."""
    own = _hook_data(event, hook_data(event)) if event.record is None else _record_data(event)
    return {"cluster": event.cluster} | own | (json.loads(event.context) if event.context else {})


def _record_data(event: Event) -> Json:
    if event.type in (types.UNKNOWN_RECORD, types.LICENSE_REPORTED):
        return {"record": event.record, "text": event.body}
    fields = {} if event.record == "a" else record_fields(event.body)
    if event.record in ("E", "R"):
        fields = without_cut_end(event.body, fields) or fields
    if event.type.startswith(types.JOB_PREFIX):
        found = data.job_data(fields)
    else:
        found = data.reservation_data(data.as_reservation_attributes(fields))
    if event.record in ("A", "D") and not fields and event.body:
        found["reason"] = event.body
    if event.record == "p":
        found["succeeded"] = fields.get("status") == "SUCCESS"
    user, _, host = fields.get("requestor", "").partition("@")
    return found | data.requestor_data(user, host.rpartition("@")[2])


def _hook_data(event: Event, hook: HookData) -> Json:
    if event.type.startswith(types.HOOK_PREFIX):
        return _watched_data(event, hook)
    if event.type == types.NODE_CHANGED:  # The fold tells what came of its news.
        return data.requestor_data(hook.requestor, hook.requestor_host)
    # In an alteration's data, `changes` is what was asked for. The other fields are the old values.
    is_alteration = event.type in _ALTERATIONS
    attributes = hook.previous if is_alteration else {**hook.previous, **hook.attributes}
    if event.type.startswith(types.RESERVATION_PREFIX):
        owner_key, found = "owner", data.reservation_data(attributes)
    elif event.type.startswith(types.JOB_PREFIX):
        owner_key, found = "user", data.job_data(data.as_job_fields(attributes))
    else:
        owner_key, found = "user", {"attributes": dict(attributes)} if attributes else {}
    if owner := owner_named(attributes) or (event.owner if event.subject is None else None):
        found.setdefault(owner_key, owner)
    if is_alteration:
        found["changes"] = {
            name: data.change_data(name, text, hook.previous or None)
            for name, text in data.requested_changes(hook.attributes).items()
        }
    return found | dict(hook.details) | data.requestor_data(hook.requestor, hook.requestor_host)


def _watched_data(event: Event, hook: HookData) -> Json:
    """The request can be of any kind, so it keeps PBS's own names and text."""
    owner = owner_named(hook.previous or hook.attributes) if event.subject else None
    request = {"user": owner, "attributes": dict(hook.attributes), "previous": dict(hook.previous)}
    known = {key: value for key, value in request.items() if value}
    return dict(hook.details) | known | data.requestor_data(hook.requestor, hook.requestor_host)
