"""Judges a reservation's occurrences, each by the deposits in force at its start."""

import time

from pbslife.hook.gate.snapshot import EXPIRED, NEVER, UNFUNDED
from pbslife.rules import recurrence
from pbslife.rules.forecast import PRESENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.hook.gate.spending import Funds


class Booking:
    """The forecasts of an account and its ancestors, for one request. It changes their `Standing`s."""

    def __init__(self, funds: "Funds", now: float) -> None:
        self._funds, self._now = funds, now
        self._forecasts = [one.forecast() for one in funds.standings]

    def is_same_period(self, one: float, other: float) -> bool:
        """Whether the same deposits are in force at both times, for the account and all its ancestors."""
        return all(forecast.period_of(one) == forecast.period_of(other) for forecast in self._forecasts)

    def occurrences(self, rule: str, start: int, zone: str) -> "list[tuple[int, int]]":
        """For each period between changes of deposits, a time in it and how many occurrences start in it."""
        dates = sorted({time for one in self._forecasts for time in one.periods if start < time < NEVER})
        counts = recurrence.counts_between(rule, start, zone, dates)
        return [(time, number) for time, number in zip([start, *dates], counts) if number]

    def cancel(self, start: int, amount: int) -> None:
        for forecast in self._forecasts:
            forecast.cancel(start, amount)
        if self._funds.left_of_cap is not None:
            self._funds.left_of_cap += amount

    def add(self, start: int, amount: int, wanted: str, advice: str, unchecked: int = 0) -> None:
        """Book the amount, or refuse if it is not covered. `Funds.check` explains the texts.

        `unchecked` is committed already, but must be covered as well.
        """
        now = self._now
        if self._funds.left_of_cap is not None:
            self._funds.left_of_cap += unchecked
        for one, forecast in zip(self._funds.standings, self._forecasts):
            one.available = forecast.available(start, now)
            if forecast.period_of(now) != PRESENT:
                # The queued jobs may have started, and been paid for, before a deposit began or ended.
                one.available = min(one.available, forecast.available(start, PRESENT))
            one.available += unchecked
            if forecast.period_of(start) > forecast.period_of(now):
                one.state = UNFUNDED if one.state == EXPIRED else one.state
                one.has_credit = False
        when = "" if self.is_same_period(start, now) else time.strftime(" on %Y-%m-%d", time.localtime(start))
        advice += ", choose another date" if when else ""
        self._funds.check(amount + unchecked, wanted, advice, when=when)
        for forecast in self._forecasts:
            forecast.request([(start, amount)])
