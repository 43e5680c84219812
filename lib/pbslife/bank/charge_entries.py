"""Groups the ledger's entries by the run or occurrence that they are about."""

from collections.abc import Iterable

from pbslife.bank.model import CHARGE, REFUND, REVERSAL, TRANSFER, Act, Entry

ChargeKey = tuple[str, str]
"""An entry's subject and item, which together name one run or occurrence."""


class ChargeHistory:
    """A charge, and the refunds that followed it. A reversal cancels them all; a new charge may follow."""

    def __init__(self, first: Entry) -> None:
        self.entries = [first]
        self.charge = first
        """The latest charge."""
        self.stands = True
        """False if that charge has been reversed."""
        self.refunded = self.transferred = 0

    @property
    def amount(self) -> int:
        return -self.charge.amount if self.stands else 0

    @property
    def refundable(self) -> int:
        return self.amount - self.refunded if self.stands else 0

    @property
    def net(self) -> int:
        """What the account has paid for it."""
        return self.refundable + self.transferred if self.stands else 0

    def add(self, entry: Entry) -> Entry:
        self.entries.append(entry)
        if entry.kind == CHARGE:
            self.charge, self.stands = entry, True
            self.refunded = self.transferred = 0
        elif entry.kind == REVERSAL:
            self.stands = False
        elif entry.kind == REFUND:
            self.refunded += entry.amount
        elif entry.kind == TRANSFER:
            self.transferred -= entry.amount
        return entry

    def follow(self, kind: str, amount: int, act: Act) -> Entry:
        """Add an entry about the latest charge. It takes that charge's dates, to affect the same deposits."""
        entry = self.charge._replace(kind=kind, amount=amount, step=len(self.entries), terms=None)
        return self.add(act.on(entry))


def charge_histories(entries: Iterable[Entry]) -> dict[ChargeKey, ChargeHistory]:
    """Group usage entries, which must come in the order they were posted."""
    histories: dict[ChargeKey, ChargeHistory] = {}
    for entry in entries:
        key = entry.subject or "", entry.item or ""
        if key in histories:
            histories[key].add(entry)
        else:
            histories[key] = ChargeHistory(entry)
    return histories
