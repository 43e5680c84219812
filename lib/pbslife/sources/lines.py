"""Opens a log, plain or compressed, and reads its lines within a limit on their length."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

MAX_LINE_BYTES = 16 * 2**20
"""The record of a job on 100,000 nodes is about 8 MB."""
READ_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error)

_DECOMPRESSORS: dict[str, Callable[[BinaryIO], BufferedIOBase]] = {
    ".gz": lambda raw: gzip.GzipFile(fileobj=raw),
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}


def decompressed(raw: BinaryIO, path: Path) -> BinaryIO | BufferedIOBase:
    suffix = path.suffix.lower()
    return _DECOMPRESSORS[suffix](raw) if suffix in _DECOMPRESSORS else raw


def pieces(file: BinaryIO | BufferedIOBase) -> Iterator[bytes]:
    """Yield lines with their newlines. A line over the limit comes in pieces of `MAX_LINE_BYTES`."""
    return iter(partial(file.readline, MAX_LINE_BYTES), b"")
