"""Gives each entry the date by which statements go, so that a month stays as it was invoiced.

A run's first charge is dated at the run's end, a deposit at its start, and all else when it is made. What an
admin enters for a *closed* month is dated when it is made too. An account's past months are closed if it, or
an account above it, got any hours before the present month. So a new bank can be loaded with its past.
"""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection

from pbslife.bank import ledger
from pbslife.bank.accounts import lineage, with_ancestors
from pbslife.bank.model import DEPOSIT, TRANSFER, Act, Entry


class ClosedMonths:
    """Which months of some accounts are closed to one act."""

    def __init__(self, connection: Connection, cluster: str, keys: Collection[str], act: Act) -> None:
        today = datetime.fromtimestamp(act.time, act.zone)
        self._month_start = int(datetime(today.year, today.month, 1, tzinfo=act.zone).timestamp())
        self._now = act.time
        tree = with_ancestors(connection, cluster, keys)
        older = {
            purse.account
            for purse, funding in ledger.fundings(connection, cluster, tree).items()
            if any(
                entry.kind in (DEPOSIT, TRANSFER) and entry.time < self._month_start
                for entry in funding.entries
            )
        }
        self._closed = {key for key in tree if not older.isdisjoint(lineage(tree, key))}

    def dated(self, entry: Entry) -> Entry:
        """The entry, moved to the present if its own date is in a closed month."""
        is_late = entry.account in self._closed and entry.dated < self._month_start
        return entry._replace(dated=self._now) if is_late else entry
