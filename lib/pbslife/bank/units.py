"""Finds the unit that someone means."""

import re

from pbslife.errors import PbslifeError
from pbslife.rules.pricing import PriceList, Unit


def plain_name(text: str) -> str:
    """So that `GPU hours`, `gpu_hours` and `gpu-hour` are all the same."""
    return re.sub(r"[\W_]+", "", text.lower()).removesuffix("s")


def spellings(unit: Unit) -> set[str]:
    return {plain_name(text) for text in (unit.name, unit.label, unit.short) if text}


def unit_named(prices: PriceList, typed: str | None, time: int) -> Unit:
    """The unit with that name, label or short form. With none, the first unit of the policy at that time."""
    if typed is None:
        return prices.unit(prices.at(time).main_unit, time)
    for unit in (*prices.at(time).units.values(), *prices.units.values()):
        if plain_name(typed) in spellings(unit):
            return unit
    raise PbslifeError(f"the bank has no unit {typed[:40]!r}; it has {', '.join(prices.units)}")
