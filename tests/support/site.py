"""A site under test: a cluster, simulated or real, with the real hooks, a collector and a store.

with Site(cluster, tmp_path, config='[hooks]\\nalarm_seconds = 5') as site:
    site.run("qsub -- /bin/true")
    assert site.types() == ["pbs.job.submit.requested", "pbs.job.queued", ...]
"""

import contextlib
import os
import shlex
import shutil
import time
from dataclasses import replace
from unittest import mock

import pytest

from fakepbs.ifl import Connection
from fakepbs.real.cluster import RealCluster
from pbslife.admin.deploy import deploy, uninstall
from pbslife.admin.doctor import examine
from pbslife.admin.doctor.findings import Status
from pbslife.collector.loop import Collector
from pbslife.config import load_config
from pbslife.events.cloudevent import cloudevent
from pbslife.events.types import NODE_CHANGED
from pbslife.hook import faults
from pbslife.server.pbs_server import PbsServer, local_server
from pbslife.store.clusters import ClusterStatus, save_cluster
from pbslife.store.database import Store
from pbslife.store.stream import EventFilter, events_after
from tests.support import cli


def server_of(cluster):
    """The cluster as pbslife sees a server: its home, and its commands run as root."""
    simulated = PbsServer(
        cluster.name,
        cluster.home,
        lambda argv, stdin: cluster.run(shlex.join(argv), user="root", stdin=stdin),
        lambda: Connection(cluster),
    )
    if not isinstance(cluster, RealCluster):
        return simulated
    return replace(simulated, session=local_server().session, python=local_server().python)


class Site:
    """`config` is the text of the configuration file, and `store` a location to use instead of a new file."""

    def __init__(self, cluster, folder, config="", *, store=None, events=None, deployed=True):
        self.cluster = cluster
        self.server = server_of(cluster)
        self.is_real = isinstance(cluster, RealCluster)
        self.config_file = folder / "pbslife.toml"
        self.store_location = str(store or folder / "pbslife.db")
        self.store = Store(self.store_location, create=True)
        self.configure(config)
        if self.is_real:
            self._forget_earlier_tests()
        if deployed:
            self.deploy(events)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.store.close()
        if self.is_real:
            uninstall(self.server)

    def _forget_earlier_tests(self):
        shutil.rmtree(self.server.folder, ignore_errors=True)
        log = self.server.accounting / time.strftime("%Y%m%d")
        cursor = f"{log.name}:{log.stat().st_size if log.exists() else 0}"
        with self.store.write() as connection:
            name = self.config.cluster or self.server.cluster
            save_cluster(connection, ClusterStatus(name, self.server.cluster, log_cursor=cursor))

    def configure(self, text):
        self.config_file.write_text(text)
        with self._environment():
            self.config = load_config(strict=False)

    def _environment(self):
        return mock.patch.dict(
            os.environ, PBSLIFE_CONFIG=str(self.config_file), PBSLIFE_STORE=self.store_location
        )

    def now(self):
        return self.cluster.now

    def deploy(self, events=None):
        return deploy(self.server, self.config, events, clock=self.now)

    def run(self, command, user="alice", stdin=""):
        """Run one of PBS's commands that must succeed, and return the first word of its reply: the id."""
        reply = self.cluster.run(command, user=user, stdin=stdin)
        assert reply.returncode == 0, reply.stderr
        return reply.stdout.partition(" ")[0].strip()

    def listing(self, command):
        """What `qstat -fw` or `pbs_rstat -f` prints: attributes by id."""
        found = {}
        for line in self.cluster.run(command, user="root").stdout.replace("\n\t", "").splitlines():
            if line.startswith(("Job Id: ", "Resv ID: ")):
                attributes = found.setdefault(line.partition(": ")[2].strip(), {})
            elif " = " in line:
                attributes.setdefault(*line.strip().split(" = ", 1))
        return found

    def collector(self):
        """A context manager. `drain` makes its own, so leave this one first."""
        return Collector(self.store, self.config, self.server, clock=self.now)

    def drain(self):
        """Store all that has happened, as `pbslife collect --once` does."""
        with self.collector() as collector:
            return collector.drain()

    def events(self, *types, subject=None):
        """Drain, and return the stored events as CloudEvents, in the order in which they were stored.

        Those of nodes come only if asked for, since every site's first survey stores some.
        """
        self.drain()
        wanted = EventFilter(types=types, subjects=[subject] if subject else [])
        with self.store.read() as connection:
            found = events_after(connection, 0, wanted, limit=10**6)[0]
        return [cloudevent(event) for event in found if types or event.type != NODE_CHANGED]

    def types(self, subject=None):
        return [event["type"] for event in self.events(subject=subject)]

    def command(self, program, *arguments):
        """Run `pbslife` or `sbank` in this process, with this site's configuration, store and server."""
        with self._environment(), contextlib.ExitStack() as stack:
            for module in ("deploy", "doctor", "collect", "store", "hooks", "hook_faults", "replay"):
                stack.enter_context(
                    mock.patch(f"pbslife.cli.{module}.local_server", return_value=self.server)
                )
            return cli.run(program, *arguments)

    def complaints(self):
        """What doctor finds wrong while a collector is running and has caught up."""
        with self.collector() as collector:
            collector.drain()
            findings = examine(self.server, self.config, int(self.now()))
        return [f"{found.part}: {found.message}" for found in findings if found.status is Status.WRONG]

    def server_log(self):
        logs = sorted((self.server.home / "server_logs").iterdir())
        return "".join(path.read_text(errors="replace") for path in logs)


@pytest.fixture
def site(cluster, tmp_path):
    """The `cluster`, with the hooks deployed."""
    with Site(cluster, tmp_path) as deployed:
        yield deployed


@pytest.fixture(autouse=True)
def hook_faults(monkeypatch):
    """Fails a test in which the hooks' guard caught something. One that means to clears this list."""
    caught = []
    report = faults.report

    def watch(what, error):
        caught.append(error)
        report(what, error)

    monkeypatch.setattr(faults, "report", watch)
    yield caught
    if caught:
        raise AssertionError(f"the hooks' guard caught {caught[0]!r}") from caught[0]
