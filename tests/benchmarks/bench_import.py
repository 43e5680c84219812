"""Times import and queries on generated logs, beside pbsparse and qhist.

pip install pbsparse pbs-qhist
python tests/benchmarks/bench_import.py FOLDER RECORDS [--copies-of LOG] [--rounds 3] [--no-queries]
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

from copied_logs import write_copies
from generated_logs import BUSY_USER, write_logs

PBSLIFE = Path(sys.executable).with_name("pbslife")
MEMORY_CAP = 512 << 20
"""On the address space of each process of an import."""
PBSPARSE = """
import pathlib, sys, pbsparse
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    for record in pbsparse.get_pbs_records(str(path), process=True):
        pass
"""
QHIST = "import sys; from qhist.qhist import main; sys.exit(main())"
QUERIES = {
    "one user's jobs, table": ["jobs", "--user", BUSY_USER],
    "one user's jobs, JSON": ["jobs", "--user", BUSY_USER, "--format", "json"],
    "one user's jobs, CSV": ["jobs", "--user", BUSY_USER, "--format", "csv"],
    "one trace": ["trace", "4030000"],
    "a month's usage": ["usage", "--since", "2025-01", "--until", "2025-02"],
}


def resident_kb(pid):
    """The peak sizes of a process and its children, added up."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return int(status.partition("VmHWM:")[2].partition("kB")[0] or 0) + sum(map(resident_kb, children))


def measure(*command, cap=None):
    """Seconds, CPU seconds and peak MB of a whole command."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    if cap:
        resource.prlimit(process.pid, resource.RLIMIT_AS, (cap, cap))
    sizes, is_done = [0], threading.Event()

    def watch():
        while not is_done.wait(0.25):
            sizes.append(resident_kb(process.pid))

    threading.Thread(target=watch).start()
    _, status, usage = os.wait4(process.pid, 0)
    is_done.set()
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, max(sizes) / 1024


def main(folder, records, copies_of, rounds, no_queries):
    name = f"copies-{records}" if copies_of else str(records)
    logs, store = folder / f"logs-{name}", folder / f"{name}.db"
    if not logs.exists() and copies_of:
        write_copies(copies_of, logs, records)
    elif not logs.exists():
        write_logs(logs, records)
    (folder / "qhist.json").write_text(json.dumps({"pbs_log_path": str(logs)}))
    os.environ.update(PBSLIFE_STORE=str(store), QHIST_SERVER_CONFIG=str(folder / "qhist.json"), TZ="UTC")
    compare_import(logs, store, records, rounds)
    if not (copies_of or no_queries):
        compare_queries(logs)


def compare_import(logs, store, records, rounds):
    """In turns, each time into a new store."""
    parsed, imported = [], []
    for _ in range(rounds):
        for suffix in ("", "-wal", "-shm"):
            Path(f"{store}{suffix}").unlink(missing_ok=True)
        parsed.append(measure(sys.executable, "-c", PBSPARSE, logs))
        imported.append(measure(PBSLIFE, "import", logs, cap=MEMORY_CAP))
    for name, taken in {"pbsparse": parsed, "import": imported}.items():
        seconds, cpu, peak = map(statistics.median, zip(*taken, strict=True))
        print(f"{name}: {records / seconds:,.0f} records/s ({seconds:.1f} s, {cpu:.1f} s CPU), {peak:.0f} MB")
    ratios = [theirs[0] / ours[0] for theirs, ours in zip(parsed, imported, strict=True)]
    print(f"speed: {statistics.median(ratios):.2f} times pbsparse's ({min(ratios):.2f} to {max(ratios):.2f})")
    size = sum(path.stat().st_size for path in logs.iterdir())
    print(f"store: {store.stat().st_size / size:.2f} times the logs' {size / 1e6:,.0f} MB")


def compare_queries(logs):
    """In turns, because a shared machine's speed drifts."""
    days = sorted(path.name for path in logs.iterdir())
    scans, times = [], {name: [] for name in QUERIES}
    for _ in range(3):
        scans.append(measure(sys.executable, "-c", QHIST, "-p", f"{days[0]}-{days[-1]}", "-u", BUSY_USER)[0])
        for name in [*QUERIES] * 3:
            times[name].append(measure(PBSLIFE, *QUERIES[name])[0])
    scan = statistics.median(scans)
    print(f"qhist, one user: {scan:.1f} s ({min(scans):.1f} to {max(scans):.1f})")
    for name, taken in times.items():
        seconds = statistics.median(taken)
        print(f"{name}: {seconds:.2f} s, {scan / seconds:.0f} times faster")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("records", type=int)
    parser.add_argument("--copies-of", type=Path, help="a short real log, to use instead of generated jobs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-queries", action="store_true")
    main(**vars(parser.parse_args()))
