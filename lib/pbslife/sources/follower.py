"""Follows the server's accounting folder.

PBS writes to the file of the clock's day. A clock that was wrong leaves a later file, or returns to an
earlier one, so every file has a position of its own and any that grows is read.
"""

import errno
import os
import re
import stat
from collections.abc import Mapping
from datetime import tzinfo
from pathlib import Path

from pbslife.events.model import Event, Problem, hook_position
from pbslife.sources.log_file import LogFile

_DAY_FILE = re.compile(r"[1-9]\d{7}", re.ASCII)


def cursor_position(cursor: str) -> int:
    """Return the position reached in the file that was read last. Other files may still have more."""
    day, offset = map(int, cursor.split(":"))
    return hook_position(day, offset)


def log_sizes(folder: Path) -> dict[int, int]:
    """Return the size in bytes of each day's file."""
    names = filter(_DAY_FILE.fullmatch, os.listdir(folder))
    return {int(name): status.st_size for name in names if (status := _status(folder, name))}


class LogFollower:
    def __init__(self, folder: Path, cluster: str, zone: tzinfo, bytes_read: Mapping[int, int], day: int):
        """`day` names the file that was read last, or is 0. A file not in `bytes_read` is read whole."""
        self._folder, self._cluster, self._zone = folder, cluster, zone
        self._bytes_read = dict(bytes_read)
        self._changed: dict[int, int] = {}
        self._names: list[str] = []
        self._days: list[int] = []
        self._scanned_at: int | None = None
        self.day = day
        self.files = {day: self._open(day, self._bytes_read.get(day, 0))} if day else {}
        """The file that was read last, and any file with more to read, by day in rising order."""

    @property
    def cursor(self) -> str:
        return f"{self.day}:{self.files[self.day].bytes_read if self.day else 0}"

    def look(self, now: int) -> None:
        """Check the files for new records. A file that was read to its end is checked once a second."""
        self._note_progress()
        if (names := os.listdir(self._folder)) != self._names:
            self._names, self._days = names, list(map(int, filter(_DAY_FILE.fullmatch, names)))
        days = [day for day in self._days if now != self._scanned_at or not self._bytes_read.get(day)]
        files, is_later_written = {}, False
        # Later files go first: once one of them has a record, PBS has finished with the one before.
        for day in sorted({*days, *self.files}, reverse=True):
            status, file = _status(self._folder, str(day)), self.files.get(day)
            done = self._bytes_read.get(day, 0)
            if file is None and status and status.st_size != done:
                # A file that shrank is a new one: the day's first file was compressed or removed.
                file = self._open(day, done if status.st_size > done else 0)
            if file is None:
                continue
            if status:
                file.look(status, is_later_written, now)
            else:
                file.find_gone(is_later_written)
            has_more = file.peek() is not None
            is_later_written |= has_more
            if has_more or day == self.day or file.size > file.bytes_read or file.bytes_read != done:
                files[day] = file
        self.files, self._scanned_at = dict(reversed(files.items())), now

    def take(self, file: LogFile) -> Event | Problem:
        self.day = file.day
        return file.take()

    def take_progress(self) -> dict[int, int]:
        """Return the new offset of each file that has been read further since the last call."""
        self._note_progress()
        changed, self._changed = self._changed, {}
        return changed

    def _note_progress(self) -> None:
        for day, file in self.files.items():
            if file.bytes_read != self._bytes_read.get(day, 0):
                self._changed[day] = self._bytes_read[day] = file.bytes_read

    def _open(self, day: int, bytes_read: int) -> LogFile:
        return LogFile(self._folder / str(day), self._cluster, self._zone, bytes_read)


def _status(folder: Path, name: str) -> os.stat_result | None:
    """Return None if the file is gone, or if the name is that of a folder, a pipe or a broken link."""
    try:
        status = os.stat(f"{folder}/{name}")
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None
        raise
    return status if stat.S_ISREG(status.st_mode) else None
