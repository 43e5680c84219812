"""Decides which jobs must be held and which may run. It changes nothing."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, exists, func, or_, select, true

from pbslife.bank import accounts, clusters
from pbslife.bank.balances import balances
from pbslife.bank.commitments import commitments
from pbslife.collector.enforcement.hold_register import IS_STILL_SETTLED, SUSPECTED, WAITING, WAIVED
from pbslife.collector.enforcement.live_jobs import (
    UNNAMED,
    account_of,
    job_price,
    key_of,
    live_jobs,
    live_subjobs,
)
from pbslife.collector.enforcement.pending_requests import retired_serial
from pbslife.history import model
from pbslife.history.model import Job
from pbslife.hook.gate import spending
from pbslife.hook.gate.snapshot import Snapshot
from pbslife.hook.gate.tally import Tally
from pbslife.rules.values import NO_PROJECT
from pbslife.store.database import batches
from pbslife.store.tables.bank import bank_members
from pbslife.store.tables.enforcement import gate_holds
from pbslife.store.tables.history import jobs as jobs_table


class HoldDecision(NamedTuple):
    job: Job
    refusal: str | None
    default_account: str | None = None
    """The account that the job must be given first, if it names none."""
    without_figures: str | None = None
    """The same refusal with no balance in it, if `refusal` shows one."""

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
        job.reservation_id.is_(None),
        or_(is_reordered, and_(can_start, ~is_member, ~row.where(hold.state == WAIVED))),
        ~row.where(hold.state.in_((WAITING, SUSPECTED))),
    )
    found = {one.id: one for test in _filters(column, keys) for one in connection.execute(query.where(test))}
    server_settings = clusters.server_settings(connection, cluster)
    jobs = live_jobs(connection, cluster, found).values()
    paying = [one for one in jobs if not server_settings.is_reservation(one.queue or "")]
    return Unjudged(
        by_non_members={one.id: one for one in paying if not found[one.id].is_member},
        reordered={one.id: one for one in paying if found[one.id].is_reordered},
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
    connection: Connection, snapshot: Snapshot, field: str, waiting: Iterable[Job], now: int
) -> Iterator[HoldDecision]:
    """Judges jobs that wait for admission as the gate would have, in the order of their arrival."""
    spent: Counter[str] = Counter()
    for job in sorted(waiting, key=_arrival):
        named = account_of(job, field)
        name = named or snapshot.default_account(job.user or "")
        missing = None if named else name
        try:
            if name or not job.reservation_id:
                number = live_subjobs(connection, job) if job.subjobs else 1
                spent += _admit(snapshot, job, number, name, spent, now)
        except spending.ShortfallError as refusal:
            advice = "A deposit, or a smaller request, releases it."
            yield HoldDecision(
                job, str(refusal), missing, f"{refusal.account.name} does not cover it. {advice}"
            )
        except spending.RefusedError as refusal:
            yield HoldDecision(job, str(refusal), missing)
        else:
            yield HoldDecision(job, None, missing)


def _admit(
    snapshot: Snapshot, job: Job, number: int, name: str | None, spent: Counter[str], now: int
) -> Counter[str]:
    lineage = spending.member_lineage(snapshot, name, job.user or "", now)
    price, need = job_price(snapshot.settings, snapshot.rates, job)
    if job.reservation_id or need is None:
        return Counter()
    for one in lineage:
        one.available -= spent[one.account.key]
    spending.check_job(lineage, need, price, number)
    return Counter({one.account.key: price * number for one in lineage})


def coverage(
    connection: Connection,
    cluster: str,
    now: int,
    tally: Tally,
    short: Collection[str],
    on_hold: Mapping[str, Job],
    reordered: Mapping[str, Job],
) -> list[HoldDecision]:
    """Whether their accounts cover these jobs, and the queued jobs at or below the `short` accounts.

    Running jobs and reservations are paid for first. What is left goes to the queued jobs in the order of
    their arrival. So an overrun of a few seconds holds one job, not all. Jobs that are on hold, or that
    qorder has moved, come last, even if they have started.
    """
    last = {**on_hold, **reordered}
    field = clusters.settings(connection, cluster).account_field
    keys = {*short, *accounts.descendants(connection, cluster, short)}
    keys |= {key_of(job, field) for job in last.values()}
    tree = accounts.with_ancestors(connection, cluster, keys)
    figures, serial = balances(connection, cluster, now, keys), retired_serial(connection, cluster)
    room = {key: balance.own_available - tally.since(key, serial) for key, balance in figures.items()}
    queued = [
        one
        for one in commitments(connection, cluster, keys & tree.keys())
        if one.state == model.QUEUED or one.subject in reordered
    ]
    jobs = live_jobs(connection, cluster, {one.subject for one in queued})
    for one in queued:
        for key in accounts.lineage(tree, one.account):
            room[key] += one.amount or 0
    refusals: dict[str, str | None] = dict.fromkeys(last)
    ordered = (one for one in queued if one.subject in jobs)
    for one in sorted(ordered, key=lambda one: (one.subject in last, _arrival(jobs[one.subject]))):
        lineage = list(accounts.lineage(tree, one.account))
        least = min(lineage, key=room.__getitem__)
        if one.amount is None and jobs[one.subject].reorders:
            refusals[one.subject] = "this job has no walltime. Give it one with qalter -l walltime=HH:MM:SS."
            continue
        # Any other job with no walltime predates enforcement. It may run if the account has anything left.
        amount = 1 if one.amount is None else one.amount
        if amount and amount > room[least]:
            cause = "has expired" if figures[least].expired else "no longer covers it"
            refusals[one.subject] = f"the allocation of {tree[least].name} {cause}. A deposit releases it."
            continue
        for key in lineage:
            room[key] -= one.amount or 0
    return [HoldDecision(last.get(job_id) or jobs[job_id], refusal) for job_id, refusal in refusals.items()]


def _arrival(job: Job) -> tuple[int, int, str]:
    return job.ctime, job.id.index(".") if "." in job.id else len(job.id), job.id
