"""Checks the charges against the history, and the balances against the entries."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection

from pbslife.bank import clusters, ledger, reserved, settlement
from pbslife.bank.accounts import accounts
from pbslife.bank.amounts import amount_text, hours_text
from pbslife.bank.balances import Books, balances
from pbslife.bank.charge_entries import ChargeHistory, charge_histories
from pbslife.bank.charges import Chargeable
from pbslife.bank.commitments import commitments
from pbslife.bank.funding_audit import funding_problems
from pbslife.bank.limits import credit_limits
from pbslife.bank.model import CHARGE, OFF, REVERSAL, Entry, Purse, Settings
from pbslife.bank.policies import price_list
from pbslife.bank.settlement import ChargeBatch
from pbslife.rules.pricing import PriceList
from pbslife.store.tables.bank import bank_entries


class Discrepancy(NamedTuple):
    cluster: str
    account: str
    subject: str | None
    problem: str


class Audit(NamedTuple):
    findings: list[Discrepancy]
    accounts: int
    charges: int
    unassigned: int
    """How many runs and occurrences no account pays for. `uncharged` lists them."""


class Uncharged(NamedTuple):
    usage: Chargeable
    account: str | None
    why: str


def audit(connection: Connection, cluster: str, now: int) -> Audit:
    settings = clusters.settings(connection, cluster)
    tree = accounts(connection, cluster, deleted=True)
    funding = ledger.fundings(connection, cluster, None)
    prices = price_list(connection, cluster)
    findings = [_finding(*found) for found in funding_problems(funding, prices)]
    checked: set[str] = set()
    unassigned, opened_at = 0, _opened_at(connection, cluster)
    for batch in settlement.history_batches(connection, settings, now):
        findings += _against_history(connection, settings, batch, now)
        checked.update(batch.known_since)
        if opened_at is not None:
            unassigned += len(list(_uncharged(connection, settings, batch, opened_at)))
    totals, charges = ledger.Totals(), 0
    for posted in _all_histories(connection, cluster):
        charges += posted.stands
        findings += (_finding(posted.charge, problem) for problem in _entry_problems(posted, checked, prices))
        totals.update(ledger.sum_usage(posted.entries, tree, funding))
    kept_totals = ledger.stored_totals(connection, cluster, None)
    wrong = {key[0] for key in totals.keys() | kept_totals.keys() if totals[key] != kept_totals[key]}
    shown = balances(connection, cluster, now)
    usage = ((key, period, amount) for (key, period, _), amount in totals.items())
    books = Books(
        tree=tree,
        keys=tree,
        funding=funding,
        usage=usage,
        commitments=commitments(connection, cluster, now),
        credit_limits=credit_limits(connection, cluster, None),
        prices=prices,
    )
    for purse, right in sorted(books.balances(now).items()):
        if purse in wrong or right != shown[purse]:
            problem = (
                f"its entries give {amount_text(right.usage, prices.unit(purse.unit, now))} used and"
                f" {hours_text(right.available)} available, but its totals {hours_text(shown[purse].usage)}"
                f" and {hours_text(shown[purse].available)}"
            )
            findings.append(
                Discrepancy(cluster=cluster, account=purse.account, subject=None, problem=problem)
            )
    findings += [
        Discrepancy(cluster, purse.account, None, f"it has totals in {purse.unit}, but no entries")
        for purse in sorted(wrong - shown.keys())
    ]
    return Audit(findings=findings, accounts=len(tree), charges=charges, unassigned=unassigned)


def repair(connection: Connection, cluster: str, now: int) -> None:
    """Sum the totals afresh, and post the corrections that the history calls for. No entry is changed."""
    tree = accounts(connection, cluster, deleted=True)
    entries = (entry for posted in _all_histories(connection, cluster) for entry in posted.entries)
    totals = ledger.sum_usage(entries, tree, ledger.fundings(connection, cluster, None))
    ledger.replace_totals(connection, cluster, totals)
    settlement.settle_history(connection, cluster, now)


def uncharged(
    connection: Connection, cluster: str, now: int, since: int | None = None
) -> Iterator[Uncharged]:
    """The runs and occurrences that no account pays for, after `since` or else the first deposit."""
    settings = clusters.settings(connection, cluster)
    since = _opened_at(connection, cluster) if since is None else since
    if since is not None:
        for batch in settlement.history_batches(connection, settings, now, since=since):
            yield from _uncharged(connection, settings, batch, since)


def _finding(entry: Entry, problem: str) -> Discrepancy:
    return Discrepancy(cluster=entry.cluster, account=entry.account, subject=entry.subject, problem=problem)


def _against_history(
    connection: Connection, settings: Settings, batch: ChargeBatch, now: int
) -> Iterator[Discrepancy]:
    prices = price_list(connection, settings.name)

    def text(charge: Entry) -> str:
        return amount_text(-charge.amount, prices.unit(charge.unit, now))

    for posted, due, _ in settlement.differences(connection, settings, batch, now):
        if posted and posted.stands:
            is_same_unit = due is None or due.unit == posted.charge.unit
            right = "no charge"
            if due:
                right = f"{hours_text(-due.amount) if is_same_unit else text(due)} to {due.account}"
            yield _finding(posted.charge, f"charged {text(posted.charge)}; the history gives {right}")
        elif due and settings.mode != OFF and not _awaits_collector(connection, settings, due):
            yield _finding(due, f"not charged; the history gives {text(due)}")


def _awaits_collector(connection: Connection, settings: Settings, due: Entry) -> bool:
    """Whether it is an occurrence that has ended by the clock, which the collector has yet to charge."""
    found = reserved.reservations_named(connection, settings.name, [due.subject or ""])
    booked = reserved.booked_occurrences(connection, settings, found)
    return any(one.usage.item == due.item and not one.is_over for one in booked)


def _all_histories(connection: Connection, cluster: str) -> Iterator[ChargeHistory]:
    columns = bank_entries.c
    query = ledger.ENTRIES.where(columns.cluster == cluster, columns.subject.is_not(None))
    query = query.order_by(columns.subject, columns.item, columns.step).execution_options(yield_per=5000)
    for _, entries in groupby(map(Entry._make, connection.execute(query)), key=lambda entry: entry.subject):
        yield from charge_histories(entries).values()


def _entry_problems(posted: ChargeHistory, checked: set[str], prices: PriceList) -> Iterator[str]:
    kinds = [entry.kind for entry in posted.entries if entry.kind in (CHARGE, REVERSAL)]
    if posted.stands and posted.charge.subject not in checked:
        yield "charged, but the history has nothing of that id that has ended"
    if kinds.count(CHARGE) - kinds.count(REVERSAL) != posted.stands:
        yield "charged more than once"
    elif -sum(entry.amount for entry in posted.entries) != posted.net:
        yield "a reversal does not match its charge"
    latest = posted.entries[0]
    for entry in posted.entries:
        latest = entry if entry.kind == CHARGE else latest
        if entry.purse != latest.purse:
            yield f"{entry.kind} {entry.id} is in another account or unit than its charge"
    if posted.refundable < 0 or posted.transferred > posted.refunded:
        unit = prices.unit(posted.charge.unit, posted.charge.time)
        yield f"refunded {amount_text(posted.refunded, unit)} of a charge of {hours_text(posted.amount)}"


def _opened_at(connection: Connection, cluster: str) -> int | None:
    starts = (funding.charged_from for funding in ledger.fundings(connection, cluster, None).values())
    return min((start for start in starts if start is not None), default=None)


def _uncharged(
    connection: Connection, settings: Settings, batch: ChargeBatch, since: int
) -> Iterator[Uncharged]:
    paid = {key for key, posted in batch.posted.items() if posted.stands}
    unpaid = [usage for usage in batch.chargeables if usage.end > since and usage.key not in paid]
    terms = settlement.standing_terms(connection, settings, batch) if unpaid else {}
    named = [(usage, purse.account if (purse := terms[usage.key].purse(usage)) else None) for usage in unpaid]
    known = accounts(connection, settings.name, {key for _, key in named if key}, deleted=True)
    funding = ledger.fundings(connection, settings.name, known)
    funded = {purse.account for purse in funding}
    for usage, key in named:
        if key is None:
            yield Uncharged(usage=usage, account=key, why="it names no account")
        elif key not in known:
            yield Uncharged(usage=usage, account=key, why="the bank has no such account")
        elif (first := funding[Purse(key, terms[usage.key].unit)].charged_from) is None and key in funded:
            yield Uncharged(
                usage=usage, account=key, why=f"the account has no deposit in {terms[usage.key].unit}"
            )
        elif first is None or usage.start < first >= usage.end:
            yield Uncharged(usage=usage, account=key, why="it was before the account's first deposit")
