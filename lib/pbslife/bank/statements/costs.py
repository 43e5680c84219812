"""Prices an account's own usage in money. Each month is rounded by itself, as it was invoiced."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from fractions import Fraction

from pbslife.bank.amounts import hours
from pbslife.bank.queries import PriceRow
from pbslife.bank.rounding import nearest, shared_out
from pbslife.bank.statements.past import PriceLists
from pbslife.bank.statements.usage import Use
from pbslife.rules.pricing import UNITS_PER_HOUR, PriceList

Price = tuple[str, str]
"""A decimal number, and its currency."""


class Costs:
    """Usage has the price of its start, as of the month of its charge, so a refund repays what was paid."""

    def __init__(self, uses: Iterable[Use], lists: PriceLists, closing_price: Price | None) -> None:
        billed: defaultdict[tuple[int, Price], Counter[str]] = defaultdict(Counter)
        for use in uses:
            if price := price_of(lists.of_month(use.charged), use.purse.unit, use.start):
                billed[use.month, price][use.user] -= use.amount
        self._amounts: Counter[Price] = Counter({closing_price: 0} if closing_price and not billed else {})
        self._cents: Counter[Price] = Counter()
        self._members: Counter[str] = Counter()
        for (_, price), by_user in sorted(billed.items()):
            users, (above, below) = sorted(by_user), Fraction(price[0]).as_integer_ratio()
            exact, cent = [by_user[user] * above * 100 for user in users], below * UNITS_PER_HOUR
            cents = nearest(sum(exact), cent)
            self._amounts[price] += by_user.total()
            self._cents[price] += cents
            self._members.update(dict(zip(users, shared_out(cents, exact, cent), strict=True)))
        currencies = {currency for _, currency in self._amounts}
        self._has_total = len(currencies) == 1
        self.currency = currencies.pop() if self._has_total else None

    @property
    def total(self) -> float | None:
        """None if there is no price, or there are several currencies."""
        return self._cents.total() / 100 if self._has_total else None

    def of_member(self, user: str) -> float | None:
        return self._members[user] / 100 if self._has_total else None

    def rows(self) -> list[PriceRow]:
        return [
            PriceRow(billed=hours(amount), price=price[0], currency=price[1], cost=self._cents[price] / 100)
            for price, amount in self._amounts.items()
        ]


def price_of(prices: PriceList, unit_name: str, time: int) -> Price | None:
    unit = prices.unit(unit_name, time)
    return None if unit.price is None else (unit.price, unit.currency or "")
