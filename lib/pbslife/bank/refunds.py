"""Pays refunds. Each is tied to one charge, so that it can neither exceed that charge nor be paid twice."""

from typing import NamedTuple

from sqlalchemy import Connection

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
    charges = _charges_of(connection, cluster, typed_id)
    left = sum(posted.refundable for posted in charges)
    if not left:
        raise PbslifeError(f"{typed_id} has already been refunded in full")
    share = "whole refund" if amount is None else f"refund of {hours_text(amount)} CPU hours"
    act = act._replace(reason=f"{share}: {act.reason}" if act.reason else share)
    if amount is not None:
        _check_part(charges, typed_id, amount, left, act)
    receiver = None if to is None else account_named(connection, cluster, to).key
    due = total = left if amount is None else amount
    entries: list[Entry] = []
    amounts: dict[str, int] = {}
    moved = 0
    for posted in charges:
        if part := min(due, posted.refundable):
            due -= part
            key = receiver or posted.charge.account
            amounts[key] = amounts.get(key, 0) + part
            entries.append(posted.follow(REFUND, part, act))
            if key != posted.charge.account:
                entries.append(posted.follow(TRANSFER, -part, act._replace(reason=f"refund paid to {to}")))
                moved += part
    numbered = ledger.post_usage(connection, cluster, entries)
    if receiver and moved:
        # The receiver's members may not belong to the paying account, so the reason does not name the job.
        reason = f"refund in entry {numbered[0].id}"
        funds.deposit(connection, cluster, receiver, moved, act._replace(reason=reason))
    return Refund(amounts=amounts, left=left - total)


def _charges_of(connection: Connection, cluster: str, typed_id: str) -> list[ChargeHistory]:
    named = bank_entries.c.cluster == cluster, id_matches(bank_entries.c.subject, typed_id)
    rows = connection.execute(ledger.ENTRIES.where(*named).order_by(bank_entries.c.id))
    charges = [posted for posted in charge_histories(map(Entry._make, rows)).values() if posted.amount]
    if not charges:
        raise PbslifeError(
            f"{cluster} has no charge for {typed_id}. A run is charged when it ends, and a job in a"
            " reservation is not charged; `sbank transactions` lists the charges."
        )
    # Ids wrap, so the id means the latest job that had it.
    latest = max(posted.charge.subject_ctime or 0 for posted in charges)
    return [posted for posted in charges if (posted.charge.subject_ctime or 0) == latest]


def _check_part(charges: list[ChargeHistory], typed_id: str, amount: int, left: int, act: Act) -> None:
    if not 0 < amount <= left:
        raise PbslifeError(
            f"cannot refund {hours_text(amount)} CPU hours:"
            f" {hours_text(left)} are left of the charge for {typed_id}"
        )
    if any(
        entry.kind == REFUND and entry.reason == act.reason for posted in charges for entry in posted.entries
    ):
        # Running the same command twice must not pay twice, so equal refunds need different reasons.
        raise PbslifeError(
            f"this refund of {typed_id} has already been paid, and {hours_text(left)} CPU hours are left."
            " To refund as much again, give another --reason; for all the rest, leave out -t."
        )
