"""How soon holds and reasons for waiting are stored, and what watching them costs a real server.

Run it as root on a disposable PBS server that has no jobs, and has the user alice:

    python -m tests.benchmarks.bench_conditions FOLDER [--jobs 50000]

It leaves the waiting jobs on the server. A real collector runs throughout, on SQLite.
"""

import argparse
import os
import random
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

from pbslife.server.pbs_server import local_server
from pbslife.store.database import Store
from tests.benchmarks.bench_gate import cpu_seconds, submit_backlog
from tests.benchmarks.bench_watcher import idle_share, run, seconds_until

ROUNDS = 10


def rows(query, *values):
    with closing(sqlite3.connect(os.environ["PBSLIFE_STORE"], timeout=60)) as store:
        return store.execute(query, values).fetchall()


def seconds_to_store(column, value, command, user="alice", job=None):
    """From before the command until the job's row has the value. Without `job`, the command prints its id."""
    time.sleep(random.uniform(0, 2))
    began = time.monotonic()
    job = run(command, user) or job
    while rows(f"SELECT {column} FROM jobs WHERE id = ?", job) != [(value,)]:
        assert time.monotonic() - began < 120, f"{job} never had {column} = {value}"
        time.sleep(0.02)
    return job, time.monotonic() - began


def delays():
    taken = {"qsub -h": [], "qrls": [], "a new reason": [], "qhold": []}
    for _ in range(ROUNDS):
        job, seconds = seconds_to_store("holds", "u", "qsub -h -l ncpus=9999 -- /bin/true")
        taken["qsub -h"].append(seconds)
        taken["qrls"].append(seconds_to_store("holds", None, f"qrls {job}", job=job)[1])
        taken["qhold"].append(seconds_to_store("holds", "u", f"qhold {job}", job=job)[1])
        other, seconds = seconds_to_store("waiting_for", "never", "qsub -l ncpus=9999 -- /bin/true")
        taken["a new reason"].append(seconds)
        run(f"qdel {job} {other}")
    for what, seconds in taken.items():
        print(f"{what}: stored after at most {max(seconds):.2f} s, in {ROUNDS} rounds")


def backlog(server, collector, options):
    run("qmgr -c 'set server scheduling=false' && qmgr -c 'set queue workq started=false'")
    submit_backlog(options, options.jobs)
    seconds_until(lambda: rows("SELECT count(*) FROM job_statuses") == [(options.jobs,)])
    run("qmgr -c 'set server scheduling=true' && sleep 1 && qmgr -c 'set server scheduling=false'")
    waiting = "SELECT count(*) FROM jobs WHERE waiting_for = 'queue'"
    taken = seconds_until(lambda: rows(waiting) == [(options.jobs,)])
    print(f"{options.jobs:,} jobs had their reason {taken:.0f} s after a scheduling cycle began")
    time.sleep(30)
    stored = "SELECT (SELECT count(*) FROM events), max(rowid), sum(rowid) FROM job_statuses"
    before, used = rows(stored), cpu_seconds(collector.pid)
    idle_share(server, options.idle_seconds)
    print(f"The collector's CPU meanwhile: {(cpu_seconds(collector.pid) - used) / options.idle_seconds:.1%}")
    print(f"Events and statuses meanwhile: {'unchanged' if rows(stored) == before else 'CHANGED'}")
    print(run(f"grep VmHWM /proc/{collector.pid}/status"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", type=int, default=50_000)
    parser.add_argument("--idle-seconds", type=int, default=60)
    options = parser.parse_args(namespace=argparse.Namespace(user="alice", accounts=500))
    os.environ["PBSLIFE_STORE"] = str(options.folder / "pbslife.db")
    Store(os.environ["PBSLIFE_STORE"], create=True).close()
    with subprocess.Popen(["pbslife", "collect"]) as collector:
        try:
            time.sleep(5)
            delays()
            backlog(local_server(), collector, options)
        finally:
            collector.terminate()


if __name__ == "__main__":
    main()
