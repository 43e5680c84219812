"""Groups the ledger's entries by the run or occurrence that they are about."""

from collections.abc import Iterable
from typing import NamedTuple

from pbslife.bank.model import CHARGE, REFUND, REVERSAL, TRANSFER, Act, Entry

ChargeKey = tuple[str, str]
"""An entry's subject and item, which together name one run or occurrence."""

CARRIED_OVER = "carried over from the reversed charge"
"""The reason of a refund that only repeats an earlier one, after its charge was made anew."""


class Granted(NamedTuple):
    """A charge and its refunds, as an admin last left them."""

    charge: Entry
    refunded: int
    transferred: int
    """The part of `refunded` that another account got."""

    def of(self, charge: Entry) -> tuple[int, int]:
        """What is refunded and transferred of a charge that takes this one's place.

        What cost nothing still costs nothing. Other refunds keep their amount, or in a new unit their share.
        """
        old, new = -self.charge.amount, -charge.amount
        if self.refunded - self.transferred >= old:
            return new, 0
        if charge.unit != self.charge.unit:
            return self.refunded * new // old, self.transferred * new // old
        return min(self.refunded, new), min(self.transferred, new)


class ChargeHistory:
    """A charge, and the refunds that followed it. A reversal cancels them all; a new charge may follow."""

    def __init__(self, first: Entry) -> None:
        self.entries = [first]
        self.charge = first
        """The latest charge."""
        self.stands = True
        """False if that charge has been reversed."""
        self.refunded = self.transferred = 0
        self.granted: Granted | None = None
        """Refunds carry over from this, so that a correction which is undone loses none of them."""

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
        is_first = self.granted is None or self.granted.charge is self.charge
        if entry.kind in (REFUND, TRANSFER) and (is_first or entry.reason != CARRIED_OVER):
            self.granted = Granted(self.charge, self.refunded, self.transferred)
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
