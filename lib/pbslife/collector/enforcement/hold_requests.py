"""Asks PBS to hold, requeue and release jobs, one to a request, so that a refusal delays no other job."""

import logging

from pbslife.collector.enforcement.hold_marks import HOLD, has_hold, has_our_comment
from pbslife.hook.gate.spending import HOLD_COMMENT
from pbslife.server.session import Session

FIRST_RETRY_SECONDS = 60
LONGEST_RETRY_SECONDS = 3600
WAITING_STATES = ("Q", "H", "W", "B", "T")
STARTED_STATES = ("R", "S", "U")
RELEASE_COMMENT = "Released by the allocation bank"

log = logging.getLogger(__name__)


class Retries:
    """When to ask again about a job for which PBS has refused a request. Each wait is twice the last."""

    def __init__(self) -> None:
        self._failures: dict[str, tuple[int, int]] = {}

    def is_waiting(self, job_id: str, now: int) -> bool:
        failed_at, seconds = self._failures.get(job_id, (now, 0))
        return 0 <= now - failed_at < seconds

    def any_due(self, now: int) -> bool:
        return any(not self.is_waiting(job_id, now) for job_id in self._failures)

    def note(self, job_id: str, now: int, what: str, refusal: str | None) -> bool:
        """Returns whether the request succeeded."""
        if refusal is None:
            self._failures.pop(job_id, None)
            return True
        seconds = min(
            2 * self._failures.get(job_id, (now, 0))[1] or FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS
        )
        self._failures[job_id] = now, seconds
        log.warning("bank: could not %s %s: %s; the next try is in %d s", what, job_id, refusal, seconds)
        return False

    def forget_due(self, now: int) -> None:
        """After a round that had room for all: those that it did not try again need nothing any more."""
        self._failures = {key: wait for key, wait in self._failures.items() if self.is_waiting(key, now)}


def hold(session: Session, job_id: str) -> str | None:
    """Returns why the hold did not take."""
    refusal = session.hold(job_id, HOLD)
    shown = session.job(job_id, ["Hold_Types"])
    return None if shown is None or has_hold(shown) else refusal or "PBS shows no hold"


def requeue(session: Session, job_id: str, subjobs: list[str]) -> str | None:
    """Stop a job that is on hold, or these subjobs of an array that is. Returns why not."""
    refusals = []
    for one in subjobs or [job_id]:
        if (session.job(one, ["job_state"]) or {}).get("job_state") in STARTED_STATES:
            refusals.append(session.rerun(one))
    return next(filter(None, refusals), None)


def release(session: Session, job_id: str) -> str | None:
    """Returns why the hold is still there."""
    refusal = session.release(job_id, HOLD)
    shown = session.job(job_id, ["Hold_Types", "comment"]) or {}
    if has_hold(shown):
        return refusal or "PBS still shows the hold"
    if has_our_comment(shown):
        session.alter(job_id, {"comment": RELEASE_COMMENT})
    return None


def explain(session: Session, job_id: str, reason: str) -> None:
    # A site's own hook may refuse this. The hold stands all the same.
    session.alter(job_id, {"comment": f"{HOLD_COMMENT}: {reason}".replace('"', "'")})
