"""A job's eligible_time: how long it has been queued, not held and not stopped by its owner's own limits."""

import re

from fakepbs.cluster.state.model import Job
from fakepbs.cluster.state.server import Server
from fakepbs.rules import values

_OWN_LIMIT = re.compile(
    r"Not Running: (User|Group|Project) has reached|(?=.*limit).*\b(per-|for )?(user|group|project)\b"
)


def blames_owner(comment: str) -> bool:
    """Whether the scheduler's comment names a limit for a user, a group or a project."""
    return bool(_OWN_LIMIT.match(comment))


def current(server: Server, job: Job) -> str:
    accrued = job.attributes.get("eligible_time", "00:00:00")
    is_eligible = (
        job.state == "Q" and not job.queue.routes and not blames_owner(job.attributes.get("comment", ""))
    )
    if not is_eligible or "sample_starttime" not in job.attributes:
        return accrued
    since = int(job.attributes["sample_starttime"])
    return values.format_duration(values.parse_duration(accrued) + max(server.clock.seconds - since, 0))


def accrue(server: Server, job: Job) -> None:
    """Add the time since the last call. Call it before a change that can start or stop the count."""
    if server.settings.is_on("eligible_time_enable"):
        server.backlog.update_comment(job)
        job.attributes["eligible_time"] = current(server, job)
        job.attributes["sample_starttime"] = str(server.clock.seconds)
