"""Writes and reads the archive of pruned events.

It is gzipped JSON, one value to a line. The first line names the format and its version. Each other line is
an event, with the fields of `Event` and its id in hexadecimal.
"""

import gzip
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pbslife.errors import PbslifeError
from pbslife.events.model import Event, Problem
from pbslife.sources.records import DAMAGED

FORMAT = "pbslife archive"
VERSION = 1
SUFFIX = ".gz"

_OPENING = json.dumps({"format": FORMAT})[:-1].encode()
_TYPES: dict[str, Any] = Event.__annotations__


def is_archive(first_line: bytes) -> bool:
    return first_line.startswith(_OPENING)


class ArchiveWriter:
    """Makes the file when it gets its first events. Each call adds a whole gzip member, or nothing."""

    def __init__(self, path: Path) -> None:
        if path.suffix != SUFFIX:
            raise PbslifeError(f"an archive is compressed, so its name must end in {SUFFIX}; {path} does not")
        if os.path.lexists(path):
            raise PbslifeError(
                f"{path} exists, and an archive is never overwritten; name a new file. If an earlier prune "
                "made that one, even an interrupted one, keep it: the store no longer has its events"
            )
        if not path.parent.is_dir():
            raise PbslifeError(f"there is no folder {path.parent} for the archive")
        self.path = path.absolute()
        self._descriptor: int | None = None

    @property
    def is_made(self) -> bool:
        return self._descriptor is not None

    def add(self, events: Iterable[Event]) -> None:
        """The events are on the disk when it returns."""
        lines = [json.dumps(event._asdict() | {"id": event.id.hex()}) for event in events]
        try:
            if self._descriptor is None:
                self._descriptor = os.open(
                    self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600
                )
                lines.insert(0, json.dumps({"format": FORMAT, "version": VERSION}))
                _sync_folder(self.path.parent)
            _append(self._descriptor, gzip.compress("\n".join([*lines, ""]).encode(), compresslevel=3))
        except OSError as error:
            raise PbslifeError(
                f"cannot write the archive {self.path}: {error.strerror}. "
                "What it lacks is still in the store; keep it, and prune again with another --archive"
            ) from None

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)


def _append(descriptor: int, member: bytes) -> None:
    size = os.fstat(descriptor).st_size
    try:
        while member:
            member = member[os.write(descriptor, member) :]
        os.fsync(descriptor)
    except BaseException:
        with suppress(OSError):
            os.ftruncate(descriptor, size)
        raise


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_archive(pieces: Iterator[bytes], name: str) -> Iterator[Event | Problem]:
    """Its events count as imported, so they are not sent to subscribers again."""
    lines = _whole_lines(pieces)
    try:
        version = json.loads(next(lines))["version"]
    except (ValueError, KeyError):
        raise PbslifeError("its first line is damaged") from None
    if version != VERSION:
        raise PbslifeError(f"it is an archive of version {version}; upgrade pbslife to read it")
    for number, line in enumerate(lines, 2):
        yield _event(line) or Problem(DAMAGED, f"{name}:{number}", "it is not an archived event", 1)


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """A record that was just within the limit on lines is over it as JSON."""
    line = b""
    for piece in pieces:
        line += piece
        if line.endswith(b"\n"):
            yield line
            line = b""
    if line:
        yield line


def _event(line: bytes) -> Event | None:
    try:
        named = json.loads(line)
        event = Event(**named | {"id": bytes.fromhex(named["id"]), "live": False})
    except (ValueError, TypeError, KeyError):
        return None
    return event if all(map(isinstance, event, _TYPES.values())) else None
