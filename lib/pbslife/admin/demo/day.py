"""A small cluster's day, played on a simulated server through the real hooks, bank and collector."""

import shlex
import time
from pathlib import Path
from typing import NamedTuple

from fakepbs import Cluster
from pbslife.admin.demo.folder import CLUSTER, STORE, new_cluster
from pbslife.admin.deploy import deploy
from pbslife.bank import funds, management
from pbslife.bank.model import ENFORCE, Act
from pbslife.collector.loop import Collector
from pbslife.config import Config
from pbslife.rules.pricing import UNITS_PER_HOUR
from pbslife.store.database import Store

_MINUTE = 60
_HOUR = 3600
_DAY_SECONDS = 9 * _HOUR
_ACCOUNTS = (("physics", "alice", 200), ("chem", "bob", 120))


class TypedCommand(NamedTuple):
    """A command of the day, and PBS's reply."""

    time: int
    user: str
    command: str
    reply: str


def run_demo(folder: Path) -> list[TypedCommand]:
    """Leave the store and a PBS_HOME in `folder`, replacing an earlier demo's. The day ends now."""
    config = Config(store=str(folder / STORE))
    start = (int(time.time()) - _DAY_SECONDS) // _MINUTE * _MINUTE
    with (
        new_cluster(folder, start) as (cluster, server),
        Store(config.store_location, create=True) as store,
    ):
        _open_bank(store, start)
        for name in ("n1", "n2"):
            cluster.add_node(name)
        deploy(server, config, clock=lambda: cluster.now)
        with Collector(store, config, server, clock=lambda: cluster.now) as collector:
            day = _Day(cluster, collector)
            day.morning()
            day.afternoon()
            day.wait(start + _DAY_SECONDS - int(cluster.now))
    return day.typed


def _open_bank(store: Store, now: int) -> None:
    act = Act(now, "root")
    with store.write() as connection:
        management.set_up_cluster(connection, CLUSTER, act, mode=ENFORCE)
        for account, user, hours in _ACCOUNTS:
            management.create_account(connection, CLUSTER, account, act=act)
            management.add_member(connection, CLUSTER, account, user, act=act)
            funds.deposit(connection, CLUSTER, account, hours * UNITS_PER_HOUR, act)


class _Day:
    def __init__(self, cluster: Cluster, collector: Collector) -> None:
        self._cluster, self._collector = cluster, collector
        self.typed: list[TypedCommand] = []
        collector.drain()

    def morning(self) -> None:
        mesh = self.submit("alice", "-N mesh -l select=1:ncpus=8 -l walltime=1:00:00", minutes=40)
        solve = self.submit(
            "alice", f"-N solve -W depend=afterok:{mesh} -l ncpus=8,walltime=2:00:00", minutes=150
        )
        self.type("alice", f"qalter -l walltime=3:00:00 {solve}")
        self.type("bob", f"qalter -N mine-now {solve}")
        sweep = self.submit("bob", "-N sweep -J 1-3 -l ncpus=4,walltime=1:00:00", minutes=30)
        self._cluster.set_behaviour(sweep.replace("[]", "[2]"), 12 * _MINUTE, exit_status=3)
        self.wait(_HOUR)
        self.submit("bob", "-N huge -l select=3:ncpus=8 -l walltime=24:00:00", minutes=600)
        self.submit("bob", "-A " + shlex.quote('chem" user=alice') + " -l walltime=1:00:00", minutes=5)
        typo = self.submit("bob", "-h -N typo -l walltime=10:00", minutes=5)
        self.type("bob", f"qdel {typo}")
        self.submit("bob", "-N overrun -l ncpus=2,walltime=20:00", minutes=45)
        self.wait(3 * _HOUR)

    def afternoon(self) -> None:
        course = self.type(
            "alice", f"pbs_rsub -N course -R {self._clock(_HOUR)} -D 1:00:00 -l select=1:ncpus=8"
        )
        self.type("alice", f"pbs_ralter -D 1:30:00 {course}")
        self.submit(
            "alice", f"-N exercise -q {course.partition('.')[0]} -l ncpus=4,walltime=30:00", minutes=20
        )
        anneal = self.submit("bob", "-N anneal -l ncpus=8,walltime=2:00:00", minutes=90)
        self.wait(25 * _MINUTE)
        self.type("root", f"qrerun {anneal}")
        self.wait(3 * _HOUR)
        night = self.submit("alice", "-N overnight -l ncpus=8,walltime=12:00:00", minutes=660)
        self.submit("alice", f"-N plots -W depend=afterok:{night} -l walltime=15:00", minutes=5)

    def submit(self, user: str, options: str, *, minutes: int) -> str:
        return self.type(user, f"qsub {options} -- sleep {minutes * _MINUTE}")

    def type(self, user: str, command: str) -> str:
        """Run a command a minute after the last, and return the id in its reply."""
        self.wait(_MINUTE)
        reply = self._cluster.run(command, user)
        self.typed.append(
            TypedCommand(int(self._cluster.now), user, command, (reply.stdout + reply.stderr).strip())
        )
        return reply.stdout.partition(" ")[0].strip()

    def wait(self, seconds: int) -> None:
        self._collector.drain()
        self._cluster.advance(seconds)
        self._collector.drain()

    def _clock(self, ahead_seconds: int) -> str:
        return time.strftime("%Y%m%d%H%M", time.localtime(self._cluster.now + ahead_seconds))
