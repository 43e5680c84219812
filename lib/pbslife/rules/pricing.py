"""The one cost function, shared by the gate, the ledger and sbank. Everything is an integer.

An amount is `UNITS_PER_HOUR` times the CPU hours, node hours or service units that people see.
`bank.policies` describes the JSON from which a `Policy` is made.
"""

from pbslife.rules.resources import NAMES, usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from typing import Any

    from pbslife.rules.resources import Amounts
    from pbslife.rules.server_settings import ServerSettings, Texts
    from pbslife.rules.sizing import Need
    from pbslife.rules.traits import Traits

    Weights = tuple[tuple[str, int, int], ...]
    """For each resource its name, and the numerator and denominator of what one resource-second costs."""

RATE_SCALE = 10_000
UNITS_PER_HOUR = 3600 * RATE_SCALE
CPU_HOURS = "cpu-hours"
"""The unit of a bank that has no policy."""


def price(used: "Amounts", weights: "Weights", takes_largest: bool) -> int:
    """The price of some resource-seconds."""
    parts = [used.get(name, 0) * numerator // denominator for name, numerator, denominator in weights]
    return max(parts) if takes_largest and parts else sum(parts)


class Unit:
    """What is deposited and spent, and what happens to an account that has run out of it."""

    def __init__(self, name: str, listed: "Mapping[str, Any]") -> None:
        self.name = name
        self.label: str = listed["label"]
        self.short: str | None = listed.get("short")
        self.price: str | None = listed.get("price")
        """What one costs in `currency`, as a decimal number."""
        self.currency: str | None = listed.get("currency")
        self.credit: int = listed.get("credit", 0)
        self.credit_percent: int = listed.get("credit_percent", 0)
        self.fallback_queue: str | None = listed.get("queue")
        self.refuses_sub_accounts: bool = listed.get("refuses_sub_accounts", False)
        """Whether an account that has a parent gets neither the credit nor the fallback queue."""

    def fallback_for(self, has_parent: bool) -> "str | None":
        return None if has_parent and self.refuses_sub_accounts else self.fallback_queue


class Tariff:
    def __init__(self, number: int, listed: "Mapping[str, Any]") -> None:
        self.number = number
        """Its place in the policy. The first that applies is the one that counts."""
        self.name: str = listed.get("name", "")
        self.queues: Sequence[str] = listed.get("queues", ())
        self.conditions: Mapping[str, bool | Sequence[str]] = listed.get("when", {})
        self.is_for_reservations: bool = listed.get("reservations", True)
        self.unit: str = listed["unit"]
        self.weights: Weights = tuple((name, above, below) for name, above, below in listed["weights"])
        self.takes_largest: bool = listed.get("largest", False)


class Cost:
    """What one job, subjob or occurrence costs under a tariff."""

    __slots__ = ("amount", "need", "others", "tariff", "unit")

    def __init__(self, need: "Need", tariff: Tariff, traits: "Traits | None") -> None:
        self.need, self.tariff, self.unit = need, tariff, tariff.unit
        self.others: Amounts = traits.others(tariff.weights) if traits else {}
        """Its amounts of those weighted resources that the history does not count."""
        self.amount = self.lasting(need.walltime_seconds or 0)
        """The price of its whole walltime. With no walltime it is 0, and the gate refuses the request."""

    def lasting(self, seconds: int) -> int:
        return self.of(usage((self.need.amounts, seconds)), seconds)

    def of(self, used: "Amounts", seconds: int) -> int:
        return price(with_others(used, self.others, seconds), self.tariff.weights, self.tariff.takes_largest)

    @property
    def hourly(self) -> int:
        """Compares costs whose walltime may be missing."""
        return self.amount or self.lasting(3600)


def with_others(used: "Amounts", others: "Mapping[str, int]", seconds: int) -> "Amounts":
    return dict(used, **{name: number * seconds for name, number in others.items()}) if others else used


class Policy:
    def __init__(self, listed: "Mapping[str, Any]") -> None:
        self.start: int = listed.get("start", 0)
        self.units = {one["name"]: Unit(one["name"], one) for one in listed["units"]}
        self.main_unit: str = listed["units"][0]["name"]
        self.tariffs = [Tariff(number, one) for number, one in enumerate(listed["tariffs"])]
        weighted = {weight[0] for tariff in self.tariffs for weight in tariff.weights}
        tested = {name for tariff in self.tariffs for name in tariff.conditions}
        self.more_resources = frozenset(tested | weighted.difference(NAMES))
        """The resources for which it must read the request or the nodes, and not just a size."""
        self.bookable = (tested | weighted) - {"ncpus", "nodect"} if "start" in listed else set()
        """What a job in a reservation may have only if that pays for it. Rates, with no start, name none."""
        self._queues = ["", *sorted({queue for tariff in self.tariffs for queue in tariff.queues})]
        self._by_queue: dict[str, list[Tariff]] = {
            queue: [one for one in self.tariffs if not one.queues or queue in one.queues]
            for queue in self._queues
        }

    def costs(self, choices: "Iterable[Need]", server: "ServerSettings") -> "list[Cost]":
        """The highest cost in each unit that a request may turn out to pay in. The first is the one to count.

        There are several only while it is open which queue or nodes the request gets.
        """
        return _dearest_by_unit([cost for need in choices for cost in self._costs(need, server)])

    def _costs(self, need: "Need", server: "ServerSettings") -> "list[Cost]":
        if not self.more_resources:
            return [self._on_node(need, None, {})]
        from pbslife.rules.traits import Traits

        traits = Traits(need, server)
        # Each part of the request gets one of several nodes, and the earliest of their tariffs counts.
        parts = [
            [self._on_node(need, traits, labels) for labels in nodes]
            for nodes in traits.node_choices(self.more_resources)
        ]
        latest = min(max(cost.tariff.number for cost in costs) for costs in parts)
        found = {cost.tariff.number: cost for costs in parts for cost in costs}
        return [found[number] for number in sorted(found) if number <= latest]

    def _on_node(self, need: "Need", traits: "Traits | None", labels: "Texts") -> Cost:
        if not need.is_reservation:
            tariffs = self._by_queue.get(need.queue) or self._by_queue[""]
            return Cost(need, _first(tariffs, traits, labels), traits)
        # A reservation is in no queue, so it pays as the dearest job of its size would.
        lists = ([one for one in own if one.is_for_reservations] for own in self._by_queue.values())
        numbers = sorted({_first(tariffs, traits, labels).number for tariffs in lists})
        return _dearest_by_unit([Cost(need, self.tariffs[number], traits) for number in numbers])[0]


def _first(tariffs: "list[Tariff]", traits: "Traits | None", labels: "Texts") -> Tariff:
    """The last of a policy's tariffs applies to everything."""
    for tariff in tariffs:
        if not (traits and tariff.conditions) or traits.meets(tariff.conditions, labels):
            break
    return tariff


def _dearest_by_unit(costs: "list[Cost]") -> "list[Cost]":
    """A need with no walltime comes before any other, and a unit in which nothing is due after the others."""
    if len(costs) < 2:
        return costs
    found: dict[str, Cost] = {}
    for cost in sorted(costs, key=lambda one: (one.need.walltime_seconds is not None, not one.hourly)):
        known = found.setdefault(cost.unit, cost)
        is_comparable = (known.need.walltime_seconds is None) == (cost.need.walltime_seconds is None)
        if is_comparable and cost.hourly > known.hourly:
            found[cost.unit] = cost
    return list(found.values())


class PriceList:
    """A cluster's policies, in order of their starts, and the server's settings that they are read with."""

    def __init__(self, listed: "Iterable[Mapping[str, Any]]", server: "ServerSettings") -> None:
        self.policies, self.server = [Policy(one) for one in listed], server
        self.units = {name: unit for policy in self.policies for name, unit in policy.units.items()}
        self.more_resources = frozenset().union(*(policy.more_resources for policy in self.policies))

    def at(self, time: float) -> Policy:
        """The policy that prices what starts at that time."""
        for policy in reversed(self.policies):
            if policy.start <= time:
                break
        return policy

    def unit(self, name: str, time: float) -> Unit:
        """The unit as it is defined at that time, or else as it last was."""
        return self.at(time).units.get(name) or self.units.get(name) or Unit(name, {"label": name})

    def costs(self, choices: "Iterable[Need]", time: float) -> "list[Cost]":
        return self.at(time).costs(choices, self.server)

    def cost(self, need: "Need", time: float) -> Cost:
        return self.costs([need], time)[0]
