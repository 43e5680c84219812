"""Decides what may be pruned, and says why the rest is spared."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, and_, case, exists, false, or_, select

from pbslife.delivery.webhooks.subscriptions import all_subscriptions
from pbslife.events import types
from pbslife.history.model import MOVED, TERMINATED
from pbslife.history.pruned import SLACK_SECONDS, head_of
from pbslife.store.stream import starts_with
from pbslife.store.tables.events import events
from pbslife.store.tables.history import jobs, reservations
from pbslife.store.tables.mail import mail_states
from pbslife.store.tables.service import set_aside
from pbslife.store.tables.site_hooks import hook_faults

Condition = ColumnElement[bool]
Family = tuple[str, str]
"""The cluster and the id of a job, or of an array with all its subjobs."""

_NEVER = 2**62


class Reason(StrEnum):
    """Each follows a number of events."""

    LIVE = "of jobs that have not ended"
    LATER = "of jobs that have a later end or event"
    UNSENT = "that a subscriber has yet to get, with the rest of their jobs"
    SET_ASIDE = "that were set aside for a subscriber, with the rest of their jobs"
    UNMAILED = "that mail has yet to read, with the rest of their jobs"
    FAULT = "that show the latest fault of a site's hook, with the rest of their jobs"
    RESERVED = "of jobs from which a reservation was made"
    MOVED = "of jobs that moved to another server or were lost, and may come back"
    LASTING = "of reservations, nodes, accounts and workload traces, which are always kept"


class Scope(NamedTuple):
    before: int
    cluster: str | None

    def conditions(self, column: Column[Any]) -> list[Condition]:
        return [] if self.cluster is None else [column == self.cluster]


class Stretch(NamedTuple):
    """The subjects above `after` and up to `last`. It never divides an array."""

    after: str
    last: str

    def has(self, column: Column[Any]) -> Condition:
        return and_(column > self.after, column <= self.last)


IS_LASTING = or_(
    events.c.type.in_((types.NODE_CHANGED, types.TRACE_DESCRIBED)),
    starts_with(events.c.type, types.RESERVATION_PREFIX),
    starts_with(events.c.type, types.ACCOUNT_PREFIX),
)
"""Capacity, reserved hours and notices are derived from these few events, so they are never pruned."""

_LEAVING = exists().where(
    events.c.subject == jobs.c.id,
    events.c.cluster == jobs.c.cluster,
    events.c.time == jobs.c.ended_at,
    events.c.type.in_((types.JOB_MOVED, types.JOB_LOST)),
)
_HAS_LEFT = case((jobs.c.state == TERMINATED, _LEAVING), else_=jobs.c.state == MOVED)
"""A move that no log shows looks like a loss. An array that moved is terminated if one of its subjobs is."""


def reason_to_spare(connection: Connection) -> ColumnElement[str | None]:
    """SQL for the `Reason` that an event has of its own, or NULL."""
    unmailed = exists().where(
        mail_states.c.cluster == events.c.cluster, mail_states.c.position < events.c.seq
    )
    reasons = {
        Reason.LASTING: IS_LASTING,
        Reason.UNSENT: or_(false(), *(and_(*one.due()) for one in all_subscriptions(connection))),
        Reason.SET_ASIDE: events.c.seq.in_(select(set_aside.c.seq)),
        Reason.UNMAILED: and_(events.c.live.is_(True), unmailed),
        Reason.FAULT: events.c.id.in_(select(hook_faults.c.event_id)),
    }
    return case(*((condition, reason.value) for reason, condition in reasons.items()))


def next_stretch(connection: Connection, after: str, size: int) -> Stretch | None:
    """About `size` events, or one whole array if that has more."""
    later = select(events.c.subject).where(events.c.subject > after).order_by(events.c.subject)
    subjects = connection.scalars(later.limit(size)).all()
    if not subjects:
        return None
    last = str(subjects[-1])
    number, brackets, _ = head_of(last).partition("[]")
    # "^" sorts after the digits of any subjob's index, and after the "]" of the array.
    return Stretch(after, max(last, number + "[^") if brackets else last)


@dataclass
class Verdict:
    """About one id. If ids have wrapped, the old jobs that had it can go while a later one stays."""

    reason: Reason | None = None
    later_reason: Reason = Reason.LATER
    cut: int = _NEVER
    """Events from this time on are of the later job."""
    until: int = 0
    """The time of the last thing that is known of the old jobs."""
    jobs: int = 0
    events: int = 0


@dataclass
class Choice:
    going: dict[Family, Verdict] = field(default_factory=dict)
    spared: Counter[Reason] = field(default_factory=Counter)
    """The events from before the date that stay."""


def choose(connection: Connection, scope: Scope, stretch: Stretch) -> Choice:
    verdicts, choice = _by_jobs(connection, scope, stretch), Choice()
    early = Counter[Family]()
    for subject, cluster, time, reason in _events(connection, scope, stretch):
        is_early, family = time < scope.before, (cluster, head_of(subject))
        if reason == Reason.LASTING:
            choice.spared[Reason.LASTING] += is_early
        elif time >= (verdict := verdicts[family]).cut:
            choice.spared[verdict.later_reason] += is_early
        else:
            early[family] += is_early
            verdict.events += 1
            verdict.until = max(verdict.until, time)
            verdict.reason = verdict.reason or (reason and Reason(reason))
    for family, verdict in verdicts.items():
        if verdict.until >= min(scope.before, verdict.cut) or (verdict.cut < _NEVER and not verdict.jobs):
            verdict.reason = verdict.later_reason
        if verdict.reason:
            choice.spared[verdict.reason] += early[family]
        elif verdict.events:
            choice.going[family] = verdict
    return choice


def _by_jobs(connection: Connection, scope: Scope, stretch: Stretch) -> defaultdict[Family, Verdict]:
    verdicts: defaultdict[Family, Verdict] = defaultdict(Verdict)
    heads = select(*jobs.c["cluster", "id", "ctime", "ended_at"], _HAS_LEFT.label("has_left"))
    heads = heads.where(stretch.has(jobs.c.id), jobs.c.array_index.is_(None))
    for job in connection.execute(heads.where(*scope.conditions(jobs.c.cluster))):
        verdict = verdicts[job.cluster, job.id]
        if job.ended_at is not None and job.ended_at < scope.before:
            verdict.jobs += 1
            verdict.reason = Reason.MOVED if job.has_left else verdict.reason
            verdict.until = max(verdict.until, job.ctime, job.ended_at)
        else:
            verdict.cut = min(verdict.cut, job.ctime - SLACK_SECONDS)
            verdict.later_reason = Reason.LIVE if job.ended_at is None else verdict.later_reason
    made_from = select(*reservations.c["cluster", "job_id"]).where(stretch.has(reservations.c.job_id))
    for cluster, job_id in connection.execute(made_from):
        verdicts[cluster, head_of(job_id)].reason = Reason.RESERVED
    return verdicts


def _events(connection: Connection, scope: Scope, stretch: Stretch) -> Iterator[Any]:
    query = select(*events.c["subject", "cluster", "time"], reason_to_spare(connection))
    query = query.where(stretch.has(events.c.subject), *scope.conditions(events.c.cluster))
    return iter(connection.execute(query.execution_options(yield_per=2000)))
