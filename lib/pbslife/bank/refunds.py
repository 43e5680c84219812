"""Pays refunds. Each is tied to one charge, so that it can neither exceed that charge nor be paid twice."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import Connection

from pbslife.bank import funds, ledger, named_charges
from pbslife.bank.accounts import account_named
from pbslife.bank.amounts import amount_text, hours_text
from pbslife.bank.charge_entries import ChargeHistory, ChargeKey, charge_histories
from pbslife.bank.model import REFUND, TRANSFER, Act, Entry, Purse
from pbslife.bank.policies import price_list
from pbslife.errors import PbslifeError
from pbslife.rules.pricing import Unit
from pbslife.store.stream import id_matches
from pbslife.store.tables.bank import bank_entries


class Refund(NamedTuple):
    amounts: dict[Purse, int]
    """What each purse got."""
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
    run: int | None = None,
) -> Refund:
    """Refund `amount`, or all that is left, of a job, an array or a reservation, its earliest charge first.

    It goes back to the deposits that paid. If `to` names another account, that one gets a deposit instead.
    With `run`, only that run or occurrence is refunded.
    """
    if run is None:
        charges = _charges_of(connection, cluster, typed_id)
    else:
        key = named_charges.numbered_key(connection, cluster, typed_id, run)
        typed_id = f"run {run} of {typed_id}"
        charges = [_charge_with(connection, cluster, key, typed_id)]
    left = sum(posted.refundable for posted in charges)
    if not left:
        raise PbslifeError(f"{typed_id} has already been refunded in full")
    units = {posted.charge.unit for posted in charges if posted.refundable}
    if amount is not None and len(units) > 1:
        raise PbslifeError(f"{typed_id} was charged in several units, so it can only be refunded in full")
    unit = price_list(connection, cluster).unit(min(units), act.time)
    share = "whole refund" if amount is None else f"refund of {amount_text(amount, unit)}"
    share += "" if run is None else f" for run {run}"
    act = act._replace(reason=f"{share}: {act.reason}" if act.reason else share)
    if amount is not None:
        _check_part(charges, typed_id, amount, left, act, unit)
    receiver = None if to is None else account_named(connection, cluster, to).key
    # Members of the one account may not know of the other, so no reason names it or its job.
    paying_out = act._replace(reason="refund paid to another account")
    due = total = left if amount is None else amount
    entries: list[Entry] = []
    amounts: Counter[Purse] = Counter()
    moved: Counter[Purse] = Counter()
    for posted in charges:
        if part := min(due, posted.refundable):
            due -= part
            purse = Purse(receiver or posted.charge.account, posted.charge.unit)
            amounts[purse] += part
            entries.append(posted.follow(REFUND, part, act))
            if purse != posted.charge.purse:
                entries.append(posted.follow(TRANSFER, -part, paying_out))
                moved[purse] += part
    numbered = ledger.post_usage(connection, cluster, entries)
    act = act._replace(reason=f"refund in entry {numbered[0].id}")
    funds.post(connection, cluster, [funds.deposit_entry(cluster, *one, act) for one in moved.items()], act)
    return Refund(amounts=amounts, left=left - total)


def _charge_with(connection: Connection, cluster: str, key: ChargeKey, name: str) -> ChargeHistory:
    posted = charge_histories(ledger.entries_about(connection, cluster, [key[0]])).get(key)
    if posted is None or not posted.amount:
        raise PbslifeError(f"{cluster} has no charge for {name}; `sbank transactions` lists the charges")
    return posted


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


def _check_part(
    charges: list[ChargeHistory], typed_id: str, amount: int, left: int, act: Act, unit: Unit
) -> None:
    if not 0 < amount <= left:
        raise PbslifeError(
            f"cannot refund {amount_text(amount, unit)}:"
            f" {hours_text(left)} are left of the charge for {typed_id}"
        )
    if any(
        entry.kind == REFUND and entry.reason == act.reason for posted in charges for entry in posted.entries
    ):
        # Running the same command twice must not pay twice, so equal refunds need different reasons.
        raise PbslifeError(
            f"this refund of {typed_id} has already been paid, and {amount_text(left, unit)} are left."
            " To refund as much again, give another --reason; for all the rest, leave out -t."
        )
