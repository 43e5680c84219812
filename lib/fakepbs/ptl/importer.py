"""Serves `ptl` and `tests.functional` while `pytest --ptl` runs.

The shim stands in for `ptl` even where the real one is installed. A `tests` or `tests.functional`
that exists on the path is left to load, so that a site's own base classes and helpers are kept.
"""

import functools
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from fakepbs.ptl.testlib import public_names

_PACKAGES = ("ptl", "ptl.lib", "ptl.utils", "ptl.utils.plugins", "tests", "tests.functional")


class Importer(MetaPathFinder, Loader):
    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def uninstall(self) -> None:
        sys.meta_path.remove(self)
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] in ("ptl", "tests") and getattr(module, "__loader__", None) is self:
                del sys.modules[name]

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = ModuleSpec(fullname, self, is_package=fullname in _PACKAGES)
        if fullname.partition(".")[0] == "ptl":
            return spec
        if fullname not in _PACKAGES:
            return None
        own = PathFinder.find_spec(fullname, path)
        if own is None:
            return spec
        if fullname == "tests.functional" and own.origin is None:
            # A folder with no __init__.py defines no names, so the shim's names can take its place.
            spec.submodule_search_locations = list(own.submodule_search_locations or ())
            return spec
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ != "tests":
            vars(module).update(self._names)

    @functools.cached_property
    def _names(self) -> dict[str, object]:
        return public_names()
