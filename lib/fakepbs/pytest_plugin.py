"""The pytest plugin: the fixtures `cluster` and `real_cluster`. It does nothing until a test asks for one."""

import os
import sys
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from fakepbs import Cluster
    from fakepbs.api.contract import Outcome
    from fakepbs.real.cluster import RealCluster

_FAILED_HOOKS = pytest.StashKey[list["Outcome"]]()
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
    from fakepbs.real.cluster import RealCluster

    with RealCluster(name) as real:
        yield real


@pytest.fixture
def cluster(request: pytest.FixtureRequest) -> Iterator["Cluster | RealCluster"]:
    """A new simulated PBS cluster, or with --pbs-host the real one. The test can `import pbs` meanwhile."""
    from unittest import mock

    from fakepbs import Cluster
    from fakepbs.api.module import MODULES

    with pytest.MonkeyPatch.context() as patch:
        for name, module in MODULES.items():
            patch.setitem(sys.modules, name, module)
        if request.config.getoption("pbs_host"):
            if request.node.get_closest_marker("fake_only"):
                pytest.skip("runs only on the simulated cluster")
            yield request.getfixturevalue("real_cluster")
            return
        isolated = request.config.getoption("isolated_hooks") or request.node.get_closest_marker(
            "isolated_hooks"
        )
        failed = request.node.stash.setdefault(_FAILED_HOOKS, [])

        def keep_failure(outcome: "Outcome") -> None:
            if outcome.error and len(failed) < _MOST_TRACEBACKS:
                failed.append(outcome)

        # The next test must not see what a hook leaves in the `pbs` module or the environment.
        with (
            mock.patch.dict(vars(MODULES["pbs"])),
            mock.patch.dict(os.environ),
            Cluster(isolated_hooks=bool(isolated)) as simulated,
        ):
            simulated.hook_runner.watchers.append(keep_failure)
            yield simulated


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Show a failed test the tracebacks that PBS swallows."""
    report = yield
    if report.failed and call.excinfo and item.stash.get(_FAILED_HOOKS, None):
        from fakepbs.trial import HookFailed, describe_error

        for outcome in item.stash[_FAILED_HOOKS]:
            if outcome.error and not call.excinfo.errisinstance(HookFailed):
                title = f"{outcome.request.event} hook '{outcome.hooks_run[-1]}' failed"
                report.sections.append((title, describe_error(outcome.error).rstrip()))
    return report
