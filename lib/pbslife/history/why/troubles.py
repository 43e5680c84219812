"""The answer when no job is named: a user's waiting and failed jobs, and their refused submissions."""

from collections.abc import Iterator
from itertools import islice

from sqlalchemy import Select, func, select

from pbslife.events import types
from pbslife.events.cloudevent import event_data
from pbslife.events.model import Event
from pbslife.history.model import FAILED, QUEUED, TERMINATED
from pbslife.history.queries.conditions import Condition, visible
from pbslife.history.queries.jobs import ID_ORDER, read_jobs
from pbslife.history.queries.model import Answer, TroubleQuery
from pbslife.history.why.answers import explain
from pbslife.history.why.endings import OWN_DELETION
from pbslife.history.why.inquiry import Inquiry
from pbslife.history.why.wording import Cause, when
from pbslife.store.database import select_fields
from pbslife.store.stream import EventFilter
from pbslife.store.tables.events import events
from pbslife.store.tables.history import jobs

MOST_EXAMINED = 200
_REFUSALS = (types.JOB_REFUSED, types.HOOK_REJECTED, types.HOOK_FAILED)


def find_troubles(inquiry: Inquiry, query: TroubleQuery, user: str) -> list[Answer]:
    if inquiry.viewer and inquiry.viewer.user != user:
        return []
    theirs = *visible(jobs, query.cluster, user), jobs.c.array_id.is_(None)
    # An array that has begun is running, though most of it may wait.
    is_waiting = jobs.c.ended_at.is_(None) & ((jobs.c.state == QUEUED) | jobs.c.subjobs.is_not(None))
    has_failed = jobs.c.state.in_((FAILED, TERMINATED)) & (jobs.c.ended_at >= (query.since or 0))
    waiting = select(jobs).where(*theirs, is_waiting).order_by(jobs.c.ctime, *ID_ORDER)
    failed = select(jobs).where(*theirs, has_failed).order_by(jobs.c.ended_at.desc(), *ID_ORDER)
    return [
        *_some(inquiry, waiting, query.limit, "are waiting", f"pbslife jobs --user {user} --state queued"),
        *_some(
            inquiry,
            failed,
            query.limit,
            "did not finish",
            f"pbslife jobs --user {user} --state failed,terminated",
        ),
        *_refusals(inquiry, query, user),
    ]


def _some(
    inquiry: Inquiry, statement: Select[tuple[object, ...]], most: int, what: str, command: str
) -> Iterator[Answer]:
    """The first few jobs, without those that need no explaining."""
    shown = examined = 0
    for job in list(read_jobs(inquiry.connection, statement.limit(MOST_EXAMINED), inquiry.zone)):
        if shown == most:
            break
        examined += 1
        answers = explain(inquiry, job)
        if {answer["cause"] for answer in answers} - {"state", OWN_DELETION, "requeued"}:
            shown += 1
            yield from answers
    total = inquiry.connection.scalar(statement.with_only_columns(func.count()).order_by(None)) or 0
    if total > examined:
        yield _general(None, Cause("more", f"{total - examined:,} more {what}.", f"See `{command}`."))


def _refusals(inquiry: Inquiry, query: TroubleQuery, user: str) -> Iterator[Answer]:
    """A hook's failure is for admins to read. Whoever submitted learns only that there was one."""
    conditions: list[Condition] = EventFilter(cluster=query.cluster, since=query.since).conditions()
    read = select_fields(events, Event).where(
        *conditions, events.c.type.in_(_REFUSALS), events.c.requestor == user, events.c.subject.is_(None)
    )
    newest = inquiry.connection.execute(
        read.order_by(events.c.time.desc(), events.c.seq.desc()).limit(MOST_EXAMINED)
    )
    told: dict[tuple[str, str | None], Answer] = {}
    for event in map(Event._make, newest):
        data = event_data(event)
        if data.get("hook_event", "queuejob") != "queuejob" or data.get("guarded"):
            continue
        refused = f"A submission at {when(event.time, inquiry.zone)} was refused"
        if event.type == types.HOOK_FAILED:
            reason = None
            cause = Cause(
                "hook_failed",
                f"{refused}, because one of the site's own checks broke.",
                "Try again. If it is refused again, give your help desk that time.",
            )
        else:
            reason = str(data.get("reason") or "no reason was given").strip().rstrip(".")
            cause = Cause("refused", f"{refused}: {reason}.")
        # A script that tries again and again is told once.
        told.setdefault((cause.word, reason), _general(event.cluster, cause))
    yield from islice(told.values(), query.limit)


def _general(cluster: str | None, cause: Cause) -> Answer:
    return Answer(
        id=None,
        cluster=cluster,
        cause=cause.word,
        subjobs=None,
        indices=[],
        text=cause.text,
        next_step=cause.next_step,
    )
