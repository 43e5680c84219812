"""Times whole commands on generated logs, beside qhist.

    pip install pbs-qhist
    python tests/benchmarks/bench_queries.py FOLDER RECORDS [--rounds 2]

The logs and their store are made on the first run.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from generated_logs import BUSY_USER, write_logs

PBSLIFE = Path(sys.executable).with_name("pbslife")
MEMORY_CAP = 512 << 20
"""On the address space of each of our commands."""
QHIST = [sys.executable, "-c", "import sys; from qhist.qhist import main; sys.exit(main())"]
BARE_CSV = f"""
import csv, gc, os, sqlite3, sys
gc.disable()
import sqlalchemy.dialects.sqlite, typer
store = sqlite3.connect(os.environ["PBSLIFE_STORE"])
csv.writer(sys.stdout).writerows(store.execute("SELECT * FROM jobs WHERE user = '{BUSY_USER}'"))
sys.stdout.flush()
os._exit(0)
"""
"""What no listing of every column can do without: these libraries, the rows, and writing them."""
ASKED = {
    "the busiest user's jobs": ["jobs", "--user", BUSY_USER],
    "an ordinary user's jobs": ["jobs", "--user", "user1"],
    "a month's usage": ["usage", "--since", "2025-01", "--until", "2025-02"],
}
QUERIES = {
    f"{name}, {form}": [PBSLIFE, *words, "--format", form]
    for name, words in ASKED.items()
    for form in ("table", "json", "csv")
} | {
    "one trace": [PBSLIFE, "trace", "4030000"],
    "a user with no jobs": [PBSLIFE, "jobs", "--user", "nobody"],
    "a bare script": [sys.executable, "-c", BARE_CSV],
}


class Taken(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s CPU, {self.peak_mb:.0f} MB"


def measure(*command, cap=None):
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    if cap:
        resource.prlimit(process.pid, resource.RLIMIT_AS, (cap, cap))
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return Taken(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def median(taken):
    return Taken(*map(statistics.median, zip(*taken, strict=True)))


def prepare(folder, records):
    logs, store = folder / f"logs-{records}", folder / f"{records}.db"
    if not logs.exists():
        write_logs(logs, records)
    (folder / "qhist.json").write_text(json.dumps({"pbs_log_path": str(logs)}))
    os.environ.update(PBSLIFE_STORE=str(store), QHIST_SERVER_CONFIG=str(folder / "qhist.json"), TZ="UTC")
    # As installed programs do, both use compiled modules and buffer their output.
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "compiled")
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        os.environ.pop(name, None)
    if not store.exists():
        measure(PBSLIFE, "import", logs)
    return sorted(path.name for path in logs.iterdir())


def main(folder, records, rounds):
    """In turns, because a shared machine's speed drifts."""
    days = prepare(folder.resolve(), records)
    measure(*QHIST, "-p", days[0], "-u", BUSY_USER)
    for words in QUERIES.values():
        measure(*words)
    scans, times = [], {name: [] for name in QUERIES}
    for _ in range(rounds):
        scans.append(measure(*QHIST, "-p", f"{days[0]}-{days[-1]}", "-u", BUSY_USER))
        for name in [*QUERIES] * 3:
            times[name].append(measure(*QUERIES[name], cap=MEMORY_CAP))
    scan = median(scans)
    print(f"qhist, one user: {scan}")
    for name, taken in times.items():
        ours = median(taken)
        ratio, cpu_ratio = scan.seconds / ours.seconds, scan.cpu_seconds / ours.cpu_seconds
        print(f"{name}: {ours}; {ratio:.0f} times faster, {cpu_ratio:.0f} by CPU time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("records", type=int)
    parser.add_argument("--rounds", type=int, default=2)
    main(**vars(parser.parse_args()))
