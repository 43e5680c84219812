"""Times statements on a bank of 5,000 accounts, 50,000 live jobs and a million charges.

    python tests/benchmarks/bench_statement.py STORE [--parent] [--charges N] [--live-jobs N] [--balances]

STORE is a SQLite path or a database URL. It is filled on the first run. Each account has four members and a
monthly deposit that began a year ago. One account, `big`, has a tenth of the jobs and of the charges.
With --parent, every account is under one parent, so that each balance depends on all the live jobs.
With --balances, only a user's balance is timed.
"""

import argparse
import random
import resource
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pbslife.bank import clusters, funds, management
from pbslife.bank.kept_claims import keep_claims
from pbslife.bank.membership import change_members
from pbslife.bank.model import Act, Purse
from pbslife.bank.queries import PeriodQuery, StatementQuery
from pbslife.bank.settlement import settle
from pbslife.bank.sql_bank import SqlBank
from pbslife.collector.enforcement.notices import Notices
from pbslife.collector.enforcement.publisher import Publisher
from pbslife.collector.tasks import TaskContext, TaskThread
from pbslife.config import Config
from pbslife.history.model import Folded, Job, Run
from pbslife.history.progress import Progress
from pbslife.history.tables import JOBS, RUNS
from pbslife.history.updates import add_events
from pbslife.rules.pricing import UNITS_PER_HOUR
from pbslife.rules.resources import usage
from pbslife.server.pbs_server import PbsServer
from pbslife.sources.accounting import record_event
from pbslife.store.database import Store, batches

ACCOUNTS, LIVE_JOBS, CHARGES = 5000, 50_000, 1_000_000
MEMORY_CAP = 1 << 30
"""On the address space of each process, once the store is filled."""
YEAR = 365 * 86400
NAMES = ["big", *(f"a{number}" for number in range(1, ACCOUNTS))]
COMMANDS = [
    *(f"balance statement {flags}" for flags in ("-u a7u0", "-a big", "-a big -s 365d", "-A")),
    *(f"statement -p last {flags}" for flags in ("-a a7", "-a big", "-A --format csv")),
]


def open_accounts(connection, act, parent):
    management.set_up_cluster(connection, "mars", act)
    parents = ({parent: None} if parent else {}) | dict.fromkeys(NAMES, parent)
    management.create_accounts(connection, "mars", parents, act)
    change_members(connection, "mars", act, add=[(name, f"{name}u{n}") for name in parents for n in range(4)])
    hours, start = {parent: 10**9, "big": 10**8}, act.time - YEAR - 15 * 86400
    amounts = {Purse(name, "cpu-hours"): hours.get(name, 10**5) * UNITS_PER_HOUR for name in parents}
    deposits = [funds.deposit_entry("mars", *one, act, start=start, every="month") for one in amounts.items()]
    funds.post(connection, "mars", deposits, act)


def made_up_run(rng, number, start):
    account = "big" if rng.random() < 0.1 else rng.choice(NAMES)
    cpus, seconds = 2 ** rng.randrange(8), 3600 * rng.randint(1, 48)
    size = {"ncpus": cpus, "ngpus": 0, "nodect": 1, "mem": cpus << 30}
    return Run(
        cluster="mars", job_id=f"{number}.mars", job_ctime=start, number=1, started_at=start, ended_at=None,
        run_count=None, outcome=None, exit_status=None, user=f"{account}u{rng.randrange(4)}", account=account,
        project=None, queue="workq", reservation_id=None, wait_seconds=0, walltime_seconds=seconds, hosts="",
        assigned=size, seconds=seconds, suspended_seconds=0, usage=usage((size, seconds)), cput_seconds=None,
        used_memory_bytes=None,
    )  # fmt: skip


def live_job(run, state):
    cpus = run.assigned["ncpus"]
    return Job(
        cluster="mars", id=run.job_id, ctime=run.job_ctime, state=state, user=run.user, account=run.account,
        queue=run.queue, requested=run.assigned, walltime_seconds=run.walltime_seconds, usage={},
        select=f"1:ncpus={cpus}:mem={cpus}gb", place="free",
    )  # fmt: skip


def fill(store, parent, charges=CHARGES, live_jobs=LIVE_JOBS):
    rng, now = random.Random(1), int(time.time())
    with store.write() as connection:
        open_accounts(connection, Act(now, "root"), parent)
    charging = 0
    for numbers in batches(range(charges), 20_000):
        ended = [made_up_run(rng, n, now - YEAR + n * (YEAR - 3 * 86400) // charges) for n in numbers]
        ended = [replace(run, ended_at=run.started_at + run.seconds, outcome="finished") for run in ended]
        with store.write() as connection:
            RUNS.insert(connection, ended)
            started = time.process_time()
            settle(connection, Config(), Folded(runs=ended), now)
            charging += time.process_time() - started
    print(f"charged {charges / charging:,.0f} runs per CPU second")
    live = [made_up_run(rng, charges + number, now - rng.randrange(3600)) for number in range(live_jobs)]
    running = live[: live_jobs // 5]
    with store.write() as connection:
        RUNS.insert(connection, running)
        JOBS.insert(connection, [live_job(run, "running") for run in running])
        JOBS.insert(connection, [live_job(run, "queued") for run in live[len(running) :]])
        if not store.is_sqlite:
            connection.exec_driver_sql("ANALYZE")


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def submit_a_job(store, rng):
    """So that no query finds the store as the last one left it."""
    now = time.time()
    body = f"user=a1u0 account={rng.choice(NAMES)} queue=workq ctime={int(now)} Resource_List.ncpus=1"
    about = {"cluster": "mars", "subject": f"{int(now * 1000)}.mars", "time": int(now), "position": int(now)}
    with store.write() as connection:
        queued = record_event(**about, letter="Q", body=f"{body} Resource_List.walltime=1:00:00")
        added = add_events(connection, [queued])
    return Progress(int(now), added.events, added.folded, 0, True)


def measure(label, action, rounds, before=lambda: None):
    walls, cpus = [], []
    for _ in range(rounds):
        before()
        wall, cpu = time.perf_counter(), cpu_seconds()
        action()
        walls.append((time.perf_counter() - wall) * 1000)
        cpus.append((cpu_seconds() - cpu) * 1000)
    print(f"{label:45} median {statistics.median(walls):7.1f} ms, CPU {statistics.median(cpus):7.1f} ms")


def measure_publishing(store, rng, folder):
    """What the collector does for the gate after each new job."""
    server = PbsServer("mars", folder, run=None, session=None)
    context = TaskContext(store, "mars", server, None, TaskThread())
    publisher = Publisher(context, Notices(store, Config(), "mars"))

    def publish():
        progress = Progress(int(time.time()), [], Folded(), 0, True)
        with store.read() as connection:
            published = publisher.publish(connection, progress.now)
        publisher.finish(published, progress)

    def submit():
        publisher.changes.notice(submit_a_job(store, rng))

    publish()
    measure("in the collector: the gate's figures", publish, 51, submit)


def measure_others(bank, rng):
    measure("query: big's statement", lambda: bank.statement(StatementQuery(account=("big",))), 11)
    measure(
        "query: an account's last month",
        lambda: bank.period_statements(PeriodQuery(account=(rng.choice(NAMES[1:]),), period="last")),
        51,
    )
    big = PeriodQuery(account=("big",), period="last")
    measure("query: big's last month", lambda: bank.period_statements(big), 11)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--parent", action="store_const", const="all")
    parser.add_argument("--charges", type=int, default=CHARGES)
    parser.add_argument("--live-jobs", type=int, default=LIVE_JOBS)
    parser.add_argument("--balances", action="store_true")
    given = parser.parse_args()
    with Store(given.store, create=True) as store:
        with store.read() as connection:
            is_filled = clusters.all_settings(connection)
        if not is_filled:
            fill(store, given.parent, given.charges, given.live_jobs)
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        bank, rng = SqlBank(store), random.Random(2)

        def of_a_user():
            bank.statement(StatementQuery(user=(f"{rng.choice(NAMES[1:])}u0",)))

        measure("query: a user's statement", of_a_user, 21)
        if not given.balances:
            measure_others(bank, rng)
        keep_claims(store)
        measure("in a server: a user's statement", of_a_user, 51, lambda: submit_a_job(store, rng))
        with TemporaryDirectory() as folder:
            measure_publishing(store, rng, Path(folder))
    for line in COMMANDS[: 1 if given.balances else None]:
        argv = [Path(sys.executable).with_name("sbank"), *line.split(), "--store", given.store]
        measure(f"sbank {line}", lambda argv=argv: subprocess.run(argv, check=True, capture_output=True), 5)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(f"peak: {peak / 1024:.0f} MB")


if __name__ == "__main__":
    main()
