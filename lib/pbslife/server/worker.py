"""Runs libpbs in a process of its own.

The library waits hours for a server that hangs, and a crash in it would end the collector. A process can be
killed instead. It also takes the decoding of a large answer off the collector's interpreter.
"""

import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from pbslife.server.session import Session

P = ParamSpec("P")
R = TypeVar("R")


def _forwarded(method: Callable[Concatenate[Session, P], R]) -> Callable[Concatenate["WorkerSession", P], R]:
    def call(session: "WorkerSession", /, *arguments: P.args, **keywords: P.kwargs) -> R:
        result: R = session._call((method.__name__, arguments, keywords))
        return result

    return call


class WorkerSession:
    """A `Session` that passes each call on to the process. It connects at its first call."""

    status = _forwarded(Session.status)
    jobs = _forwarded(Session.jobs)
    job = _forwarded(Session.job)
    hold = _forwarded(Session.hold)
    release = _forwarded(Session.release)
    alter = _forwarded(Session.alter)
    move = _forwarded(Session.move)
    rerun = _forwarded(Session.rerun)

    def __init__(self, library: Path, timeout_seconds: float) -> None:
        self._library, self._timeout_seconds = library, timeout_seconds
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._is_closed = False

    def _call(self, message: object) -> Any:
        if self._running:
            # The server closes a connection that has been idle, or has restarted. That is no failure yet.
            with suppress(ConnectionResetError):
                return self._exchange(message)
        return self._exchange(message)

    def _exchange(self, message: object) -> object:
        if self._is_closed:
            raise ConnectionError("the session is closed")
        _, pipe = self._running = self._running or self._start()
        try:
            pipe.send(message)
            is_answered = pipe.poll(self._timeout_seconds)
            failure, result = pipe.recv() if is_answered else (None, None)
        except (EOFError, OSError):
            is_answered, failure = True, "the process that talks to the PBS server has died"
        if is_answered and not failure:
            return result
        self._stop()
        if not is_answered:
            raise ConnectionError(f"the PBS server has not answered for {self._timeout_seconds} s")
        raise ConnectionResetError(failure)

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        ours, theirs = Pipe()
        with theirs:
            # -P keeps the current folder off the path. Our own errors repeat what libpbs prints.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, self._library],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        return process, ours

    def close(self) -> None:
        """Another thread may call this, to end a call that is waiting."""
        self._is_closed = True
        self._stop()

    def _stop(self) -> None:
        running, self._running = self._running, None
        if running:
            running[0].kill()
            running[0].wait()


def _serve(library: str, pipe: Connection) -> None:
    from pbslife.server.libpbs import LibpbsSession

    session: Session | None = None
    while True:
        method, arguments, keywords = pipe.recv()
        try:
            session = session or LibpbsSession(library)
            pipe.send((None, getattr(session, method)(*arguments, **keywords)))
        except OSError as error:
            pipe.send((str(error), None))


if __name__ == "__main__":
    _serve(sys.argv[1], Connection(sys.stdin.fileno()))
