"""Which of a hook's changes PBS applies to a job that it has already stored.

A request is simply rebuilt from what the hooks leave. But after postqueuejob and runjob the server
copies a few attributes, hook by hook, and which ones depends on the verdict.
"""

import time
from collections.abc import Mapping

from fakepbs.api.contract import MOM_EVENTS, Changes, EventName
from fakepbs.api.running import DEBUG2, Context

_WHILE_QUEUED = ("Hold_Types", "Execution_Time", "project", "depend")
_AT_START = ("Output_Path", "Error_Path")


class Refusal(Exception):
    """The server refuses the request because of what an accepting hook assigned."""


def takes_effect(event: EventName, rejected: bool, changes: Changes) -> Changes:
    """Return those of one hook's changes that PBS applies, given the hook's verdict."""
    if event == "runjob":
        copied: tuple[str, ...] = _WHILE_QUEUED if rejected else (*_AT_START, "create_resv_from_job")
    elif event in MOM_EVENTS:
        return changes
    elif rejected:
        return {}
    elif event == "postqueuejob":
        copied = ("Hold_Types", "project")
    else:
        return changes
    return {
        name: text
        for attribute in (*copied, "Variable_List", "Resource_List")
        for name, text in changes.items()
        if name.partition(".")[0] == attribute
    }


def vnodes_take_effect(
    event: EventName, rejected: bool, changes: Mapping[str, Changes]
) -> dict[str, Changes]:
    """Return the changes to vnodes that PBS applies. A runjob hook must refuse the job to make any."""
    if event in MOM_EVENTS:
        return {name: dict(made) for name, made in changes.items() if made}
    # A periodic hook's process reports its changes as lines of text, so one newline spoils them all.
    is_garbled = event == "periodic" and any(
        "\n" in str(text) for one in changes.values() for text in one.values()
    )
    applies = rejected == (event == "runjob") and not is_garbled
    return {name: dict(made) for name, made in changes.items() if made and applies}


def applied(context: Context, changes: Changes) -> Changes:
    """Return and log the changes that PBS applies, for a hook that has ended with a verdict."""
    event, rejected = context.request.event, context.rejection is not None
    if event == "runjob" and rejected:
        for name in sorted(changes.keys() & _AT_START):
            context.note(
                DEBUG2, f"cannot modify job attribute '{name}' after runjob request has been rejected."
            )
    elif event == "runjob":
        _check_start(context, changes)
    effective = takes_effect(event, rejected, changes)
    if event in ("runjob", "postqueuejob"):
        for name, text in effective.items():
            shown = time.ctime(int(text)) if text and name == "Execution_Time" else text or ""
            context.write(
                0x0008, "Job", _job_id(context), f"'{context.hook.name}' hook set job's {name} = {shown}"
            )
    return effective


def _check_start(context: Context, changes: Changes) -> None:
    hook = context.hook.name
    for name in _WHILE_QUEUED:
        if name in changes:
            reason = "cannot modify job after runjob request has been accepted."
            context.note(DEBUG2, f"Found job '{name}' attribute flagged to be set")
            context.note(DEBUG2, f"runjob request rejected by '{hook}': {reason}")
            raise Refusal(f"request rejected by filter hook '{hook}': {reason}")
    for name, text in changes.items():
        if _decides_placement(context, name):
            failure = f"'{hook}' hook failed to set job's {name} = {text or ''} (not allowed)"
            context.write(0x0001, "Job", _job_id(context), failure)
            context.note(DEBUG2, f"runjob request rejected: {failure}")
            raise Refusal(f"request rejected by filter hook: {failure}")


def _decides_placement(context: Context, name: str) -> bool:
    attribute, _, resource = name.partition(".")
    if attribute != "Resource_List" or not resource:
        return False
    return resource in ("select", "place", "nodect") or "h" in context.server.resources[resource].flags


def _job_id(context: Context) -> str:
    return context.request.job.name if context.request.job else ""
