"""Runs the centre in a process of its own, since a simulated hook takes over its process's clock and files.

That process sends each share that is done, then its folder, and at last an error or None. It ends when the
parent closes its end of the pipe, or dies.
"""

import multiprocessing
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

from pbslife.admin.demo.centre.play import open_centre
from pbslife.errors import PbslifeError

_TICK_SECONDS = 0.25
_STOP_SECONDS = 15

_Message = float | Path | PbslifeError | None


class RunningCentre:
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe

    def wait_until_ready(self, report: Callable[[float], None]) -> Path:
        while isinstance(message := self._receive(), float):
            report(message)
        if isinstance(message, Path):
            return message
        raise message or KeyboardInterrupt

    @contextmanager
    def watched(self) -> Iterator[None]:
        """If the centre stops, interrupt the block as SIGTERM does, and then raise its error, if any."""
        last_words: list[_Message] = []
        is_over = threading.Event()

        def watch() -> None:
            while not (is_over.is_set() or last_words):
                if self._pipe.poll(_TICK_SECONDS):
                    last_words.append(self._receive())
                    signal.raise_signal(signal.SIGTERM)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            is_over.set()
            watcher.join()
        if last_words and isinstance(last_words[0], PbslifeError):
            raise last_words[0]

    def _receive(self) -> _Message:
        try:
            message: _Message = self._pipe.recv()
        except EOFError:
            return PbslifeError("the demo's simulated cluster has stopped; start the demo again")
        return message


@contextmanager
def running_centre(folder: Path | None) -> Iterator[RunningCentre]:
    """With no `folder`, it has a temporary one. Call it before this process has any threads."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_run, args=(folder, theirs, ours))
    process.start()
    theirs.close()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield RunningCentre(ours)
    finally:
        ours.close()
        process.join(_STOP_SECONDS)
        process.kill()


def _run(folder: Path | None, pipe: Connection, parents_end: Connection) -> None:
    parents_end.close()
    signals: list[int] = []
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        # An exception could land in a hook, and pass for that hook's fault.
        signal.signal(number, lambda caught, _: signals.append(caught))
    with suppress(ConnectionError):
        try:
            with TemporaryDirectory(prefix="pbslife-demo-") as temporary:
                _live(folder or Path(temporary), pipe, lambda: bool(signals))
        except (PbslifeError, OSError) as error:
            pipe.send(PbslifeError(str(error)))
        else:
            pipe.send(None)


def _live(folder: Path, pipe: Connection, must_stop: Callable[[], bool]) -> None:
    with open_centre(folder, int(time.time())) as centre:
        for share in centre.play_past():
            pipe.send(share)
            if must_stop():
                return
        centre.catch_up(time.time())
        pipe.send(folder)
        while not (pipe.poll(_TICK_SECONDS) or must_stop()):
            centre.tick(time.time())
