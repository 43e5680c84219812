"""Fifty statements asked of `pbslife serve` at once, with MUNGE over TLS, on the bank of bench_statement.

Run as root from the project's root: python -m tests.benchmarks.bench_api STORE
Each caller is a process of one of this machine's users, and makes the requests of `sbank balance statement`.
"""

import gc
import multiprocessing
import os
import pwd
import resource
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import trustme

from pbslife.api.client import Client
from pbslife.api.remote_bank import RemoteBank
from pbslife.bank import accounts, clusters, management
from pbslife.bank.queries import StatementQuery
from pbslife.config import parse_config
from pbslife.store.database import Store
from tests.benchmarks.bench_portal import cpu_seconds
from tests.benchmarks.bench_statement import fill
from tests.support.collecting import PBSLIFE
from tests.support.munge import running_munged
from tests.support.receiver import wait_for

CALLERS, ROUNDS = 50, 20
MEMORY_CAP = 2 << 30
"""On the server's address space, in which each thread reserves far more than it uses."""


def prepare(location, users):
    """Make each of these users a member of one account."""
    with Store(location, create=True) as store:
        with store.read() as connection:
            is_filled = clusters.all_settings(connection)
        if not is_filled:
            fill(store, None)
        with store.write() as connection:
            for number, user in enumerate(users, 1):
                if not accounts.accounts_of(connection, "mars", user.pw_name):
                    management.add_member(connection, "mars", f"a{number}", user.pw_name)


def statement(config):
    with Client(config, print) as client:
        bank = RemoteBank(client)
        bank.clusters()
        return bank.statement(StatementQuery(user=(bank.caller(),)))


def call(rehearsal, config, user, together, results):
    """A forked process is slow at first, so it rehearses with another server than the one that is timed."""
    os.setuid(user.pw_uid)
    statement(rehearsal)
    results.put(None)
    for _ in range(ROUNDS):
        together.wait(120)
        [balance] = statement(config)
        assert user.pw_name in balance["users"]
        results.put(time.monotonic())


def measure(rehearsal, config, users, server):
    """Each time counts from the common start, so waiting for a cpu is part of it."""
    gc.freeze()
    context = multiprocessing.get_context("fork")
    together, results = context.Barrier(CALLERS + 1), context.Queue()
    for number in range(CALLERS):
        user = users[number % len(users)]
        context.Process(target=call, args=(rehearsal, config, user, together, results)).start()
    for _ in range(CALLERS):
        results.get(timeout=120)
    for number in range(ROUNDS):
        time.sleep(1)
        start, cpu = time.monotonic(), cpu_seconds(server.pid)
        together.wait(120)
        times = [(results.get(timeout=120) - start) * 1000 for _ in range(CALLERS)]
        print(
            f"round {number + 1}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms, "
            f"the server's CPU {(cpu_seconds(server.pid) - cpu) * 1000:.0f} ms"
        )
    peak = Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    print(f"the server's peak: {int(peak) / 1024:.0f} MB")


@contextmanager
def serving(location, socket, name):
    """A new server, and the settings of its callers."""
    folder = Path(socket).parent
    settings = folder / "pbslife.toml"
    settings.write_text(
        f'[serve]\nport = 0\nadmins = []\nmunge_socket = "{socket}"\ncert_file = "{folder}/server.pem"\n'
    )
    environment = os.environ | {"PBSLIFE_CONFIG": str(settings), "PBSLIFE_STORE": location}
    with (
        (folder / name).open("w") as log,
        subprocess.Popen([*PBSLIFE, "serve"], env=environment, stderr=log) as server,
    ):
        try:
            resource.prlimit(server.pid, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
            url = wait_for(lambda: (folder / name).read_text().partition(" at ")[2].split(), 120)[0]
            client = {"url": url, "ca_file": f"{folder}/ca.pem", "munge_socket": socket, "server_user": 0}
            yield server, parse_config({"client": client})
        finally:
            server.terminate()


def main(location):
    users = [user for user in pwd.getpwall() if user.pw_uid][:CALLERS]
    prepare(location, users)
    with running_munged() as socket:
        folder, ca = Path(socket).parent, trustme.CA()
        ca.cert_pem.write_to_path(folder / "ca.pem")
        ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        with (
            serving(location, socket, "rehearsal") as (_, rehearsal),
            serving(location, socket, "timed") as (server, config),
        ):
            statement(rehearsal)
            # The callers stand for login nodes, so they keep off the server's cpu.
            own, *others = os.sched_getaffinity(0)
            os.sched_setaffinity(server.pid, {own})
            os.sched_setaffinity(0, others or {own})
            print(f"{CALLERS} callers, as {len(users)} users")
            measure(rehearsal, config, users, server)


if __name__ == "__main__":
    main(*sys.argv[1:])
