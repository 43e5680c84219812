"""The totals of `usage`, for each period and group. There can be more of them than fit in memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from pbslife import disk_sort
from pbslife.disk_sort import DiskSort, Key
from pbslife.history.queries.periods import Period

Group = tuple[str | None, ...]


@dataclass(slots=True)
class Totals:
    cpu_seconds: int = 0
    gpu_seconds: int = 0
    node_seconds: int = 0
    cput_seconds: int = 0
    measured_cpu_seconds: int = 0
    """The cpu-seconds of those runs whose cput is known."""
    idle_cpu_seconds: int = 0
    """Those of them in which the run's programs did not use the cpu."""
    running_jobs: int = 0
    running_cpu_seconds: int = 0
    jobs: int = 0
    runs: int = 0
    waits: int = 0
    wait_seconds: int = 0
    idle_reserved_cpu_seconds: int = 0
    max_wait_seconds: int = 0
    has_private_runs: bool = False
    """Whether it includes other users' runs, whose waits and efficiency the caller may not see."""

    def add(self, other: "Totals") -> None:
        for name in _ADDITIVE:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.max_wait_seconds = max(self.max_wait_seconds, other.max_wait_seconds)
        self.has_private_runs |= other.has_private_runs

    def __reduce__(self) -> tuple[object, ...]:
        """The usual way to pickle takes several times as long, and as much room."""
        return Totals, _values_of(self)


_FIELDS = [field.name for field in fields(Totals)]
_ADDITIVE = [name for name in _FIELDS if name not in ("max_wait_seconds", "has_private_runs")]
_values_of = attrgetter(*_FIELDS)


class Summed(NamedTuple):
    period: Period
    group: Group
    totals: Totals

    def rank(self) -> Key:
        """In order of time, and within a period the largest group first."""
        return self.period.start, -self.totals.cpu_seconds, *(name or "" for name in self.group)


class Sums(dict[tuple[Period, Group], Totals]):
    """The totals that are being added to. Change one at once, since asking for another may set it aside."""

    def __init__(self) -> None:
        super().__init__()
        self._are_private = False
        self._aside = DiskSort(key=_place)

    def __missing__(self, place: tuple[Period, Group]) -> Totals:
        return self._new(place, Totals())

    def count(self, place: tuple[Period, Group], totals: Totals) -> None:
        if place in self:
            self[place].add(totals)
        else:
            self._new(place, totals)

    def begin_private_runs(self) -> None:
        self._set_aside()
        self._are_private = True

    def finished(self) -> DiskSort[Summed]:
        self._set_aside()
        return _ranked(self._aside)

    def _new(self, place: tuple[Period, Group], totals: Totals) -> Totals:
        if len(self) >= disk_sort.MEMORY_ROWS:
            self._set_aside()
        totals.has_private_runs = self._are_private
        self[place] = totals
        return totals

    def _set_aside(self) -> None:
        for (period, group), totals in self.items():
            self._aside.add(Summed(period, group, totals))
        self.clear()


def regrouped(found: Iterable[Summed], new_group: Callable[[Group], Group]) -> DiskSort[Summed]:
    return _ranked(DiskSort((one._replace(group=new_group(one.group)) for one in found), _place))


def _ranked(by_place: Iterable[Summed]) -> DiskSort[Summed]:
    return DiskSort((_joined(*alike) for _, alike in groupby(by_place, lambda one: one[:2])), Summed.rank)


def _place(one: Summed) -> Key:
    return one.period.start, *("" if name is None else "=" + name for name in one.group)


def _joined(first: Summed, *others: Summed) -> Summed:
    for other in others:
        first.totals.add(other.totals)
    return first
