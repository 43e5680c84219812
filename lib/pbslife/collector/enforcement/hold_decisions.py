"""Finds the jobs that the gate has not judged, and judges them as it would have. It changes nothing."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, exists, func, or_, select, true

from pbslife.bank import clusters
from pbslife.bank.model import Purse
from pbslife.collector.enforcement.hold_register import IS_STILL_SETTLED, SUSPECTED, WAITING, WAIVED
from pbslife.collector.enforcement.live_jobs import (
    UNNAMED,
    account_of,
    job_cost,
    live_jobs,
    live_subjobs,
)
from pbslife.history import model
from pbslife.history.model import Job
from pbslife.hook.gate import spending
from pbslife.hook.gate.snapshot import Snapshot
from pbslife.rules.values import NO_PROJECT
from pbslife.store.database import batches
from pbslife.store.tables.bank import bank_members
from pbslife.store.tables.enforcement import gate_holds
from pbslife.store.tables.history import jobs as jobs_table

_Spending = Counter[tuple[Purse, str | None]]
"""Amounts by purse and user. The user None stands for all, and for the accounts below."""


class HoldDecision(NamedTuple):
    job: Job
    refusal: str | None
    default_account: str | None = None
    """The account that the job must be given first, if it names none."""
    without_figures: str | None = None
    """The same refusal with no balance in it, if `refusal` shows one."""
    fallback: str | None = None
    """The queue to which the job is to be moved instead, if PBS allows that."""

    @property
    def comment(self) -> str | None:
        """Any user can read a job's comment, so it must not show a balance."""
        return self.without_figures or self.refusal


class Unjudged(NamedTuple):
    """Live jobs that the gate has not judged as they now are."""

    by_non_members: dict[str, Job]
    """Jobs that name no account, or one of which their owner is not a member."""
    reordered: dict[str, Job]
    """qorder has swapped them into another queue, which fires no hook of the gate's."""


def unjudged(connection: Connection, cluster: str, keys: Collection[str] | None) -> Unjudged:
    """Searches the jobs of these accounts, or of all. It leaves out those that already wait for admission."""
    job, hold = jobs_table.c, gate_holds.c
    column = job[clusters.settings(connection, cluster).account_field]
    is_member = exists().where(
        bank_members.c.cluster == cluster,
        bank_members.c.account == func.lower(column),
        bank_members.c.user == job.user,
    )
    row = exists().where(hold.cluster == cluster, hold.job_id == job.id)
    is_reordered = and_(job.reorders.is_not(None), ~row.where(IS_STILL_SETTLED))
    can_start = or_(job.state == model.QUEUED, job.subjobs.is_not(None))
    query = select(job.id, is_member.label("is_member"), is_reordered.label("is_reordered")).where(
        job.cluster == cluster,
        job.ended_at.is_(None),
        job.array_id.is_(None),
        job.is_like_array.is_(None),
        or_(
            is_reordered,
            and_(can_start, job.reservation_id.is_(None), ~is_member, ~row.where(hold.state == WAIVED)),
        ),
        ~row.where(hold.state.in_((WAITING, SUSPECTED))),
    )
    found = {one.id: one for test in _filters(column, keys) for one in connection.execute(query.where(test))}
    server_settings = clusters.server_settings(connection, cluster)
    jobs = live_jobs(connection, cluster, found).values()
    paying = [
        one for one in jobs if not (one.reservation_id or server_settings.is_reservation(one.queue or ""))
    ]
    return Unjudged(
        by_non_members={one.id: one for one in paying if not found[one.id].is_member},
        reordered={one.id: one for one in jobs if found[one.id].is_reordered},
    )


def _filters(column: ColumnElement[str], keys: Collection[str] | None) -> Iterator[ColumnElement[bool]]:
    if keys is None:
        yield true()
        return
    for batch in batches(keys):
        yield func.lower(column).in_(batch)
    if UNNAMED in keys:
        yield func.lower(column).is_(None)
        yield func.lower(column) == NO_PROJECT


def admissions(
    connection: Connection,
    snapshot: Snapshot,
    field: str,
    waiting: Iterable[Job],
    now: int,
    let_through: Mapping[str, Purse],
) -> Iterator[HoldDecision]:
    """Judges jobs that wait for admission as the gate would have, in the order of their arrival."""
    spent = _Spending()
    for job in sorted(waiting, key=arrival):
        named = account_of(job, field)
        name = named or snapshot.default_account(job.user or "")
        missing = None if named else name
        try:
            if name or not job.reservation_id:
                number = live_subjobs(connection, job) if job.subjobs else 1
                spent += _admit(snapshot, job, number, name, spent, now, let_through.get(job.id))
        except spending.ShortfallError as refusal:
            comment = (
                f"{refusal.account.name} does not cover it. A deposit, or a smaller request, releases it."
            )
            yield HoldDecision(job, str(refusal), missing, comment, refusal.fallback)
        except spending.RefusedError as refusal:
            yield HoldDecision(job, str(refusal), missing)
        else:
            yield HoldDecision(job, None, missing)


def _admit(
    snapshot: Snapshot,
    job: Job,
    number: int,
    name: str | None,
    spent: _Spending,
    now: int,
    passed: Purse | None,
) -> _Spending:
    lineage = spending.member_lineage(snapshot, name, job.user or "")
    cost = job_cost(snapshot.prices, job, now)
    if job.reservation_id or cost is None:
        return Counter()
    funds = spending.Funds(snapshot, lineage, job.user or "", cost.unit, now)
    purses = [Purse(account.key, cost.unit) for account in lineage]
    for one, purse in zip(funds.standings, purses, strict=True):
        one.available -= spent[purse, None]
    if funds.left_of_cap is not None:
        funds.left_of_cap -= spent[purses[0], job.user]
    # Only the gate uses up a member's pass. An admin gives a held job one of its own.
    funds.may_use_pass = False
    if passed != purses[0]:
        funds.check_job(cost, number, job.queue)
    return Counter(
        dict.fromkeys([(purses[0], job.user), *((one, None) for one in purses)], cost.amount * number)
    )


def arrival(job: Job) -> tuple[int, int, str]:
    return job.ctime, job.id.index(".") if "." in job.id else len(job.id), job.id
