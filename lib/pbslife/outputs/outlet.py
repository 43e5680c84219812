"""Keeps a slow reader of standard output, such as a pager, from holding up a query.

While a query's transaction is open, SQLite cannot reuse its -wal file, nor PostgreSQL clear away dead rows.
"""

import io
import os
import select
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import Any

from pbslife.outputs.spill import Spill

_BUFFER_BYTES = 1 << 16


class _Outlet(io.RawIOBase):
    """Passes on what `descriptor` can take without waiting, and keeps the rest."""

    def __init__(self, descriptor: int, waiting: Spill[bytes]) -> None:
        self._descriptor, self._waiting, self._piece = descriptor, waiting, memoryview(b"")
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLOUT)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        try:
            self._waiting.add(bytes(data))
            self._send()
        except BaseException:
            self.close()
            raise
        return len(data)

    def _send(self) -> None:
        with suppress(BlockingIOError):
            while self._poll.poll(0):
                self._piece = self._piece or memoryview(next(self._waiting, b""))
                if not self._piece:
                    return
                # A pipe that is ready has room for this much.
                self._piece = self._piece[os.write(self._descriptor, self._piece[: select.PIPE_BUF]) :]

    def unsent(self) -> Iterator[bytes]:
        yield bytes(self._piece)
        yield from self._waiting


@contextmanager
def printing_ahead() -> Iterator[None]:
    """Within this, printing does not wait. What the reader has yet to take is written at the end.

    So enter it before the transaction begins.
    """
    real = sys.stdout
    if not isinstance(real, io.TextIOWrapper) or not _may_block(real):
        yield
        return
    real.flush()
    with (
        Spill[bytes]() as waiting,
        _unblocked(real.fileno()) as descriptor,
        _Outlet(descriptor, waiting) as outlet,
    ):
        ahead = io.TextIOWrapper(io.BufferedWriter(outlet, _BUFFER_BYTES), real.encoding, real.errors)
        try:
            with redirect_stdout(ahead):
                yield
        except KeyboardInterrupt:
            outlet.close()
            raise
        finally:
            # Also after an error, since a command may print its findings and then fail.
            if not outlet.closed:
                ahead.flush()
                real.buffer.writelines(outlet.unsent())
                real.flush()


def _may_block(out: io.TextIOWrapper) -> bool:
    try:
        return os.isatty(out.fileno()) or not out.seekable()
    except io.UnsupportedOperation:
        return False


@contextmanager
def _unblocked(descriptor: int) -> Iterator[int]:
    """A terminal can block though it is ready. It is opened anew, since the shell shares its flags."""
    with ExitStack() as opened:
        # After `su`, the user may not open it. Then a stopped terminal does hold up the query.
        with suppress(OSError):
            descriptor = os.open(os.ttyname(descriptor), os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
            opened.callback(os.close, descriptor)
        yield descriptor
