"""MoM starts a Python process for each hook. This is what such a process does not share with the test's."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from unittest import mock

from fakepbs.api.hosts.visit import Visit, outside

_ENVIRONMENT = {"PATH": "/bin:/usr/bin", "PBS_CONF_FILE": "/etc/pbs.conf", "LC_CTYPE": "C.UTF-8"}
_KEPT_VARIABLES = ("PBS_HOOK_CONFIG_FILE", "TZ")


@dataclass(frozen=True, slots=True)
class _NodeFinder:
    """Finds the modules among a node's files. In each folder of `sys.path` they come before the tester's."""

    visit: Visit

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if path or name in sys.builtin_module_names:
            return None
        with outside():
            places = [self.visit.host.files.resolve(entry) for entry in sys.path if os.path.isabs(entry)]
            own = [place.real for place in places if not place.is_shared and os.path.isdir(place.real)]
            if not (spec := PathFinder.find_spec(name, own)):
                return None
            both = [
                folder for place in places for folder in (place.real, place.path) if os.path.isdir(folder)
            ]
            first = PathFinder.find_spec(name, both)
            return spec if first and first.origin == spec.origin else None


def _loggers() -> list[logging.Logger]:
    known = list(logging.root.manager.loggerDict.values())
    return [logging.root, *(logger for logger in known if isinstance(logger, logging.Logger))]


@contextmanager
def _unconfigured_logging() -> Iterator[None]:
    before = {logger: (logger.handlers[:], logger.level) for logger in _loggers()}
    logging.root.handlers.clear()  # Or `basicConfig` would do nothing.
    try:
        yield
    finally:
        for logger in _loggers():
            handlers, level = before.get(logger, ([], logging.NOTSET))
            for added in set(logger.handlers) - set(handlers):
                added.close()
            logger.handlers[:] = handlers
            if logger.level != level:
                logger.setLevel(level)


@contextmanager
def fresh(visit: Visit) -> Iterator[None]:
    environment = _ENVIRONMENT | {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    with (
        mock.patch.dict(os.environ, environment, clear=True),
        mock.patch.multiple(
            sys, argv=[""], dont_write_bytecode=True, meta_path=[_NodeFinder(visit), *sys.meta_path]
        ),
        _unconfigured_logging(),
    ):
        yield
