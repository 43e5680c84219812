"""Times statements on a bank of 5,000 accounts, 50,000 live jobs and a million charges.

    python tests/benchmarks/bench_statement.py STORE [--parent]

STORE is a SQLite path or a database URL. It is filled on the first run. Each account has four members and a
monthly deposit that began a year ago. One account, `big`, has a tenth of the jobs and of the charges.
With --parent, every account is under one parent, so that each balance depends on all the live jobs.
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

from pbslife.bank import clusters, funds, management
from pbslife.bank.kept_claims import keep_claims
from pbslife.bank.model import Act
from pbslife.bank.queries import PeriodQuery, StatementQuery
from pbslife.bank.settlement import settle
from pbslife.bank.sql_bank import SqlBank
from pbslife.config import Config
from pbslife.history.model import Folded, Job, Run
from pbslife.history.tables import JOBS, RUNS
from pbslife.history.updates import add_events
from pbslife.rules.pricing import UNITS_PER_HOUR
from pbslife.rules.resources import usage
from pbslife.sources.accounting import record_event
from pbslife.store.database import Store, batches

ACCOUNTS, LIVE_JOBS, CHARGES = 5000, 50_000, 1_000_000
YEAR = 365 * 86400
NAMES = ["big", *(f"a{number}" for number in range(1, ACCOUNTS))]
COMMANDS = [
    *(f"balance statement {flags}" for flags in ("-u a7u0", "-a big", "-a big -s 365d", "-A")),
    *(f"statement -p last {flags}" for flags in ("-a a7", "-a big", "-A --format csv")),
]


def open_accounts(connection, act, parent):
    management.set_up_cluster(connection, "mars", act)
    for name in ([parent] if parent else []) + NAMES:
        hours = {parent: 10**9, "big": 10**8}.get(name, 10**5)
        management.create_account(connection, "mars", name, None if name == parent else parent)
        funds.deposit(
            connection,
            "mars",
            name,
            hours * UNITS_PER_HOUR,
            act,
            start=act.time - YEAR - 15 * 86400,
            every="month",
        )
        for member in range(4):
            management.add_member(connection, "mars", name, f"{name}u{member}")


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


def fill(store, parent):
    rng, now = random.Random(1), int(time.time())
    with store.write() as connection:
        open_accounts(connection, Act(now, "root"), parent)
    charging = 0
    for numbers in batches(range(CHARGES), 20_000):
        ended = [made_up_run(rng, n, now - YEAR + n * (YEAR - 3 * 86400) // CHARGES) for n in numbers]
        ended = [replace(run, ended_at=run.started_at + run.seconds, outcome="finished") for run in ended]
        with store.write() as connection:
            RUNS.insert(connection, ended)
            started = time.process_time()
            settle(connection, Config(), Folded(runs=ended), now)
            charging += time.process_time() - started
    print(f"charged {CHARGES / charging:,.0f} runs per CPU second")
    live = [made_up_run(rng, CHARGES + number, now - rng.randrange(3600)) for number in range(LIVE_JOBS)]
    running = live[: LIVE_JOBS // 5]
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
        add_events(
            connection, [record_event(**about, letter="Q", body=f"{body} Resource_List.walltime=1:00:00")]
        )


def measure(label, action, rounds, before=lambda: None):
    walls, cpus = [], []
    for _ in range(rounds):
        before()
        wall, cpu = time.perf_counter(), cpu_seconds()
        action()
        walls.append((time.perf_counter() - wall) * 1000)
        cpus.append((cpu_seconds() - cpu) * 1000)
    print(f"{label:45} median {statistics.median(walls):7.1f} ms, CPU {statistics.median(cpus):7.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--parent", action="store_const", const="all")
    given = parser.parse_args()
    with Store(given.store, create=True) as store:
        with store.read() as connection:
            is_filled = clusters.all_settings(connection)
        if not is_filled:
            fill(store, given.parent)
        bank, rng = SqlBank(store), random.Random(2)
        measure(
            "query: a user's statement",
            lambda: bank.statement(StatementQuery(user=(f"{rng.choice(NAMES[1:])}u0",))),
            51,
        )
        measure("query: big's statement", lambda: bank.statement(StatementQuery(account=("big",))), 11)
        measure(
            "query: an account's last month",
            lambda: bank.period_statements(PeriodQuery(account=(rng.choice(NAMES[1:]),), period="last")),
            51,
        )
        big = PeriodQuery(account=("big",), period="last")
        measure("query: big's last month", lambda: bank.period_statements(big), 11)
        keep_claims(store)
        measure(
            "in a server: a user's statement",
            lambda: bank.statement(StatementQuery(user=(f"{rng.choice(NAMES[1:])}u0",))),
            51,
            lambda: submit_a_job(store, rng),
        )
    for line in COMMANDS:
        argv = [Path(sys.executable).with_name("sbank"), *line.split(), "--store", given.store]
        measure(f"sbank {line}", lambda argv=argv: subprocess.run(argv, check=True, capture_output=True), 5)


if __name__ == "__main__":
    main()
