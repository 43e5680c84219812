"""Sums commitments for each purse, as a balance needs them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pbslife.bank.accounts import lineage
from pbslife.bank.commitments import REQUESTED
from pbslife.bank.model import Account, Commitment, Purse


@dataclass
class Claims:
    """The commitments of an account and its descendants. The counters hold amounts by their start time."""

    queued: int = 0
    dated: Counter[int] = field(default_factory=Counter)
    """Those of running jobs and confirmed occurrences."""
    requested: Counter[int] = field(default_factory=Counter)

    def add(self, commitment: Commitment, sign: int = 1) -> None:
        by_start = self.requested if commitment.state == REQUESTED else self.dated
        self.queued += sign * (commitment.amount or 0)
        for start, amount in commitment.starts:
            by_start[start] = by_start.get(start, 0) + sign * amount
            self.queued -= sign * amount
            if sign < 0 and not by_start[start]:
                del by_start[start]

    def copy(self) -> "Claims":
        return Claims(self.queued, self.dated.copy(), self.requested.copy())

    @property
    def total(self) -> int:
        return self.queued + self.dated.total() + self.requested.total()


class ClaimsByAccount(defaultdict[str, defaultdict[str, Claims]]):
    """By account, and then by unit."""

    def __init__(self) -> None:
        super().__init__(lambda: defaultdict(Claims))

    def add(self, tree: Mapping[str, Account], commitments: Iterable[Commitment], sign: int = 1) -> None:
        """Those of accounts that are not in the tree are left out. A `sign` of -1 takes them back."""
        for one in commitments:
            if one.amount and one.account in tree:
                for key in lineage(tree, one.account):
                    self[key][one.unit].add(one, sign)

    def of(self, purse: Purse) -> Claims:
        return self[purse.account].get(purse.unit) or Claims()

    def part(self, keys: Iterable[str]) -> "ClaimsByAccount":
        """A copy of what these accounts have."""
        found = ClaimsByAccount()
        for key in keys:
            found[key] |= {unit: one.copy() for unit, one in self[key].items() if one.queued or one.dated}
        return found
