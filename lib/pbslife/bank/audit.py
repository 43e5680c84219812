"""Checks the charges against the history, and the balances against the entries."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.bank import clusters, ledger, reserved, settlement
from pbslife.bank.accounts import accounts
from pbslife.bank.amounts import hours_text
from pbslife.bank.balances import Books, balances
from pbslife.bank.charge_entries import ChargeHistory, charge_histories
from pbslife.bank.charges import Usage
from pbslife.bank.commitments import commitments
from pbslife.bank.model import CHARGE, OFF, REVERSAL, Entry, Settings
from pbslife.store.tables.bank import bank_entries


class Finding(NamedTuple):
    cluster: str
    account: str
    subject: str | None
    problem: str


class Audit(NamedTuple):
    findings: list[Finding]
    accounts: int
    charges: int
    unassigned: int
    """How many runs and occurrences `uncharged` lists."""


class Uncharged(NamedTuple):
    usage: Usage
    account: str | None
    why: str


def audit(connection: Connection, cluster: str, now: int) -> Audit:
    settings = clusters.settings(connection, cluster)
    tree = accounts(connection, cluster, deleted=True)
    funding = ledger.fundings(connection, cluster, None)
    findings: list[Finding] = []
    checked: set[str] = set()
    unassigned, opened_at = 0, _opened_at(connection, cluster)
    for batch in settlement.history_batches(connection, settings, now):
        findings += _against_history(connection, settings, batch, now)
        checked.update(batch.known_since)
        if opened_at is not None:
            unassigned += len(_uncharged(connection, settings, batch, opened_at))
    totals, charges = ledger.Totals(), 0
    for item in _items(connection, cluster):
        charges += item.stands
        findings += (_finding(item.charge, problem) for problem in _item_problems(item, checked))
        totals.update(ledger.sum_usage(item.entries, tree, funding))
    stored = ledger.stored_totals(connection, cluster, None)
    wrong = {key[0] for key in totals.keys() | stored.keys() if totals[key] != stored[key]}
    shown = balances(connection, cluster, now)
    usage = ((key, period, amount) for (key, period, _), amount in totals.items())
    books = Books(tree, tree, funding, usage, commitments(connection, cluster))
    for key, right in sorted(books.balances(now).items()):
        if key in wrong or right != shown[key]:
            problem = (
                f"its entries give {hours_text(right.usage)} CPU hours used and {hours_text(right.available)}"
                f" available, but its totals {hours_text(shown[key].usage)}"
                f" and {hours_text(shown[key].available)}"
            )
            findings.append(Finding(cluster, key, None, problem))
    return Audit(findings, len(tree), charges, unassigned)


def repair(connection: Connection, cluster: str, now: int) -> None:
    """Sum the totals afresh, and post the corrections that the history calls for. No entry is changed."""
    tree = accounts(connection, cluster, deleted=True)
    entries = (entry for item in _items(connection, cluster) for entry in item.entries)
    totals = ledger.sum_usage(entries, tree, ledger.fundings(connection, cluster, None))
    ledger.replace_totals(connection, cluster, totals)
    settlement.settle_history(connection, cluster, now)


def uncharged(
    connection: Connection, cluster: str, now: int, since: int | None = None
) -> Iterator[Uncharged]:
    """What no account pays for, of the time since then, or since the cluster's first deposit."""
    settings = clusters.settings(connection, cluster)
    since = _opened_at(connection, cluster) if since is None else since
    if since is not None:
        for batch in settlement.history_batches(connection, settings, now, since=since):
            yield from _uncharged(connection, settings, batch, since)


def _finding(entry: Entry, problem: str) -> Finding:
    return Finding(entry.cluster, entry.account, entry.subject, problem)


def _against_history(
    connection: Connection, settings: Settings, batch: settlement.Batch, now: int
) -> Iterator[Finding]:
    for item, due in settlement.differences(connection, settings, batch, now):
        if item and item.stands:
            right = f"{hours_text(-due.amount)} to {due.account}" if due else "no charge"
            yield _finding(
                item.charge, f"charged {hours_text(item.amount)} CPU hours; the history gives {right}"
            )
        elif due and settings.mode != OFF and not _awaits_collector(connection, settings, due):
            yield _finding(due, f"not charged; the history gives {hours_text(-due.amount)} CPU hours")


def _awaits_collector(connection: Connection, settings: Settings, due: Entry) -> bool:
    """An occurrence whose end shows by the clock alone stays committed until the collector next looks."""
    found = reserved.reservations_named(connection, settings.name, [due.subject or ""])
    return any(
        window.usage.item == due.item and not window.is_over
        for window in reserved.windows(connection, settings, found)
    )


def _items(connection: Connection, cluster: str) -> Iterator[ChargeHistory]:
    columns = bank_entries.c
    query = select(bank_entries).where(columns.cluster == cluster, columns.subject.is_not(None))
    query = query.order_by(columns.subject, columns.item, columns.step).execution_options(yield_per=5000)
    for _, entries in groupby(map(Entry._make, connection.execute(query)), key=lambda entry: entry.subject):
        yield from charge_histories(entries).values()


def _item_problems(item: ChargeHistory, checked: set[str]) -> Iterator[str]:
    kinds = [entry.kind for entry in item.entries if entry.kind in (CHARGE, REVERSAL)]
    if item.stands and item.charge.subject not in checked:
        yield "charged, but the history has nothing of that id that has ended"
    if kinds.count(CHARGE) - kinds.count(REVERSAL) != item.stands:
        yield "charged more than once"
    elif -sum(entry.amount for entry in item.entries) != item.net:
        yield "a reversal does not match its charge"
    if item.refundable < 0 or item.transferred > item.refunded:
        yield f"refunded {hours_text(item.refunded)} CPU hours of a charge of {hours_text(item.amount)}"


def _opened_at(connection: Connection, cluster: str) -> int | None:
    starts = (funding.opened_at for funding in ledger.fundings(connection, cluster, None).values())
    return min((start for start in starts if start is not None), default=None)


def _uncharged(
    connection: Connection, settings: Settings, batch: settlement.Batch, since: int
) -> list[Uncharged]:
    named = [(usage, usage.account_in(settings.account_field)) for usage in batch.usages if usage.end > since]
    known = accounts(connection, settings.name, {key for _, key in named if key}, deleted=True)
    funding = ledger.fundings(connection, settings.name, known)
    found = []
    for usage, key in named:
        if key is None:
            found.append(Uncharged(usage, key, "it names no account"))
        elif key not in known:
            found.append(Uncharged(usage, key, "the bank has no such account"))
        elif (opened_at := funding[key].opened_at) is None or (usage.start < opened_at >= usage.end):
            found.append(Uncharged(usage, key, "it was before the account's first deposit"))
    charged = charge_histories(
        ledger.entries_about(connection, settings.name, {one.usage.subject for one in found})
    )
    return [one for one in found if (one.usage.subject, one.usage.item) not in charged]
