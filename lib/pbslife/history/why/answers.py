"""Puts together the answer about one job or array."""

import time

from sqlalchemy import func, select

from pbslife.history import model
from pbslife.history.queries.jobs import jobs_where
from pbslife.history.queries.model import Answer, JobRow, TraceQuery, Why
from pbslife.history.queries.trace import candidates_of
from pbslife.history.why.ended import Group, ending_of, failed_subjobs, last_requeue, lost_nodes
from pbslife.history.why.inquiry import Inquiry, is_subjob_of
from pbslife.history.why.use import use_causes
from pbslife.history.why.waits import waiting_causes
from pbslife.history.why.wording import Cause, counted, for_shell, listed, when
from pbslife.store.clusters import cluster_status
from pbslife.store.tables.history import jobs

MOST_GROUPS = 10
STALE_SECONDS = 120
_SUSPENDED = Cause(
    "suspended",
    "It was paused, by an admin or to make room for a more urgent job. Its walltime is paused too.",
    "It goes on when it is resumed. If that takes long, ask your help desk.",
)


def find_why(inquiry: Inquiry, query: TraceQuery) -> Why:
    table, candidates = candidates_of(inquiry.connection, query, inquiry.viewer)
    if table is not jobs or len(candidates) != 1:
        return Why(candidates=candidates if table is jobs else [], answers=[])
    (one,) = candidates
    this = jobs.c.id == one["id"], jobs.c.cluster == one["cluster"], jobs.c.ctime == one["submitted_at"]
    (job,) = jobs_where(
        inquiry.connection, inquiry.zone, *this, reported=inquiry.reported, viewer=inquiry.viewer
    )
    more = [*use_causes(inquiry, job), *_staleness(inquiry, job)]
    return Why(
        candidates=candidates, answers=[*explain(inquiry, job), *(_answer(job, cause) for cause in more)]
    )


def explain(inquiry: Inquiry, job: JobRow) -> list[Answer]:
    """How the job stands, and then why."""
    if job["subjobs"] is not None:
        return _explain_array(inquiry, job)
    state, at = job["state"], when(job["ended_at"] or job["submitted_at"], inquiry.zone)
    if job["ended_at"] is not None:
        verb = state if state in (model.FINISHED, model.FAILED) else "ended"
        stands, causes = f"{verb} at {at}", [ending_of(inquiry, job)]
    elif state == model.QUEUED:
        stands, causes = f"is waiting. It was submitted at {at}", waiting_causes(inquiry, job)
    else:
        stands, causes = f"is {state}", [_SUSPENDED] * (state == model.SUSPENDED) + lost_nodes(inquiry, job)
    if job["runs"] and (requeue := last_requeue(inquiry, job)):
        causes.append(requeue)
    return [_answer(job, cause) for cause in (Cause("state", f"Job {_title(job)} {stands}."), *causes)]


def _explain_array(inquiry: Inquiry, array: JobRow) -> list[Answer]:
    by_state = select(jobs.c.state, func.count()).where(*is_subjob_of(array)).group_by(jobs.c.state)
    counts = {row[0]: row[1] for row in inquiry.connection.execute(by_state)}
    names = {model.QUEUED: "waiting", model.TERMINATED: "deleted"}
    tally = [f"{counts[state]:,} {names.get(state, state)}" for state in model.JOB_STATES if state in counts]
    ended = f" ended at {when(array['ended_at'], inquiry.zone)}. It" if array["ended_at"] else ""
    text = f"Array {_title(array)}{ended} has {counted(array['subjobs'] or 0, 'subjob')}"
    answers = [_answer(array, Cause("state", f"{text}: {listed(tally)}." if tally else f"{text}."))]
    if waiting := counts.get(model.QUEUED):
        answers += [_answer(array, cause, Group(waiting)) for cause in waiting_causes(inquiry, array)]
    if suspended := counts.get(model.SUSPENDED):
        answers.append(_answer(array, _SUSPENDED, Group(suspended)))
    unfinished = sum(
        count for state, count in counts.items() if state not in (*model.LIVE_STATES, model.FINISHED)
    )
    groups = list(failed_subjobs(inquiry, array, unfinished).items()) if unfinished else []
    answers += [_answer(array, cause, group) for cause, group in groups[:MOST_GROUPS]]
    if rest := sum(group.count for _, group in groups[MOST_GROUPS:]):
        command = f"pbslife jobs {for_shell(array['id'])} --subjobs --state failed,terminated"
        answers.append(
            _answer(array, Cause("more", "These had other causes.", f"See `{command}`."), Group(rest))
        )
    return answers


def _title(job: JobRow) -> str:
    return f"{job['id']} ({job['name']})" if job["name"] else job["id"]


def _staleness(inquiry: Inquiry, job: JobRow) -> list[Cause]:
    if job["ended_at"] is not None:
        return []
    status = cluster_status(inquiry.connection, job["cluster"])
    if status.seen_at is None:
        return [Cause("stale", "This is from logs that were imported, and may be old.", "Ask `qstat`.")]
    if status.caught_up_at and time.time() - status.caught_up_at > STALE_SECONDS:
        at = when(status.caught_up_at, inquiry.zone)
        text = f"This is how it stood at {at}, when pbslife last heard from PBS."
        return [Cause("stale", text, "Ask `qstat`.")]
    return []


def _answer(job: JobRow, cause: Cause, group: Group | None = None) -> Answer:
    return Answer(
        id=job["id"],
        cluster=job["cluster"],
        cause=cause.word,
        subjobs=group.count if group else None,
        indices=group.indices if group else [],
        text=cause.text,
        next_step=cause.next_step,
    )
