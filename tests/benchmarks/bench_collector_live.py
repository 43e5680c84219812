"""A collector beside a real server: qsub to stored event, memory, and CPU when idle.

As root on a disposable PBS server named NAME:

    python tests/benchmarks/bench_collector_live.py NAME [JOBS]
"""

import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench_hooks import percentile, submit

from fakepbs.real.cluster import RealCluster
from pbslife.admin.deploy import deploy, uninstall
from pbslife.config import Config
from pbslife.server.pbs_server import local_server

IDLE_SECONDS = 30
BURST = 1000


def await_queued(store, job, after):
    """Return the number of the job's `queued` event, once it is there."""
    query = "SELECT seq FROM events WHERE seq > ? AND type = 'pbs.job.queued' AND subject = ?"
    while not (row := store.execute(query, (after, job)).fetchone()):
        time.sleep(0.003)
    return row[0]


def measure_latency(cluster, store, count):
    pauses, seconds, seq = random.Random(1), [], 0
    for _ in range(count):
        time.sleep(pauses.uniform(0, 0.1))
        began = time.perf_counter()
        seq = await_queued(store, cluster.run("qsub -h -- /bin/true", user="alice").stdout.strip(), seq)
        seconds.append(time.perf_counter() - began)
    print(f"start of qsub to stored event, {count} jobs: median {statistics.median(seconds):.3f} s, ", end="")
    print(f"99th percentile {percentile(seconds, 0.99):.3f} s, worst {max(seconds):.3f} s")


def cpu_seconds(pid):
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def measure_collector(cluster, store, pid):
    submit(BURST)
    await_queued(store, cluster.run("qsub -h -- /bin/true", user="alice").stdout.strip(), 0)
    before = cpu_seconds(pid)
    time.sleep(IDLE_SECONDS)
    print(f"idle for {IDLE_SECONDS} s: {(cpu_seconds(pid) - before) / IDLE_SECONDS:.2%} of one core")
    peak_kb = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    print(f"peak resident memory, after a burst of {BURST} more jobs: {peak_kb / 1024:.0f} MB")


def main(name, jobs="300"):
    with RealCluster(name) as cluster, tempfile.TemporaryDirectory() as folder:
        server, path = local_server(), f"{folder}/pbslife.db"
        deploy(server, Config(store=path))
        collect = [Path(sys.executable).with_name("pbslife"), "collect", "--store", path]
        environment = os.environ | {"PBSLIFE_CONFIG": os.devnull}
        # What the log already holds is not part of the measurement.
        subprocess.run([*collect, "--once"], env=environment, check=True)
        with subprocess.Popen(collect, env=environment, stderr=subprocess.PIPE) as collector:
            try:
                collector.stderr.readline()
                store = sqlite3.connect(path)
                measure_latency(cluster, store, int(jobs))
                measure_collector(cluster, store, collector.pid)
            finally:
                collector.terminate()
                uninstall(server)


if __name__ == "__main__":
    main(*sys.argv[1:])
