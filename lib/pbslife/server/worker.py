"""Runs libpbs in a process of its own.

The library waits hours for a server that hangs, and a crash in it would end the collector. A process can be
killed instead. It also takes the decoding of a large answer off the collector's interpreter.
"""

import subprocess
import sys
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import cast

from pbslife.server.session import Session


def separate_session(library: Path, timeout_seconds: float) -> Session:
    """It connects at its first call."""
    return cast(Session, _Worker(library, timeout_seconds))


class _Worker:
    """Passes each call of a `Session` on to the process."""

    def __init__(self, library: Path, timeout_seconds: float) -> None:
        self._library, self._timeout_seconds = library, timeout_seconds
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._is_closed = False

    def __getattr__(self, method: str) -> object:
        return partial(self._call, method)

    def _call(self, method: str, *arguments: object) -> object:
        if self._running:
            # The server closes a connection that has been idle, or has restarted. That is no failure yet.
            with suppress(ConnectionResetError):
                return self._exchange(method, arguments)
        return self._exchange(method, arguments)

    def _exchange(self, method: str, arguments: tuple[object, ...]) -> object:
        if self._is_closed:
            raise ConnectionError("the session is closed")
        _, pipe = self._running = self._running or self._start()
        try:
            pipe.send((method, arguments))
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
            # -P keeps the current folder off the path. libpbs prints its own complaints, which we repeat.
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

    session = None
    while True:
        method, arguments = pipe.recv()
        try:
            session = session or LibpbsSession(library)
            pipe.send((None, getattr(session, method)(*arguments)))
        except OSError as error:
            pipe.send((str(error), None))


if __name__ == "__main__":
    _serve(sys.argv[1], Connection(sys.stdin.fileno()))
