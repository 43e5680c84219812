"""The simulated cluster that PTL's objects act on. All the shim's contact with it is here."""

import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal
from unittest import mock

from fakepbs import Cluster, NoEffectWarning, NotModelledError, Reply
from fakepbs.api import clock
from fakepbs.api.hosts import visit
from fakepbs.api.module import MODULES
from fakepbs.cluster import daemons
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

    def __init__(self, home: Path, start: float | None, mom_hosts: Sequence[str]) -> None:
        # No programs are in this PBS_EXEC, so a test that runs one itself cannot reach a real server.
        conf = {"PBS_EXEC": str(home / "exec"), "PBS_LOG_HIGHRES_TIMESTAMP": "1"}
        self.cluster = Cluster(HOST, start=start, home=home, conf=conf, isolated_hooks=True)
        for user in PBS_ALL_USERS:
            if user.name != "root":
                self.cluster.add_user(user.name, [group.name for group in user.groups])
        self.cluster.server.moms_follow_every_job = True
        self.hosts = {HOST, *mom_hosts}
        for host in mom_hosts:
            if host != HOST:
                self.cluster.add_node(host)
        if HOST not in mom_hosts:
            self.cluster.run(["qmgr", "-c", f"delete node {HOST}"], "root")
        self._confs = {host: dict(self.cluster.server.mom(host).conf) for host in self.hosts}
        self._ignored_policy: list[str] = []
        self.started = self.cluster.now

    def conf(self, host: str | None = None) -> dict[str, str]:
        """A host's pbs.conf."""
        return self._confs[self.known(host)]

    def known(self, host: str | None) -> str:
        """The host that a test means by this name."""
        if host in (None, "localhost"):
            return HOST
        return host if host in self.hosts else not_modelled(f"the host {host}, which is not in the cluster")

    def path_on(self, host: str | None, path: str) -> str:
        """Tests take PBS_HOME to be the same path on every host. Here each host has a folder of its own."""
        home, own = self.conf()["PBS_HOME"], self.conf(host)["PBS_HOME"]
        if Path(path).is_relative_to(own) or not Path(path).is_relative_to(home):
            return path
        return str(own / Path(path).relative_to(home))

    def run(
        self,
        command: list[str],
        user: User | None = None,
        *,
        host: str = HOST,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        stdin: str | None = None,
    ) -> Reply:
        with self._acting(), self.cluster.server.serving(host):
            return self.cluster.run(command, str(user or "root"), env=env, cwd=cwd, stdin=stdin or "")

    def advance(self, seconds: float) -> None:
        with unmodelled.noted():
            self.cluster.advance(seconds)

    def is_up(self, daemon: Daemon, host: str = HOST) -> bool:
        server = self.cluster.server
        return {"server": server.is_up, "scheduler": server.scheduler_is_up}.get(
            daemon, host not in server.stopped_moms
        )

    def start(self, daemon: Daemon, arguments: list[str], host: str = HOST) -> Reply:
        return self.run([{"scheduler": "pbs_sched"}.get(daemon, f"pbs_{daemon}"), *arguments], host=host)

    def signal(self, daemon: Daemon, name: str, host: str = HOST) -> None:
        with self._acting(), self.cluster.acting():
            daemons.send_signal(self.cluster.server, daemon, name, host)

    @contextmanager
    def _acting(self) -> Iterator[None]:
        self.advance(_STEP_SECONDS)
        with unmodelled.noted(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", NoEffectWarning)
            yield
            self._ignored_policy += [str(one.message) for one in caught if one.category is NoEffectWarning]
            # With something to schedule, a test could pass although its policy had no effect.
            if self._ignored_policy and (self.cluster.server.jobs or self.cluster.server.reservations):
                raise NotModelledError(self._ignored_policy.pop())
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


def replace(mom_hosts: Sequence[str] = (HOST,)) -> None:
    """Close the current cluster and make a new one, whose clock goes on from there."""
    global _current
    start = None
    if _current:
        start = int(_current.cluster.now) + 1
        _current.cluster.close()
    _current = Simulation(Path(tempfile.mkdtemp(prefix="pbs-", dir=scratch_folder())), start, mom_hosts)


def _host_name() -> str:
    """The test runs on the server's host, and a hook on its own."""
    hook = visit.current()
    return hook.host.name if hook else HOST


@contextmanager
def opened() -> Iterator[None]:
    """Provide a cluster, its clock and its host name while a test class runs."""
    global _current, _scratch
    with tempfile.TemporaryDirectory(prefix="fakepbs-ptl-") as folder, ExitStack() as patches:
        _scratch = Path(folder)
        replace()
        patches.enter_context(clock.virtual_time(_TestClock()))
        patches.enter_context(mock.patch("socket.gethostname", _host_name))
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
