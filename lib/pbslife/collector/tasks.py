"""Runs the work that waits for the PBS server in a second thread, so that it does not delay events."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from pbslife.history.progress import Progress
from pbslife.server.pbs_server import PbsServer
from pbslife.server.session import Session
from pbslife.store.database import Store

FollowUp = Callable[[], None]
"""Acts on the server's answer. It is called once the log has been read to its end after that answer."""
Task = Callable[[], FollowUp | None]

_REST_FACTOR = 4


class TaskThread:
    """One thread runs all tasks, since they share a session. Outside `running`, the caller runs them."""

    def __init__(self) -> None:
        self.executor: ThreadPoolExecutor | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        with ThreadPoolExecutor(1, "server") as self.executor:
            try:
                yield
            finally:
                self.executor = None

    def submit(self, task: Task) -> Future[FollowUp | None]:
        if self.executor:
            return self.executor.submit(task)
        done: Future[FollowUp | None] = Future()
        try:
            done.set_result(task())
        except Exception as error:
            done.set_exception(error)
        return done


class TaskContext(NamedTuple):
    """What the watcher and the enforcer work with."""

    store: Store
    cluster: str
    server: PbsServer
    session: Session
    thread: TaskThread


class TaskSlot:
    """Has room for one task. Its owner starts the next when `task` is None."""

    def __init__(self, thread: TaskThread) -> None:
        self._thread = thread
        self.task: Future[FollowUp | None] | None = None
        self._follow_ups: list[FollowUp] = []
        self._has_followed_up = False

    @property
    def is_busy(self) -> bool:
        """True until a step after the last follow-up, so that any events which it spooled are stored."""
        return bool(self.task or self._follow_ups or self._has_followed_up)

    def start(self, task: Task) -> None:
        self.task = self._thread.submit(task)

    def step(self, progress: Progress) -> None:
        """Raises what a task raised. One step notices that a task is done, and a later one follows it up."""
        if progress.caught_up:
            self._has_followed_up = bool(self._follow_ups)
            while self._follow_ups:
                self._follow_ups.pop(0)()
        if self.task and self.task.done():
            finished, self.task = self.task, None
            if follow_up := finished.result():
                self._follow_ups.append(follow_up)


class Timer:
    """It is due at first, `seconds` after each `restart`, and whenever the clock has been set back."""

    def __init__(self, seconds: int, started_at: int | None = None) -> None:
        self.seconds, self._started_at = seconds, started_at

    def is_due(self, now: int) -> bool:
        return self._started_at is None or not 0 <= now - self._started_at < self.seconds

    def restart(self, now: int) -> None:
        self._started_at = now

    def expire(self) -> None:
        self._started_at = None


class Throttle:
    """In a running service, limits work that grows with the bank to a fifth of the time."""

    def __init__(self, thread: TaskThread) -> None:
        self._thread, self._rests_until = thread, 0.0

    @property
    def is_resting(self) -> bool:
        return self._thread.executor is not None and time.monotonic() < self._rests_until

    @contextmanager
    def working(self) -> Iterator[None]:
        began = time.thread_time()
        try:
            yield
        finally:
            self._rests_until = time.monotonic() + _REST_FACTOR * (time.thread_time() - began)
