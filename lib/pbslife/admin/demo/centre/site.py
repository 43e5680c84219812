"""What the centre's stories act on: its cluster, its bank and its calendar."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from sqlalchemy import Connection

from fakepbs import Cluster
from pbslife.bank.model import Act
from pbslife.collector.loop import Collector
from pbslife.store.database import Store

MINUTE = 60
HOUR = 3600
DAY = 86400

EXIT_OUT_OF_MEMORY = -27

Story = Iterator[float]
"""It acts, and then yields the time at which it wants to go on."""


class Work(NamedTuple):
    """What a job does once it runs."""

    hours: float
    busy_cpus: float = 1
    memory_gb: float = 0.5
    exit_status: int = 0
    gpu_percent: int | None = None

    @property
    def used(self) -> Mapping[str, str]:
        kilobytes = round(self.memory_gb * 2**20)
        used = {"mem": f"{kilobytes}kb", "vmem": f"{kilobytes * 5 // 4}kb"}
        return used if self.gpu_percent is None else used | {"gpu_util": str(self.gpu_percent)}


@dataclass(frozen=True, kw_only=True)
class Calendar:
    """The centre opens on a Monday, far enough back for a month to have ended since."""

    zone: tzinfo
    ready_at: int
    """When the visitor arrives."""

    def day(self, number: int, hour: float = 0) -> int:
        """A time of the local clock. Day 0 is the Monday on which the centre opens."""
        earliest = datetime.fromtimestamp(self.ready_at - 32 * DAY, self.zone)
        midnight = earliest.replace(hour=0, minute=0, second=0)
        return int((midnight + timedelta(days=number - earliest.weekday(), hours=hour)).timestamp())

    @property
    def days(self) -> int:
        """The number of the day on which the visitor arrives."""
        return (self.local(self.ready_at).date() - self.local(self.day(0)).date()).days

    def ago(self, *, days: float = 0, hours: float = 0) -> int:
        return round(self.ready_at - days * DAY - hours * HOUR)

    def local(self, time: float) -> datetime:
        return datetime.fromtimestamp(time, self.zone)

    def typed(self, time: float) -> str:
        """As qsub -a and pbs_rsub -R take it."""
        return f"{self.local(time):%Y%m%d%H%M}"


@dataclass(kw_only=True)
class Site:
    cluster: Cluster
    store: Store
    collector: Collector
    calendar: Calendar

    @property
    def now(self) -> int:
        return int(self.cluster.now)

    def type(self, user: str, command: str, **environment: str) -> str | None:
        """Return the first word of the reply, which is an id if there is one. None if it is refused."""
        reply = self.cluster.run(command, user, env=environment)
        return None if reply.returncode else reply.stdout.partition(" ")[0].strip()

    def submit(self, user: str, options: str, work: Work) -> str | None:
        job = self.type(user, f"qsub {options} -- ./run.sh")
        if job:
            self.set_work(job, work)
        return job

    def set_work(self, job: str, work: Work) -> None:
        seconds = round(work.hours * HOUR)
        self.cluster.set_behaviour(job, seconds, work.exit_status, busy_cpus=work.busy_cpus, used=work.used)

    @contextmanager
    def banking(self, author: str, reason: str) -> Iterator[tuple[Connection, Act]]:
        """Change the bank as `sbank` does, with the collector up to date before and after."""
        self.collector.drain()
        with self.store.write() as connection:
            yield connection, Act(self.now, author, reason, self.calendar.zone)
        self.collector.drain()
