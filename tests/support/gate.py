"""A site with the bank enforced, and a collector that lives from one `collect` to the next until `crash`."""

import contextlib
import json
import shlex
import time

import pytest

from pbslife.bank import audit, balances, funds, management
from pbslife.bank.model import ENFORCE, Act
from pbslife.bank.rates import set_rates
from pbslife.hook.gate.snapshot import Snapshot, Standing
from pbslife.rules.pricing import CPU_HOURS, RATE_SCALE, UNITS_PER_HOUR
from tests.support.site import Site, hook_faults
from tests.whole_site.clock import clock_of

__all__ = ["DAY", "HOUR", "GatedSite", "hook_faults", "site"]

HOUR = 3600
DAY = 86400


class GatedSite(Site):
    """Amounts are in CPU hours. What an admin does reaches the gate at the next `collect`."""

    def __init__(self, cluster, folder, config="", **options):
        super().__init__(cluster, folder, config, deployed=False, **options)
        self._running = contextlib.ExitStack()
        self._collector = None
        self.set_up(mode=ENFORCE)
        self.deploy()

    def __exit__(self, *details):
        self.crash()
        super().__exit__(*details)

    @property
    def live_collector(self):
        self._collector = self._collector or self._running.enter_context(self.collector())
        return self._collector

    def drain(self):
        return self.live_collector.drain()

    def crash(self):
        self._running.close()
        self._collector = None

    def collect(self, after=0):
        """Let time pass, drain, and check that the gate enforces just what the statement shows."""
        if after or self.is_real:
            self.cluster.advance(after or 0.3)
        self.drain()
        with self.store.read() as connection:
            found = balances.balances(connection, self.server.cluster, int(self.now()))
        for purse, balance in found.items():
            assert self.enforced(*purse) in (balance.spendable, None), purse

    def enforced(self, name, unit=CPU_HOURS):
        """In the unit of pricing."""
        return min((one.available for one in self.line(name, unit)), default=None)

    def line(self, name, unit=CPU_HOURS):
        snapshot = Snapshot(str(self.server.folder))
        snapshot.refresh()
        return [Standing(one, unit, snapshot.tally, self.now()) for one in snapshot.lineage(name)]

    @property
    def act(self):
        return Act(int(self.now()), "root")

    def do(self, function, *arguments, **options):
        with self.store.write() as connection:
            return function(connection, self.server.cluster, *arguments, **options)

    def set_up(self, **settings):
        self.do(management.set_up_cluster, self.act, **settings)

    def create(self, name, hours=None, members=("alice",), parent=None, **dates):
        self.do(management.create_account, name, parent)
        for user in members:
            self.do(management.add_member, name, user)
        if hours:
            self.deposit(name, hours, **dates)

    def deposit(self, name, hours, **dates):
        self.do(funds.deposit, name, round(hours * UNITS_PER_HOUR), self.act, **dates)

    def deduct(self, name, hours):
        self.do(funds.deduct, name, round(hours * UNITS_PER_HOUR), self.act)

    def set_rates(self, queue="", **rates):
        self.do(set_rates, queue, {key: int(rate * RATE_SCALE) for key, rate in rates.items()}, self.act)

    def balance(self, name, unit=CPU_HOURS):
        with self.store.read() as connection:
            return balances.balances(connection, self.server.cluster, int(self.now()), [name])[name, unit]

    def committed(self, name="chem", unit=CPU_HOURS):
        self.collect()
        return self.balance(name, unit).committed / UNITS_PER_HOUR

    def sbank(self, line, fails=False):
        """Type an sbank command at the cluster's time. Returns its output, or its error if it `fails`."""
        with contextlib.nullcontext() if self.is_real else clock_of(self.cluster):
            reply = self.command("sbank", *shlex.split(line))
        assert bool(reply.returncode) == fails, reply.stdout + reply.stderr
        return reply.stderr if fails else reply.stdout

    def rows(self, line):
        return json.loads(self.sbank(line + " --format json"))

    def pbslife_rows(self, line):
        return json.loads(self.command("pbslife", *shlex.split(line), "--format", "json").stdout)

    def apply_policy(self, text, options=""):
        path = self.config_file.with_name("policy.toml")
        path.write_text(text)
        return self.sbank(f"policy apply {path} {options}")

    def findings(self):
        with self.store.read() as connection:
            return audit.audit(connection, self.server.cluster, int(self.now())).findings

    def qmgr(self, *commands):
        """Change the server, and start a collector that reads its settings afresh."""
        for command in commands:
            self.run(["qmgr", "-c", command], user="root")
        self.crash()
        self.collect()

    def add_queue(self, name, settings="", kind="execution", started=False):
        self.qmgr(
            f"create queue {name} queue_type={kind},enabled=true,started={started},{settings}".rstrip(",")
        )

    def submit(self, options, user="alice", seconds=1000):
        return self.run(f"qsub {options} -- /bin/sleep {seconds}", user=user)

    def reserve(self, options, user="alice", wait=HOUR):
        return self.run(f"pbs_rsub -R {self.stamp(wait)} {options}", user=user)

    def stamp(self, wait):
        return time.strftime("%Y%m%d%H%M.%S", time.localtime(self.now() + wait))

    def iso(self, wait):
        return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(self.now() + wait))

    def refusal(self, command, user="alice"):
        if command.startswith("qsub"):
            command += " -- /bin/sleep 1000"
        reply = self.cluster.run(command, user=user)
        assert reply.returncode, f"{command} was accepted"
        return reply.stderr

    def job(self, job_id):
        return self.listing(f"qstat -fw {job_id}")[job_id]

    def holds(self, job_id):
        return set(self.job(job_id)["Hold_Types"]) - {"n"}

    def started(self, job_id):
        for _ in range(50):
            if self.job(job_id)["job_state"] in "RB":
                self.cluster.advance(1)
                return job_id
            self.cluster.advance(0.2)
        raise AssertionError(f"{job_id} did not start")


@pytest.fixture
def site(cluster, tmp_path, request):
    """alice has chem, her default, with 100 hours, and bob has bio with 50. Jobs in `parked` never start."""
    is_postgresql = getattr(request, "param", None) == "postgresql"
    store = request.getfixturevalue("postgresql_url") if is_postgresql else None
    with GatedSite(cluster, tmp_path, store=store) as gated:
        gated.create("chem", 100)
        gated.create("bio", 50, members=["bob"])
        gated.add_queue("parked")
        yield gated
