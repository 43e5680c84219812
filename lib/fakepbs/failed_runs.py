"""Tells the pytest plugin of each hook that fails, on any simulated cluster of this process."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fakepbs.views import HookRun

_collections: list[list["HookRun"]] = []


@contextmanager
def collected() -> Iterator[list["HookRun"]]:
    """The list of the runs that fail inside the block, apart from those of a block inside it."""
    _collections.append([])
    try:
        yield _collections[-1]
    finally:
        _collections.pop()


def report(run: "HookRun") -> None:
    if _collections and run.failure:
        _collections[-1].append(run)


def withdraw(runs: Collection["HookRun"]) -> None:
    """The caller has been told of these by an exception."""
    for found in _collections[-1:]:
        found[:] = [one for one in found if not any(one is run for run in runs)]
