"""Turns PBS's text into the typed `data` of an event, in one shape for hooks and for records."""

from collections.abc import Callable, Mapping

from pbslife.events import values
from pbslife.events.model import Json, owner_named
from pbslife.events.placement import hosts, is_exec_vnode, vnodes
from pbslife.rules.names import RESOURCE_PREFIX

NO_NAME = "NULL"
"""The name that PBS shows for a reservation that was given none."""

RECORD_NAMES = {
    "euser": "user",
    "egroup": "group",
    "Account_Name": "account",
    "Job_Name": "jobname",
    "array_indices_submitted": "array_indices",
    "reserve_ID": "resvID",
}
"""The job attributes that have another name in accounting records, and that name."""

_RESERVATION_NAMES = {
    "owner": "Reserve_Owner",
    "name": "Reserve_Name",
    "account": "Account_Name",
    "queue": "queue",
    "ctime": "ctime",
    "start": "reserve_start",
    "end": "reserve_end",
    "duration": "reserve_duration",
    "nodes": "resv_nodes",
    "count": "reserve_count",
    "recurrence_rrule": "reserve_rrule",
    "timezone": "reserve_timezone",
}


def _dependencies(text: str) -> list[Json]:
    kinds = (part.split(":") for part in text.split(",") if part)
    return [{"type": kind, "jobs": [job.partition("@")[0] for job in jobs]} for kind, *jobs in kinds]


def _name(text: str) -> str | None:
    return None if text == NO_NAME else text


_Reader = Callable[[str], object]
_JOB: dict[str, tuple[str, _Reader]] = {
    "queue": ("queue", str),
    "user": ("user", str),
    "group": ("group", str),
    "project": ("project", str),
    "account": ("account", str),
    "accounting_id": ("accounting_id", str),
    "name": ("jobname", str),
    "reservation_id": ("resvID", str),
    "reservation_name": ("resvname", _name),
    "ctime": ("ctime", values.epoch),
    "qtime": ("qtime", values.integer),
    "etime": ("etime", values.integer),
    "dependencies": ("depend", _dependencies),
    "array_indices": ("array_indices", str),
    "start": ("start", values.epoch),
    "end": ("end", values.epoch),
    "exit_status": ("Exit_status", values.integer),
    "run_count": ("run_count", values.integer),
    "hosts": ("exec_host", hosts),
    "exec_vnode": ("exec_vnode", str),
    "destination": ("destination", str),
}
_RESERVATION: dict[str, tuple[str, _Reader]] = {
    "name": ("Reserve_Name", _name),
    "account": ("Account_Name", str),
    "queue": ("queue", str),
    "state": ("reserve_state", str),
    "ctime": ("ctime", values.epoch),
    "start": ("reserve_start", values.epoch),
    "end": ("reserve_end", values.epoch),
    "duration_seconds": ("reserve_duration", values.seconds),
    "nodes": ("resv_nodes", vnodes),
    "exec_vnode": ("resv_nodes", str),
    "rule": ("reserve_rrule", str),
    "timezone": ("reserve_timezone", str),
    "occurrence": ("reserve_index", values.integer),
    "occurrences": ("reserve_count", values.integer),
    "job_id": ("reserve_job", str),
}
_RESOURCE_LISTS = {
    "Resource_List": "resources",
    "resource_assigned": "resources_assigned",
    "resources_used": "resources_used",
    "resources_used_incr": "resources_used_in_phase",
}
_ATTRIBUTES: dict[str, _Reader] = {
    "depend": _dependencies,
    "Execution_Time": values.integer,
    "Priority": values.integer,
    "run_count": values.integer,
    "reserve_start": values.integer,
    "reserve_end": values.integer,
    "reserve_duration": values.seconds,
    "delete_idle_time": values.seconds,
    "eligible_time": values.seconds,
    "Reserve_Name": _name,
    "Rerunable": lambda text: text in ("1", "True", "y"),
}


def as_job_fields(attributes: Mapping[str, str]) -> dict[str, str]:
    """Rename a job's attributes to the names that its accounting records use."""
    return {RECORD_NAMES.get(name, name): text for name, text in attributes.items()}


def as_reservation_attributes(fields: Mapping[str, str]) -> dict[str, str]:
    """Rename the fields of a reservation's record to the attribute names that hooks see."""
    named = {
        _RESERVATION_NAMES.get(name, name): text
        for name, text in fields.items()
        if name in _RESERVATION_NAMES or name.startswith((RESOURCE_PREFIX, "Authorized_"))
    }
    return without_garbage(named)


def without_garbage(attributes: Mapping[str, str]) -> dict[str, str]:
    """Drop a garbled `resv_nodes`. PBS shows freed memory there after maintenance has taken a node."""
    return {key: text for key, text in attributes.items() if key != "resv_nodes" or is_exec_vnode(text)}


def job_data(fields: Mapping[str, str]) -> Json:
    return _typed(fields, _JOB)


def reservation_data(attributes: Mapping[str, str]) -> Json:
    owner = owner_named(attributes)
    return ({"owner": owner} if owner else {}) | _typed(without_garbage(attributes), _RESERVATION)


def _typed(texts: Mapping[str, str], readers: Mapping[str, tuple[str, _Reader]]) -> Json:
    """Convert each text with its reader, and leave out values that are unset or unreadable."""
    read = ((key, reader(texts[name])) for key, (name, reader) in readers.items() if texts.get(name))
    data: Json = {key: value for key, value in read if value is not None}
    for name, text in texts.items():
        prefix, _, resource = name.partition(".")
        if text and resource and prefix in _RESOURCE_LISTS:
            data.setdefault(_RESOURCE_LISTS[prefix], {})[resource] = values.typed_resource(resource, text)
    if select := texts.get("Resource_List.select"):
        data["chunks"] = [
            {"count": number, "resources": {n: values.typed_resource(n, t) for n, t in resources.items()}}
            for number, resources in values.chunks(select)
        ]
    return data


def requestor_data(user: str | None, host: str | None) -> Json:
    return {key: value for key, value in (("requestor", user), ("requestor_host", host)) if value}


def attribute_value(name: str, text: str | None) -> object:
    """Convert an attribute's text to its typed value, or to None if the attribute is unset."""
    if not text:
        return None
    if name.startswith(RESOURCE_PREFIX):
        return values.typed_resource(name.removeprefix(RESOURCE_PREFIX), text)
    return _ATTRIBUTES.get(name, str)(text)


def requested_changes(attributes: Mapping[str, str]) -> dict[str, str]:
    """Return the attributes that an alteration sets, without the job's or reservation's id."""
    return {name: text for name, text in attributes.items() if name not in ("id", "resvid")}


def change_data(name: str, new: str, before: Mapping[str, str] | None) -> Json:
    """Describe one change. `new` is "" for an unset, and the old value is left out if `before` is None."""
    old = {} if before is None else {"old": attribute_value(name, before.get(name))}
    return old | {"new": attribute_value(name, new), "unset": not new}
