"""What many `pbslife wait` commands cost. As root on a disposable PBS server with no collector:

python -m tests.benchmarks.bench_wait [WAITS]
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from pbslife.server.pbs_server import local_server
from tests.support.collecting import PBSLIFE
from tests.support.receiver import is_listening, wait_for

PORT = 8743
WINDOW_SECONDS = 30


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def requests_to_pbs():
    """The requests that the server logs in one window, by who sent them."""
    log = local_server().home / "server_logs" / time.strftime("%Y%m%d")
    start = log.stat().st_size
    time.sleep(WINDOW_SECONDS)
    return Counter(re.findall(r"Type \d+ request received from (\w+)", log.read_bytes()[start:].decode()))


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def main(count, folder, stack):
    (folder / "site.toml").write_text(f'store = "{folder}/store.db"\n[serve]\nport = {PORT}')
    (folder / "login.toml").write_text(
        f'[client]\nurl = "http://127.0.0.1:{PORT}"\ntoken_file = "{folder}/token"'
    )
    site, login = (
        os.environ | {"PBSLIFE_CONFIG": str(folder / name)} for name in ("site.toml", "login.toml")
    )

    def start(*words, env=site):
        process = subprocess.Popen(
            [*PBSLIFE, *words], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        stack.callback(lambda: (process.kill(), process.wait()))
        return process

    output("qmgr", "-c", "set server log_events=511")
    output(*PBSLIFE, "collect", "--once", env=site)
    (folder / "token").write_text(output(*PBSLIFE, "token", "create", "alice", "--user", "alice", env=site))
    collector, api = start("collect"), start("serve")
    wait_for(lambda: is_listening(("127.0.0.1", PORT)))
    programs = ["/bin/false" if number % 10 == 0 else "/bin/true" for number in range(count)]
    jobs, waits = [], []
    for program in programs:
        qsub = ("qsub", "-f", "-h", "-o", "/dev/null", "-e", "/dev/null", "--", program)
        jobs.append(output(*qsub, user="alice", cwd="/tmp").strip())
        waits.append(start("wait", jobs[-1], env=login))
        time.sleep(0.5)
    time.sleep(WINDOW_SECONDS)
    before = cpu_seconds(api)
    print(f"Requests to PBS in {WINDOW_SECONDS} s, with the collector: {dict(requests_to_pbs())}")
    print(f"pbslife serve used {(cpu_seconds(api) - before) / WINDOW_SECONDS:.0%} of a core")
    collector.kill()
    time.sleep(2)
    print(f"With the collector killed: {dict(requests_to_pbs())}")
    print(f"Still waiting: {sum(wait.poll() is None for wait in waits)} of {count}")
    api.kill()
    output("qrls", *jobs)
    time.sleep(10)
    start("collect"), start("serve")
    right = sum(
        wait.wait(300) == (program == "/bin/false") for wait, program in zip(waits, programs, strict=True)
    )
    print(f"Right exit statuses, after both services were killed and started again: {right} of {count}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        main(int(sys.argv[1]) if sys.argv[1:] else 200, Path(scratch), running)
