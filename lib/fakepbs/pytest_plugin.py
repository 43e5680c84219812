"""The pytest plugin: the fixtures `cluster` and `real_cluster`, and failing a test whose hook fails."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from fakepbs import failed_runs

if TYPE_CHECKING:
    from fakepbs import Cluster, HookRun
    from fakepbs.real.cluster import RealCluster
    from fakepbs.real.failures import WatchedCluster

_FAILED_RUNS = pytest.StashKey[list["HookRun"]]()
"""Those of any simulated cluster, from the test's setup to its teardown."""
_OF_SHARED_FIXTURES = pytest.StashKey[dict[str, list["HookRun"]]]()
"""The runs that failed while a fixture of a class, module or session was set up, by its name."""
_LOGGED = pytest.StashKey[Callable[[], list[tuple[str, str]]]]()
"""Gives a title and the details for each hook that has failed on the real server."""
_HAS_FAILED = pytest.StashKey[bool]()
"""Whether the test has failed or been skipped already, so that its teardown need not fail too."""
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
    config.stash[_OF_SHARED_FIXTURES] = {}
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
            _fail_for_hooks(request.node)
            del request.node.stash[_LOGGED]  # Cleaning the server up is no part of the test.
            return
        if request.config.getoption("isolated_hooks") or request.node.get_closest_marker("isolated_hooks"):
            options["isolated_hooks"] = True
        # The next test must not see what a hook leaves in the `pbs` module or the environment.
        with (
            mock.patch.dict(vars(MODULES["pbs"])),
            mock.patch.dict(os.environ),
            Cluster(**options) as simulated,
        ):
            yield simulated


def _real_for(request: pytest.FixtureRequest, options: dict[str, Any]) -> "RealCluster":
    if request.node.get_closest_marker("fake_only"):
        pytest.skip("runs only on the simulated cluster")
    if unmet := sorted(options.keys() - {"isolated_hooks"}):
        pytest.skip(f"only the simulated cluster has the options {', '.join(unmet)}")
    if "mocker" in request.fixturenames:
        pytest.skip(_MOCKS)
    real: WatchedCluster = request.getfixturevalue("real_cluster")
    request.node.stash[_LOGGED] = real.logged_failures
    return real


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(
    fixturedef: "pytest.FixtureDef[object]", request: pytest.FixtureRequest
) -> Generator[None, object, object]:
    """A hook that fails in a shared fixture counts for each test that uses the fixture."""
    if fixturedef.scope == "function":
        return (yield)
    shared, name = request.config.stash[_OF_SHARED_FIXTURES], fixturedef.argname
    with failed_runs.collected() as runs:
        value = yield
    if runs:
        shared[name] = runs
        request.addfinalizer(lambda: shared.pop(name, None))
    for run in runs:
        failed_runs.report(run)
    return value


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    with failed_runs.collected() as item.stash[_FAILED_RUNS]:
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """A plugin may run a test again."""
    item.stash[_HAS_FAILED] = False
    item.stash.setdefault(_FAILED_RUNS, []).clear()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """PBS takes a hook's exception for a rejection, so a typo would pass a test that expects one."""
    yield
    _fail_for_hooks(item)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    """Hooks also run when a fixture's teardown moves the clock."""
    yield
    _fail_for_hooks(item)


def _failures(item: pytest.Item) -> list[tuple[str, str]]:
    shared = item.config.stash[_OF_SHARED_FIXTURES]
    runs = [run for name in getattr(item, "fixturenames", ()) for run in shared.get(name, ())]
    runs += item.stash.get(_FAILED_RUNS, [])
    found = [(f"{run.event} hook '{run.hook}' failed", run.failure.rstrip()) for run in runs]
    found += item.stash[_LOGGED]() if _LOGGED in item.stash else []
    return list(dict.fromkeys(found))[:_MOST_TRACEBACKS]


def _fail_for_hooks(item: pytest.Item) -> None:
    if item.stash.get(_HAS_FAILED, False) or item.get_closest_marker("allow_hook_failures"):
        return
    if failures := _failures(item):
        title, details = failures[0]
        advice = "If the test means a hook to fail, mark it with @pytest.mark.allow_hook_failures."
        item.stash[_HAS_FAILED] = True
        pytest.fail(f"{title}\n{details}\n{advice}", pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Show a failed test the tracebacks that PBS swallows, unless they are why it failed."""
    report = yield
    if report.failed and not item.stash.get(_HAS_FAILED, False):
        report.sections += _failures(item)
        if _LOGGED in item.stash and re.search("(?i)mock|patch", _source(item)):
            report.sections.append(("--pbs-host", f"{_MOCKS}. Mark such a test with fake_only."))
    if not report.passed:
        item.stash[_HAS_FAILED] = True
    return report


def _source(item: pytest.Item) -> str:
    return inspect.getsource(item.function) if isinstance(item, pytest.Function) else ""
