"""Runs the work that waits for the PBS server, one piece at a time, so that it need not delay events."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from pbslife.history.progress import Progress

Conclusion = Callable[[Progress], None]
"""What follows from the server's answer, once the log has been read to its end after that answer."""
Chore = Callable[[], Conclusion | None]

_REST_FACTOR = 4


class Timer:
    """Due at first, and again so many seconds after each `restart`, or if the clock is set back."""

    def __init__(self, seconds: int) -> None:
        self.seconds = seconds
        self._started_at: int | None = None

    def is_due(self, now: int) -> bool:
        return self._started_at is None or not 0 <= now - self._started_at < self.seconds

    def restart(self, now: int) -> None:
        self._started_at = now

    def hasten(self) -> None:
        self._started_at = None


class Pace:
    """Keeps work that grows with the bank to a fifth of the time, so that the rest is left to events."""

    def __init__(self) -> None:
        self._until = 0.0

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < self._until

    @contextmanager
    def working(self) -> Iterator[None]:
        began = time.thread_time()
        try:
            yield
        finally:
            self._until = time.monotonic() + _REST_FACTOR * (time.thread_time() - began)


class Background:
    """One thread for all chores, since they share a session. Outside `running`, they run in the caller's."""

    def __init__(self) -> None:
        self._thread: ThreadPoolExecutor | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        with ThreadPoolExecutor(1, "server") as self._thread:
            try:
                yield
            finally:
                self._thread = None

    @property
    def is_running(self) -> bool:
        return self._thread is not None

    def submit(self, chore: Chore) -> Future[Conclusion | None]:
        if self._thread:
            return self._thread.submit(chore)
        done: Future[Conclusion | None] = Future()
        try:
            done.set_result(chore())
        except Exception as error:
            done.set_exception(error)
        return done


class Chores:
    """The chores of one owner, who starts the next when this `is_free`."""

    def __init__(self, background: Background) -> None:
        self._background = background
        self._running: Future[Conclusion | None] | None = None
        self._conclusions: list[Conclusion] = []
        self._has_concluded = False

    @property
    def is_free(self) -> bool:
        return self._running is None

    @property
    def is_busy(self) -> bool:
        """It stays so until the collector has stored what the last conclusion may have spooled."""
        return not self.is_free or bool(self._conclusions) or self._has_concluded

    def start(self, chore: Chore) -> None:
        self._running = self._background.submit(chore)

    def step(self, progress: Progress) -> None:
        """Raises what a chore raised. A result is noticed in one step and concluded in a later one."""
        if progress.caught_up:
            self._has_concluded = bool(self._conclusions)
            while self._conclusions:
                self._conclusions.pop(0)(progress)
        if self._running and self._running.done():
            finished, self._running = self._running, None
            if conclusion := finished.result():
                self._conclusions.append(conclusion)
