"""What watching its nodes costs a real server, and how soon an outage is stored.

Run it as root on a disposable PBS server that has a MoM on its own host:

    python -m tests.benchmarks.bench_nodes FOLDER [--vnodes 10000]

It first gives that MoM so many vnodes, and leaves those.
"""

import argparse
import os
import signal
import subprocess
import time
from pathlib import Path

from sqlalchemy import func, select

from pbslife.server.pbs_server import local_server
from pbslife.store.database import Store
from pbslife.store.tables.nodes import node_spans
from tests.benchmarks.bench_gate import cpu_seconds
from tests.benchmarks.bench_watcher import idle_share, run, seconds_until


def add_vnodes(server, folder, count):
    lines = (f"v{number}: resources_available.ncpus = 64\n" for number in range(count))
    (folder / "vnodes").write_text("$configversion 2\n" + "".join(lines))
    run(f"pbs_mom -s insert bench{count} {folder}/vnodes")
    os.kill(int((server.home / "mom_priv" / "mom.lock").read_text()), signal.SIGHUP)
    seconds_until(lambda: run("pbsnodes -av").count("state = free") > count)


def count(store, state):
    with store.read() as connection:
        return connection.scalar(
            select(func.count()).select_from(node_spans).filter_by(state=state, ended_at=None)
        )


def latency(store, command, offline):
    began = time.monotonic()
    run(command)
    while count(store, "offline") != offline:
        time.sleep(0.02)
    return time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--vnodes", type=int, default=10000)
    parser.add_argument("--idle-seconds", type=int, default=120)
    options, server = parser.parse_args(), local_server()
    add_vnodes(server, options.folder, options.vnodes)
    location = os.environ["PBSLIFE_STORE"] = str(options.folder / "pbslife.db")
    with Store(location, create=True) as store, subprocess.Popen(["pbslife", "collect"]) as collector:
        try:
            taken = seconds_until(lambda: count(store, "up") > options.vnodes)
            print(f"All {count(store, 'up'):,} vnodes were stored after {taken:.1f} s")
            time.sleep(5)
            before = cpu_seconds(collector.pid)
            idle_share(server, options.idle_seconds)
            print(f"The collector's: {(cpu_seconds(collector.pid) - before) / options.idle_seconds:.2%}")
            waits = [
                latency(store, f"qmgr -c 'set node v{number} state = {state}'", state == "offline")
                for number in range(10)
                for state in ("offline", "free")
            ]
            print(f"Of {len(waits)} changes, the slowest was stored after {max(waits):.2f} s")
            for command in "nodes", "nodes --capacity", "report -o -":
                began = time.monotonic()
                run(f"pbslife {command}")
                print(f"pbslife {command}: {time.monotonic() - began:.1f} s")
        finally:
            collector.terminate()


if __name__ == "__main__":
    main()
