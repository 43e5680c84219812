"""Finds lines of interest in the server's daily logs, which can have gigabytes of others."""

import re
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import NamedTuple

TAIL_BYTES = 64 << 20
_CHUNK_BYTES = 4 << 20
_HALF_HOUR = 1800
_LINE = re.compile(r"(\d\d/\d\d/\d{4} \d\d:\d\d:\d\d)[.\d]*;\w{4};[^;]*;([^;]*);([^;]*);(.*)")


class LogLine(NamedTuple):
    time: int
    object_type: str
    """Such as Job, Node, Hook or Svr."""
    name: str
    message: str
    stamp: int = 0
    """Its local time, counted as if that were UTC."""


def server_logs(home: Path) -> list[Path]:
    """The server's daily logs, oldest first."""
    return sorted(filter(Path.is_file, (home / "server_logs").glob("[0-9]" * 8)))


def recent_start(home: Path) -> dict[str, int]:
    """Positions from which to read what has happened lately: the ends of the two newest logs."""
    return {path.name: max(0, path.stat().st_size - TAIL_BYTES) for path in server_logs(home)[-2:]}


class ServerLogFollower:
    """`positions` has the bytes read of each recent log. Any later log is read from its start."""

    def __init__(self, home: Path, zone: tzinfo, positions: Mapping[str, int]) -> None:
        self._home, self._zone = home, zone
        self.positions = dict(positions)
        self.is_behind = False

    def read(self, marker: re.Pattern[bytes], now: float, most_bytes: int = 2 * TAIL_BYTES) -> list[LogLine]:
        """The new whole lines in which `marker` is found. If it fails, the next call gives them all."""
        before = dict(self.positions)
        try:
            return self._read(marker, now, most_bytes)
        except OSError:
            self.positions, self.is_behind = before, False
            raise

    def _read(self, marker: re.Pattern[bytes], now: float, most_bytes: int) -> list[LogLine]:
        # PBS writes to the file of the clock's day, which is an earlier one after the clock was set back.
        today = time.strftime("%Y%m%d", time.localtime(now))
        first = min([today, *self.positions])
        paths = [path for path in server_logs(self._home) if path.name >= first]
        found: list[LogLine] = []
        for path in paths:
            for chunk in self._chunks(path):
                found += marked_lines(chunk, marker, self._zone, now)
                most_bytes -= len(chunk)
                if most_bytes <= 0:
                    self.is_behind = True
                    return found
        self.is_behind = False
        oldest = [path.name for path in paths if path.name <= today][-2:] or [first]
        self.positions = {p.name: self.positions.get(p.name, 0) for p in paths if p.name >= oldest[0]}
        return found

    def _chunks(self, path: Path) -> Iterator[bytes]:
        position, size = self.positions.get(path.name, 0), path.stat().st_size
        if position == size:
            return
        with path.open("rb") as file:
            position = file.seek(position if position < size else 0)
            while chunk := file.read(_CHUNK_BYTES):
                length = chunk.rfind(b"\n") + 1 or (len(chunk) if len(chunk) == _CHUNK_BYTES else 0)
                if not length:
                    return
                position = self.positions[path.name] = file.seek(position + length)
                yield chunk[:length]


def marked_lines(chunk: bytes, marker: re.Pattern[bytes], zone: tzinfo, now: float = 0) -> Iterator[LogLine]:
    """`chunk` has whole lines. A time in the hour that repeats is its first pass, unless `now` is nearby."""
    end = 0
    while match := marker.search(chunk, end):
        start = chunk.rfind(b"\n", 0, match.start()) + 1
        end = chunk.find(b"\n", match.end() - 1) + 1 or len(chunk)
        if line := _LINE.match(chunk[start:end].decode(errors="replace").rstrip("\r\n")):
            try:
                local = datetime.strptime(line[1], "%m/%d/%Y %H:%M:%S")
                first, second = (int(local.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
            except (ValueError, OverflowError):
                continue
            yield LogLine(
                time=second if abs(now - second) < _HALF_HOUR else first,
                object_type=line[2],
                name=line[3],
                message=line[4],
                stamp=int(local.replace(tzinfo=UTC).timestamp()),
            )
