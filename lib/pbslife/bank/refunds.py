"""Refunds. Each is tied to one charge, so that it can neither exceed that charge nor be paid again."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.bank import funds, ledger
from pbslife.bank.accounts import account_named
from pbslife.bank.amounts import hours_text
from pbslife.bank.charge_entries import ChargeHistory, charge_histories
from pbslife.bank.model import REFUND, TRANSFER, Act, Entry
from pbslife.errors import PbslifeError
from pbslife.store.stream import id_matches
from pbslife.store.tables.bank import bank_entries


class Refund(NamedTuple):
    amounts: dict[str, int]
    """What each account got, by key."""
    left: int
    """How much more of the charge could be refunded."""


def refund(
    connection: Connection,
    cluster: str,
    typed_id: str,
    act: Act,
    *,
    amount: int | None = None,
    to: str | None = None,
) -> Refund:
    """Refund `amount`, or all that is left, of a job, an array or a reservation, its earliest charge first.

    It goes back to the deposits that paid. If `to` names another account, that one gets a deposit instead.
    """
    items = _charged_items(connection, cluster, typed_id)
    left = sum(item.refundable for item in items)
    if not left:
        raise PbslifeError(f"{typed_id} has already been refunded in full")
    share = "whole refund" if amount is None else f"refund of {hours_text(amount)} CPU hours"
    act = act._replace(reason=f"{share}: {act.reason}" if act.reason else share)
    if amount is not None:
        _check_part(items, typed_id, amount, left, act)
    receiver = None if to is None else account_named(connection, cluster, to).key
    due = total = left if amount is None else amount
    entries: list[Entry] = []
    amounts: dict[str, int] = {}
    moved = 0
    for item in items:
        if part := min(due, item.refundable):
            due -= part
            key = receiver or item.charge.account
            amounts[key] = amounts.get(key, 0) + part
            entries.append(item.follow(REFUND, part, act))
            if key != item.charge.account:
                entries.append(item.follow(TRANSFER, -part, act._replace(reason=f"refund paid to {to}")))
                moved += part
    posted = ledger.post_usage(connection, cluster, entries)
    if receiver and moved:
        # Its members need not be the payer's, so it tells nothing of the job.
        reason = f"refund in entry {posted[0].id}"
        funds.deposit(connection, cluster, receiver, moved, act._replace(reason=reason))
    return Refund(amounts, left - total)


def _charged_items(connection: Connection, cluster: str, typed_id: str) -> list[ChargeHistory]:
    named = bank_entries.c.cluster == cluster, id_matches(bank_entries.c.subject, typed_id)
    rows = connection.execute(select(bank_entries).where(*named).order_by(bank_entries.c.id))
    items = [item for item in charge_histories(map(Entry._make, rows)).values() if item.amount]
    if not items:
        raise PbslifeError(
            f"{cluster} has no charge for {typed_id}. A run is charged when it ends, and a job in a"
            " reservation is not charged; `sbank transactions` lists the charges."
        )
    # Ids wrap, so the id means the latest job that had it.
    latest = max(item.charge.subject_ctime or 0 for item in items)
    return [item for item in items if (item.charge.subject_ctime or 0) == latest]


def _check_part(items: list[ChargeHistory], typed_id: str, amount: int, left: int, act: Act) -> None:
    if not 0 < amount <= left:
        raise PbslifeError(
            f"cannot refund {hours_text(amount)} CPU hours:"
            f" {hours_text(left)} are left of the charge for {typed_id}"
        )
    if any(entry.kind == REFUND and entry.reason == act.reason for item in items for entry in item.entries):
        # Running the same command again must not pay again, so like parts need reasons of their own.
        raise PbslifeError(
            f"this refund of {typed_id} has already been paid, and {hours_text(left)} CPU hours are left."
            " To refund as much again, give another --reason; for all the rest, leave out -t."
        )
