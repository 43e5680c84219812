"""Does a whole sync in the caller's transaction. Everything is checked before anything is written."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection

from pbslife.bank import funds
from pbslife.bank.model import EXPIRY, Account, Act, Entry
from pbslife.bank.sync.awards import AccountAwards, Synced
from pbslife.bank.sync.carried import carry
from pbslife.bank.sync.draft import Draft
from pbslife.bank.sync.notation import DateOrder, DecimalMark
from pbslife.bank.sync.people import AccountTree, sync_managers, sync_members
from pbslife.bank.sync.report import Change, Report
from pbslife.bank.sync.sheet import Listed, Notation, read_accounts
from pbslife.bank.sync.standing import standings
from pbslife.bank.sync.table import Table
from pbslife.bank.units import unit_named
from pbslife.errors import PbslifeError
from pbslife.history.queries.periods import local_zone_name


class Choices(NamedTuple):
    remove_members: bool = False
    remove_accounts: bool = False
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None


def sync(
    connection: Connection,
    cluster: str,
    table: Table,
    choices: Choices,
    act: Act,
    timezone: str | None,
    report: Report,
) -> None:
    """Fill in the report that `read_table` began, or raise `SheetError`. `timezone` is the site's, if set."""
    act = act._replace(reason=act.reason or "sync with a spreadsheet")
    draft = Draft(connection, cluster, act, timezone or local_zone_name() or "UTC", report)
    unit_of = cache(lambda typed: unit_named(draft.prices, typed, act.time).name)
    listed = read_accounts(table, Notation(act.zone, choices.decimal, choices.dates), unit_of, report)
    if not listed:
        report.stop_if_faulty()
        raise PbslifeError("the file has no account below its header")
    if choices.remove_members and table.columns.isdisjoint(("members", "deputies")):
        report.fault(None, "absent members cannot be removed, since the file has no column members")
    tree = AccountTree(connection, cluster, listed, act, report)
    entries: defaultdict[str, list[Entry]] = defaultdict(list)
    for purse, funding in draft.before.items():
        entries[purse.account] += funding.entries
    carry(draft, _draft_awards(draft, listed, entries), tree.after)
    absent = tree.absent() if choices.remove_accounts else []
    _end_awards(draft, absent)
    report.stop_if_faulty()

    about_awards, report.changes = report.changes, []
    tree.build()
    for column, step in (("deputies", sync_managers), ("members", sync_members)):
        remove = choices.remove_members and column in table.columns
        report.changes += step(connection, cluster, listed, act, remove=remove)
    funds.post(connection, cluster, draft.entries, act)
    tree.delete(absent)
    report.changes += about_awards
    report.changes.sort(key=lambda one: (one.row is None, one.row or one.account))
    report.notes.sort(key=lambda one: one.row or 0)


def _draft_awards(
    draft: Draft, listed: Mapping[str, Listed], entries: Mapping[str, list[Entry]]
) -> list[Synced]:
    return [
        synced
        for key, one in listed.items()
        if one.awards
        for synced in AccountAwards(draft, key, one, standings(entries.get(key, ()))).sync()
    ]


def _end_awards(draft: Draft, absent: list[Account]) -> None:
    """Deleting would end them too, but as if by hand, and then a later sync would not bring them back."""
    names = {one.key: one.name for one in absent}
    for purse in sorted(purse for purse in draft.before if purse.account in names):
        for deposit in draft.after(purse).unended(draft.act.time):
            entry = funds.funding_entry(draft.cluster, purse, EXPIRY, 0, draft.act)
            draft.add(entry._replace(deposit=deposit.id))
            detail = f"deposit {deposit.id} of {draft.amount_text(deposit.amount, purse.unit)}"
            change = Change(None, names[purse.account], "award ended", deposit.award, detail=detail)
            draft.report.changes.append(change)
