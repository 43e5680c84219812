"""Times a month's statements, from the collector's first look until a mail server on loopback has them all.

    python -m tests.benchmarks.bench_mail STORE [--accounts 5000]

STORE is a new SQLite path or an empty database's URL. Each account has two managers, and ten members who
have each run two jobs. The mail server runs in the same process, so its time is included.
"""

import argparse
import tempfile
import time
import tomllib
from pathlib import Path

from pbslife.bank import funds, management
from pbslife.bank.managers import set_managers
from pbslife.collector.mail.mailer import Mailer
from pbslife.config import parse_config
from pbslife.store.clusters import ClusterStatus, save_cluster
from pbslife.store.database import Store, batches
from tests.support.bank import DAY, START, Bank, ended, units
from tests.support.smtp import MailHost


def fill(bank, count):
    names = [f"a{number}" for number in range(count)]
    with bank.store.write() as connection:
        for name in names:
            management.create_account(connection, "mars", name)
            funds.deposit(connection, "mars", name, units(1000), bank.act)
        set_managers(
            connection, "mars", {one: {f"{one}pi": True, f"{one}d": False} for one in names}, bank.act
        )
    runs = ((name, f"{name}u{member % 10}") for name in names for member in range(20))
    for batch in batches(enumerate(runs), 5000):
        bank.feed(*(ended(f"{n}.mars", START + DAY, 2, account=name, user=user) for n, (name, user) in batch))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--accounts", type=int, default=5000)
    given = parser.parse_args()
    with Store(given.store, create=True) as store, tempfile.TemporaryDirectory() as folder:
        bank, host = Bank(store), MailHost(Path(folder))
        fill(bank, given.accounts)
        host.start()
        config = parse_config(tomllib.loads('timezone = "UTC"\n' + host.settings(kinds=["statements"])))
        with Mailer(store, config, "mars", Path(folder), lambda: bank.now) as mailer:
            bank.now, started, cpu = START + 32 * DAY, time.perf_counter(), time.process_time()
            with store.write() as connection:
                save_cluster(connection, ClusterStatus("mars", caught_up_at=bank.now))
            mailer.drain(3600)
            seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
        host.stop()
    print(f"{len(host.messages):,} messages in {seconds:.1f} s, with {cpu:.1f} s of CPU")


if __name__ == "__main__":
    main()
