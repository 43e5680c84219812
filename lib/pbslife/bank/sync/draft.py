"""The ledger entries of a sync, gathered so that all are checked before any is posted."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, case, func, select

from pbslife.bank import ledger
from pbslife.bank.allocation import LATEST, Funding
from pbslife.bank.amounts import amount_text, hours
from pbslife.bank.model import CHARGE, REVERSAL, Act, Entry, Purse
from pbslife.bank.policies import price_list
from pbslife.bank.sync.report import Change, Report
from pbslife.bank.sync.standing import by_sync
from pbslife.store.tables.bank import bank_entries
from pbslife.times import local_text

_entry = bank_entries.c
_CHARGED = select(
    func.sum(case((_entry.kind == CHARGE, 1), (_entry.kind == REVERSAL, -1), else_=0)),
    func.sum(_entry.amount),
).where(
    *(_entry[name] == bindparam(name) for name in ("cluster", "account", "unit")),
    _entry.subject.is_not(None),
    _entry.end >= bindparam("since"),
    _entry.start >= bindparam("since"),
    _entry.start < bindparam("until"),
)


class Charged(NamedTuple):
    number: int
    """How many charges stand."""
    amount: int
    """Their sum, less refunds."""


class Draft:
    def __init__(self, connection: Connection, cluster: str, act: Act, timezone: str, report: Report) -> None:
        self.connection, self.cluster, self.act, self.report = connection, cluster, act, report
        self.timezone = timezone
        self.prices = price_list(connection, cluster)
        self.before = ledger.fundings(connection, cluster, None)
        self.entries: list[Entry] = []
        self._first_id = ledger.next_id(connection)
        self._added: defaultdict[Purse, list[Entry]] = defaultdict(list)

    def add(self, entry: Entry) -> Entry:
        """Return it with the id that it will get."""
        entry = by_sync(entry)._replace(id=self._first_id + len(self.entries))
        self.entries.append(entry)
        self._added[entry.purse].append(entry)
        return entry

    def after(self, purse: Purse) -> Funding:
        """The purse's funding with the entries so far."""
        added = self._added.get(purse)
        return Funding([*self.before[purse].entries, *added]) if added else self.before[purse]

    def purses(self) -> set[Purse]:
        return {*self.before, *self._added}

    def charged(self, purse: Purse, since: int = 0, until: int = LATEST) -> Charged:
        """What this bank has charged to the purse itself, for runs that started in that time."""
        if since >= until or not self.before[purse].entries:
            return Charged(0, 0)
        values = {"cluster": self.cluster, **purse._asdict(), "since": since, "until": until}
        number, amount = self.connection.execute(_CHARGED, values).one()
        return Charged(int(number or 0), -int(amount or 0))

    def tell(
        self, row: int | None, account: str, change: str, deposit: Entry, amount: int, detail: str | None
    ) -> None:
        self.report.changes.append(
            Change(row, account, change, deposit.award, hours(amount), deposit.unit, detail or None)
        )

    def amount_text(self, amount: int, unit: str) -> str:
        return amount_text(amount, self.prices.unit(unit, self.act.time))

    def date_text(self, time: int, *, is_end: bool = False) -> str:
        """As the file would have it, so an end at midnight is the day before."""
        text = local_text(time, self.act.zone)
        return local_text(time - is_end, self.act.zone)[:10] if text.endswith("00:00:00") else text


def start_of(deposit: Entry) -> int:
    return deposit.time if deposit.start is None else deposit.start
