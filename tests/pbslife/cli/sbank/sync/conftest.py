import time

import pytest
from sqlalchemy import select

from pbslife.store.database import Store
from pbslife.store.tables.base import metadata
from tests.support.bank import DAY, START, Bank


@pytest.fixture
def clock(time_machine):
    """It is 2026-06-01. Calling it lets days pass."""
    time_machine.move_to(START + 151 * DAY + 3600, tick=False)
    return lambda days: time_machine.shift(days * DAY)


class Sheet:
    """Runs `sbank sync` on a text."""

    def __init__(self, sbank, bank, path):
        self.sbank, self.bank, self.path = sbank, bank, path

    def line(self, text, flags=""):
        self.path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return f"sync {self.path} {flags}"

    def __call__(self, text, flags=""):
        """The changes. The audit must then pass, and a second run must write nothing."""
        rows = self.sbank.rows(self.line(text, flags), "account", "change", "name", "hours", "detail")
        if "--dry-run" not in flags:
            before = self.stored()
            assert self.sbank.rows(self.line(text, flags)) == []
            assert self.stored() == before
        self.bank.now = int(time.time())
        assert self.bank.findings() == []
        return [" ".join(str(value) for value in row if value is not None) for row in rows]

    def notes(self, text, flags=""):
        reply = self.sbank.run(self.line(text, flags))
        assert reply.returncode == 0, reply.stderr
        return reply.stderr

    def refusal(self, text, flags=""):
        before = self.stored()
        message = self.sbank.refusal(self.line(text, flags))
        assert self.stored() == before
        return message

    def stored(self):
        with self.bank.store.read() as connection:
            tables = (table for name, table in metadata.tables.items() if name.startswith("bank_"))
            return {table.name: set(connection.execute(select(table))) for table in tables}


@pytest.fixture
def sheet(sbank, location, tmp_path, clock):
    with Store(location, create=True) as store:
        yield Sheet(sbank, Bank(store, int(time.time())), tmp_path / "sheet.csv")
