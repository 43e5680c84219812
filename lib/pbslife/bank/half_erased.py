"""Shows runs and their charges as an unfinished erasure will leave them.

An erasure moves the user's account at once, but changes the ledger and the history a batch at a time. If the
collector compared them as they are meanwhile, it would reverse a right charge.

In a store that was put back by hand, new events lose the name before the account has moved. Until it has,
the charges stay with the old account.
"""

from collections.abc import Callable

from sqlalchemy import Connection, exists, select

from pbslife.bank.accounts import account_key
from pbslife.bank.charges import Chargeable
from pbslife.bank.model import Entry
from pbslife.events.erasing import Eraser
from pbslife.store.erasures import Erasure, names_among, unswept_erasures
from pbslife.store.tables.bank import bank_accounts


def as_erased(
    connection: Connection, usages: list[Chargeable], entries: list[Entry]
) -> tuple[list[Chargeable], list[Entry]]:
    """What began after the erasure is another person's, and keeps the name."""
    for erasure in unswept_erasures(connection) if usages or entries else ():
        names = {name for one in usages for name in (one.user, one.account, one.project) if name}
        names |= {name for one in entries for name in (one.user, one.account) if name}
        name, until = names_among([erasure], names).get(erasure.digest), erasure.erased_at
        if not name and erasure.pseudonym not in names:
            continue
        has_moved = connection.scalar(select(exists().where(bank_accounts.c.key == erasure.pseudonym)))
        eraser = erasure._replace(has_account=erasure.has_account and bool(has_moved)).eraser(name)
        account = eraser.account if has_moved else _to_old_account(connection, erasure, name)
        usages = [_usage(eraser, account, one) if one.ctime <= until else one for one in usages]
        entries = [_entry(eraser, one) if (one.subject_ctime or 0) <= until else one for one in entries]
    return usages, entries


def _to_old_account(connection: Connection, erasure: Erasure, name: str | None) -> Callable[[str], str]:
    if name is None:
        every = set(connection.scalars(select(bank_accounts.c.name)))
        name = names_among([erasure], every).get(erasure.digest)
    return lambda text: account_key(name) if name and text == erasure.pseudonym else text


def _usage(eraser: Eraser, account: Callable[[str], str], one: Chargeable) -> Chargeable:
    return one._replace(
        user=one.user and eraser.users(one.user),
        account=one.account and account(one.account),
        project=one.project and account(one.project),
    )


def _entry(eraser: Eraser, one: Entry) -> Entry:
    return one._replace(
        user=one.user and eraser.users(one.user),
        account=eraser.account(one.account),
        terms=one.terms and eraser.json("", one.terms, False),
    )
