"""Reads and writes amounts and rates for people. Whole hours are rounded to the account's disadvantage."""

import re
from fractions import Fraction

from pbslife.errors import PbslifeError
from pbslife.rules.pricing import RATE_SCALE, UNITS_PER_HOUR, Unit

MAX_HOURS = 10**10
MAX_RATE = 10**5

_NUMBER = re.compile(r"(?:\d{1,30}|[1-9]\d{0,2}(?:,\d{3}){1,9})(?:\.\d{0,30})?|\.\d{1,30}", re.ASCII)


def parse_number(text: str, what: str, most: int) -> Fraction:
    if not _NUMBER.fullmatch(text.strip()):
        raise PbslifeError(f"{what} must be a positive number such as 1000 or 2.5, not {text[:40]!r}")
    number = Fraction(text.strip().replace(",", ""))
    if number > most:
        raise PbslifeError(f"{what} can be at most {most:,}")
    return number


def parse_hours(text: str) -> int:
    amount = round(parse_number(text, "the time in hours", MAX_HOURS) * UNITS_PER_HOUR)
    if not amount:
        raise PbslifeError("the time must be greater than 0 hours")
    return amount


def parse_rate(text: str) -> int:
    rate = parse_number(text, "a rate", MAX_RATE) * RATE_SCALE
    if rate.denominator != 1:
        raise PbslifeError(f"a rate must be a multiple of {1 / RATE_SCALE}, which {text} is not")
    return int(rate)


def hours(amount: int) -> int | float:
    """The amount in hours for JSON and CSV, with enough decimals to tell any two amounts apart."""
    return round(amount / UNITS_PER_HOUR, 8) if amount % UNITS_PER_HOUR else amount // UNITS_PER_HOUR


def amount_of(number_of_hours: float) -> int:
    return round(number_of_hours * UNITS_PER_HOUR)


def hours_text(amount: int) -> str:
    return f"{amount / UNITS_PER_HOUR:,.4f}".rstrip("0").rstrip(".")


def amount_text(amount: int, unit: Unit) -> str:
    """Such as `1,250.5 CPU hours`."""
    return f"{hours_text(amount)} {unit.label}"


def hours_down(amount: int) -> int:
    return amount // UNITS_PER_HOUR


def hours_up(amount: int) -> int:
    return -(-amount // UNITS_PER_HOUR)
