"""The simulated cluster that PTL's objects act on. All the shim's contact with it is here."""

import datetime
import sys
import tempfile
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Literal
from unittest import mock

from fakepbs import Cluster, Reply
from fakepbs.api import clock
from fakepbs.api.module import MODULES
from fakepbs.ptl import unmodelled
from fakepbs.ptl.unmodelled import not_modelled
from fakepbs.ptl.users import PBS_ALL_USERS, User

HOST = "mars"
Daemon = Literal["server", "scheduler", "mom"]

_STEP_SECONDS = 0.01
"""The time that passes before and after each command, so that its log lines have a time of their own."""
_FREE_READINGS = 10_000


class Simulation:
    """One cluster, and the clock of the test that runs on it."""

    def __init__(self, home: Path, start: float | None) -> None:
        # No programs are in this PBS_EXEC, so a test that runs one itself cannot reach a real server.
        conf = {"PBS_EXEC": str(home / "exec"), "PBS_LOG_HIGHRES_TIMESTAMP": "1"}
        self.cluster = Cluster(HOST, start=start, home=home, conf=conf, isolated_hooks=True)
        for user in PBS_ALL_USERS:
            if user.name != "root":
                self.cluster.add_user(user.name, [group.name for group in user.groups])
        self.conf = dict(self.cluster.server.conf)
        self.started = self.cluster.now

    def run(
        self,
        command: list[str],
        user: User | None = None,
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        stdin: str | None = None,
    ) -> Reply:
        with self._acting():
            return self.cluster.run(command, str(user or "root"), env=env, cwd=cwd, stdin=stdin or "")

    def advance(self, seconds: float) -> None:
        with unmodelled.noted():
            self.cluster.advance(seconds)

    def is_up(self, daemon: Daemon) -> bool:
        server = self.cluster.server
        return {"server": server.is_up, "scheduler": server.scheduler_is_up}.get(
            daemon, HOST not in server.stopped_moms
        )

    def start(self, daemon: Daemon, arguments: list[str]) -> Reply:
        return self.run([{"scheduler": "pbs_sched"}.get(daemon, f"pbs_{daemon}"), *arguments])

    def signal(self, daemon: Daemon, name: str) -> None:
        with self._acting():
            self.cluster.signal_daemon(daemon, name)

    @contextmanager
    def _acting(self) -> Iterator[None]:
        self.advance(_STEP_SECONDS)
        with unmodelled.noted():
            yield
        self.advance(_STEP_SECONDS)


class _TestClock:
    """Reads and moves the clock of whichever cluster is the current one."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.slept_seconds = 0.0
        self._last, self._readings = 0.0, 0

    def time(self) -> float:
        """The clock stands still, unless the test waits in a loop by reading it again and again."""
        now = current().cluster.now
        self._readings = self._readings + 1 if now == self._last else 0
        if self._readings > _FREE_READINGS:
            self.sleep(1)
        self._last = now
        return current().cluster.now

    def sleep(self, seconds: float) -> None:
        self.slept_seconds += seconds
        current().advance(seconds)


_current: Simulation | None = None
_scratch: Path | None = None


def current() -> Simulation:
    return _current or not_modelled("PBS outside a test of a PBSTestSuite, or before its setUpClass")


def scratch_folder() -> Path:
    """The folder for the temporary files of one test class."""
    return _scratch or not_modelled("temporary files outside a test of a PBSTestSuite")


def replace() -> None:
    """Close the current cluster and make a new one, whose clock goes on from there."""
    global _current
    start = None
    if _current:
        start = int(_current.cluster.now) + 1
        _current.cluster.close()
    _current = Simulation(Path(tempfile.mkdtemp(prefix="pbs-", dir=scratch_folder())), start)


@contextmanager
def opened(modules: Collection[ModuleType]) -> Iterator[None]:
    """Provide a cluster, its clock and its host name while a test class runs. `modules` hold its tests."""
    global _current, _scratch
    with tempfile.TemporaryDirectory(prefix="fakepbs-ptl-") as folder, ExitStack() as patches:
        _scratch = Path(folder)
        replace()
        real = {**clock.REAL, "datetime": datetime.datetime}
        patches.enter_context(clock.virtual_time(_TestClock()))
        patches.enter_context(mock.patch("socket.gethostname", lambda: HOST))
        # A module that did `from time import sleep` holds the real function, so replace it there too.
        for name, stand_in in {**clock.STAND_INS, "datetime": datetime.datetime}.items():
            for module in modules:
                if vars(module).get(name) is real[name]:
                    patches.enter_context(mock.patch.object(module, name, stand_in))
        try:
            yield
        finally:
            current().cluster.close()
            _current = _scratch = None


@contextmanager
def pbs_importable() -> Iterator[None]:
    absent = MODULES.keys() - sys.modules.keys()
    sys.modules.update({name: MODULES[name] for name in absent})
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]
