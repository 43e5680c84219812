"""Times `sbank reprice`, and how long it keeps another writer waiting.

python -m tests.benchmarks.bench_reprice [RUNS] [ACCOUNTS]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pbslife.store.database import Store, batches
from tests.support.bank import START, Bank, ended


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
    return int(status.split()[0]) // 1024 if status else 0


def main(runs=100_000, accounts=400):
    with tempfile.TemporaryDirectory() as folder, Store(f"{folder}/bank.db", create=True) as store:
        bank = Bank(store)
        for number in range(accounts):
            bank.create(f"p{number}", 10_000)
        for some in batches(range(runs), 5000):
            bank.feed(*(ended(f"{n}.mars", START + 20 * n, 1, account=f"p{n % accounts}") for n in some))
        bank.set_rates(cpu=2)
        sbank = Path(sys.executable).with_name("sbank")
        words = [sbank, "reprice", "--since", "2025-12", "--yes", "--store", store.location]
        with tempfile.TemporaryFile("w+") as output:
            began, longest, peak = time.perf_counter(), 0, 0
            process = subprocess.Popen(words, stdout=output)
            while process.poll() is None:
                peak = max(peak, peak_megabytes(process))
                asked = time.perf_counter()
                with store.write():
                    longest = max(longest, time.perf_counter() - asked)
                time.sleep(0.1)
            output.seek(0)
            assert f"Priced {runs:,} charges again" in output.read()
        seconds = time.perf_counter() - began
        print(f"{runs:,} runs: {seconds:.1f} s, {peak} MB; a writer waited at most {longest:.2f} s")
        assert bank.findings() == []


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
