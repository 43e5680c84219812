"""pbs_server's CPU time for each qsub with the bank enforced, against that with an empty queuejob hook.

Run it as root on a disposable PBS server, which it fills with jobs and leaves so:

    python tests/benchmarks/bench_gate.py SERVER FOLDER

FOLDER keeps the store, so a second run need not submit the jobs again. The collector runs throughout.
"""

import argparse
import ctypes
import os
import pwd
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

from pbslife.admin.deploy import deploy
from pbslife.bank import balances, funds, management, policies
from pbslife.bank.model import ENFORCE, Act
from pbslife.bank.policy_file import read_policy
from pbslife.collector.loop import Collector
from pbslife.config import Config
from pbslife.rules.pricing import UNITS_PER_HOUR
from pbslife.server.pbs_server import local_server
from pbslife.store.database import Store
from pbslife.store.tables.bank import bank_members

ROUND = 100
"""PBS restarts its interpreter after this many events, if the last restart was long enough ago."""


class Attribute(ctypes.Structure):
    pass


Attribute._fields_ = [
    ("next", ctypes.POINTER(Attribute)),
    *((name, ctypes.c_char_p) for name in ("name", "resource", "value")),
    ("op", ctypes.c_int),
]


def open_accounts(store, cluster, options):
    act = Act(int(time.time()), "root")
    with store.write() as connection:
        management.set_up_cluster(connection, cluster, act, mode=ENFORCE)
        if options.parent:
            management.create_account(connection, cluster, options.parent)
            funds.deposit(connection, cluster, options.parent, 10**9 * UNITS_PER_HOUR, act)
        for number in range(options.accounts):
            name = f"project{number}"
            management.create_account(connection, cluster, name, options.parent)
            management.add_member(connection, cluster, name, f"user{number}")
            # One real user submits to all accounts. add_member would visit all of theirs each time.
            member = {"cluster": cluster, "account": name, "user": options.user, "is_default": not number}
            connection.execute(bank_members.insert(), member)
            funds.deposit(connection, cluster, name, 10**5 * UNITS_PER_HOUR, act, end=act.time + 10**7)


def submit_backlog(options, count):
    """Over one connection of PBS's own library, since a qsub for each would take far longer."""
    if os.fork():
        assert os.wait()[1] == 0
        return
    prefix = Path(subprocess.check_output(["which", "qsub"], text=True).strip()).parents[1]
    library = ctypes.CDLL(str(prefix / "lib" / "libpbs.so"))
    library.pbs_submit.restype = ctypes.c_char_p
    user = pwd.getpwnam(options.user)
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    connection = library.pbs_connect(None)
    for number in range(count):
        first = None
        for *texts, value in (
            (b"Account_Name", None, f"project{number % options.accounts}"),
            (b"Resource_List", b"walltime", str(600 + number % 7 * 600)),
            (b"Resource_List", b"select", f"1:ncpus={1 + number % 3}"),
            (b"executable", None, "<jsdl-hpcpa:Executable>/bin/true</jsdl-hpcpa:Executable>"),
            (b"Variable_List", None, "PBS_O_WORKDIR=/tmp"),
        ):
            first = ctypes.pointer(Attribute(first, *texts, value.encode(), 0))
        if not library.pbs_submit(connection, first, None, b"", None):
            os._exit(1)
    os._exit(0)


def cpu_seconds(pid):
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def use_hook(server, ours):
    for name, enabled in (("pbslife_queuejob", ours), ("empty", not ours)):
        server.output("qmgr", "-c", f"set hook {name} enabled={enabled}")


def one_round(options, pids, choose):
    """Each process's CPU milliseconds per job."""
    line = "qsub -A project{} -l select=1:ncpus=2 -l walltime={} -- /bin/true"
    script = "\n".join(line.format(choose(options.accounts), 60 + choose(7200)) for _ in range(ROUND))
    before = list(map(cpu_seconds, pids))
    subprocess.run(
        ["sh", "-e"],
        input=script,
        text=True,
        user=options.user,
        cwd="/tmp",
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return [(cpu_seconds(pid) - start) * 1000 / ROUND for pid, start in zip(pids, before, strict=True)]


def prepare(server, config, options):
    server.output("qmgr", "-c", "set server scheduling=false")
    script = options.folder / "empty.py"
    script.write_text("import pbs\npbs.event().accept()\n")
    server.run(("qmgr", "-c", "create hook empty event=queuejob,enabled=false"), "")
    server.output("qmgr", "-c", f"import hook empty application/x-python default {script}")
    is_new = not Path(config.store).exists()
    with Store(config.store, create=True) as store:
        if is_new:
            open_accounts(store, server.cluster, options)
        if options.policy:
            with store.write() as connection:
                act = Act(int(time.time()), "root")
                policies.apply_policy(connection, server.cluster, *read_policy(options.policy), act)
        submit_backlog(options, options.jobs - len(server.output("qselect").split()))
        deploy(server, config, None)
        with Collector(store, config, server) as collector:
            collector.drain()
        with store.read() as connection:
            found = balances.balances(connection, server.cluster, int(time.time()))
    live = len(server.output("qselect").split())
    committed = (
        sum(one.committed for one in found.values() if one.account != options.parent) // UNITS_PER_HOUR
    )
    print(f"{len(found):,} accounts, {live:,} live jobs, {committed:,} h committed")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("server", help="the name of this machine's server, to confirm that it is disposable")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--policy", type=Path, help="a policy with the unit cpu-hours, in place of the rates")
    parser.add_argument("--parent", action="store_const", const="all", help="put every account under one")
    parser.add_argument("--user", default="alice")
    parser.add_argument("--accounts", type=int, default=5000)
    parser.add_argument("--jobs", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument(
        "--restart-seconds", type=int, default=30, help="the server's python_restart_min_interval"
    )
    options = parser.parse_args()
    server = local_server()
    if server.name != options.server:
        sys.exit(f"this machine's server is {server.name}, not {options.server}")
    options.folder.mkdir(exist_ok=True)
    config = Config(store=str(options.folder / "pbslife.db"))
    prepare(server, config, options)
    if not options.rounds:
        return
    server.output("qmgr", "-c", f"set server python_restart_min_interval={options.restart_seconds}")

    command = [Path(sys.executable).with_name("pbslife"), "collect", "--store", config.store]
    choose, times = random.Random(0).randrange, {False: [], True: []}
    with subprocess.Popen(command) as collector:
        try:
            time.sleep(15)
            pids = int((server.home / "server_priv" / "server.lock").read_text()), collector.pid
            for number in range(options.rounds):
                for ours in (False, True)[:: 1 if number % 2 else -1]:
                    use_hook(server, ours)
                    times[ours].append(one_round(options, pids, choose))
        finally:
            collector.terminate()
    for name, average in (("median", statistics.median), ("mean", statistics.mean)):
        empty, ours = (average(one[0] for one in times[which]) for which in (False, True))
        print(
            f"server CPU per job, {name}: empty hook {empty:.2f} ms, bank {ours:.2f} ms, {ours / empty:.2f}x"
        )
    print(f"collector CPU per job: {statistics.mean(one[1] for one in times[True]):.2f} ms")


if __name__ == "__main__":
    main()
