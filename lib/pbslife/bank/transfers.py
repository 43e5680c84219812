"""Moves hours from one account to another. What arrives ends when it would have ended where it was."""

from sqlalchemy import Connection, select

from pbslife.bank import changes, funds
from pbslife.bank.accounts import lineage
from pbslife.bank.allocation import LATEST
from pbslife.bank.amounts import amount_text, hours
from pbslife.bank.balances import Books, read_books
from pbslife.bank.model import TRANSFER, Account, Act, Entry, Purse
from pbslife.errors import PbslifeError
from pbslife.rules.pricing import Unit
from pbslife.store.tables.bank import bank_changes

TRANSFERRED = "transfer"
"""Recorded for the account that gives. The ledger does not name the other, since every member reads that."""
REPEAT_SECONDS = 86400
MAX_RECEIVED = 500
"""The most parts of transfers that a manager may pile up in a purse. Each one slows its balance."""


def transfer(
    connection: Connection,
    source: Account,
    target: Account,
    amount: int,
    unit: Unit,
    act: Act,
    *,
    is_limited: bool = False,
) -> list[Entry]:
    """Take from the deposit that expires first. Each part is an entry that leaves, and one that arrives."""
    if source.key == target.key:
        raise PbslifeError("a transfer needs two different accounts")
    if amount <= 0:
        raise PbslifeError("the time must be greater than 0 hours")
    cluster, giver, taker = source.cluster, Purse(source.key, unit.name), Purse(target.key, unit.name)
    details = {"to": target.key, "unit": unit.name, "hours": hours(amount)}
    _refuse_repeat(connection, changes.change(cluster, source.key, TRANSFERRED, act, **details))
    books = read_books(connection, cluster, act.time, [source.key, target.key])
    _check_available(books, giver, taker, amount, unit, act.time)
    if (
        is_limited
        and sum(one.kind == TRANSFER for one in books.funding[taker].unended(act.time)) >= MAX_RECEIVED
    ):
        raise PbslifeError(f"{target.name} has had too many transfers; ask an admin to make this one")
    leaving, arriving = (
        act._replace(reason=f"transfer {way} another account" + (f": {act.reason}" if act.reason else ""))
        for way in ("to", "from")
    )
    entries, due = [], amount
    for grant in books.grants_left(giver, act.time):
        if part := min(due, grant.left):
            due -= part
            end = grant.end[0] if grant.end[0] < LATEST else None
            entries += [
                funds.funding_entry(cluster, giver, TRANSFER, -part, leaving)._replace(deposit=grant.deposit),
                funds.funding_entry(cluster, taker, TRANSFER, part, arriving)._replace(end=end),
            ]
    assert not due, "what is available is part of what the grants hold"
    changes.record(connection, cluster, source.key, TRANSFERRED, act, **details)
    return funds.post(connection, cluster, entries, act)


def _check_available(books: Books, giver: Purse, taker: Purse, amount: int, unit: Unit, now: int) -> None:
    """Hours that leave a parent's tree must be available there too. Those that stay within it need not."""
    shared = set(lineage(books.tree, taker.account)) - {giver.account}
    left = [key for key in lineage(books.tree, giver.account) if key not in shared]
    least = min(
        (books.own_balance(Purse(key, unit.name), now) for key in left), key=lambda one: one.own_available
    )
    if amount > least.own_available:
        raise PbslifeError(
            f"cannot move {amount_text(amount, unit)}: {books.tree[least.account].name} has only"
            f" {amount_text(max(least.own_available, 0), unit)} available."
            " Credit, and what jobs and reservations have committed, cannot be moved."
        )


def _refuse_repeat(connection: Connection, new: changes.Change) -> None:
    """Typing a command twice must not move twice, so equal transfers need different reasons."""
    same = {name: getattr(new, name) for name in ("cluster", "account", "action", "details", "reason")}
    recent = (
        select(bank_changes.c.author).filter_by(**same).where(bank_changes.c.time > new.time - REPEAT_SECONDS)
    )
    if author := connection.scalar(recent.limit(1)):
        raise PbslifeError(
            f"{author} has already made this transfer in the last 24 hours, so nothing more was moved."
            " To move as much again, give another reason."
        )
