"""Why a queued job has not started, from its holds and the scheduler's comment."""

import re

from sqlalchemy import select

from pbslife.events import reasons
from pbslife.history.queries.conditions import known_until
from pbslife.history.queries.model import JobRow
from pbslife.history.queries.outages import outages_of
from pbslife.history.queries.viewers import readable
from pbslife.history.why.fallback import fallback_causes
from pbslife.history.why.holds import hold_causes
from pbslife.history.why.inquiry import Inquiry
from pbslife.history.why.wording import Cause, for_shell, quoted, when
from pbslife.store.tables.history import reservations

_NOTHING = "Wait. It starts by itself."
_LACKING = re.compile(r"Insufficient amount of (?:\w+ )?resource:? (\w[\w-]*)(?: \(R: (\S+))?")
_NAMED_HOST = re.compile(r"(?:^|[:+])(?:host|vnode)=([^:+\[]+)")
_RESERVATION_QUEUE = re.compile(r"[RSM]\d+")
_RESOURCE_NAMES = {"ncpus": "cpus", "ngpus": "gpus", "mem": "memory"}


def waiting_causes(inquiry: Inquiry, job: JobRow) -> list[Cause]:
    if job["holds"]:
        # The scheduler does not look at a held job, so its comment and its estimate are old.
        return list(hold_causes(inquiry, job)) or [Cause("dependency", "It waits for other jobs.", _NOTHING)]
    cause, start = _reason(inquiry, job), job["estimated_start_at"]
    if start and cause.word not in (reasons.START_TIME, reasons.STAGE_IN, reasons.NEVER):
        expected = f"PBS expects to start it at about {when(start, inquiry.zone)}, though that can change."
        cause = cause._replace(text=f"{cause.text} {expected}")
    return [cause, *fallback_causes(inquiry, job)]


def _reason(inquiry: Inquiry, job: JobRow) -> Cause:
    kind, comment = job["waiting_for"], job["comment"] or ""
    said = f" {quoted(comment.partition(': ')[2])}" if reasons.kind_of(comment) else ""
    start = job["estimated_start_at"]
    moment = when(start, inquiry.zone) if start else "a later time"
    if kind == reasons.STAGE_IN:
        return Cause(
            kind,
            f"PBS could not copy in its files, and will try again at {moment}.",
            "Check that the files in -W stagein= exist, and that you can copy them with no password.",
        )
    if kind == reasons.ROUTING:
        return Cause(
            kind,
            f"It is still in the routing queue {job['queue']}: no queue that runs jobs has taken it yet.",
            "It moves on when one is open and has room for it. If that takes long, ask your help desk.",
        )
    if kind == reasons.START_TIME:
        return Cause(
            kind,
            f"It may not start before {moment}, the time that was set with -a.",
            f"To let it start now: `qalter -a $(date +%Y%m%d%H%M) {for_shell(job['id'])}`.",
        )
    if kind in ("resources", reasons.NEVER):
        return _absent_node(inquiry, job) or _shortage(kind, comment, said)
    if kind == "queue":
        return _stopped_queue(inquiry, job)
    if kind == "limit":
        return Cause(
            kind,
            f"The site limits how much may run at once, and this job would pass that limit.{said}",
            "It starts when other jobs under that limit end. If it alone is over the limit, ask for less.",
        )
    if kind == "time_window":
        return Cause(
            kind,
            f"It would run into hours that the site keeps for other work or for maintenance.{said}",
            "It starts after those hours. With a shorter walltime it may fit in before them.",
        )
    if kind == "license":
        return Cause(kind, f"It waits for a licence.{said}", _NOTHING)
    if said:
        return Cause(
            reasons.OTHER, f"The scheduler has passed it over.{said}", "If that lasts, ask your help desk."
        )
    if "[" in job["id"] and (job["started_at"] or "Array Began" in comment):
        return Cause(
            "turn", "Subjobs start in turn, as there is room and as any limit with % in -J allows.", _NOTHING
        )
    return Cause("unknown", "PBS has given no reason yet.", "Ask again in a few minutes.")


def _shortage(kind: str, comment: str, said: str) -> Cause:
    found = _LACKING.search(comment)
    name = _RESOURCE_NAMES.get(found[1]) if found else None
    if kind == reasons.NEVER:
        what = f"more {name} than the cluster can" if name else "something that the cluster cannot"
        return Cause(
            kind,
            f"It cannot start as it is: it asks for {what} give it.{said}",
            "Delete it with `qdel`, and submit it with a request that fits. `pbsnodes -aS` lists the nodes.",
        )
    next_step = "Wait. It starts when there is room. Smaller and shorter jobs often start sooner."
    if found and name:
        asked = f" (it needs {found[2]})" if found[2] else ""
        return Cause(
            kind,
            f"There {'is' if name == 'memory' else 'are'} not enough free {name} for it now{asked}.",
            next_step,
        )
    return Cause(kind, f"What it needs is in use, or is kept for jobs that are ahead of it.{said}", next_step)


def _absent_node(inquiry: Inquiry, job: JobRow) -> Cause | None:
    hosts = set(_NAMED_HOST.findall(job["select"] or ""))
    if not hosts:
        return None
    now = known_until(inquiry.connection, job["cluster"])
    for outage in outages_of(inquiry.connection, job["cluster"], hosts, now, None):
        if outage.ended_at is None:
            reason = f' ("{outage.reason}")' if outage.reason else ""
            since = when(outage.started_at, inquiry.zone)
            return Cause(
                "node_out",
                f"It asks for node {outage.host}, which has been out of service since {since}{reason}.",
                "Wait for that node, or submit the job without naming it.",
            )
    return None


def _stopped_queue(inquiry: Inquiry, job: JobRow) -> Cause:
    queue = job["queue"] or ""
    if not _RESERVATION_QUEUE.fullmatch(queue):
        return Cause(
            "queue",
            f"Its queue, {queue}, is not starting jobs now.",
            "Wait until the admins start that queue, or move the job to another with `qmove`.",
        )
    its = reservations.c.queue == queue, reservations.c.ended_at.is_(None)
    read = select(reservations.c.start).where(*its, *readable(reservations, job["cluster"], inquiry.viewer))
    start = inquiry.connection.scalar(read)
    is_known = start and start > known_until(inquiry.connection, job["cluster"])
    at = f", at {when(start, inquiry.zone)}" if start and is_known else ""
    return Cause("reservation", f"It waits for its reservation, {queue}, to begin{at}.", _NOTHING)
