"""Times `sbank sync` of 5,000 accounts with 50,000 members.

    python tests/benchmarks/bench_sync.py STORE [--runs 100000]

STORE is a new SQLite path or the URL of an empty database. With --runs, it first gets that many ended runs,
which the awards' past start then charges. Each account has a PI, a deputy, ten members and an award, and is
under one of 50 faculties.
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import date
from pathlib import Path

from bench_statement import NAMES, YEAR, made_up_run

from pbslife.bank import management
from pbslife.bank.model import Act
from pbslife.history.tables import RUNS
from pbslife.store.database import Store, batches

FACULTIES = 50


def sheet(names, amount, first_member=0):
    start = date.fromtimestamp(time.time() - YEAR - 86400)
    lines = ["account,parent,title,pi,deputies,members,award,amount,start,end"]
    lines += [f"f{number},,,,,,share,{10**9},{start}," for number in range(FACULTIES)]
    for number, name in enumerate(names):
        members = " ".join(f"{name}u{first_member + member}" for member in range(10))
        people = f"{name}u1,{name}u2,{members}"
        lines.append(
            f"{name},f{number % FACULTIES},Project {name},{people},A{number},{amount},{start},2100-01-01"
        )
    return "\n".join(lines)


def fill(location, count):
    rng, now = random.Random(1), int(time.time())
    with Store(location, create=True) as store, store.write() as connection:
        management.set_up_cluster(connection, "mars", Act(now, "root"))
        for numbers in batches(range(count), 20_000):
            runs = (made_up_run(rng, n, now - YEAR + n * (YEAR - 3 * 86400) // count) for n in numbers)
            ended = [replace(run, ended_at=run.started_at + run.seconds, outcome="finished") for run in runs]
            RUNS.insert(connection, ended)
        if not store.is_sqlite:
            connection.exec_driver_sql("ANALYZE runs")


def measure(label, location, *arguments):
    argv = [Path(sys.executable).with_name("sbank"), *arguments, "--store", location]
    wall, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    reply = subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"{label:28} {time.perf_counter() - wall:5.1f} s, CPU {cpu:5.1f} s  {reply.stdout.splitlines()[-1]}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--runs", type=int, default=0)
    given = parser.parse_args()
    fill(given.store, given.runs)
    removing = ["--remove-members", "--remove-accounts"]
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        for label, text, flags in (
            ("first run", sheet(NAMES, 10**5), []),
            ("second run", sheet(NAMES, 10**5), []),
            ("every row changed, 500 gone", sheet(NAMES[:-500], 2 * 10**5, first_member=1), removing),
        ):
            Path(file.name).write_text(text)
            measure(label, given.store, "sync", file.name, *flags)
    measure("audit", given.store, "audit")


if __name__ == "__main__":
    main()
