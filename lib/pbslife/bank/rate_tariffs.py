"""Turns the rates of `sbank rate` into a policy. It is that of a bank which has applied none.

A rate is `RATE_SCALE` times the CPU hours charged for an hour of one cpu, one gpu or one GB of memory.
"""

from collections.abc import Mapping
from fractions import Fraction

from pbslife.events.model import Json
from pbslife.rules.pricing import CPU_HOURS, RATE_SCALE
from pbslife.rules.resources import RESOURCES

RateTable = dict[str, dict[str, int]]
"""Rates by queue, with "" for the cluster's own, and then by `Resource.rate`."""

PRICED = tuple(resource for resource in RESOURCES if resource.rate)
DEFAULT_RATES = {resource.rate: RATE_SCALE if resource.name == "ncpus" else 0 for resource in PRICED}
MB_PER_GB = 1024


def queue_rates(table: RateTable, queue: str) -> dict[str, int]:
    return {**DEFAULT_RATES, **table.get("", {}), **table.get(queue, {})}


def weights_of(rates: Mapping[str, int]) -> tuple[tuple[str, int, int], ...]:
    each = {one.name: Fraction(rates.get(one.rate, 0), MB_PER_GB if one.is_size else 1) for one in PRICED}
    return tuple((name, *part.as_integer_ratio()) for name, part in each.items() if part)


def policy_of(table: RateTable) -> Json:
    """Reservations pay the cluster's rates, and no queue's."""
    own: list[Json] = [
        {"queues": [queue], "reservations": False, "weights": weights_of(queue_rates(table, queue))}
        for queue in sorted(table.keys() - {""})
    ]
    tariffs: list[Json] = [*own, {"weights": weights_of(queue_rates(table, ""))}]
    return {
        "units": [{"name": CPU_HOURS, "label": "CPU hours", "short": "CPU hrs"}],
        "tariffs": [{**tariff, "unit": CPU_HOURS} for tariff in tariffs],
    }
