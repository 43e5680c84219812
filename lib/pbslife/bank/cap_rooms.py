"""Works out how much of their caps members have left."""

from collections import Counter
from collections.abc import Mapping

from sqlalchemy import Connection

from pbslife.bank import ledger, limits
from pbslife.bank.commitments import commitments
from pbslife.bank.model import Balance, Purse


def cap_rooms(
    connection: Connection, cluster: str, now: int, balances: Mapping[Purse, Balance]
) -> dict[Purse, dict[str, int]]:
    """Each cap in these purses, less the member's usage as a balance shows it, and all their commitments."""
    found = limits.caps(connection, cluster, {purse.account for purse in balances})
    capped = {purse: own for purse, own in found.items() if purse in balances}
    if not capped:
        return {}
    keys = {purse.account for purse in capped}
    taken: Counter[tuple[Purse, str | None]] = Counter()
    for (purse, period, user), amount in ledger.stored_totals(connection, cluster, keys).items():
        if purse in capped and period >= (balances[purse].since or 0):
            taken[purse, user] += amount
    for one in commitments(connection, cluster, now, keys):
        taken[one.purse, one.user] += one.amount or 0
    return {
        purse: {user: cap - taken[purse, user] for user, cap in own.items()} for purse, own in capped.items()
    }
