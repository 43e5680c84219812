"""Times `pbslife store prune` at two sizes under a cap on memory, and how long it keeps a writer waiting.

python -m tests.benchmarks.bench_prune [RECORDS] [URL]

RECORDS is the larger size. Nine tenths of the days are pruned, and the archive is then imported. After that,
one array of RECORDS / 10 subjobs is pruned. URL is an empty PostgreSQL database, which is left empty.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import text

from pbslife.store import schema
from pbslife.store.database import Store
from tests.benchmarks.generated_logs import write_logs
from tests.support.collecting import PBSLIFE
from tests.support.logs import ended, line, queued, started

CAP_BYTES = 200 * 2**20


class Figures(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: int
    longest_wait: float

    def __str__(self):
        used = f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.megabytes} MB"
        return f"{used}; another writer waited at most {self.longest_wait:.2f} s"


def measured(store, location, *words, is_capped=False):
    def cap():
        if is_capped:
            resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))

    command = [*PBSLIFE, *map(str, words), "--store", location, "--timezone", "UTC"]
    began, longest = time.perf_counter(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=cap)
    while not (waited := os.wait4(process.pid, os.WNOHANG))[0]:
        asked = time.perf_counter()
        with store.write():
            longest = max(longest, time.perf_counter() - asked)
        time.sleep(0.1)
    process.returncode, used = waited[1:]
    assert not process.returncode, command
    cpu_seconds = used.ru_utime + used.ru_stime
    return Figures(time.perf_counter() - began, cpu_seconds, used.ru_maxrss // 1024, longest)


def size(store):
    with store.read() as connection:
        events = connection.scalar(text("SELECT count(*) FROM events"))
        if not store.is_sqlite:
            return f"{events:,} events"
        pages, free, each = (
            connection.scalar(text(f"PRAGMA {name}"))
            for name in ("page_count", "freelist_count", "page_size")
        )
    return f"{events:,} events, {(pages - free) * each / 2**20:.0f} MB in use"


def write_array(folder, subjobs):
    folder.mkdir()
    with (folder / "20260302").open("w") as log:
        log.write(queued(0, "1[].mars", f"array_indices=1-{subjobs}"))
        for index in range(1, subjobs + 1):
            log.write(started(1, f"1[{index}].mars") + ended(60, f"1[{index}].mars", 1))
        log.write(line(61, "D", "1[].mars", "requestor=alice@mars"))


def measure(title, write, count, url):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        location, archive = url or str(folder / "pbslife.db"), folder / "old.gz"
        write(folder / "logs", count)
        days = sorted(path.name for path in (folder / "logs").iterdir())
        before = datetime.strptime(days[len(days) * 9 // 10], "%Y%m%d").replace(tzinfo=UTC, hour=23)
        with Store(location, create=True) as store:
            measured(store, location, "import", folder / "logs")
            print(f"{title}: {size(store)}")
            prune = "store", "prune", "--before", before.isoformat(), "--archive", archive
            print(f"  dry run: {measured(store, location, *prune, '--dry-run', is_capped=True)}")
            print(f"  prune:   {measured(store, location, *prune, is_capped=True)}")
            print(f"  left:    {size(store)}; the archive has {archive.stat().st_size / 2**20:.1f} MB")
            print(f"  import:  {measured(store, location, 'import', archive)}; {size(store)}", flush=True)
            with store.write() as connection:
                schema.metadata.drop_all(connection)
                connection.execute(text(f"DROP TABLE {schema.VERSION_TABLE}"))


def main(records="300000", url=None):
    for count in (int(records) // 10, int(records)):
        measure(f"{count:,} records", write_logs, count, url)
    for count in (int(records) // 100, int(records) // 10):
        measure(f"An array of {count:,}", write_array, count, url)


if __name__ == "__main__":
    main(*sys.argv[1:])
