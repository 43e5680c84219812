"""The resources that the history counts and the bank prices, and arithmetic on amounts of them.

`Amounts` are whole numbers by PBS's name for the resource, such as {"ncpus": 8, "mem": 2**30}. A resource
that is absent is unknown, and counts as 0. Amounts are shared between records, so never change one in place.
"""

from pbslife.rules.values import seconds, size_bytes, whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    Amounts = dict[str, int]
else:
    Amounts = dict  # Python 3.6 cannot subscript it.


class Resource:
    def __init__(
        self,
        name: str,
        *,
        column: str,
        usage_column: str,
        rate: str = "",
        unit: str = "",
        is_size: bool = False,
        is_in_chunks: bool = True,
    ) -> None:
        self.name = name
        """PBS's name for it."""
        self.column, self.usage_column = column, usage_column
        """The history's columns for its amount, and for its amount times seconds."""
        self.rate, self.unit = rate, unit
        """Its name in `sbank rate`, and what one rate pays for. Without them only a policy can price it."""
        self.is_size = is_size
        """A size's amount is in bytes, its usage in MB-seconds, and its rate is for a GB."""
        self.is_in_chunks = is_in_chunks
        """Whether chunks ask for it and nodes have it."""


# Nodes' sizes and runs' later sizes are stored as lists in this order, so a new resource goes last.
RESOURCES = (
    Resource("ncpus", column="cpus", usage_column="cpu_seconds", rate="cpu", unit="cpu"),
    Resource("ngpus", column="gpus", usage_column="gpu_seconds", rate="gpu", unit="gpu"),
    Resource("nodect", column="nodes", usage_column="node_seconds", is_in_chunks=False),
    Resource(
        "mem",
        column="memory_bytes",
        usage_column="memory_mb_seconds",
        rate="memory",
        unit="GB of memory",
        is_size=True,
    ),
)
NAMES = tuple(resource.name for resource in RESOURCES)
IN_CHUNKS = tuple(resource.name for resource in RESOURCES if resource.is_in_chunks)
SIZES = frozenset(resource.name for resource in RESOURCES if resource.is_size)
NOTHING = dict.fromkeys(NAMES, 0)
WALLTIMES = ("walltime", "min_walltime", "max_walltime")


def amount(name: str, text: str) -> int:
    """Read the value of one of `NAMES` or `WALLTIMES`."""
    if name in SIZES:
        return size_bytes(text)
    return seconds(text) if name in WALLTIMES else whole_number(text.strip())


def amounts_in(texts: "Mapping[str, str]") -> "Amounts":
    """What a chunk or a whole Resource_List asks of the nodes."""
    return {name: amount(name, texts[name]) for name in IN_CHUNKS if name in texts}


def largest(*choices: "Amounts") -> "Amounts":
    """For each resource, the most that any choice has."""
    return {name: max([0] + [choice.get(name, 0) for choice in choices]) for name in NAMES}


def total(parts: "Iterable[Amounts]") -> "Amounts":
    sums = NOTHING.copy()
    for part in parts:
        for name, number in part.items():
            sums[name] += number
    return sums


def usage(*phases: "tuple[Amounts, int]") -> "Amounts":
    """The resource-seconds of holding each phase's amounts for its seconds."""
    used = NOTHING.copy()
    for amounts, length in phases:
        for name, number in amounts.items():
            used[name] += number * length
    for name in SIZES:
        used[name] >>= 20
    return used


def size_text(amounts: "Mapping[str, float]", thousands: str = "") -> str:
    """Such as `8 cpus and 1 gpu`. Memory is left out, and so is any other resource that it has none of."""
    counted = [(amounts.get(one.name, 0), one) for one in RESOURCES if one.unit and not one.is_size]
    return " and ".join(
        f"{number:{thousands}.15g} {one.unit}" + "s" * (number != 1)
        for number, one in counted
        if number or one.name == "ncpus"
    )
