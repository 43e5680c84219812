"""The Python that one server's hooks share.

What hooks add to `sys.path`, and the modules that they import from there, last from event to event
but belong to this server alone: the test and other clusters never see them. An isolated interpreter
also imitates the rest of the server's: the standard library only, libraries without their asserts,
a bare environment, and restarts.
"""

import builtins
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from importlib.machinery import (
    BuiltinImporter,
    FrozenImporter,
    ModuleSpec,
    PathFinder,
    SourceFileLoader,
)
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from unittest import mock

from fakepbs.api.module import MODULES, pbs
from fakepbs.api.running import DEBUG2, Context
from fakepbs.api.stand_ins import is_standard
from fakepbs.rules.values import parse_duration

_OF_EACH_EVENT = ("pbs_conf", "hook_config_filename")
_ENVIRONMENT = {"PATH": "/bin:/usr/bin", "LC_CTYPE": "C.UTF-8"}


def compile_as_server(source: bytes, path: str) -> CodeType:
    """The server strips asserts and docstrings."""
    return compile(source, path, "exec", dont_inherit=True, optimize=2)


def _compile(source: Any, filename: Any, mode: str, *rest: Any, **named: Any) -> Any:
    return compile(source, filename, mode, *rest, **named if len(rest) > 2 else {"optimize": 2, **named})


def _optimizing(run: Callable[..., object], mode: str) -> Callable[..., object]:
    def run_optimized(source: Any, names: Any = None, local_names: Any = None) -> object:
        if names is None:
            caller = sys._getframe(1)
            names, local_names = caller.f_globals, caller.f_locals if local_names is None else local_names
        if isinstance(source, str):
            source = _compile(source.lstrip(" \t") if mode == "eval" else source, "<string>", mode)
        return run(source, names, local_names)

    return run_optimized


_OPTIMIZING = {"compile": _compile, "exec": _optimizing(exec, "exec"), "eval": _optimizing(eval, "eval")}


def server_builtins() -> dict[str, object]:
    """The builtins of a hook's namespace. Code that the hook compiles itself also loses its asserts."""
    names = vars(builtins) | _OPTIMIZING
    for name in "exit", "quit", "help", "copyright", "credits", "license":
        names.pop(name, None)  # The module `site` adds these, and the server does not load it.
    return names


class _OptimizingLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile_as_server(self.get_data(self.path), self.path)


class _OptimizingFinder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader) and not is_standard(name):
            spec.loader = _OptimizingLoader(name, spec.loader.path)
        return spec


def _standard_path() -> list[str]:
    library = sysconfig.get_path("stdlib")
    return [library, os.path.join(library, "lib-dynload")]


class Interpreter:
    def __init__(self, isolated: bool) -> None:
        self.isolated = isolated
        self.announced: set[tuple[str, bytes]] = set()
        """The scripts for which "Compiling script file" has been logged since the last restart."""
        self._modules: dict[str, ModuleType] = {}
        self._added_to_pbs: dict[str, object] = {}
        self._path_front: list[str] = []
        self._path_back: list[str] = []
        self._events = 0
        self._started_at: float | None = None

    def restart(self) -> None:
        self.announced.clear()
        self._modules, self._added_to_pbs = {}, {}
        self._path_front, self._path_back = [], []
        self._events, self._started_at = 0, None

    @contextmanager
    def entered(self, context: Context) -> Iterator[None]:
        """Make this the process's Python for one event."""
        with ExitStack() as stack:
            stack.enter_context(chdir(os.getcwd()))
            stack.callback(os.umask, umask := os.umask(0))
            os.umask(umask)
            if self.isolated:
                self._restart_if_due(context)
                stack.enter_context(_isolation(context.server.pbs_conf["PBS_HOME"]))
            outer_path, outer_modules = sys.path[:], sys.modules.copy()
            sys.path[:] = [*self._path_front, *outer_path, *self._path_back]
            sys.modules.update(MODULES)
            sys.modules.update(self._modules)
            at_start, own_names = sys.modules.copy(), vars(pbs).copy()
            vars(pbs).update(self._added_to_pbs)
            try:
                yield
            finally:
                self._keep_assignments(own_names)
                self._leave(outer_path, outer_modules, at_start)

    def _keep_assignments(self, own_names: dict[str, object]) -> None:
        """What hooks have added to the `pbs` module, or replaced in it, is for this server alone."""
        names = vars(pbs)
        own_names |= {name: names[name] for name in _OF_EACH_EVENT}
        if names != own_names:
            changed = (name for name in names if own_names.get(name, names) is not names[name])
            self._added_to_pbs = {name: names[name] for name in changed}
            names.clear()
            names.update(own_names)

    def _leave(
        self, outer_path: list[str], outer_modules: dict[str, ModuleType], at_start: dict[str, ModuleType]
    ) -> None:
        if sys.path != [*self._path_front, *outer_path, *self._path_back]:
            self._keep_path(outer_path)
        sys.path[:] = outer_path
        if sys.modules != at_start:
            self._keep_modules(outer_path, at_start)
            for name in outer_modules.keys() - sys.modules.keys():
                sys.modules[name] = outer_modules[name]
        for name in (*MODULES, *self._modules):
            if name in outer_modules:
                sys.modules[name] = outer_modules[name]
            else:
                sys.modules.pop(name, None)

    def _keep_path(self, outer_path: list[str]) -> None:
        first = next((index for index, entry in enumerate(sys.path) if entry in outer_path), 0)
        added = [entry for entry in dict.fromkeys(sys.path) if entry not in outer_path]
        self._path_front = [entry for entry in added if sys.path.index(entry) < first]
        self._path_back = [entry for entry in added if entry not in self._path_front]

    def _keep_modules(self, outer_path: list[str], at_start: dict[str, ModuleType]) -> None:
        """Keep newly imported modules for this server alone, unless the test could import them too."""
        self._modules = {name: sys.modules[name] for name in self._modules if name in sys.modules}
        for name, module in list(sys.modules.items()):
            if at_start.get(name) is module or is_standard(name):
                continue
            package = name.partition(".")[0]
            if self.isolated or package in self._modules or not _is_importable(package, outer_path):
                self._modules[name] = module

    def _restart_if_due(self, context: Context) -> None:
        settings = context.server.server().attributes
        limit = int(settings.get("python_restart_max_hooks", 100))
        interval = parse_duration(settings.get("python_restart_min_interval", "30"))
        if (
            self._started_at is not None
            and self._events >= limit
            and context.time() - self._started_at >= interval
        ):
            context.write(
                DEBUG2, "Hook", "_pbs_python_event_set", "Restarting Python interpreter to reduce mem usage"
            )
            self.restart()
        if self._started_at is None:
            self._started_at = context.time()
        self._events += 1


def _is_importable(package: str, path: list[str]) -> bool:
    """Whether the loaded package is the very one that this search path, or an editable install, gives."""
    loaded = getattr(sys.modules.get(package), "__spec__", None)
    specs = (finder.find_spec(package, path if finder is PathFinder else None) for finder in sys.meta_path)
    found = next(filter(None, specs), None)
    return loaded is not None and found is not None and loaded.origin == found.origin


@contextmanager
def _isolation(home: str) -> Iterator[None]:
    folder = Path(home, "server_priv", "hooks", "tmp")
    folder.mkdir(parents=True, exist_ok=True)
    path, finders = sys.path[:], sys.meta_path[:]
    with mock.patch.dict(os.environ, _ENVIRONMENT, clear=True), chdir(folder):
        sys.path[:] = _standard_path()
        sys.meta_path[:] = [BuiltinImporter, FrozenImporter, _OptimizingFinder]
        hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if not is_standard(name)}
        try:
            yield
        finally:
            sys.modules.update(hidden)
            sys.path[:], sys.meta_path[:] = path, finders
