"""Reads one accounting file while it grows."""

import os
from collections import deque
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

from pbslife.events.model import STAMP_LAG_SECONDS, Event, Problem, hook_position
from pbslife.sources.accounting import EventMaker
from pbslife.sources.clock import LogClock
from pbslife.sources.lines import MAX_LINE_BYTES, pieces
from pbslife.sources.records import Record, RecordSplitter

MISSING = "missing accounting file"
REPLACED = "replaced accounting file"
OPEN_RECORD_LOOKS = 20
"""Give up waiting for the rest of a multi-line record after this many looks that find nothing new."""
OPEN_RECORD_SECONDS = 5
"""Also give up if the file has not changed for this long, so that a single look can decide."""

_READ_AHEAD = 200


class Buffered(NamedTuple):
    result: Event | Problem
    position: int
    """The position that a hook would have had just before this record. A problem has the file's start."""
    steps_back: bool
    """Whether the clock was set back since the record before it."""
    bytes_read: int
    """The offset at which to resume once this has been stored."""


class LogFile:
    """One day's accounting file. It yields only what had been written at the last `look`."""

    def __init__(self, path: Path, cluster: str, zone: tzinfo, bytes_read: int) -> None:
        self._path, self._cluster, self._zone = path, cluster, zone
        self.day = int(path.name)
        self.size = 0
        self._buffer: deque[Buffered] = deque()
        self._is_complete = self._is_exhausted = self._is_reported = self._is_quiet = False
        self._begin(bytes_read)

    def _begin(self, bytes_read: int) -> None:
        self.bytes_read = self._resume_offset = bytes_read
        self._splitter = RecordSplitter(str(self._path))
        self._maker = EventMaker(str(self._path), self._cluster, LogClock(self._zone), live=True)
        self._inode: int | None = None
        self._idle_looks = self._time = 0

    def look(self, status: os.stat_result, is_complete: bool, now: int) -> None:
        """Note the file's size. If `is_complete`, PBS has left the file, so its last line cannot grow."""
        is_shorter = status.st_size < max(self._splitter.offset, self._resume_offset)
        if is_shorter or self._inode not in (None, status.st_ino):
            if self._buffer:
                return  # What was read from the old file must be taken first.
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

    def peek(self) -> Buffered | None:
        if not (self._buffer or self._is_exhausted):
            try:
                self._read()
            except FileNotFoundError:
                self.find_gone(self._is_complete)
        if not self._buffer:
            self.bytes_read = self._reached
        return self._buffer[0] if self._buffer else None

    def take(self) -> Event | Problem:
        """Remove and return the event or problem that `peek` has shown."""
        taken = self._buffer.popleft()
        self.bytes_read = taken.bytes_read
        return taken.result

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
                    self._buffer_all(self._splitter.feed(piece), before)
                    if self._splitter.offset >= self.size:
                        break
                    if len(self._buffer) >= _READ_AHEAD:
                        return
        if self._is_complete or self._is_quiet or self._idle_looks > OPEN_RECORD_LOOKS:
            before = self._reached
            self._buffer_all(self._splitter.flush(), before)
        self._is_exhausted = True

    def _buffer_all(self, found: list[Record | Problem], before: int) -> None:
        for place, one in enumerate(found, 1):
            # Records that were stored before a restart are parsed too, since later ids and times need them.
            result = self._maker.make(one)
            offset, steps_back = 0, False
            if isinstance(one, Record) and isinstance(result, Event):
                offset, steps_back = one.offset, result.time < self._time - STAMP_LAG_SECONDS
                self._time = result.time
            if self._splitter.offset > self._resume_offset:
                after = self._reached if place == len(found) else before
                self._buffer.append(Buffered(result, hook_position(self.day, offset), steps_back, after))

    def _report(self, kind: str, message: str) -> None:
        problem = Problem(kind, str(self._path), message)
        self._buffer.append(Buffered(problem, hook_position(self.day, 0), False, self._reached))
