"""Runs one thread for each subscriber inside the collector, so that a slow one delays nobody else."""

import logging
import threading
import time
from typing import Self

from sqlalchemy.exc import DBAPIError

from pbslife.config import Config
from pbslife.config.tables import Subscriber
from pbslife.delivery.webhooks.endpoint import Endpoint
from pbslife.delivery.webhooks.sender import Sender
from pbslife.delivery.webhooks.sender_lock import try_lock
from pbslife.delivery.webhooks.subscriptions import Subscription, find_subscription, subscribe
from pbslife.errors import PbslifeError
from pbslife.http_client import origin
from pbslife.store.database import Store
from pbslife.store.errors import store_error

POLL_SECONDS = 0.25
"""How soon an idle sender sees what another collector stored."""
LOCK_RETRY_SECONDS = 1.0
STOP_SECONDS = 3.0
DRAIN_SECONDS = 60.0

log = logging.getLogger(__name__)


def subscription_of(subscriber: Subscriber) -> Subscription:
    destination, types = origin(subscriber.url), " ".join(subscriber.types)
    return Subscription(
        name=subscriber.name, destination=destination, types=types, cluster=subscriber.cluster
    )


class Dispatcher:
    """A context manager. A new subscriber gets the events that are stored from its first entry on."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._workers = [_Worker(store, subscriber) for subscriber in config.webhooks.values()]

    def __enter__(self) -> Self:
        if self._workers:
            with self._store.write() as connection:
                for worker in self._workers:
                    subscribe(connection, worker.configured)
        for worker in self._workers:
            worker.start()
        return self

    def wake(self) -> None:
        """Tell the senders that there are new events. This never blocks."""
        for worker in self._workers:
            worker.woken.set()

    def drain(self, timeout_seconds: float = DRAIN_SECONDS) -> None:
        """Wait until each subscriber has every event, or is failing, or another collector serves it."""
        deadline = time.monotonic() + timeout_seconds
        for idle in [worker.when_idle() for worker in self._workers]:
            idle.wait(deadline - time.monotonic())

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.stopping.set()
        self.wake()
        deadline = time.monotonic() + STOP_SECONDS
        for worker in self._workers:
            worker.join(deadline - time.monotonic())
        for worker in self._workers:
            worker.endpoint.client.cut()
            worker.join(POLL_SECONDS)


class _Worker(threading.Thread):
    def __init__(self, store: Store, subscriber: Subscriber) -> None:
        super().__init__(name=f"webhook-{subscriber.name}", daemon=True)
        self._store = store
        self._batch_size = subscriber.batch_size or 1
        self._complaint: str | None = None
        self._idle_waiters: list[threading.Event] = []
        self.configured = subscription_of(subscriber)
        self.endpoint = Endpoint(subscriber)
        self.woken = threading.Event()
        self.stopping = threading.Event()

    def when_idle(self) -> threading.Event:
        """Return a flag that is set once a check that began after this call finds nothing to send."""
        idle = threading.Event()
        self._idle_waiters.append(idle)
        self.woken.set()
        return idle

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                self._send_while_locked()
            except (PbslifeError, OSError) as error:
                self._complain(str(error))
            except DBAPIError as error:
                self._complain(str(store_error(self._store.location, error.orig or error)))
            except Exception as error:
                # The position is safe in the store, so the thread must live to try again.
                self._complain(f"internal error ({type(error).__name__})", with_traceback=True)
            self._release(len(self._idle_waiters))
            self.stopping.wait(LOCK_RETRY_SECONDS)
        self.endpoint.client.close()

    def _send_while_locked(self) -> None:
        with try_lock(self._store, self.configured.name) as confirm:
            if confirm is None:
                self._compare_with_holder()
                return
            sender = Sender(self._store, self.configured, self.endpoint, self._batch_size, confirm)
            while not self.stopping.is_set():
                self.woken.clear()
                waiting = len(self._idle_waiters)
                is_busy = sender.step()
                self._complaint = None
                if not is_busy:
                    if waiting:
                        sender.save()
                        self._release(waiting)
                    self.woken.wait(POLL_SECONDS)
            sender.save()

    def _release(self, count: int) -> None:
        for _ in range(count):
            self._idle_waiters.pop(0).set()

    def _compare_with_holder(self) -> None:
        ours = self.configured
        with self._store.read() as connection:
            theirs = find_subscription(connection, ours.name) or ours
        if (theirs.destination, theirs.types, theirs.cluster) != (ours.destination, ours.types, ours.cluster):
            self._complain(
                "another collector sends under this name with other settings, so ours are not in use; "
                "make them the same, or rename one"
            )

    def _complain(self, message: str, with_traceback: bool = False) -> None:
        if message != self._complaint:
            log.error("webhook %s: %s", self.configured.name, message, exc_info=with_traceback)
        self._complaint = message
