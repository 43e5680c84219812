"""The words for why a job is held or waits, and how they are read from PBS's text."""

import re
from functools import lru_cache

from pbslife.hook.gate.spending import HOLD_COMMENT

HOLD_NAMES = {"u": "user", "o": "operator", "s": "system", "p": "bad password"}

SUBMISSION, DEPENDENCY, BANK = "submission", "dependency", "bank"
"""The causes of a hold that no user's command set."""

HOLD, START_TIME, NEVER, OTHER = "hold", "start_time", "never", "other"
STAGE_IN, ROUTING = "stage_in", "routing"
_NOT_RUNNING, _NEVER = "Not Running: ", "Can Never Run: "
# The first that matches counts. A full machine gives several comments by turns, so those are one kind.
_PATTERNS = {
    "queue": r"queue not started|not an execution queue",
    "time_window": r"prime ?time|dedicated time|cross into",
    "limit": r"\blimit\b",
    "license": r"licen[sc]e",
    "resources": r"insufficient amount|free nodes|right type of nodes|no available resources|preempt"
    r"|top job|strict ordering|starving|reservation|placement set|ineligible|exclusive",
}
_COMPILED = {kind: re.compile(pattern, re.IGNORECASE) for kind, pattern in _PATTERNS.items()}
KINDS = (HOLD, DEPENDENCY, START_TIME, STAGE_IN, ROUTING, *_PATTERNS, NEVER, OTHER)

_AWAITS_JOBS = re.compile(r"(^|,)(after\w*|on|runone):")


@lru_cache(maxsize=64)
def hold_letters(text: str | None) -> str:
    """Hold_Types in one spelling. PBS gives the letters in any order, and `n` for none."""
    return "".join(letter for letter in HOLD_NAMES if letter in (text or ""))


def awaits_jobs(depend: str | None) -> bool:
    """Whether PBS holds a job with this `depend`. It also lists there the jobs that wait for this one."""
    return bool(_AWAITS_JOBS.search(depend or ""))


def bank_reason(comment: str) -> str | None:
    """Why the bank holds a job, or None if the bank did not write this comment."""
    return comment.removeprefix(HOLD_COMMENT).lstrip(": ") if comment.startswith(HOLD_COMMENT) else None


def kind_of(comment: str) -> str | None:
    """The kind of reason in a job's comment, or None if the scheduler did not write it."""
    if comment.startswith(_NEVER):
        return NEVER
    if not comment.startswith(_NOT_RUNNING):
        return None
    return next((kind for kind, pattern in _COMPILED.items() if pattern.search(comment)), OTHER)
