"""Times `--help` and a user's commands on a login node, against importing Typer and requests alone.

python -m tests.benchmarks.bench_startup [ROUNDS]
"""

import compileall
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import pbslife
from pbslife.api import tokens
from pbslife.store.database import Store
from tests.support.serving import fill_site, serving

BASELINE = "python -c import typer, requests"
COMMANDS = (
    BASELINE,
    "pbslife --help",
    "sbank --help",
    "pbslife jobs",
    "pbslife jobs --format json",
    "pbslife why 8",
    "pbslife trace 8",
    "pbslife usage",
    "sbank balance statement",
)


def seconds(line, environment):
    """The command's wall time and CPU time."""
    program, *arguments = line.split(maxsplit=2 if line == BASELINE else -1)
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [Path(sys.executable).with_name(program), *arguments]
    subprocess.run(command, env=environment, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def main(rounds=31):
    compileall.compile_dir(Path(pbslife.__file__).parent, quiet=1)
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as name, Store(f"{name}/pbslife.db", create=True) as store:
        fill_site(store)
        with serving(store) as api:
            token, settings = Path(name, "token"), Path(name, "pbslife.toml")
            token.write_text(api.token(tokens.USER, "alice"))
            settings.write_text(f'[client]\nurl = "{api.url}"\ntoken_file = "{token}"\n')
            for _ in range(rounds):
                for line in COMMANDS:
                    times[line].append(seconds(line, os.environ | {"PBSLIFE_CONFIG": str(settings)}))
    medians = {line: list(map(median, zip(*each, strict=True))) for line, each in times.items()}
    for line, (wall, cpu) in medians.items():
        base_wall, base_cpu = medians[BASELINE]
        print(f"{line:34} {wall:.3f} s, {wall / base_wall:.2f} times; in CPU, {cpu / base_cpu:.2f} times")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
