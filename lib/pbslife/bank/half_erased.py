"""Shows runs and their charges as an unfinished erasure will leave them.

An erasure moves the user's account at once, but changes the ledger and the history a batch at a time. If the
collector compared them as they are meanwhile, it would reverse a right charge.
"""

from sqlalchemy import Connection

from pbslife.bank.charges import Chargeable
from pbslife.bank.model import Entry
from pbslife.events.erasing import Eraser
from pbslife.store.erasures import BEGUN, all_erasures, names_among


def as_erased(
    connection: Connection, usages: list[Chargeable], entries: list[Entry]
) -> tuple[list[Chargeable], list[Entry]]:
    """What began after the erasure is another person's, and keeps the name."""
    for erasure in all_erasures(connection) if usages or entries else ():
        if erasure.stage != BEGUN:
            continue
        names = {name for one in usages for name in (one.user, one.account, one.project) if name}
        names |= {name for one in entries for name in (one.user, one.account) if name}
        eraser, until = erasure.eraser(names_among([erasure], names).get(erasure.digest)), erasure.erased_at
        usages = [_usage(eraser, one) if one.ctime <= until else one for one in usages]
        entries = [_entry(eraser, one) if (one.subject_ctime or 0) <= until else one for one in entries]
    return usages, entries


def _usage(eraser: Eraser, one: Chargeable) -> Chargeable:
    return one._replace(
        user=one.user and eraser.users(one.user),
        account=one.account and eraser.account(one.account),
        project=one.project and eraser.account(one.project),
    )


def _entry(eraser: Eraser, one: Entry) -> Entry:
    return one._replace(
        user=one.user and eraser.users(one.user),
        account=eraser.account(one.account),
        terms=one.terms and eraser.json("", one.terms, False),
    )
