"""Works out what an account can still spend at any date, now that reservations have claimed later ones.

The gate and the statement both use it. Whatever starts at a given time is paid by the grants then in force,
the earliest to expire first. That order pays all that any order could, so what is available at a date is
how much more would be paid if more were asked for then.

Claims are met in this order, and none takes from one before it:

1. What is booked: a debt, and confirmed occurrences. What the grants cannot pay of it, the next grant pays.
2. Queued jobs, which may start now. What is not covered is held, so it never becomes a debt.
3. Requests that the scheduler has not answered. One that moves a reservation is here while the old window is
   still booked, so these take only what is left, and never make a balance negative.
"""

from bisect import bisect_right
from heapq import heappop, heappush

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    Grant = tuple[int, int, int]
    """A grant's start, end and amount. A grant that is already in force starts at `PRESENT`."""
    Starts = Iterable[tuple[int, int]]
    """Pairs of a start time and the amount that is needed from then."""

PRESENT = 1
"""The key of the period in which the forecast was made. Each later period's key is its start time."""
ANY_TIME = 0
"""The start of a reservation that the scheduler may put anywhere."""


class Forecast:
    def __init__(self, grants: "Iterable[Grant]") -> None:
        self._grants = sorted(grants)
        self.periods = sorted({PRESENT, *(edge for grant in self._grants for edge in grant[:2])})
        self.queued = 0
        self._booked: dict[int, int] = {}
        self._requested: dict[int, int] = {}

    @classmethod
    def from_text(cls, text: str) -> "Forecast":
        grants, booked, requested, queued, _ = text.split(";")
        numbers = (map(int, one.split(":")) for one in grants.split())
        forecast = cls((start, end, amount) for start, end, amount in numbers)
        forecast.book(read_starts(booked))
        forecast.request(read_starts(requested))
        forecast.queued = int(queued)
        return forecast

    def text(self) -> str:
        grants = " ".join(f"{start}:{end}:{amount}" for start, end, amount in self._grants)
        booked, requested = (starts_text(sorted(one.items())) for one in (self._booked, self._requested))
        return f"{grants};{booked};{requested};{self.queued};"

    def period_of(self, time: float) -> int:
        return self.periods[max(bisect_right(self.periods, time) - 1, 0)]

    def book(self, starts: "Starts") -> None:
        for start, amount in starts:
            _add(self._booked, self.period_of(start), amount)

    def request(self, starts: "Starts") -> None:
        for start, amount in starts:
            _add(self._requested, start if start == ANY_TIME else self.period_of(start), amount)

    def cancel(self, start: int, amount: int) -> None:
        """Take out one occurrence, whether it is booked or still requested."""
        period = self.period_of(start)
        for claims in (self._booked, self._requested):
            part = min(amount, claims.get(period, 0))
            _add(claims, period, -part)
            amount -= part

    def available(self, start: float, now: float) -> int:
        """Return how much a use that starts then may cost. It is negative if claims are not covered."""
        present = self.period_of(now)
        period = max(self.period_of(start), present)
        grants, claims, debt = self._settle_booked(period)
        requested = dict(self._requested)
        undated = requested.pop(ANY_TIME, 0)
        uncovered = self.queued + undated - _claim(grants, claims, present, self.queued + undated)
        together = dict(claims)
        for time, amount in requested.items():
            _add(together, time, amount)
        if _paid(grants, together) == sum(together.values()):
            claims = together
        else:
            for time, amount in sorted(requested.items()):
                _claim(grants, claims, time, amount)
        return _room(grants, claims, period) - debt - (uncovered if period == present else undated)

    def _settle_booked(self, period: int) -> "tuple[list[Grant], dict[int, int], int]":
        """Pay what is booked. Return the grants, less the debts that they pay; the part of each booking that
        is paid on time; and the debt that stands in `period`."""
        waiting = sorted(self._grants, reverse=True)
        grants, claims = [], {}
        in_force: list[list[int]] = []
        debt = debt_then = 0
        for time in self.periods:
            while waiting and waiting[-1][0] <= time:
                start, end, amount = waiting.pop()
                left, debt = max(amount - debt, 0), max(debt - amount, 0)
                grants.append((start, end, left))
                heappush(in_force, [end, left])
            if time in self._booked:
                claims[time] = _draw(in_force, time, self._booked[time])
                debt += self._booked[time] - claims[time]
            if time == period:
                debt_then = debt
        return grants, claims, debt_then


def starts_text(starts: "Starts") -> str:
    return " ".join(f"{start}:{amount}" for start, amount in starts)


def read_starts(text: str) -> "list[tuple[int, int]]":
    pairs = (one.split(":") for one in text.split())
    return [(int(start), int(amount)) for start, amount in pairs]


def _add(claims: "dict[int, int]", period: int, amount: int) -> None:
    if amount:
        claims[period] = claims.get(period, 0) + amount


def _claim(grants: "list[Grant]", claims: "dict[int, int]", period: int, amount: int) -> int:
    """Add as much of the amount as there is room for, and return that."""
    part = min(amount, _room(grants, claims, period))
    _add(claims, period, part)
    return part


def _room(grants: "list[Grant]", claims: "Mapping[int, int]", period: int) -> int:
    """Return the most that can be added in `period` so that all claims can still be paid, as now."""
    everything = sum(amount for _, _, amount in grants)
    return _paid(grants, {**claims, period: everything}) - sum(claims.values())


def _paid(grants: "list[Grant]", claims: "Mapping[int, int]") -> int:
    waiting = sorted(grants, reverse=True)
    in_force: list[list[int]] = []
    paid = 0
    for time, amount in sorted(claims.items()):
        while waiting and waiting[-1][0] <= time:
            heappush(in_force, list(waiting.pop()[1:]))
        paid += _draw(in_force, time, amount)
    return paid


def _draw(in_force: "list[list[int]]", time: int, amount: int) -> int:
    """Pay as much as possible from a heap of [end, amount left] grants, and return how much was paid."""
    due = amount
    while due and in_force:
        end, left = in_force[0]
        if end > time and left > due:
            in_force[0][1] -= due
            return amount
        heappop(in_force)
        due -= left if end > time else 0
    return amount - due
