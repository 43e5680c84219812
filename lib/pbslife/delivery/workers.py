"""Each destination has a thread of its own inside the collector, so that a slow one delays nobody else."""

import logging
import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol, Self

from sqlalchemy.exc import DBAPIError

from pbslife.delivery.sender_lock import Confirm, try_lock
from pbslife.errors import PbslifeError
from pbslife.store.database import Store
from pbslife.store.errors import store_error

POLL_SECONDS = 0.25
"""How soon an idle sender sees what another collector stored."""
LOCK_RETRY_SECONDS = 1.0
STOP_SECONDS = 3.0
DRAIN_SECONDS = 60.0

log = logging.getLogger(__name__)


def backoff_seconds(failures: int, first: float, longest: float) -> float:
    """How long to wait after a failure that followed so many others."""
    most = min(first * 2 ** min(failures, 30), longest)
    return random.uniform(most / 2, most)


class Sending(Protocol):
    """What a worker does while it holds its lock."""

    def step(self) -> bool:
        """Do a little. False if there is nothing to do for now."""

    def save(self) -> None:
        """Put into the store what is only in memory."""


class Worker(threading.Thread, ABC):
    """It works while it holds the lock of that name, and outlives every error."""

    def __init__(self, store: Store, title: str, lock_name: str) -> None:
        super().__init__(name=title, daemon=True)
        self._store, self._lock_name = store, lock_name
        self._complaint: str | None = None
        self._idle_waiters: list[threading.Event] = []
        self.woken = threading.Event()
        self.stopping = threading.Event()

    @abstractmethod
    def begin(self, confirm: Confirm) -> Sending:
        """The lock has just been taken."""

    @abstractmethod
    def cut(self) -> None:
        """End the exchange in flight, if there is one. Another thread calls it."""

    @abstractmethod
    def close(self) -> None:
        """The thread is about to end."""

    def stand_by(self) -> None:
        """Another collector has the lock."""

    @property
    def is_awaited(self) -> bool:
        return bool(self._idle_waiters)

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
                self.complain(str(error))
            except DBAPIError as error:
                self.complain(str(store_error(self._store.location, error.orig or error)))
            except Exception as error:
                # What is to be sent is safe in the store, so the thread must live to try again.
                self.complain(f"internal error ({type(error).__name__})", with_traceback=True)
            self._release(len(self._idle_waiters))
            self.stopping.wait(LOCK_RETRY_SECONDS)
        self.close()

    def _send_while_locked(self) -> None:
        with try_lock(self._store, self._lock_name) as confirm:
            if confirm is None:
                self.stand_by()
                return
            sending = self.begin(confirm)
            while not self.stopping.is_set():
                self.woken.clear()
                waiting = len(self._idle_waiters)
                is_busy = sending.step()
                self._complaint = None
                if not is_busy:
                    if waiting:
                        sending.save()
                        self._release(waiting)
                    self.woken.wait(POLL_SECONDS)
            sending.save()

    def _release(self, count: int) -> None:
        for _ in range(count):
            self._idle_waiters.pop(0).set()

    def complain(self, message: str, with_traceback: bool = False) -> None:
        if message != self._complaint:
            log.error("%s: %s", self.name, message, exc_info=with_traceback)
        self._complaint = message


class Workers:
    """A context manager that runs them."""

    def __init__(self, workers: Sequence[Worker]) -> None:
        self._workers = workers

    def __enter__(self) -> Self:
        for worker in self._workers:
            worker.start()
        return self

    def wake(self) -> None:
        """Tell them that there are new events. This never blocks."""
        for worker in self._workers:
            worker.woken.set()

    def drain(self, timeout_seconds: float = DRAIN_SECONDS) -> None:
        """Wait until each has sent everything, or is failing, or another collector does its work."""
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
            worker.cut()
            worker.join(POLL_SECONDS)
