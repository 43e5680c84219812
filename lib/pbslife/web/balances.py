"""What templates need to show balances."""

from collections.abc import Iterable
from datetime import datetime, time

from markupsafe import Markup

from pbslife.bank.queries import BalanceRow, SummaryRow
from pbslife.bank.states import state_of, worth_showing
from pbslife.web.spellings import amount, day, when
from pbslife.web.visit import visit


def balance_state(row: BalanceRow) -> str:
    return state_of(row, visit().now)


def at_most(hours: float) -> Markup:
    """As `amount`, but rounded down as `sbank` does, so that a job of the hours shown always fits."""
    return _shown_as(hours, _floor(hours))


def at_least(hours: float) -> Markup:
    """Usage, which `sbank` rounds up."""
    return _shown_as(hours, -_floor(-hours))


def last_day(end: int | None) -> Markup:
    """What ends at midnight lasts through the day before, which is the day that `--end` names."""
    if end is None or datetime.fromtimestamp(end, visit().zone).time() != time.min:
        return when(end)
    return day(end - 1)


def capital(label: str) -> str:
    return label[:1].upper() + label[1:]


def as_options(names: Iterable[str]) -> dict[str, str]:
    return {name: name for name in names}


def unit_options(rows: Iterable[BalanceRow | SummaryRow]) -> dict[str, str]:
    return {row["unit"]: row["label"] for row in rows}


def _floor(hours: float) -> float:
    return hours // 1 if abs(hours) >= 10 else round(hours * 10, 8) // 1 / 10


def _shown_as(exact: float, rounded: float) -> Markup:
    return Markup('<data value="{}">{}</data>').format(exact, amount(rounded).striptags())


FILTERS = (balance_state, worth_showing, at_most, at_least, last_day, capital, as_options, unit_options)
