"""The one cost function, shared by the gate, the ledger and sbank. Everything is an integer.

A rate is `RATE_SCALE` times the CPU hours charged for an hour of one cpu, one gpu or one GB of memory.
A rate table is {queue: {resource: rate}}, where the queue "" holds the rates for every other queue.
"""

from pbslife.rules.sizing import Need, Site, needs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    Rates = Mapping[str, int]
    RateTable = Mapping[str, Rates]

RATE_SCALE = 10_000
UNITS_PER_HOUR = 3600 * RATE_SCALE
DEFAULT_RATES = {"cpu": RATE_SCALE, "gpu": 0, "memory": 0}


def queue_rates(table: "RateTable", queue: "str | None") -> "dict[str, int]":
    return {**DEFAULT_RATES, **table.get("", {}), **table.get(queue or "", {})}


def price(cpu_seconds: int, gpu_seconds: int, memory_mb_seconds: int, rates: "Rates") -> int:
    return (
        cpu_seconds * rates["cpu"] + gpu_seconds * rates["gpu"] + memory_mb_seconds * rates["memory"] // 1024
    )


def size_price(cpus: int, gpus: int, memory_bytes: int, seconds: int, rates: "Rates") -> int:
    return price(cpus * seconds, gpus * seconds, memory_bytes * seconds >> 20, rates)


def need_price(need: Need, table: "RateTable") -> int:
    """The price of its whole walltime. One with no walltime commits nothing, and the gate refuses it."""
    rates = queue_rates(table, need.queue)
    return size_price(need.cpus, need.gpus, need.memory_bytes, need.walltime_seconds or 0, rates)


def dearest(choices: "Iterable[Need]", table: "RateTable") -> "tuple[int, Need | None]":
    """The highest price and whose it is. One with no walltime is dearer than any."""
    highest, found = 0, None
    for need in choices:
        if need.walltime_seconds is None:
            return 0, need
        cost = need_price(need, table)
        if found is None or cost > highest:
            highest, found = cost, need
    return highest, found


def queued_price(site: Site, table: "RateTable", **recorded: "Any") -> int:
    """The most that one queued job or subjob can cost. `recorded` is as for `recorded_needs`."""
    return max((need_price(need, table) for need in recorded_needs(site, **recorded)), default=0)


def recorded_needs(
    site: Site,
    *,
    queue: "str | None",
    select: "str | None",
    place: "str | None",
    cpus: "int | None",
    gpus: "int | None",
    memory_bytes: "int | None",
    walltime_seconds: "int | None",
    max_walltime_seconds: "int | None",
) -> "list[Need]":
    """What one queued job or subjob can take, from what PBS has recorded of it."""
    given = {
        "select": select,
        "place": place,
        "ncpus": cpus,
        "ngpus": gpus,
        "mem": memory_bytes,
        "walltime": walltime_seconds,
        "min_walltime": max_walltime_seconds,
        "max_walltime": max_walltime_seconds,
    }
    resources = {name: str(value) for name, value in given.items() if value is not None}
    if select and place == "pack" and select.startswith("1:") and "+" not in select:
        # PBS made this statement from the totals, and records no new one when they are altered.
        items = (item.partition("=") for item in select.split(":"))
        resources["select"] = ":".join(name + sign + resources.get(name, text) for name, sign, text in items)
    try:
        choices = needs(resources, queue or "", site)
    except ValueError:
        # A log can hold any text as a select statement. Its totals were read as numbers.
        size = (cpus or 0, gpus or 0, memory_bytes or 0)
        choices = [Need(queue or "", size, 1, max_walltime_seconds or walltime_seconds)]
    for need in choices:
        if need.queue == queue:
            need.cpus = max(need.cpus, cpus or 0)
            need.gpus = max(need.gpus, gpus or 0)
            need.memory_bytes = max(need.memory_bytes, memory_bytes or 0)
    return choices
