"""Rounds the parts of a sum so that they still add up."""

from collections.abc import Sequence


def nearest(number: int, step: int) -> int:
    """The number in whole steps. Halves go away from zero, so that a refund cancels its charge."""
    steps = (2 * abs(number) + step) // (2 * step)
    return steps if number >= 0 else -steps


def shared_out(total: int, parts: Sequence[int], step: int) -> list[int]:
    """The parts in whole steps. Those closest to going the other way do so, until they make `total`."""
    rounded = [nearest(part, step) for part in parts]
    missing = total - sum(rounded)
    sign = 1 if missing > 0 else -1
    places = (place for place, part in enumerate(parts) if part)
    for place in sorted(places, key=lambda at: sign * (rounded[at] * step - parts[at]))[: abs(missing)]:
        rounded[place] += sign
    return rounded
