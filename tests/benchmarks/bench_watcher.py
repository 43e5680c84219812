"""What the watcher and the bank's holds cost a real server, and how soon they act.

Run it as root on a disposable PBS server that has the user alice:

    python -m tests.benchmarks.bench_watcher FOLDER [--jobs 100000]

It first fills the server to that many waiting jobs, and leaves those. A real collector runs throughout, with
the bank enforced, while a user runs `qstat -B` five times a second.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from pbslife.server.pbs_server import local_server
from pbslife.store.database import Store
from tests.benchmarks.bench_gate import cpu_seconds, open_accounts, submit_backlog
from tests.support.collecting import in_thread


def run(line, user=None):
    return subprocess.run(
        line, shell=True, user=user, cwd="/tmp", check=True, text=True, stdout=-1
    ).stdout.strip()


def seconds_until(condition):
    began = time.monotonic()
    while not condition():
        if time.monotonic() - began > 600:
            sys.exit("gave up after 10 minutes")
        time.sleep(0.5)
    return time.monotonic() - began


@contextlib.contextmanager
def slowest_command(what):
    waits = []

    def probe(stop):
        while not stop.wait(0.2):
            began = time.monotonic()
            run("qstat -B", "alice")
            waits.append(time.monotonic() - began)

    with in_thread(probe):
        yield
    print(f"  {what}: the slowest of {len(waits)} qstat took {max(waits):.2f} s")


def committed(account):
    return json.loads(run(f"sbank balance statement -a {account} --format json"))[0]["committed_hours"]


def open_account(name, hours):
    run(f"sbank project create -a {name} && sbank project useradd -a {name} -u alice")
    run(f"sbank deposit -a {name} -t {hours}")


def idle_share(server, seconds):
    pid = int((server.home / "server_priv" / "server.lock").read_text().split()[0])
    before = cpu_seconds(pid)
    time.sleep(seconds)
    print(f"The server's CPU over {seconds} idle seconds: {(cpu_seconds(pid) - before) / seconds:.2%}")


def holds(count):
    run(f"for n in $(seq {count}); do qsub -A term -l walltime=1:00:00 -- /bin/true; done", "alice")
    seconds_until(lambda: committed("term") == count)
    for command, wanted, what in (("project expire", count, "held"), ("deposit -t 9999", 0, "released")):
        with slowest_command(what):
            run(f"sbank {command} -a term")
            taken = seconds_until(lambda wanted=wanted: len(run("qselect -A term -h o").split()) == wanted)
            print(f"{count:,} jobs {what} after {taken:.1f} s")
            time.sleep(5)
    run("qselect -A term | xargs qdel")


def deleted_range(count):
    array = run(f"qsub -A array -J 1-{count + 10} -l walltime=1:00:00 -- /bin/true", "alice")
    seconds_until(lambda: committed("array") == count + 10)
    run(f"qdel '{array.replace('[]', f'[1-{count}]')}'", "alice")
    with slowest_command("freed"):
        taken = seconds_until(lambda: committed("array") == 10)
        print(f"A deleted range of {count:,} freed after {taken:.1f} s")
    run(f"qdel '{array}'")


def reordered():
    run("qmgr -c 'set server scheduling=true'")
    start = time.strftime("%Y%m%d%H%M", time.localtime(time.time() + 3600))
    reservation = run(f"pbs_rsub -I 300 -R {start} -D 60 -W Account_Name=array", "alice").split()[0]
    run("qmgr -c 'set server scheduling=false'")
    free = run(f"qsub -A array -q {reservation.partition('.')[0]} -- /bin/true", "alice")
    tiny = run("qsub -A array -l walltime=1 -- /bin/true", "alice")
    time.sleep(15)
    run(f"qorder {free} {tiny}", "alice")
    taken = seconds_until(lambda: "Hold_Types = o" in run(f"qstat -f {free}"))
    print(f"A job that qorder took out of a reservation was held after {taken:.1f} s")
    run(f"qdel {free} {tiny}; pbs_rdel {reservation}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", type=int, default=0)
    parser.add_argument("--idle-seconds", type=int, default=120)
    options = parser.parse_args(namespace=argparse.Namespace(user="alice", accounts=500))
    server = local_server()
    os.environ["PBSLIFE_STORE"] = str(options.folder / "pbslife.db")
    run("qmgr -c 'set server scheduling=false' && qmgr -c 'set queue workq started=false'")
    submit_backlog(options, options.jobs - len(run("qselect").split()))
    with Store(os.environ["PBSLIFE_STORE"], create=True) as store:
        open_accounts(store, server.cluster, options)
    for name in ("term", "array"):
        open_account(name, 9999)
    run("pbslife deploy")
    with subprocess.Popen(["pbslife", "collect"]) as collector:
        try:
            with slowest_command("the collector's start"):
                seconds_until((server.folder / "enforcing").exists)
                time.sleep(30)
            idle_share(server, options.idle_seconds)
            holds(1000)
            deleted_range(5000)
            reordered()
            print(subprocess.run(["pbslife", "doctor"], text=True, stdout=-1).stdout)
            print(run(f"grep VmHWM /proc/{collector.pid}/status"))
        finally:
            collector.terminate()
    run("pbslife deploy --uninstall && qmgr -c 'set queue workq started=true'")


if __name__ == "__main__":
    main()
