"""The pytest plugin: the fixtures `cluster` and `real_cluster`. It does nothing until a test asks for one."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from fakepbs import Cluster
    from fakepbs.real.cluster import RealCluster
    from fakepbs.real.failures import WatchedCluster

_FAILURES = pytest.StashKey[Callable[[], list[tuple[str, str]]]]()
"""Gives a title and the details for each hook that has failed in the test."""
_HAS_PASSED = pytest.StashKey[bool]()
_MOCKS = "a real server runs hooks in its own process, which the test's mocks do not reach"
_MOST_TRACEBACKS = 3


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("fakepbs", "testing PBS hooks")
    group.addoption(
        "--pbs-host",
        metavar="NAME",
        help="make `cluster` the real PBS server of this machine, which must be disposable and named NAME",
    )
    group.addoption(
        "--isolated-hooks",
        action="store_true",
        help="run hooks in an imitation of the server's Python: standard library only, with restarts",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "isolated_hooks: run this test as --isolated-hooks does")
    config.addinivalue_line("markers", "fake_only: skip this test under --pbs-host")
    config.addinivalue_line("markers", "allow_hook_failures: a hook's exception does not fail this test")
    config.addinivalue_line("markers", "cluster_options(**options): arguments of the test's fakepbs.Cluster")
    if name := config.getoption("pbs_host"):
        from fakepbs.real.host import WrongHost, local_server

        if config.getoption("numprocesses", None):
            raise pytest.UsageError("--pbs-host has one server for all tests, so it cannot be used with -n")
        if config.getoption("ptl", None):
            raise pytest.UsageError(
                "--ptl runs only on the simulated cluster: use pbs_benchpress on a real one"
            )
        try:
            local_server(name)
        except WrongHost as error:
            raise pytest.UsageError(f"--pbs-host {name}: {error}") from None


@pytest.fixture
def real_cluster(request: pytest.FixtureRequest) -> Iterator["RealCluster"]:
    """The real PBS server that --pbs-host names, cleaned up after the test. Skips without the option."""
    name = request.config.getoption("pbs_host")
    if not name:
        pytest.skip("needs a real PBS server: run there with --pbs-host NAME")
    from fakepbs.real.failures import WatchedCluster

    with WatchedCluster(name) as real:
        yield real


@pytest.fixture
def cluster_options() -> dict[str, Any]:
    """The arguments of `fakepbs.Cluster` for the `cluster` fixture. Override it to give your own."""
    return {}


@pytest.fixture
def cluster(
    request: pytest.FixtureRequest, cluster_options: dict[str, Any]
) -> Iterator["Cluster | RealCluster"]:
    """A new simulated PBS cluster, or with --pbs-host the real one. The test can `import pbs` meanwhile."""
    from unittest import mock

    from fakepbs import Cluster
    from fakepbs.api.module import MODULES

    options = dict(cluster_options)
    for marker in reversed(list(request.node.iter_markers("cluster_options"))):
        if marker.args:
            raise pytest.UsageError("the marker cluster_options takes only keywords, such as name='venus'")
        options |= marker.kwargs
    with pytest.MonkeyPatch.context() as patch:
        for name, module in MODULES.items():
            patch.setitem(sys.modules, name, module)
        if request.config.getoption("pbs_host"):
            yield _real_for(request, options)
            _check_teardown(request.node)
            return
        if request.config.getoption("isolated_hooks") or request.node.get_closest_marker("isolated_hooks"):
            options["isolated_hooks"] = True
        # The next test must not see what a hook leaves in the `pbs` module or the environment.
        with (
            mock.patch.dict(vars(MODULES["pbs"])),
            mock.patch.dict(os.environ),
            Cluster(**options) as simulated,
        ):
            request.node.stash[_FAILURES] = lambda: [
                (f"{run.event} hook '{run.hook}' failed", run.failure.rstrip())
                for one in (simulated, *simulated.peers)
                for run in one.hook_failures()
            ]
            try:
                yield simulated
                _check_teardown(request.node)
            finally:
                if _FAILURES in request.node.stash:  # pytest keeps the item, which would keep the cluster.
                    del request.node.stash[_FAILURES]


def _real_for(request: pytest.FixtureRequest, options: dict[str, Any]) -> "RealCluster":
    if request.node.get_closest_marker("fake_only"):
        pytest.skip("runs only on the simulated cluster")
    if unmet := sorted(options.keys() - {"isolated_hooks"}):
        pytest.skip(f"only the simulated cluster has the options {', '.join(unmet)}")
    if "mocker" in request.fixturenames:
        pytest.skip(_MOCKS)
    real: WatchedCluster = request.getfixturevalue("real_cluster")
    request.node.stash[_FAILURES] = real.logged_failures
    return real


def _failures(item: pytest.Item) -> list[tuple[str, str]]:
    return item.stash[_FAILURES]()[:_MOST_TRACEBACKS] if _FAILURES in item.stash else []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """PBS takes a hook's exception for a rejection, so a typo would pass a test that expects one."""
    yield
    _fail_for_hooks(item)
    item.stash[_HAS_PASSED] = True


def _check_teardown(item: pytest.Item) -> None:
    """Hooks also run when another fixture's teardown moves the clock."""
    if _HAS_PASSED in item.stash:
        del item.stash[_HAS_PASSED]  # A plugin may run the test again.
        _fail_for_hooks(item)


def _fail_for_hooks(item: pytest.Item) -> None:
    if not item.get_closest_marker("allow_hook_failures") and (failures := _failures(item)):
        title, details = failures[0]
        advice = "If the test means a hook to fail, mark it with @pytest.mark.allow_hook_failures."
        del item.stash[_FAILURES]  # The report need not show them again.
        pytest.fail(f"{title}\n{details}\n{advice}", pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Show a failed test the tracebacks that PBS swallows."""
    report = yield
    if report.failed and _FAILURES in item.stash:
        report.sections += _failures(item)
        if item.config.getoption("pbs_host") and re.search("(?i)mock|patch", _source(item)):
            report.sections.append(("--pbs-host", f"{_MOCKS}. Mark such a test with fake_only."))
    return report


def _source(item: pytest.Item) -> str:
    return inspect.getsource(item.function) if isinstance(item, pytest.Function) else ""
