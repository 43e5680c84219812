"""Reads one accounting file while it grows."""

import os
from collections import deque
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

from pbslife.events.model import Event, Problem, hook_position
from pbslife.sources.accounting import EventMaker
from pbslife.sources.clock import LogClock
from pbslife.sources.lines import MAX_LINE_BYTES, pieces
from pbslife.sources.records import Record, RecordSplitter

MISSING = "missing accounting file"
REPLACED = "replaced accounting file"
OPEN_RECORD_LOOKS = 20
"""How often to find nothing new before giving up on the last line of a record that spans lines."""
OPEN_RECORD_SECONDS = 5
"""Nor is it awaited in a file that has been quiet for so long, which is all that a single look can tell."""
STAMP_LAG_SECONDS = 5
"""A record bears the time at which its request came in, so it may be a little older than the one before."""

_READ_AHEAD = 200


class Unread(NamedTuple):
    item: Event | Problem
    position: int
    """That of a hook that ran just before it. A problem has that of its file's beginning."""
    steps_back: bool
    """Whether the clock was set back since the record before it."""
    bytes_read: int
    """Where to resume once it is stored."""


class LogFile:
    """It gives what the file had at the last `look`."""

    def __init__(self, path: Path, cluster: str, zone: tzinfo, bytes_read: int) -> None:
        self._path, self._cluster, self._zone = path, cluster, zone
        self.day = int(path.name)
        self.size = 0
        self._unread: deque[Unread] = deque()
        self._is_complete = self._is_exhausted = self._is_reported = self._is_quiet = False
        self._begin(bytes_read)

    def _begin(self, bytes_read: int) -> None:
        self.bytes_read = self._resume_offset = bytes_read
        self._splitter = RecordSplitter(str(self._path))
        self._maker = EventMaker(str(self._path), self._cluster, LogClock(self._zone), live=True)
        self._inode: int | None = None
        self._idle_looks = self._time = 0

    def look(self, status: os.stat_result, is_complete: bool, now: int) -> None:
        """With `is_complete`, PBS has gone on to another file, so a last line with no end will get none."""
        is_shorter = status.st_size < max(self._splitter.offset, self._resume_offset)
        if is_shorter or self._inode not in (None, status.st_ino):
            if self._unread:
                return  # What was read of the old file goes first.
            self._begin(0)
            self._report(REPLACED, "cut or replaced while PBS was writing it, so records may be missing")
        self._inode, self.size, self._is_complete = status.st_ino, status.st_size, is_complete
        self._is_exhausted = self._is_reported = False
        self._idle_looks += 1
        self._is_quiet = abs(now - status.st_mtime) > OPEN_RECORD_SECONDS

    def find_gone(self, is_complete: bool) -> None:
        if not self._is_reported and (is_complete or self.size > self._splitter.offset):
            self._report(MISSING, "gone before it was read to its end; `pbslife import` its copy")
            self._is_reported = True
        self.size, self._is_exhausted = 0, True

    def peek(self) -> Unread | None:
        if not (self._unread or self._is_exhausted):
            try:
                self._read()
            except FileNotFoundError:
                self.find_gone(self._is_complete)
        if not self._unread:
            self.bytes_read = self._reached
        return self._unread[0] if self._unread else None

    def take(self) -> Event | Problem:
        """The item that `peek` has shown."""
        taken = self._unread.popleft()
        self.bytes_read = taken.bytes_read
        return taken.item

    @property
    def _reached(self) -> int:
        open_offset = self._splitter.open_offset
        return max(self._splitter.offset if open_offset is None else open_offset, self._resume_offset)

    def _read(self) -> None:
        if self._splitter.offset < self.size:
            with self._path.open("rb") as file:
                file.seek(self._splitter.offset)
                for piece in pieces(file):
                    if not (self._is_complete or piece.endswith(b"\n") or len(piece) == MAX_LINE_BYTES):
                        break
                    self._idle_looks, before = 0, self._reached
                    self._keep(self._splitter.feed(piece), before)
                    if self._splitter.offset >= self.size:
                        break
                    if len(self._unread) >= _READ_AHEAD:
                        return
        if self._is_complete or self._is_quiet or self._idle_looks > OPEN_RECORD_LOOKS:
            before = self._reached
            self._keep(self._splitter.flush(), before)
        self._is_exhausted = True

    def _keep(self, found: list[Record | Problem], before: int) -> None:
        for place, one in enumerate(found, 1):
            # What was stored before a restart is read again all the same: ids and times depend on it.
            item = self._maker.make(one) if isinstance(one, Record) else one
            offset, steps_back = 0, False
            if isinstance(one, Record) and isinstance(item, Event):
                offset, steps_back = one.offset, item.time < self._time - STAMP_LAG_SECONDS
                self._time = item.time
            if self._splitter.offset > self._resume_offset:
                after = self._reached if place == len(found) else before
                self._unread.append(Unread(item, hook_position(self.day, offset), steps_back, after))

    def _report(self, kind: str, message: str) -> None:
        problem = Problem(kind, str(self._path), message)
        self._unread.append(Unread(problem, hook_position(self.day, 0), False, self._reached))
