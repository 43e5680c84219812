"""Works out a purse's balance at both ends of a period, and each flow between them.

The balances come from `Funding.position`, and each flow from its own entries, so their sum is a real check.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from pbslife.bank.allocation import Funding
from pbslife.bank.model import DEDUCTION, TRANSFER, Entry
from pbslife.bank.statements.past import fundings_before
from pbslife.bank.statements.periods import Months
from pbslife.bank.statements.usage import CORRECTIONS, EARLIER, TRANSFERS, Use

OPENING, DEPOSITS, EXPIRED, CLOSING = "opening", "deposits", "expired", "closing"


class PurseFlows:
    """Each flow is what it adds to the purse, so charges and expired hours are negative here."""

    def __init__(self, funding: Funding, months: Months) -> None:
        self._months = months
        self._fundings = fundings_before(funding, months.edges)
        self._flows: Counter[str] = Counter()
        self._used_at_start: Counter[int] = Counter()
        self._used_at_end: Counter[int] = Counter()

    @property
    def has_begun(self) -> bool:
        """Whether it had any funding or usage by the period's end."""
        end = self._months.edges[-1]
        is_used = bool(self._used_at_end) or any(self._flows.values())
        return is_used or any(entry.dated < end for entry in self._fundings[-1].entries)

    def cuts(self) -> Iterator[int]:
        """The times at which a grant began or ended, as they were known at either end of the period."""
        for funding in {self._fundings[0], self._fundings[-1]}:
            time = funding.period_of(self._months.edges[-1])
            while time is not None:
                yield time
                time = funding.period_of(time - 1)

    def add(self, use: Use, counts: Sequence[bool]) -> None:
        """`counts` says, for each edge of the months, whether that account was this one or below it then."""
        if use.month == EARLIER:
            if counts[0]:
                self._used_at_start[use.start] -= use.amount
        elif counts[use.month + 1]:
            self._flows[use.flow or CORRECTIONS] += use.amount
        if counts[-1]:
            self._used_at_end[use.start] -= use.amount
        # An account that moves takes its earlier usage with it.
        self._flows[CORRECTIONS] += use.amount * (counts[-1] - counts[use.month + 1])

    def figures(self) -> Counter[str]:
        edges, figures = self._months.edges, self._flows.copy()
        for (start, before), (end, after) in pairwise(zip(edges, self._fundings, strict=True)):
            figures.update(_funding_flows(before, after, start, end))
        first = standing(self._fundings[0], self._used_at_start, edges[0], is_edge=True)
        last = standing(self._fundings[-1], self._used_at_end, edges[-1], is_edge=self._months.is_over)
        figures[OPENING], figures[CLOSING] = first[0], last[0]
        figures[EXPIRED] = first[1] - last[1]
        figures[CORRECTIONS] += last[2] - first[2]
        return figures


def standing(funding: Funding, used: Counter[int], time: int, is_edge: bool) -> tuple[int, int, int]:
    """Just before `time`: the balance, all that has expired, and the usage from before the first deposit.

    A deposit that ends with a month expires in that month.
    """
    spending: Counter[int] = Counter()
    free = 0
    for start, amount in used.items():
        if (period := funding.period_of(start)) is None:
            free += amount
        else:
            spending[period] += amount
    position = funding.position(spending, time - 1)
    ending = sum(grant.left for grant in position.grants if is_edge and grant.end[0] == time)
    return position.left - ending, position.lapsed + ending, free


def _funding_flows(before: Funding, after: Funding, start: int, end: int) -> Counter[str]:
    """One month's flows. A change to what earlier months were given is a correction."""
    flows: Counter[str] = Counter()
    earlier, begun = before.begun(start - 1), after.begun(end - 1)
    known = {deposit.id for deposit, _ in earlier}
    flows[CORRECTIONS] -= sum(deposit.amount for deposit, _ in earlier)
    for deposit, began in begun:
        if began < start and deposit.id in known:
            flows[CORRECTIONS] += deposit.amount
        else:
            flows[TRANSFERS if _is_from_another(deposit) else DEPOSITS] += deposit.amount
    flows[CORRECTIONS] += sum(before.carried.get(number, 0) for number in known)
    flows[CORRECTIONS] -= sum(after.carried.get(number, 0) for number in {one.id for one, _ in begun})
    for entry in after.entries:
        if entry.kind in (DEDUCTION, TRANSFER) and entry.amount < 0 and entry.dated >= start:
            flows[TRANSFERS if entry.kind == TRANSFER else CORRECTIONS] += entry.amount
    return flows


def _is_from_another(deposit: Entry) -> bool:
    """A refund that was paid to another account is a deposit there, known only by its reason."""
    return deposit.kind == TRANSFER or deposit.reason.startswith("refund in entry ")
