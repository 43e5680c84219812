"""Keeps the part of a listing that cannot be written yet, in a bounded amount of memory.

A spill's file has no name, so no other user can open it, and it is gone however the command ends.
"""

import marshal
import os
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Generic, NamedTuple, Self, TypeVar, cast

from pbslife.errors import no_room

MEMORY_BYTES = 16 << 20

T = TypeVar("T")


class _OnDisk(NamedTuple):
    offset: int
    length: int


class Spill(Generic[T]):
    """A queue of bytes, or of lists of text. Iterating takes them out, oldest first."""

    def __init__(self) -> None:
        self._pieces: deque[bytes | _OnDisk] = deque()
        self._in_memory = 0
        self._file: IO[bytes] | None = None

    def add(self, piece: T) -> None:
        data = marshal.dumps(piece)  # type: ignore[arg-type]
        if self._in_memory + len(data) <= MEMORY_BYTES:
            self._in_memory += len(data)
            self._pieces.append(data)
            return
        from tempfile import TemporaryFile

        with needing_room():
            self._file = self._file or TemporaryFile()  # noqa: SIM115
            place = _OnDisk(self._file.tell(), self._file.write(zlib.compress(data, 1)))
            self._file.flush()
        self._pieces.append(place)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        if not self._pieces:
            raise StopIteration
        data = self._pieces.popleft()
        if isinstance(data, _OnDisk):
            assert self._file
            data = zlib.decompress(os.pread(self._file.fileno(), data.length, data.offset))
        else:
            self._in_memory -= len(data)
        return cast(T, marshal.loads(data))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            # After a failed write, closing would fail in the same way, and hide the message.
            with suppress(OSError):
                self._file.close()


@contextmanager
def needing_room() -> Iterator[None]:
    """Explains a failure to write a temporary file."""
    try:
        yield
    except OSError as error:
        raise no_room(error.strerror) from None
