"""Reads a job's hold from PBS, and changes it. Each request names one job, so a refusal delays no other."""

import logging

from pbslife.collector.tasks import Timer
from pbslife.hook.gate.spending import HOLD_COMMENT, HOLD_VARIABLE
from pbslife.server.session import Attributes, Session

HOLD = "o"
EVIDENCE = ("Hold_Types", "comment", "Variable_List")
FIRST_RETRY_SECONDS = 60
LONGEST_RETRY_SECONDS = 3600
WAITING_STATES = ("Q", "H", "W", "B", "T")
STARTED_STATES = ("R", "S", "U")
RELEASE_COMMENT = "Released by the allocation bank"

log = logging.getLogger(__name__)


class Retries:
    """When to ask again about a job for which PBS has refused a request. Each wait is twice the last."""

    def __init__(self) -> None:
        self._timers: dict[str, Timer] = {}

    def is_waiting(self, job_id: str, now: int) -> bool:
        return job_id in self._timers and not self._timers[job_id].is_due(now)

    def any_due(self, now: int) -> bool:
        return any(timer.is_due(now) for timer in self._timers.values())

    def note(self, job_id: str, now: int, what: str, refusal: str | None) -> bool:
        """Returns whether the request succeeded."""
        last = self._timers.pop(job_id, None)
        if refusal is not None:
            seconds = min(2 * last.seconds, LONGEST_RETRY_SECONDS) if last else FIRST_RETRY_SECONDS
            self._timers[job_id] = Timer(seconds, started_at=now)
            log.warning("bank: could not %s %s: %s; the next try is in %d s", what, job_id, refusal, seconds)
        return refusal is None

    def forget_due(self, now: int) -> None:
        """Call it after a round that had room for all jobs. Those that it did not retry need nothing more."""
        self._timers = {job_id: timer for job_id, timer in self._timers.items() if not timer.is_due(now)}


def has_hold(shown: Attributes) -> bool:
    return HOLD in shown.get("Hold_Types", "")


def has_bank_comment(shown: Attributes) -> bool:
    """Users cannot forge this, since only operators can write a job's comment."""
    return shown.get("comment", "").startswith(HOLD_COMMENT)


def is_held_by_gate(shown: Attributes) -> bool:
    """Users can set the variable too, so trust this only for a new job that the gate has not counted."""
    has_variable = HOLD_VARIABLE + "=" in shown.get("Variable_List", "")
    return has_hold(shown) and (has_bank_comment(shown) or has_variable)


def hold(session: Session, job_id: str) -> str | None:
    """Returns None, or why the job is not on hold."""
    refusal = session.hold(job_id, HOLD)
    shown = session.job(job_id, ["Hold_Types"])
    return None if shown is None or has_hold(shown) else refusal or "PBS shows no hold"


def requeue(session: Session, ids: list[str]) -> str | None:
    """Stops those of these held jobs or subjobs that have started. Returns None, or PBS's first refusal."""
    refusals = []
    for one in ids:
        if (session.job(one, ["job_state"]) or {}).get("job_state") in STARTED_STATES:
            refusals.append(session.rerun(one))
    return next(filter(None, refusals), None)


def release(session: Session, job_id: str) -> str | None:
    """Returns None, or why the hold is still there."""
    refusal = session.release(job_id, HOLD)
    shown = session.job(job_id, ["Hold_Types", "comment"]) or {}
    if has_hold(shown):
        return refusal or "PBS still shows the hold"
    if has_bank_comment(shown):
        session.alter(job_id, {"comment": RELEASE_COMMENT})
    return None


def explain(session: Session, job_id: str, reason: str) -> None:
    # A site's own hook may refuse this. The hold stands all the same.
    session.alter(job_id, {"comment": f"{HOLD_COMMENT}: {reason}".replace('"', "'")})
