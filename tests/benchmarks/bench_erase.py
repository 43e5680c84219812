"""Times `pbslife store erase` at two sizes under a cap on memory, and what it costs a later import.

python -m tests.benchmarks.bench_erase [RECORDS] [FOLDER]

The other size is a tenth. The logs and stores are made once in FOLDER. The user has one job in 37.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pbslife.store.database import Store
from tests.benchmarks.generated_logs import BUSY_USER, write_logs
from tests.support.collecting import PBSLIFE

CAP_BYTES = 1 << 30


def measured(*words, meanwhile=lambda: None):
    """The command's seconds, its CPU seconds and its peak megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [*PBSLIFE, *map(str, words)],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES)),
    )
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        meanwhile()
        time.sleep(0.05)
    _, process.returncode, usage = ended
    assert process.returncode == 0
    seconds, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s, {cpu:.1f} s of CPU, {usage.ru_maxrss // 1024} MB"


def measure(records, folder):
    logs, made = folder / f"logs-{records}", folder / f"store-{records}.db"
    if not logs.exists():
        write_logs(logs, records)
    if not made.exists():
        measured("import", logs, "--store", made)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        path, waits = Path(shutil.copy(made, scratch)), []
        with Store(path) as store:

            def write():
                asked = time.perf_counter()
                with store.write():
                    waits.append(time.perf_counter() - asked)

            figures = measured("store", "erase", "-u", BUSY_USER, "-y", "--store", path, meanwhile=write)
        longest, second = sorted(waits)[:-3:-1]
        print(f"{records:,} records, {path.stat().st_size >> 20} MB: {figures}")
        print(f"  another writer's two longest waits: {longest:.2f} s and {second:.2f} s")
        assert subprocess.run(["grep", "-qa", BUSY_USER, path]).returncode == 1


def measure_import(logs, folder):
    for erased in (None, "nobody", BUSY_USER):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            path = Path(scratch, "new.db")
            Store(path, create=True).close()
            if erased:
                measured("store", "erase", "-u", erased, "-y", "--store", path)
            print(f"import of {logs.name}, erased {erased}: {measured('import', logs, '--store', path)}")


def main(records="1000000", folder=None):
    folder = Path(folder or Path(tempfile.gettempdir(), "bench-erase"))
    for size in (int(records) // 10, int(records)):
        measure(size, folder)
    measure_import(folder / f"logs-{int(records) // 10}", folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
