"""PTL's decorators of test classes and methods."""

import functools
import importlib.util
import unittest
from collections.abc import Callable
from typing import TypeVar

from fakepbs.ptl.suite import PBSTestSuite

Test = TypeVar("Test", bound=Callable[..., object])

_ONLY_ONE = ("num_servers", "num_comms", "num_clients")


def _unchanged(test: Test) -> Test:
    return test


# The simulated host is plain Linux.
skipOnCray = skipOnShasta = skipOnCpuSet = runOnlyOnLinux = checkMomBashVersion = _unchanged


def skip(reason: str = "Skipped test execution") -> Callable[[Test], Test]:
    return unittest.skip(reason)


def timeout(val: int) -> Callable[[Test], Test]:
    """Does nothing. PTL's limit is on real time, which a test on the virtual clock hardly uses."""
    return _unchanged


def tags(*names: str, **values: object) -> Callable[[Test], Test]:
    """Tags become pytest's keywords: `-k smoke` selects by them."""

    def tagged(test: Test) -> Test:
        setattr(test, "ptl_tags", {*getattr(test, "ptl_tags", ()), *names, *values})  # noqa: B010
        return test

    return tagged


def checkModule(modname: str) -> Callable[[Test], Test]:
    return unittest.skipUnless(importlib.util.find_spec(modname), f"needs the module {modname}")


def requirements(**needs: float) -> Callable[[Test], Test]:
    """The test gets as many execution hosts as it asks for. It is skipped if it needs more of the others."""
    unmet = [name for name in _ONLY_ONE if needs.get(name, 1) > 1]
    unmet += ["no_comm_on_server"] if needs.get("no_comm_on_server") else []
    wanted = ", ".join(f"{name}={needs[name]}" for name in unmet)

    def with_needs(test: Test) -> Test:
        setattr(test, "ptl_requirements", {**getattr(test, "ptl_requirements", {}), **needs})  # noqa: B010
        return unittest.skipIf(unmet, f"needs {wanted}, and only execution hosts can be added")(test)

    return with_needs


def testparams(
    **defaults: object,
) -> Callable[[Callable[[PBSTestSuite], None]], Callable[[PBSTestSuite], None]]:
    """Gives the test its parameters, as `self.conf["ClassName.name"]`."""

    def with_parameters(test: Callable[[PBSTestSuite], None]) -> Callable[[PBSTestSuite], None]:
        @functools.wraps(test)
        def run(self: PBSTestSuite) -> None:
            for name, value in defaults.items():
                self.conf.setdefault(f"{type(self).__name__}.{name}", value)
            test(self)

        return run

    return with_parameters


# Test files import it with `*`, and pytest would take it for a test.
vars(testparams)["__test__"] = False
