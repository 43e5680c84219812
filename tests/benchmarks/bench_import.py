"""Times an import of generated logs, or of copies of a real one, beside pbsparse.

pip install pbsparse
python tests/benchmarks/bench_import.py FOLDER RECORDS [--copies-of LOG] [--rounds 3]
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

from copied_logs import write_copies
from generated_logs import write_logs

PBSLIFE = Path(sys.executable).with_name("pbslife")
MEMORY_CAP = 512 << 20
"""On the address space of each process of an import."""
PBSPARSE = """
import pathlib, sys, pbsparse
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    for record in pbsparse.get_pbs_records(str(path), process=True):
        pass
"""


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


def main(folder, records, copies_of, rounds):
    name = f"copies-{records}" if copies_of else str(records)
    logs, store = folder / f"logs-{name}", folder / f"{name}.db"
    if not logs.exists() and copies_of:
        write_copies(copies_of, logs, records)
    elif not logs.exists():
        write_logs(logs, records)
    os.environ.update(PBSLIFE_STORE=str(store), TZ="UTC")
    compare_import(logs, store, records, rounds)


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("records", type=int)
    parser.add_argument("--copies-of", type=Path, help="a short real log, to use instead of generated jobs")
    parser.add_argument("--rounds", type=int, default=3)
    main(**vars(parser.parse_args()))
