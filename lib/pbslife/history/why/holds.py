"""Who or what holds a job, and which jobs it waits for."""

from collections.abc import Iterator

from sqlalchemy import select

from pbslife.events import reasons, types
from pbslife.events.cloudevent import event_data
from pbslife.events.model import STAMP_LAG_SECONDS, Event, Json
from pbslife.history.arrays import array_of
from pbslife.history.model import LIVE_STATES
from pbslife.history.queries.conditions import unindexed
from pbslife.history.queries.model import JobRow
from pbslife.history.queries.viewers import may_tell_of_another_account, readable
from pbslife.history.why.inquiry import Inquiry, is_job
from pbslife.history.why.wording import Cause, counted, for_shell, listed, quoted, when
from pbslife.store.database import batches, select_fields
from pbslife.store.tables.events import events
from pbslife.store.tables.history import jobs

_ASK_SITE = "Only an admin can release it. Ask your help desk."
_NEEDS = {
    "after": "to start",
    "afterok": "to finish without error",
    "afternotok": "to fail",
    "afterany": "to end",
}
_JOBS_NAMED = 5


def hold_causes(inquiry: Inquiry, job: JobRow) -> Iterator[Cause]:
    held_id = (array_of(job["id"]) or [job["id"]])[0]
    origins = _origins(inquiry, job, held_id)
    for letter in job["holds"] or "":
        moment, data = origins.get(letter, (None, {}))
        who, at = data.get("requestor"), f" at {when(moment, inquiry.zone)}" if moment else ""
        by = f" by {who}" if who else ""
        if data.get("cause") == reasons.BANK:
            yield _bank_hold(job, {} if _may_be_private(inquiry, job) else data)
        elif letter == "u":
            how = (
                "was submitted on hold"
                if data.get("cause") == reasons.SUBMISSION
                else f"was put on hold{by}{at}"
            )
            yield Cause("user_hold", f"It {how}.", f"Release it with `qrls {for_shell(held_id)}`.")
        elif letter == "p":
            yield Cause(
                "system_hold", "PBS holds it because its owner's password was not accepted.", _ASK_SITE
            )
        elif letter == "s" and "too many failed attempts" in (job["comment"] or ""):
            yield Cause(
                "system_hold", "PBS tried many times to start it, failed, and put it on hold.", _ASK_SITE
            )
        elif letter == "s" and not who and reasons.awaits_jobs(job["depend"]):
            yield from _dependencies(inquiry, job)
        elif who or letter == "o":
            kind = reasons.HOLD_NAMES[letter]
            yield Cause("admin_hold", f"It was put on {kind} hold{by}{at}.", _ASK_SITE)
            if letter == "s" and reasons.awaits_jobs(job["depend"]):
                yield from _dependencies(inquiry, job)
        else:
            said = f" {quoted(job['comment'])}" if job["comment"] else ""
            yield Cause("system_hold", f"It was put on system hold{at}.{said}", _ASK_SITE)


def _may_be_private(inquiry: Inquiry, job: JobRow) -> bool:
    if inquiry.viewer is None:
        return False
    return bool(
        inquiry.connection.scalar(
            select(jobs.c.id).where(*is_job(job), may_tell_of_another_account(inquiry.viewer))
        )
    )


def _bank_hold(job: JobRow, data: Json) -> Cause:
    """The bank writes each new reason in the comment, where a later qhold can overwrite it."""
    reason = reasons.bank_reason(job["comment"] or "") or data.get("reason") or "its account cannot pay"
    fault, _, remedy = reason.rstrip(".").partition(". ")
    if fault.startswith("until "):
        return Cause("bank_hold", f"The allocation bank holds it {fault}.", "Wait. That is usually quick.")
    return Cause(
        "bank_hold",
        f"The allocation bank holds it: {fault}.",
        f"{remedy}." if remedy else "`sbank balance statement` shows your accounts.",
    )


def _origins(inquiry: Inquiry, job: JobRow, held_id: str) -> dict[str, tuple[int, Json]]:
    """The time and data of the event that began each hold. A command counts for more than what it adds to."""
    read = select_fields(events, Event).where(
        events.c.subject.in_({held_id, job["id"]}),
        events.c.cluster == job["cluster"],
        events.c.type.in_((types.JOB_HELD, types.JOB_RELEASED)),
        events.c.time >= job["submitted_at"] - STAMP_LAG_SECONDS,
    )
    found: dict[str, tuple[int, Json]] = {}
    for event in map(Event._make, inquiry.connection.execute(read.order_by(events.c.time, events.c.seq))):
        data = event_data(event)
        for letter in data["holds"]:
            if event.type == types.JOB_RELEASED:
                found.pop(letter, None)
            elif letter not in found or found[letter][1].get("cause") == reasons.DEPENDENCY:
                found[letter] = event.time, data
    return found


def _dependencies(inquiry: Inquiry, job: JobRow) -> Iterator[Cause]:
    for part in (job["depend"] or "").split(","):
        kind, *others = (word.partition("@")[0] for word in part.split(":"))
        if kind == "on":
            yield Cause(
                "dependency",
                "It waits for other jobs that name it with -W depend=before.",
                "Submit those jobs, if you have not.",
            )
        elif kind == "runone":
            yield Cause(
                "dependency", "It is one of a set of jobs of which only one may run, and another has started."
            )
        elif kind in _NEEDS and (cause := _after(inquiry, job, kind, others)):
            yield cause


def _after(inquiry: Inquiry, job: JobRow, kind: str, others: list[str]) -> Cause | None:
    """Another user's job reads just as one that the history does not have."""
    states: dict[str, str] = {}
    for batch in batches(others):
        read = select(jobs.c.id, jobs.c.state).where(
            jobs.c.id.in_(batch), *unindexed(readable(jobs, job["cluster"], inquiry.viewer))
        )
        states |= {row.id: row.state for row in inquiry.connection.execute(read.order_by(jobs.c.ctime))}
    unmet = (None, "queued") if kind == "after" else (None, *LIVE_STATES)
    awaited = [other for other in others if states.get(other) in unmet]
    if not awaited:
        return None
    named = [f"{one} ({states[one]})" if one in states else one for one in awaited[:_JOBS_NAMED]]
    named += [counted(len(awaited) - _JOBS_NAMED, "other")] * (len(awaited) > _JOBS_NAMED)
    stuck = next((one for one in awaited if states.get(one) == "queued"), None)
    return Cause(
        "dependency",
        f"It waits for job{'s' * (len(awaited) > 1)} {listed(named)} {_NEEDS[kind]}.",
        f"See `pbslife why {for_shell(stuck)}`." if stuck else "Wait. PBS releases it by itself.",
    )
