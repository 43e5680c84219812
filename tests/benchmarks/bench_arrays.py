"""What a large array costs the collector, an import and a rebuild, at two sizes, under a cap on memory.

python -m tests.benchmarks.bench_arrays [--subjobs 100000] [--queued 1000000]

The other size is a tenth. Each part is a process of its own. The collector has the bank enforced.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fakepbs import Cluster
from tests.support.collecting import PBSLIFE
from tests.support.large_arrays import ArrayLog, array_site

CAP_BYTES = 2 << 30
LEFT = 100


def measured(*words):
    """The process's CPU seconds and peak megabytes."""
    process = subprocess.Popen(
        list(map(str, words)),
        stdout=subprocess.DEVNULL if words[1] == "-c" else None,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES)),
    )
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss // 1024} MB"


def timed(site, record):
    began, cpu = time.perf_counter(), time.process_time()
    site.read(record)
    return time.perf_counter() - began, time.process_time() - cpu


def show(what, times):
    seconds, cpu = map(statistics.median, zip(*times, strict=True))
    print(f"  {what}: {seconds:.3f} s, {cpu:.3f} s of CPU", flush=True)


def collect(folder, subjobs, ran):
    with Cluster("mars") as cluster, array_site(cluster, folder, subjobs, ran) as site:
        Path("/proc/self/clear_refs").write_text("5")  # The peak is to be the collector's, not the import's.
        records = [record for index in range(ran + 1, ran + 16) for record in site.log.run(index)]
        show("a subjob's record, median of 30", [timed(site, record) for record in records])
        show("a qalter, median of 3", [timed(site, site.log.altered(minutes)) for minutes in (30, 40, 50)])
        show("qdel of the array", [timed(site, site.log.deleted())])
        assert site.balance("chem").committed == 0
        peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
        print(f"  the collector's peak: {int(peak) // 1024} MB")


def measure(subjobs, ran):
    print(f"{subjobs:,} subjobs, of which {ran:,} ran", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        measured(sys.executable, "-m", __spec__.name, "--collect", folder, subjobs, ran)
        log, store = Path(folder, "again.log"), ("--store", Path(folder, "again.db"))
        with log.open("w") as file:
            file.writelines(ArrayLog(time.time()).life(subjobs, ran))
        print(f"  import: {measured(*PBSLIFE, 'import', log, *store)}")
        print(f"  store rebuild: {measured(*PBSLIFE, 'store', 'rebuild', *store)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjobs", type=int, default=100_000, help="of an array that ran, but for 100")
    parser.add_argument("--queued", type=int, default=1_000_000, help="of an array of which 100 ran")
    parser.add_argument("--collect", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.collect:
        collect(Path(options.collect[0]), *map(int, options.collect[1:]))
        return
    for subjobs in filter(None, (options.subjobs // 10, options.subjobs)):
        measure(subjobs, subjobs - LEFT)
    for subjobs in filter(None, (options.queued // 10, options.queued)):
        measure(subjobs, LEFT)


if __name__ == "__main__":
    main()
