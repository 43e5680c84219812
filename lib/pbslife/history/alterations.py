"""Joins a job's `a` record to the request that caused it. Where that is doubtful, there is no join."""

from pbslife.events import data
from pbslife.events.fields import Fields
from pbslife.events.model import Event, HookData, Json, hook_data

_UNSET = "UNSET"
_LONGEST_DELAY_SECONDS = 60
_LITERAL = ("Job_Name", "Account_Name", "project")
_IN_RECORDS = (*_LITERAL, "depend")


def cause(request: Event | None, outcome: Event, altered: Fields) -> HookData | None:
    """`request` is the last before the record. It may have been refused, and the record be a hook's work."""
    if request is None or abs(outcome.time - request.time) > _LONGEST_DELAY_SECONDS:
        return None
    hook = hook_data(request)
    asked = data.requested_changes(hook.attributes)
    shared = altered.keys() & asked.keys()
    is_next = outcome.position == request.position + 1
    for name in shared:
        wanted, got = data.attribute_value(name, asked[name]), data.attribute_value(name, altered[name])
        # PBS rewrites paths and lists, and fills an unset with its default. Only the very next record is
        # taken for such a request's outcome.
        may_differ = wanted is None or (name not in _LITERAL and not isinstance(wanted, int))
        if wanted != got and not (may_differ and is_next):
            return None
    return hook if shared else None


def job_changes(new: Fields) -> Fields:
    """What an alteration changes in the job's records. Text that imitates a field cannot change the rest."""
    alterable = {
        name: text for name, text in new.items() if name in _IN_RECORDS or name.startswith(data.RESOURCE)
    }
    return data.as_job_fields(alterable)


def new_user(user_list: str, hook: HookData | None, server: str) -> str | None:
    """Whom a job runs as after `qalter -u`, which PBS records only in the job's next Q or S."""
    entries = [entry.strip().partition("@") for entry in user_list.split(",") if entry.strip()]
    here = [name for name, _, host in entries if host and host.partition(".")[0] == server]
    anywhere = [name for name, _, host in entries if not host]
    submitter = hook.previous.get("Job_Owner", "").partition("@")[0] if hook else None
    return next(iter(here or anywhere[-1:]), submitter)


def new_values(altered: Fields, hook: HookData | None) -> Fields:
    """The record's values, with "" for an unset. A user can also name a job UNSET."""
    asked = hook.attributes if hook else {}
    return {name: "" if text == _UNSET != asked.get(name) else text for name, text in altered.items()}


def alteration_context(new: Fields, hook: HookData | None, job: Fields) -> Json:
    """Old and new values, and who changed them. `job` is what earlier records told, if anything."""
    changes = {}
    for name, text in new.items():
        before = None
        if hook and hook.previous and (name in hook.attributes or name in hook.previous):
            before = hook.previous
        elif "ctime" in job and (name.startswith(data.RESOURCE) or name in _IN_RECORDS):
            before = {name: job.get(data.RECORD_NAMES.get(name, name), "")}
        changes[name] = data.change_data(name, text, before)
        if text and hook and hook.attributes.get(name) == "":
            changes[name] |= {"unset": True, "default": True}
    who = {"requestor": hook.requestor, "requestor_host": hook.requestor_host} if hook else {}
    return {"changes": changes} | {key: value for key, value in who.items() if value}
