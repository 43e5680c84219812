"""Gives each entry the date by which statements go, so that a month stays as it was invoiced.

A run's first charge is dated at the run's end, a deposit at its start, and all else when it is made. What an
admin enters for an earlier month is dated when it is made too, and so are the charges that follow from it.
Only in the bank's first month can deposits load it with its past.
"""

from collections.abc import Sequence
from datetime import tzinfo

from sqlalchemy import Connection, func, select

from pbslife.bank.model import CARRIED, DEPOSIT, VOID, Act, Entry
from pbslife.history.queries.periods import Calendar
from pbslife.store.tables.bank import bank_entries

_entry = bank_entries.c


def first_month_end(connection: Connection, cluster: str, zone: tzinfo | None) -> int | None:
    """The end of the month in which the bank's first deposit was made, if one has been."""
    first = select(func.min(_entry.id)).filter_by(cluster=cluster, subject=None, kind=DEPOSIT)
    made_at = connection.scalar(select(_entry.time).where(_entry.id == first.scalar_subquery()))
    return None if made_at is None else Calendar("month", zone, None, None).period_at(made_at).end


class ClosedMonths:
    """Which accounts' earlier months are closed to the act that posts these entries about funding."""

    def __init__(self, connection: Connection, cluster: str, entries: Sequence[Entry], act: Act) -> None:
        self._month_start = Calendar("month", act.zone, None, None).period_at(act.time).start
        self._now = act.time
        loaded_at = first_month_end(connection, cluster, act.zone)
        self._is_new = loaded_at is None or act.time < loaded_at
        self._corrected = {entry.account for entry in entries if entry.kind not in (DEPOSIT, CARRIED)}
        if self._is_new:
            # A void deposit stays in earlier months' statements, so its replacement must not join it there.
            voided = select(_entry.account).filter_by(cluster=cluster, subject=None, kind=VOID)
            self._corrected.update(connection.scalars(voided))

    def dated(self, entry: Entry) -> Entry:
        """The entry, moved to the present if its own date is in a closed month."""
        is_open = self._is_new and entry.account not in self._corrected
        return entry if is_open or entry.dated >= self._month_start else entry._replace(dated=self._now)
