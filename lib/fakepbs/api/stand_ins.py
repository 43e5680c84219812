"""Puts stand-ins in the place of standard functions, also where a library has kept one under its own name."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

TEST_TOOLS = frozenset(
    {
        "__main__",
        "fakepbs",
        "_pytest",
        "pluggy",
        "coverage",
        "execnet",
        "xdist",
        "time_machine",
        "_time_machine",
    }
)
"""These packages are at work while a hook is running, and are no part of it."""


class _Place(NamedTuple):
    owner: Any
    name: str
    original: object
    replacement: object
    held: Callable[[], object]
    """Gives what is in this place now."""


def is_standard(module: str) -> bool:
    """Whether a module belongs to Python or to the test tools, and so not to a site."""
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or top in TEST_TOOLS or top.startswith("_sysconfigdata")


def _place(owner: Any, name: str, replacement: object) -> _Place:
    held = partial(getattr, owner, name) if type(owner) is FunctionType else partial(vars(owner).get, name)
    return _Place(owner, name, held(), replacement, held)


class StandIns:
    """`table` maps a module or class, and a name in it, to the stand-in.

    A library keeps a function as a global (`from time import time`), in a class or as a default argument.
    Of the standard library, only the modules in `also_in` are searched for those.
    """

    def __init__(self, table: Mapping[tuple[Any, str], object], also_in: Collection[str] = ()) -> None:
        self._own = [_place(owner, name, new) for (owner, name), new in table.items()]
        self._replacements = {id(place.original): place.replacement for place in self._own}
        self._also_in = also_in
        self._searched: dict[str, ModuleType] = {}
        self._kept: dict[str, list[_Place]] = {}
        self._modules: dict[str, ModuleType] = {}
        self._places = self._own

    @contextmanager
    def placed(self) -> Iterator[None]:
        """What the test has replaced itself stays replaced. Blocks can be nested."""
        if sys.modules != self._modules:
            self._search_new_modules()
        placed = [place for place in self._places if place.held() is place.original]
        for owner, name, _, replacement, _ in placed:
            setattr(owner, name, replacement)
        try:
            yield
        finally:
            for owner, name, original, _, _ in placed:
                setattr(owner, name, original)

    def _search_new_modules(self) -> None:
        self._modules = sys.modules.copy()
        for name, module in self._modules.items():
            if self._searched.get(name) is module:
                continue
            self._searched[name] = module
            if isinstance(module, ModuleType) and (name in self._also_in or not is_standard(name)):
                self._kept.pop(name, None)
                if found := list(self._search(module, name)):
                    self._kept[name] = found
        self._places = [*self._own, *(place for found in self._kept.values() for place in found)]

    def _search(self, owner: Any, module: str) -> Iterator[_Place]:
        is_class = isinstance(owner, type)
        for name, value in list(vars(owner).items()):
            kind = type(value)
            inner = value.__func__ if kind is staticmethod else value
            if replacement := self._replacements.get(id(inner)):
                yield _place(owner, name, staticmethod(replacement) if is_class else replacement)  # type: ignore[arg-type]
            elif kind is FunctionType:
                if value.__defaults__ and not self._replacements.keys().isdisjoint(
                    map(id, value.__defaults__)
                ):
                    defaults = tuple(self._replacements.get(id(one), one) for one in value.__defaults__)
                    yield _place(value, "__defaults__", defaults)
            elif not is_class and issubclass(kind, type) and vars(value).get("__module__") == module:
                yield from self._search(value, module)
