"""Lists the sbank commands that repeat what admins did between a backup and the store that it replaces.

Deposits, deductions and expiries keep their times, since those decide what is charged and what pays for it.
"""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.bank.accounts import lineage
from pbslife.bank.charges import AUTHOR
from pbslife.bank.clusters import all_settings
from pbslife.bank.model import DEDUCTION, DEPOSIT, EXPIRY, REFUND, TRANSFER, Account, Entry, Settings
from pbslife.rules.pricing import RATE_SCALE, UNITS_PER_HOUR
from pbslife.store.database import select_fields
from pbslife.store.tables.bank import bank_accounts, bank_clusters, bank_entries, bank_members, bank_rates

_MADE_BY_REFUND = re.compile(r"refund in entry \d+")


class CommandsToRepeat(NamedTuple):
    before_collecting: list[str]
    after_collecting: list[str]
    """Refunds, whose charges the collector may have to post first."""


class _Bank(NamedTuple):
    """All that admins have entered into one cluster's bank."""

    settings: Settings
    rates: dict[str, dict[str, int]]
    accounts: dict[str, Account]
    members: dict[tuple[str, str], bool]
    """By account and user, whether that account is the user's default."""
    entries: list[Entry]


def commands_to_repeat(replaced: Connection, backup: Connection, zone: tzinfo) -> CommandsToRepeat:
    lost = CommandsToRepeat([], [])
    names = {*replaced.scalars(select(bank_clusters.c.name)), *(one.name for one in all_settings(backup))}
    for name in sorted(names):
        present, restored = _bank(replaced, name), _bank(backup, name)
        known = set(restored.entries)
        entries = [entry for entry in present.entries if entry not in known]
        before = [
            *_settings(present, restored),
            *_accounts(present, restored),
            *_members(present, restored),
            *_funding(entries, zone),
            *_deletions(present, restored),
        ]
        lost.before_collecting.extend(_command(words, name) for words in before)
        lost.after_collecting.extend(_command(words, name) for words in _refunds(entries))
    return lost


def _command(words: list[str], cluster: str) -> str:
    return shlex.join(["sbank", *words, "-c", cluster])


def _bank(connection: Connection, cluster: str) -> _Bank:
    row = connection.execute(select_fields(bank_clusters, Settings).filter_by(name=cluster)).first()
    rates: dict[str, dict[str, int]] = {}
    for rate in connection.execute(select(bank_rates).filter_by(cluster=cluster)):
        rates.setdefault(rate.queue, {})[rate.resource] = rate.rate
    accounts = connection.execute(select_fields(bank_accounts, Account).filter_by(cluster=cluster)).all()
    members = connection.execute(select(bank_members).filter_by(cluster=cluster)).all()
    # The collector posts its own entries again.
    by_admins = bank_entries.c.subject.is_(None) | (bank_entries.c.author != AUTHOR)
    entries = select_fields(bank_entries, Entry).filter_by(cluster=cluster).where(by_admins)
    return _Bank(
        Settings._make(row) if row else Settings(cluster, deleted=True),
        rates,
        {account.key: Account._make(account) for account in accounts},
        {(member.account, member.user): member.is_default for member in members},
        list(map(Entry._make, connection.execute(entries.order_by(bank_entries.c.id)))),
    )


def _settings(present: _Bank, restored: _Bank) -> Iterator[list[str]]:
    new, old = present.settings, restored.settings
    is_changed = (new.mode, new.account_field) != (old.mode, old.account_field)
    if not new.deleted and (old.deleted or is_changed):
        verb = "create" if old.deleted else "set"
        yield ["cluster", verb, "--mode", new.mode, "--account-from", new.account_field]
    for queue in sorted({*present.rates, *restored.rates}):
        rates, earlier = present.rates.get(queue, {}), restored.rates.get(queue, {})
        where = ["-q", queue] if queue else []
        if earlier.keys() - rates.keys():
            yield ["rate", "unset", *where]
        if rates and rates != earlier:
            options = ((f"--{name}", _decimal(rate / RATE_SCALE)) for name, rate in sorted(rates.items()))
            yield ["rate", "set", *where, *(word for option in options for word in option)]


def _parents_first(accounts: dict[str, Account]) -> list[Account]:
    return sorted(accounts.values(), key=lambda one: (len(list(lineage(accounts, one.key))), one.key))


def _is_open(bank: _Bank, key: str) -> bool:
    return key in bank.accounts and not bank.accounts[key].deleted


def _is_needed(present: _Bank, restored: _Bank, key: str) -> bool:
    """An account that was created and deleted since the backup is needed too, for its entries."""
    return _is_open(present, key) or _is_open(restored, key) or key not in restored.accounts


def _accounts(present: _Bank, restored: _Bank) -> Iterator[list[str]]:
    for account in _parents_first(present.accounts):
        parent = ["--parent", account.parent] if account.parent else []
        if _is_open(restored, account.key):
            if account.parent != restored.accounts[account.key].parent:
                yield ["project", "modify", "-a", account.name, *(parent or ["--no-parent"])]
        elif _is_needed(present, restored, account.key):
            yield ["project", "create", "-a", account.name, *parent]


def _members(present: _Bank, restored: _Bank) -> Iterator[list[str]]:
    for account, user in sorted(restored.members.keys() - present.members.keys()):
        yield ["project", "userdel", "-a", account, "-u", user]
    for (account, user), is_default in sorted(present.members.items()):
        was_default = restored.members.get((account, user))
        if was_default is None or (is_default and not was_default):
            yield ["project", "useradd", "-a", account, "-u", user, *([] if is_default else ["-s"])]


def _deletions(present: _Bank, restored: _Bank) -> Iterator[list[str]]:
    for account in reversed(_parents_first(restored.accounts | present.accounts)):
        if not _is_open(present, account.key) and _is_needed(present, restored, account.key):
            yield ["project", "delete", "-a", account.name, "--force"]
    if present.settings.deleted and not restored.settings.deleted:
        yield ["cluster", "delete"]


def _funding(entries: list[Entry], zone: tzinfo) -> Iterator[list[str]]:
    def when(time: int) -> str:
        return datetime.fromtimestamp(time, zone).isoformat()

    # A deposit that is entered again gets another id, so its expiry becomes its end.
    expiries = {entry.deposit: entry.time for entry in entries if entry.kind == EXPIRY}
    deposits = {entry.id for entry in entries if entry.kind == DEPOSIT}
    for entry in entries:
        account, reason = ["-a", entry.account], ["--reason", entry.reason]
        if entry.kind == DEPOSIT and not _MADE_BY_REFUND.fullmatch(entry.reason):
            start = entry.time if entry.start is None else entry.start
            end = expiries.get(entry.id, entry.end)
            terms = ["--start", when(start), *([] if end is None else ["--end", when(end)])]
            terms += ["--every", entry.every] if entry.every else []
            if end is None or start < end:
                yield ["deposit", *account, "-t", _hours(entry.amount), *terms, *reason]
        elif entry.kind == DEDUCTION:
            yield ["deduct", *account, "-t", _hours(-entry.amount), "--at", when(entry.time), *reason]
        elif entry.kind == EXPIRY and entry.deposit not in deposits:
            which = ["--deposit", str(entry.deposit), "--at", when(entry.time)]
            yield ["project", "expire", *account, *which, *reason]


def _refunds(entries: list[Entry]) -> Iterator[list[str]]:
    """One refund has an entry for each run, followed by a transfer if another account got it."""
    amounts: Counter[tuple[str, int, str, str]] = Counter()
    transfers = {entry.id: entry.reason.rpartition(" ")[2] for entry in entries if entry.kind == TRANSFER}
    for entry in entries:
        if entry.kind == REFUND and entry.subject:
            amounts[entry.subject, entry.time, entry.reason, transfers.get(entry.id + 1, "")] += entry.amount
    for (subject, _, reason, receiver), amount in amounts.items():
        to = ["-a", receiver] if receiver else []
        yield ["refund", "job", "-j", subject, "-t", _hours(amount), *to, "--reason", reason]


def _hours(amount: int) -> str:
    return _decimal(amount / UNITS_PER_HOUR)


def _decimal(number: float) -> str:
    return f"{number:.8f}".rstrip("0").rstrip(".")
