"""Reads what the watcher saw of a job on the server, in the terms of the job's records."""

from typing import NamedTuple

from pbslife.events import data, types
from pbslife.events.fields import Fields
from pbslife.events.model import Event, hook_data
from pbslife.history.queues import after_qorder
from pbslife.rules.names import RESOURCE_PREFIX

_SHAPE = tuple(RESOURCE_PREFIX + name for name in ("select", "place", "nodect"))


class Sighting(NamedTuple):
    fields: Fields
    """The job's fields from now on."""
    state: str | None
    """The state that the watcher saw, or None if the history had it already."""
    run_count: int | None
    """PBS's run_count, or None if the history had it already."""


def sighting(event: Event, earlier: Fields) -> Sighting:
    """Merge a finding into a job's fields. A known job takes only what differed: its records say more."""
    seen = hook_data(event)
    changes = seen.details.get("changes", {})
    is_whole = event.type == types.JOB_FOUND or "user" not in earlier
    names = [*seen.attributes] if is_whole else [*changes]
    if any(name.startswith(RESOURCE_PREFIX) for name in changes):
        names += _SHAPE
    taken = data.as_job_fields({name: seen.attributes.get(name, "") for name in names if name != "state"})
    # Subjobs that had finished before the array was found are unknown, not queued.
    taken.pop("array_indices", None)
    if "array_indices" not in earlier and "array_indices_remaining" in seen.attributes:
        taken["array_indices"] = seen.attributes["array_indices_remaining"]
    fields = {name: text for name, text in (earlier | taken).items() if text}
    if "start" in seen.details:
        fields |= {key: seen.attributes[key] for key in ("exec_host", "exec_vnode") if key in seen.attributes}
        fields["start"] = str(seen.details["start"])
    is_state_new = event.type == types.JOB_FOUND or "state" in changes
    state = seen.details.get("state") if is_state_new else None
    return Sighting(after_qorder(earlier, fields), state, changes.get("run_count", {}).get("new"))
