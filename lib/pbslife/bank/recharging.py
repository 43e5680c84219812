"""Charges runs and occurrences anew on other terms: to another account, or at the prices that now stand.

The new charge keeps those terms, so settlement and the audit agree with it from then on.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.bank import clusters, ledger, named_charges, reserved, settlement
from pbslife.bank.accounts import account_named
from pbslife.bank.charge_entries import ChargeKey
from pbslife.bank.charges import Chargeable
from pbslife.bank.model import OFF, Act, Entry, Purse, Settings
from pbslife.bank.settlement import ChargeBatch, Difference
from pbslife.bank.terms import Terms, charge_for
from pbslife.errors import PbslifeError
from pbslife.rules.resources import Amounts
from pbslife.store.database import Store, batches
from pbslife.store.erasures import refuse_unfinished
from pbslife.store.tables.history import runs
from pbslife.times import local_text

_NAMED_PURSES = 10


@dataclass
class Outcome:
    """What charging anew does to each purse. Amounts are what it pays, after refunds."""

    charges: int = 0
    counts: Counter[Purse] = field(default_factory=Counter)
    before: Counter[Purse] = field(default_factory=Counter)
    after: Counter[Purse] = field(default_factory=Counter)
    unfunded: dict[Purse, int] = field(default_factory=dict)
    """The purses in which a charge would vanish, each with the time from which it needs a deposit."""

    def add(self, other: "Outcome") -> None:
        self.charges += other.charges
        self.counts.update(other.counts)
        self.before.update(other.before)
        self.after.update(other.after)
        for purse, start in other.unfunded.items():
            self.lacks(purse, start)

    def lacks(self, purse: Purse, start: int) -> None:
        self.unfunded[purse] = min(start, self.unfunded.get(purse, start))

    def check_funded(self, act: Act) -> None:
        if self.unfunded:
            lines = [
                f"  {purse.account} has no deposit in {purse.unit} from {local_text(start, act.zone)}"
                for purse, start in sorted(self.unfunded.items())
            ]
            more = [f"  and {len(lines) - _NAMED_PURSES:,} more"] * (len(lines) > _NAMED_PURSES)
            raise PbslifeError(
                "charges would vanish, because nothing is charged from before an account's first deposit:\n"
                + "\n".join([*lines[:_NAMED_PURSES], *more])
                + "\nMake such a deposit with `sbank deposit --start`, or `sbank amend` one, and try again."
            )


class Moved(NamedTuple):
    outcome: Outcome
    is_live: bool
    """Whether more of it may yet be charged."""


class Scope(NamedTuple):
    """The runs and occurrences that ended from `since` and before `until`."""

    since: int
    until: int
    accounts: frozenset[str] = frozenset()
    """The keys of the accounts that pay, if not all."""
    queues: frozenset[str] = frozenset()


class _Plan(NamedTuple):
    entries: list[Entry]
    outcome: Outcome


def move(
    connection: Connection, cluster: str, typed_id: str, to: str, act: Act, *, run: int | None = None
) -> Moved:
    """Have another account pay for what has ended of a job, array or reservation, or for one run."""
    settings, payer = clusters.settings(connection, cluster), account_named(connection, cluster, to).key
    found = named_charges.named(connection, cluster, typed_id)
    only = None if run is None else named_charges.numbered_key(connection, cluster, typed_id, run)
    # Members of the one account may not see the other, so the reason names neither.
    act = _explained(act, "moved between accounts")
    outcome, has_ended = Outcome(), False
    for batch in named_charges.batches_of(connection, settings, found, act.time):
        standing = settlement.standing_terms(connection, settings, batch)
        own = [one for one in batch.chargeables if one.ctime == found.ctime and only in (None, one.key)]
        has_ended |= bool(own)
        terms = {one.key: standing[one.key]._replace(payer=payer) for one in own}
        plan = _plan(connection, settings, batch, terms, act)
        ledger.post_usage(connection, cluster, plan.entries)
        outcome.add(plan.outcome)
    if not has_ended:
        raise PbslifeError(
            f"{typed_id} has no charge to move. A run is charged when it ends, and for a job in a"
            " reservation it is the reservation that is charged."
        )
    outcome.check_funded(act)
    return Moved(outcome, found.is_live and run is None)


def preview_repricing(connection: Connection, cluster: str, scope: Scope, act: Act) -> Outcome:
    settings, outcome = clusters.settings(connection, cluster), Outcome()
    for ids, is_reservation in _subjects(connection, cluster, scope):
        outcome.add(_repriced(connection, settings, scope, ids, is_reservation, act).outcome)
    return outcome


def reprice(
    store: Store,
    cluster: str,
    scope: Scope,
    act: Act,
    on_progress: Callable[[int, int], None] = lambda *_: None,
) -> Outcome:
    """Each batch has its own transaction, so the collector goes on. If cut short, it can be run again."""
    outcome = Outcome()
    with store.read() as connection:
        subjects = list(_subjects(connection, cluster, scope))
    for done, (ids, is_reservation) in enumerate(subjects):
        on_progress(done, len(subjects))
        # The work is done without the write lock, and again with it only if the bank has changed meanwhile.
        with store.read() as connection:
            settings = clusters.settings(connection, cluster)
            plan = _repriced(connection, settings, scope, ids, is_reservation, act)
        if plan.entries or plan.outcome.unfunded:
            with store.write() as connection:
                refuse_unfinished(connection)
                if (latest := clusters.settings(connection, cluster)) != settings:
                    plan = _repriced(connection, latest, scope, ids, is_reservation, act)
                plan.outcome.check_funded(act)
                ledger.post_usage(connection, cluster, plan.entries)
            outcome.add(plan.outcome)
    return outcome


def _subjects(connection: Connection, cluster: str, scope: Scope) -> Iterator[tuple[list[str], bool]]:
    """Batches of ids, each with whether they are of reservations."""
    query = select(runs.c.job_id).distinct().order_by(runs.c.job_id).filter_by(cluster=cluster)
    query = query.where(runs.c.ended_at >= scope.since, runs.c.ended_at < scope.until)
    query = query.where(runs.c.queue.in_(scope.queues)) if scope.queues else query
    yield from ((ids, False) for ids in batches(connection.scalars(query).all()))
    booked = {one.id for one in reserved.reservations_since(connection, cluster, scope.since)}
    yield from ((ids, True) for ids in batches(sorted(booked)))


def _repriced(
    connection: Connection, settings: Settings, scope: Scope, ids: list[str], is_reservation: bool, act: Act
) -> _Plan:
    batch = named_charges.batch_of(connection, settings, ids, act.time, is_reservation=is_reservation)
    kept = settlement.standing_terms(connection, settings, batch)
    chosen = [
        _with_nodes_as_charged(usage, kept[usage.key])
        for usage in batch.chargeables
        if scope.since <= usage.end < scope.until
        and (not scope.queues or usage.queue in scope.queues)
        and (purse := kept[usage.key].purse(usage))
        and (not scope.accounts or purse.account in scope.accounts)
        and (settings.mode != OFF or usage.key in batch.posted)
    ]
    terms = {
        key: today._replace(account_field=kept[key].account_field, payer=kept[key].payer)
        for key, today in settlement.todays_terms(connection, settings, chosen).items()
    }
    return _plan(connection, settings, batch, terms, _explained(act, "priced again"), may_stay_free=True)


def _with_nodes_as_charged(usage: Chargeable, kept: Terms) -> Chargeable:
    """Nodes may have been resized or removed since, which is no part of a price."""
    sizes: Sequence[Amounts] = kept.whole_nodes or [{}] * len(usage.phases)
    phases = (phase._replace(whole_nodes=size) for phase, size in zip(usage.phases, sizes, strict=False))
    return usage._replace(phases=tuple(phases)) if usage.phases else usage


def _plan(
    connection: Connection,
    settings: Settings,
    batch: ChargeBatch,
    terms: Mapping[ChargeKey, Terms],
    act: Act,
    *,
    may_stay_free: bool = False,
) -> _Plan:
    """The entries that put these terms in force. If `may_stay_free`, what has no charge need not get one."""
    chosen = [(usage, terms[usage.key]) for usage in batch.chargeables if usage.key in terms]
    purses = {usage.key: purse for usage, own in chosen if (purse := own.purse(usage))}
    funding = ledger.fundings(connection, settings.name, {purse.account for purse in purses.values()})
    forerunners = settlement.forerunners(batch)
    plan = _Plan([], Outcome())
    for usage, own in chosen:
        due = charge_for(settings.name, usage, own, funding, act.time)
        found = Difference(batch.posted.get(usage.key), due, forerunners.get(usage.key))
        old = found.standing
        start = old.start or 0 if old else usage.start
        if (old or not may_stay_free) and (due is None or (due.start or 0) > start):
            plan.outcome.lacks(purses[usage.key], start)
        elif due and found.matters:
            paid = found.posted.net if found.posted else 0
            entries = list(settlement.correction(found, act))
            plan.entries.extend(entries)
            plan.outcome.charges += 1
            plan.outcome.counts.update({due.purse, (old or due).purse})
            plan.outcome.before[(old or due).purse] += paid
            plan.outcome.after[due.purse] += paid - sum(entry.amount for entry in entries)
    return plan


def _explained(act: Act, what: str) -> Act:
    return act._replace(reason=f"{what}: {act.reason}" if act.reason else what)
