"""Events a second to a loopback receiver: from the store, and the whole way from the accounting log.

Run from the project's root: python -m tests.benchmarks.bench_webhooks
"""

import statistics
import tempfile
import time
from pathlib import Path

from pbslife.delivery.webhooks import control
from pbslife.store.database import Store
from tests.support.collecting import CollectedLog
from tests.support.receiver import Receiver, webhook_config, webhook_toml


def seconds_until(receiver, last, since):
    """Then it checks that exactly the events up to `last` came, in order."""
    deadline = time.monotonic() + 300
    while not (receiver.accepted and receiver.accepted[-1].numbers[-1] == last):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert receiver.numbers == list(range(1, last + 1))
    return receiver.accepted[-1].time - since


def measure(count, **keys):
    with tempfile.TemporaryDirectory() as name, Receiver() as receiver:
        folder, location = Path(name), f"{name}/pbslife.db"
        settings = webhook_toml(webhook_config(folder, portal={"url": receiver.url, **keys}))
        with CollectedLog(folder, location, settings) as collector, Store(location) as store:
            start = time.time()
            collector.write_jobs(range(count))
            collected = count / seconds_until(receiver, count, start)
            receiver.accepted.clear()
            receiver.posts.clear()
            with store.write() as connection:
                control.replay(connection, "portal", 0, None, False)
            return collected, count / seconds_until(receiver, count, time.time())


def main():
    for label, count, keys in (("batches of 500", 50_000, {"batch_size": 500}), ("singly", 3_000, {})):
        rounds = [measure(count, **keys) for _ in range(3)]
        collected, stored = (statistics.median(rates) for rates in zip(*rounds, strict=True))
        print(f"{label}, {count:,} events: {stored:,.0f}/s from the store, {collected:,.0f}/s from the log")


if __name__ == "__main__":
    main()
