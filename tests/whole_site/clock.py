"""Gives pbslife the simulated cluster's time, as a real server's host would."""

import inspect
import os
import pkgutil
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from unittest import mock

import pbslife


@contextmanager
def time_zone(name):
    try:
        with mock.patch.dict(os.environ, TZ=name):
            time.tzset()
            yield
    finally:
        time.tzset()


@contextmanager
def clock_of(cluster):
    real = time.time

    def now():
        return float(cluster.now)

    with ExitStack() as stack:
        # A parameter written `clock=time.time` has kept the real function.
        for function in _functions_with_a_clock():
            defaults = tuple(now if value is real else value for value in function.__defaults__ or ())
            named = {
                key: now if value is real else value for key, value in (function.__kwdefaults__ or {}).items()
            }
            stack.callback(_set_defaults, function, function.__defaults__, function.__kwdefaults__)
            _set_defaults(function, defaults, named)
        stack.enter_context(mock.patch("time.time", now))
        yield


def _set_defaults(function, positional, named):
    function.__defaults__, function.__kwdefaults__ = positional, named


@cache
def _functions_with_a_clock():
    modules = [import_module(found.name) for found in pkgutil.walk_packages(pbslife.__path__, "pbslife.")]
    members = [member for module in modules for member in vars(module).values()]
    members += [inner for member in members if inspect.isclass(member) for inner in vars(member).values()]
    return {
        member
        for member in members
        if inspect.isfunction(member)
        if any(
            value is time.time
            for value in (*(member.__defaults__ or ()), *(member.__kwdefaults__ or {}).values())
        )
    }
