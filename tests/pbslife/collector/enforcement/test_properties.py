"""Random days at a site, with the collector killed at random points. PBSLIFE_TEST_SEEDS says how many."""

import contextlib
import os
import random
from collections import Counter

import pytest

from fakepbs.ifl import Connection
from pbslife.bank import management
from pbslife.collector import loop
from pbslife.collector.enforcement import hold_register, pending_requests
from pbslife.events.values import seconds
from pbslife.hook.gate import tally
from pbslife.rules.pricing import RATE_SCALE, UNITS_PER_HOUR
from tests.support.gate import HOUR

pytestmark = pytest.mark.fake_only

SEEDS = range(int(os.environ.get("PBSLIFE_TEST_SEEDS", "3")))
ACCOUNTS = ("chem", "bio", "science")


class Killed(BaseException):
    pass


class Fuse:
    """Kills the collector just before or after the nth of its commits, file changes and commands."""

    def __init__(self, site, monkeypatch):
        self.site, self.left = site, None
        write = site.store.write

        @contextlib.contextmanager
        def fused_write():
            with write() as connection:
                yield connection
                self.burn()
            self.burn()

        monkeypatch.setattr(site.store, "write", fused_write)
        monkeypatch.setattr(os, "replace", self.around(os.replace))
        monkeypatch.setattr(os, "unlink", self.around(os.unlink))
        monkeypatch.setattr(Connection, "_tell", self.around(Connection._tell))

    def around(self, function):
        def fused(*arguments, **options):
            self.burn()
            result = function(*arguments, **options)
            self.burn()
            return result

        return fused

    def burn(self):
        if self.left is not None:
            self.left -= 1
            if self.left < 0:
                self.left = None
                raise Killed

    def drain(self, left):
        """Returns whether the collector lived to finish."""
        self.left = left
        try:
            self.site.drain()
        except Killed:
            self.site.crash()
            return False
        finally:
            self.left = None
        return True


@pytest.fixture
def fuse(site, monkeypatch):
    monkeypatch.setattr(tally, "FILE_BYTES", 300)
    site.create("science", 120, members=[])
    for name in ("chem", "bio"):
        site.do(management.set_parent, name, "science")
    site.do(management.add_member, "bio", "alice")
    site.collect()
    return Fuse(site, monkeypatch)


@pytest.mark.parametrize("batch_size", [2, 1000])
def test_each_request_counts_exactly_once_wherever_the_collector_is_killed(
    site, fuse, monkeypatch, batch_size
):
    monkeypatch.setattr(loop, "BATCH_SIZE", batch_size)
    spent = 0
    for left in range(100):
        job = site.submit("-q parked -l walltime=600")
        site.submit("-q parked -J 1-2 -l walltime=300", user="bob")
        site.run(f"qalter -l walltime=900 {job}")
        site.reserve("-D 300", wait=(left + 1) * HOUR)
        spent += 1800 * RATE_SCALE
        has_finished = fuse.drain(left)
        assert site.enforced("science") == 120 * UNITS_PER_HOUR - spent
        assert site.balance("science").committed <= spent
        if has_finished:
            break
        site.drain()
        assert site.balance("science").committed == spent
    assert has_finished
    assert left > 10


class Day:
    """Users who try anything. Without `admin`, nothing happens that may take an account below zero."""

    def __init__(self, site, fuse, seed, admin):
        self.site, self.fuse, self.random = site, fuse, random.Random(seed)
        self.jobs, self.reservations = [], []
        self.accepted = Counter()
        self.acts = [self.submit] * 7 + [self.alter] * 3 + [self.wait] * 3 + [self.collect, self.kill] * 2
        self.acts += [self.move, self.delete, self.reserve, self.change_reservation, self.restart]
        self.acts += [self.rerun, self.fund, self.fund, self.lose_snapshot] if admin else []

    def pick(self, *choices):
        return self.random.choice(choices)

    def run(self, command, user="alice"):
        reply = self.site.cluster.run(command, user=user)
        self.accepted[command.split()[0], not reply.returncode] += 1
        return "" if reply.returncode else reply.stdout.partition(" ")[0].strip()

    def job(self):
        return self.pick(*self.jobs[-6:] or [("9999", "alice")])

    def queue(self):
        return self.pick(
            "workq", "workq", "parked", "router", *(one.partition(".")[0] for one in self.reservations[-1:])
        )

    def submit(self):
        user = self.pick("alice", "alice", "bob")
        size = self.pick(
            "", "-l ncpus=2", "-l select=2:ncpus=2", "-l select=1 -l place=excl", "-l nodes=1:ppn=3"
        )
        walltime = self.pick(*(f"-l walltime={hours}:00:00" for hours in (1, 2, 5, 12)), "")
        more = self.pick("", "", "", "-J 1-3", "-h", "-A bio", "-l nonsense=1")
        length = self.pick(60, HOUR, 99 * HOUR)
        if job := self.run(f"qsub -q {self.queue()} {size} {walltime} {more} -- /bin/sleep {length}", user):
            self.jobs.append((job, user))

    def alter(self):
        job, user = self.job()
        change = self.pick(
            *("-l walltime=1:00:00", "-l walltime=9:00:00", "-l walltime=", "-l ncpus=4", "-l ncpus=1"),
            *("-l select=3:ncpus=1", "-A bio", "-A chem", "-h n"),
        )
        self.run(f"qalter {change} {job}", self.pick(user, user, "bob", "root"))

    def move(self):
        job, user = self.job()
        self.run(f"qmove {self.queue()} {job}", user)

    def delete(self):
        job, user = self.job()
        self.run(f"qdel '{job.replace('[]', self.pick('[]', '[3]', '[2-3]'))}'", user)

    def reserve(self):
        job, user = self.job()
        start = self.site.stamp(self.pick(60, 3 * HOUR))
        window = f"-R {start} -D {self.pick(1, 3)}:00:00 -l ncpus={self.pick(1, 4, 9)}"
        options = self.pick(
            window, window, f"{window} -r 'FREQ=DAILY;COUNT=3'", f"--job {job}", f"-W qmove={job}"
        )
        if reservation := self.run(f"pbs_rsub {options}", user if job in options else "alice"):
            self.reservations.append(reservation)

    def change_reservation(self):
        command = self.pick(
            "pbs_ralter -D 1:00:00", "pbs_ralter -D 6:00:00", "pbs_ralter -D 20:00:00", "pbs_rdel"
        )
        self.run(f"{command} {self.pick(*self.reservations[-2:] or ['R9999'])}", "root")

    def wait(self):
        self.site.cluster.advance(self.pick(1, 30, HOUR, 4 * HOUR))

    def collect(self):
        self.site.collect()

    def kill(self):
        self.fuse.drain(self.random.randrange(25))

    def restart(self):
        self.site.cluster.stop_server()
        self.site.drain()
        self.site.cluster.start_server()

    def rerun(self):
        self.run(f"qrerun {self.job()[0]}", "root")

    def fund(self):
        self.pick(self.site.deposit, self.site.deduct)(self.pick(*ACCOUNTS), self.pick(5, 40))

    def lose_snapshot(self):
        (self.site.server.folder / "bank" / "site.json").unlink(missing_ok=True)


def settle(site):
    """Long enough for the collector to compare its jobs with the server's."""
    site.collect(after=61)
    site.collect()


def most_that_plain_jobs_can_cost(site):
    """From qstat alone, for the jobs outside reservations and routing queues that the bank has admitted."""
    with site.store.read() as connection:
        unadmitted = {
            row.job_id for row in hold_register.read_holds(connection, "mars").values() if not row.is_counted
        }
    total = 0
    for job_id, job in site.listing("qstat -fwt").items():
        array = job_id.partition("[")[0] + "[].mars"
        is_counted = "[]" not in job_id and job["job_state"] != "X" and not unadmitted & {job_id, array}
        # One that root released before the collector gave it an account has none.
        if is_counted and "Account_Name" in job and job["queue"] in ("workq", "parked"):
            cpus = 8 if "excl" in job["Resource_List.place"] else int(job["Resource_List.ncpus"])
            total += cpus * seconds(job["Resource_List.walltime"]) * RATE_SCALE
    return total


@pytest.mark.parametrize("admin", [False, True])
@pytest.mark.parametrize(
    ("seed", "site"), [*((seed, "sqlite") for seed in SEEDS), (-1, "postgresql")], indirect=["site"]
)
def test_books_agree_whatever_users_do(site, fuse, monkeypatch, seed, admin):
    monkeypatch.setattr(loop, "BATCH_SIZE", (3, 1000)[seed % 2])
    site.add_queue("router", "route_destinations=workq", kind="route", started=True)
    site.qmgr("set queue parked resources_default.walltime=3:00:00")
    day = Day(site, fuse, seed, admin)
    for _ in range(100):
        act = day.pick(*day.acts)
        act()
        if act == day.collect and not admin:
            assert min(site.balance(name).available for name in ACCOUNTS) >= 0
    assert day.accepted["qsub", True] and day.accepted["qsub", False]

    for reservation in site.listing("pbs_rstat -f"):
        site.run(f"pbs_rdel {reservation}", user="root")
    for job in site.server.output("qselect", "-q", "router").split():
        site.run(f"qdel {job}", user="root")
    settle(site)
    assert site.balance("science").committed == most_that_plain_jobs_can_cost(site)
    assert site.findings() == []

    for job in site.listing("qstat -fw"):
        site.cluster.run(f"qdel {job}", user="root")
    settle(site)
    assert [site.balance(name).committed for name in ACCOUNTS] == [0, 0, 0]
    assert admin or min(site.balance(name).available for name in ACCOUNTS) >= 0
    assert site.findings() == []
    with site.store.read() as connection:
        assert (
            pending_requests.read_requests(connection, "mars"),
            hold_register.read_holds(connection, "mars"),
        ) == ([], {})
