"""Measures the memory of long listings, on the store and through `pbslife serve`, under a cap on memory.

python -m tests.benchmarks.bench_listings [--size N] [--folder FOLDER] [--only WORD]
python -m tests.benchmarks.bench_listings --store PATH_OR_URL [--only WORD]

It makes stores once in FOLDER, at SIZE and at a tenth of it: one of that many records, one with an array of
that many subjobs, one with a job on a hundredth as many nodes, and a decade with a tenth as many outages and
reservations.
`--store` takes one that exists, and adds a token to it unless `--local` is given.
Output goes through a pipe. `--only` keeps the commands that contain a word, and may be repeated.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import requests

from tests.benchmarks.generated_centre import fill, fill_decade
from tests.support.logs import ended, queued, started
from tests.support.receiver import wait_for

CAP_BYTES = 512 << 20
"""Of address space, for the commands. The servers' threads reserve more than that, and do not use it."""
FORMATS = ("table", "csv", "json")
OF_ARRAY = ["pbslife trace 1", *(f"pbslife jobs --subjobs --format {form}" for form in FORMATS)]
AT_ONCE = "pbslife jobs --subjobs --sort name --limit 30000 --format json"
LISTINGS = [
    *(f"pbslife {one}" for one in ("jobs", "events", "runs", "usage --by day,user")),
    *(f"sbank {one}" for one in ("transactions", "committed", "changes")),
]
OF_MACHINE = (
    "reservations",
    "reservations --occurrences",
    "nodes",
    "nodes --outages",
    "nodes --capacity --by hour",
)
OF_DECADE = [f"pbslife {one} --format {form}" for one in OF_MACHINE for form in FORMATS]
OF_CENTRE = [
    *(f"{one} --format {form}" for one in LISTINGS for form in FORMATS),
    "pbslife export swf",
    "portal",
]


def argv(line):
    program, *words = line.split()
    return [Path(sys.executable).with_name(program), *words]


def measured(line, environment):
    began, lines, first = time.perf_counter(), 0, None
    with subprocess.Popen(
        argv(line),
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES)),
    ) as process:
        # Its own figure would begin at the size of this process, from which it is forked.
        peak = 0
        while data := process.stdout.read1(1 << 20):
            lines, first = lines + data.count(b"\n"), first or time.perf_counter() - began
            peak = max(peak, peak_megabytes(process))
        _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, line
    seconds, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return (
        f"{lines:>9,} lines, first after {first:4.1f} s, {seconds:5.1f} s, {cpu:5.1f} s of CPU, {peak:3} MB"
    )


def peak_megabytes(process):
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) // 1024 if found else 0


@contextmanager
def server(line, environment, folder):
    """Yields the process, and the address that it prints."""
    log = folder / "log"
    with (
        log.open("w") as out,
        subprocess.Popen(argv(line), env=environment, stdout=out, stderr=out) as process,
    ):
        try:
            yield process, wait_for(lambda: re.search(r"(http://\S+)\n", log.read_text()), 120)[1]
        finally:
            process.terminate()


def download(environment, folder):
    with server("pbslife web", environment, folder) as (process, link), requests.Session() as session:
        session.trust_env = False
        session.get(link, allow_redirects=False)
        began = time.perf_counter()
        reply = session.get(link.partition("?")[0] + "jobs.csv?subjobs=1", stream=True)
        reply.raise_for_status()
        lines = sum(data.count(b"\n") for data in reply.iter_content(1 << 20))
        return f"{lines:>9,} lines, {time.perf_counter() - began:5.1f} s, {peak_megabytes(process):3} MB"


def measure(store, commands, options):
    commands = [line for line in commands if any(word in line for word in options.only or [""])]
    with tempfile.TemporaryDirectory() as name:
        folder, local = Path(name), os.environ | {"PBSLIFE_STORE": str(store)}

        def report(line, where, environment):
            figures = download(environment, folder) if line == "portal" else measured(line, environment)
            print(f"  {line:<54}{where:<7}{figures}", flush=True)

        for line in commands:
            report(line, "store", local)
        if options.local or not commands:
            return
        token = subprocess.check_output(
            argv(f"pbslife token create {uuid4().hex} --admin --days 1"), env=local, stderr=subprocess.DEVNULL
        )
        (folder / "token").write_bytes(token)
        with server("pbslife serve --port 0", local, folder) as (process, url):
            (folder / "login.toml").write_text(f'[client]\nurl = "{url}"\ntoken_file = "{folder}/token"\n')
            print(f"  pbslife serve at its start: {peak_megabytes(process)} MB")
            (folder := folder / "portal").mkdir()
            remote = os.environ | {"PBSLIFE_CONFIG": f"{name}/login.toml"}
            for line in commands:
                if "export" not in line:
                    report(line, "API", remote)
            print(f"  pbslife serve after all of these: {peak_megabytes(process)} MB")
            together = [
                subprocess.Popen(argv(AT_ONCE), env=remote, stdout=subprocess.DEVNULL) for _ in range(3)
            ]
            assert [one.wait() for one in together] == [0, 0, 0]
            print(f"  pbslife serve after three `{AT_ONCE}` at once: {peak_megabytes(process)} MB")


def import_log(store, text):
    with tempfile.TemporaryDirectory() as logs:
        Path(logs, "20260302").write_text(text)
        subprocess.run([*argv("pbslife import"), logs, "--store", store], check=True, capture_output=True)


def make_array(store, size):
    import_log(store, queued(0, "1[].mars", f"array_indices=1-{size}"))


def make_wide_job(store, size):
    """It runs on a hundredth as many nodes."""
    hosts = [f"node{number}" for number in range(size // 100)]
    places = f"exec_host={'/0*4+'.join(hosts)}/0*4 exec_vnode=({':ncpus=4)+('.join(hosts)}:ncpus=4)"
    log = queued(0, "1.mars") + started(1, "1.mars") + ended(60, "1.mars", 1)
    import_log(store, log.replace("exec_host=n1/0*4 exec_vnode=(n1:ncpus=4)", places))


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--folder", type=Path, default=Path("/var/tmp/bench-listings"))
    parser.add_argument("--store")
    parser.add_argument("--only", action="append")
    parser.add_argument("--local", action="store_true")
    options = parser.parse_args()
    if options.store:
        return measure(options.store, OF_ARRAY[1:] + OF_CENTRE, options)
    options.folder.mkdir(parents=True, exist_ok=True)
    for size in (options.size // 10, options.size):
        for kind, make, commands in (
            ("subjobs", make_array, OF_ARRAY),
            ("wide", make_wide_job, ["pbslife trace 1"]),
            ("records", fill, OF_CENTRE),
            ("decade", lambda store, size: fill_decade(store, size // 10), OF_DECADE),
        ):
            if not any(word in line for line in commands for word in options.only or [""]):
                continue
            store = options.folder / f"{kind}-{size}.db"
            if not store.exists():
                make(store, size)
            print(f"{size:,} {kind}")
            measure(store, commands, options)
    return None


if __name__ == "__main__":
    main()
