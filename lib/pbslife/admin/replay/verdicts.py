"""Says what the hooks, and then PBS, made of one request."""

from typing import TypedDict

from fakepbs.api.contract import Outcome
from pbslife.events.values import DURATIONS, seconds
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.rules.values import duration_text
from pbslife.sources.hook_activity import GUARD_LINE

ACCEPTED, CHANGED, REFUSED, HOOK_FAILED = "accepted", "changed", "refused", "hook failed"


class Verdict(TypedDict):
    verdict: str
    hook: str | None
    """The hook that refused or failed. None if PBS itself refused."""
    detail: str | None
    changes: dict[str, str | None]


def differ(one: Verdict, other: Verdict) -> bool:
    """Other words for the same refusal are no difference."""
    return (one["verdict"], one["changes"]) != (other["verdict"], other["changes"])


def verdict_of(outcome: Outcome | None, refusal: str | None = None) -> Verdict:
    """`outcome` is None if there is no hook for the request. `refusal` is PBS's, after the hooks."""
    for line in outcome.log if outcome else ():
        if guarded := GUARD_LINE.match(line.message):
            detail = line.message.partition(" failed: ")[2]
            return Verdict(verdict=HOOK_FAILED, hook=guarded[1], detail=detail, changes={})
    if outcome and not outcome.accepted:
        error = outcome.error
        detail = f"{type(error).__name__}: {error}" if error else outcome.message
        return Verdict(
            verdict=HOOK_FAILED if error else REFUSED, hook=outcome.hooks_run[-1], detail=detail, changes={}
        )
    if refusal is not None:
        return Verdict(verdict=REFUSED, hook=None, detail=refusal, changes={})
    subject = outcome and (outcome.request.job or outcome.request.resv)
    sent = subject.attributes if subject else {}
    changes, told = {}, []
    for name, text in (outcome.changes if outcome else {}).items():
        old, new = _spelled(name, sent.get(name)), _spelled(name, text)
        if new != old:
            changes[name] = new
            told.append(_told(name, old, new))
    return Verdict(
        verdict=CHANGED if changes else ACCEPTED, hook=None, detail=", ".join(told) or None, changes=changes
    )


def _told(name: str, old: str | None, new: str | None) -> str:
    if name == "Variable_List":
        before, after = (set((text or "").split(",")) - {""} for text in (old, new))
        old, new = ",".join(sorted(before - after)), ",".join(sorted(after - before))
    return f"{name.removeprefix(RESOURCE_PREFIX)} {old or 'unset'} -> {new or 'unset'}"


def _spelled(name: str, text: str | None) -> str | None:
    """One spelling for each duration, so that setting 3600 over 01:00:00 is no change."""
    length = seconds(text) if name.removeprefix(RESOURCE_PREFIX) in DURATIONS else None
    return text or None if length is None else duration_text(length)
