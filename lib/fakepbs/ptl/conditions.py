"""The conditions that `expect`, `counter` and `filter` check, and the reasons that they fail."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from fakepbs.ptl.constants import EQ, NOT, PTL_AND, PTL_OR, SET, UNSET
from fakepbs.ptl.listing import Status
from fakepbs.ptl.values import SYMBOLS, WORDS, compare, decode

Attrib = Mapping[str, object] | Iterable[str] | str | None
"""PTL's ways to name attributes: with values, as a list, or as "a,b"."""


def as_mapping(attrib: Attrib) -> dict[str, object]:
    if isinstance(attrib, Mapping):
        return dict(attrib)
    return dict.fromkeys(attrib.split(",") if isinstance(attrib, str) else attrib or (), "")


@dataclass(frozen=True)
class Condition:
    name: str
    op: int
    value: object
    arguments: tuple[object, ...] = ()
    """If `value` is a function, the arguments that it gets after the attribute's text."""

    def __str__(self) -> str:
        if self.op in (SET, UNSET) and self.value == "":
            return f"{self.name} {WORDS[self.op]}"
        return f"{self.name} {WORDS.get(self.op, self.op)} {self.value}"

    @property
    def label(self) -> str:
        """The key under which `counter` and `filter` report it."""
        return (
            self.name
            if self.op == SET
            else f"{self.name}{SYMBOLS.get(self.op, ' match ')}{decode(self.value)}"
        )

    def read(self, status: Status) -> str | None:
        if self.name in status or self.op == UNSET:
            return status.get(self.name)
        return next((value for name, value in status.items() if name.lower() == self.name.lower()), None)

    def accepts(self, actual: object) -> bool:
        if actual is None:
            return self.op == UNSET
        if not callable(self.value):
            return compare(actual, self.op, self.value)
        result = self.value(actual, *self.arguments)
        return result != (self.op == NOT) if isinstance(result, bool) else compare(actual, self.op, result)


def conditions_of(attrib: Mapping[str, object], op: int) -> list[Condition]:
    """A value may bring its own operator, as in `(MATCH_RE, "RESV_CONFIRMED|2")`."""
    return [
        Condition(name, value[0], value[1], value[2:])
        if isinstance(value, tuple)
        else Condition(name, op, value)
        for name, value in attrib.items()
    ]


def selector(key: str) -> Condition:
    """Turn a key such as "job_state=R" into a condition. A bare name selects the objects that have it."""
    for op, symbol in SYMBOLS.items():
        name, found, value = key.partition(symbol)
        if found:
            return Condition(name, op, value)
    return Condition(key, SET, "")


def select(objects: list[Status], conditions: list[Condition], attrop: int | None) -> list[list[Status]]:
    """For each condition, the objects that meet it or, under PTL_AND, that meet them all."""
    if attrop == PTL_AND:
        objects = [status for status in objects if all(c.accepts(c.read(status)) for c in conditions)]
    return [[status for status in objects if c.accepts(c.read(status))] for c in conditions]


def wrong_counts(objects: list[Status], conditions: list[Condition], attrop: int) -> list[str]:
    selectors = [selector(condition.name) for condition in conditions]
    # No object has two values of one attribute, so under PTL_AND both counts would always be 0.
    repeats_name = len({one.name for one in selectors}) < len(selectors)
    is_all_zero = all(condition.value == 0 for condition in conditions)
    selections = select(objects, selectors, PTL_OR if repeats_name and is_all_zero else attrop)
    return [
        f"{condition.name} holds for {len(selected)} of {len(objects)}"
        for condition, selected in zip(conditions, selections, strict=True)
        if not compare(len(selected), EQ if condition.op == SET else condition.op, condition.value)
    ]


def wrong_values(objects: list[Status], wanted: Mapping[str, object], op: int) -> list[str]:
    """Each attribute must be right on every object that has it, and at least one object must have it."""
    conditions, faults = conditions_of(wanted, op), []
    if all(condition.read(status) is None for condition in conditions for status in objects):
        # Where PTL finds none of the attributes, only op=UNSET or plain zeros pass.
        passes = op == UNSET or all(value == 0 for value in wanted.values())
        return [] if passes else [f"{name} is not set" for name in wanted]
    for condition in conditions:
        found = {s["id"]: value for s in objects if (value := condition.read(s)) is not None}
        if not found and condition.op != UNSET:
            faults.append(f"{condition.name} is not set")
        faults += [
            f"{name} has {condition.name} = {value}"
            for name, value in found.items()
            if not condition.accepts(value)
        ]
    return faults
