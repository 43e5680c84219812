"""Reads what the watcher saw of a job on the server, in the terms of the job's records."""

from typing import NamedTuple

from pbslife.events import data, types
from pbslife.events.fields import Fields
from pbslife.events.model import Event, hook_data
from pbslife.history.queues import after_qorder

_SHAPE = tuple(data.RESOURCE + name for name in ("select", "place", "nodect"))


class Sighting(NamedTuple):
    fields: Fields
    """The job's description from now on."""
    state: str | None
    """None if the history was right about it."""
    run_count: int | None
    """Likewise."""


def sighting(event: Event, known: Fields) -> Sighting:
    """A job that was known takes only what differed, since records say more than the server does."""
    seen = hook_data(event)
    changes = seen.details.get("changes", {})
    is_whole = event.type == types.JOB_FOUND or "user" not in known
    names = [*seen.attributes] if is_whole else [*changes]
    if any(name.startswith(data.RESOURCE) for name in changes):
        names += _SHAPE
    taken = data.as_job_fields({name: seen.attributes.get(name, "") for name in names if name != "state"})
    # Subjobs that had finished before the array was found are unknown, not queued.
    taken.pop("array_indices", None)
    if "array_indices" not in known and "array_indices_remaining" in seen.attributes:
        taken["array_indices"] = seen.attributes["array_indices_remaining"]
    fields = {name: text for name, text in (known | taken).items() if text}
    if "start" in seen.details:
        fields |= {
            name: seen.attributes[name] for name in ("exec_host", "exec_vnode") if name in seen.attributes
        }
        fields["start"] = str(seen.details["start"])
    is_state_new = event.type == types.JOB_FOUND or "state" in changes
    state = seen.details.get("state") if is_state_new else None
    return Sighting(after_qorder(known, fields), state, changes.get("run_count", {}).get("new"))
