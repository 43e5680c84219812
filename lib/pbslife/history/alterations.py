"""Joins a job's `a` record to the request that caused it. Where that is doubtful, there is no join."""

from pbslife.events import data
from pbslife.events.fields import Fields
from pbslife.events.model import Event, HookData, Json, hook_data
from pbslife.rules.names import RESOURCE_PREFIX

_UNSET = "UNSET"
_LONGEST_DELAY_SECONDS = 60
_LITERAL = ("Job_Name", "Account_Name", "project")


def cause(request: Event | None, outcome: Event, altered: Fields) -> HookData | None:
    """Return the data of `request`, the last one before the record, if it caused the record. The request may
    instead have been refused, and the record be the work of a site's hook."""
    if request is None or abs(outcome.time - request.time) > _LONGEST_DELAY_SECONDS:
        return None
    hook = hook_data(request)
    asked = data.requested_changes(hook.attributes)
    shared = altered.keys() & asked.keys()
    is_next = outcome.position == request.position + 1
    for name in shared:
        wanted, got = data.attribute_value(name, asked[name]), data.attribute_value(name, altered[name])
        # PBS rewrites paths and lists, and fills an unset with its default, so these values can differ. The
        # record must then be the very next one after the request.
        may_differ = wanted is None or (name not in _LITERAL and not isinstance(wanted, int))
        if wanted != got and not (may_differ and is_next):
            return None
    return hook if shared else None


def job_changes(new: Fields) -> Fields:
    """Return the job's fields that an alteration changes. Text that imitates other fields is ignored."""
    alterable = {name: text for name, text in new.items() if _is_in_records(name)}
    return data.as_job_fields(alterable)


def _is_in_records(name: str) -> bool:
    return name in (*_LITERAL, "depend") or name.startswith(RESOURCE_PREFIX)


def new_user(user_list: str, hook: HookData | None, server: str) -> str | None:
    """Return the user that a job runs as after `qalter -u`. PBS records it only in the next Q or S."""
    entries = [entry.strip().partition("@") for entry in user_list.split(",") if entry.strip()]
    here = [name for name, _, host in entries if host and host.partition(".")[0] == server]
    anywhere = [name for name, _, host in entries if not host]
    submitter = hook.previous.get("Job_Owner", "").partition("@")[0] if hook else None
    return next(iter(here or anywhere[-1:]), submitter)


def new_values(altered: Fields, hook: HookData | None) -> Fields:
    """Return the record's values, with "" for PBS's UNSET, unless the user really asked for that text."""
    asked = hook.attributes if hook else {}
    return {name: "" if text == _UNSET != asked.get(name) else text for name, text in altered.items()}


def alteration_context(new: Fields, hook: HookData | None, job: Fields) -> Json:
    """Describe the old and new values, and who changed them. `job` has the fields of earlier records."""
    changes = {}
    for name, text in new.items():
        before = None
        if hook and hook.previous and (name in hook.attributes or name in hook.previous):
            before = hook.previous
        elif "ctime" in job and _is_in_records(name):
            before = {name: job.get(data.RECORD_NAMES.get(name, name), "")}
        changes[name] = data.change_data(name, text, before)
        if text and hook and hook.attributes.get(name) == "":
            changes[name] |= {"unset": True, "default": True}
    return {"changes": changes} | (data.requestor_data(hook.requestor, hook.requestor_host) if hook else {})
