"""The one cost function, shared by the gate, the ledger and sbank. Everything is an integer.

A rate is `RATE_SCALE` times the CPU hours charged for an hour of one unit of a resource. `Rates` go by
`Resource.rate`. A `RateTable` has them by queue, and its queue "" holds those for every other queue.
"""

from pbslife.rules.resources import RESOURCES, usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from pbslife.rules.resources import Amounts
    from pbslife.rules.sizing import Need

    Rates = Mapping[str, int]
    RateTable = Mapping[str, Rates]

RATE_SCALE = 10_000
UNITS_PER_HOUR = 3600 * RATE_SCALE
PRICED = tuple(resource for resource in RESOURCES if resource.rate)
DEFAULT_RATES = {resource.rate: RATE_SCALE if resource.name == "ncpus" else 0 for resource in PRICED}
_MB_PER_GB = 1024


def queue_rates(table: "RateTable", queue: "str | None") -> "dict[str, int]":
    return {**DEFAULT_RATES, **table.get("", {}), **table.get(queue or "", {})}


def price(used: "Amounts", rates: "Rates") -> int:
    """The price of some `resources.usage`."""
    cost = 0
    for resource in PRICED:
        part = used.get(resource.name, 0) * rates.get(resource.rate, 0)
        cost += part // _MB_PER_GB if resource.is_size else part
    return cost


def need_price(need: "Need", table: "RateTable") -> int:
    """The price of its whole walltime. A need with no walltime costs nothing, and the gate refuses it."""
    return price(usage((need.amounts, need.walltime_seconds or 0)), queue_rates(table, need.queue))


def highest_price(choices: "Iterable[Need]", table: "RateTable") -> int:
    return max((need_price(need, table) for need in choices), default=0)


def dearest(choices: "Iterable[Need]", table: "RateTable") -> "tuple[int, Need | None]":
    """The highest price, and the need that has it. A need with no walltime is chosen before any other."""
    highest, found = 0, None
    for need in choices:
        if need.walltime_seconds is None:
            return 0, need
        cost = need_price(need, table)
        if found is None or cost > highest:
            highest, found = cost, need
    return highest, found
