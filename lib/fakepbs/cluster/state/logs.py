"""The files that PBS writes: accounting, server and scheduler logs, one for each local day."""

import time
from enum import IntFlag
from pathlib import Path
from typing import TextIO

from fakepbs.cluster.state.clock import Clock


class LogClass(IntFlag):
    """The classes of log line, which `log_events` selects."""

    ERROR = 0x1
    SYSTEM = 0x2
    ADMIN = 0x4
    JOB = 0x8
    USAGE = 0x10
    SECURITY = 0x20
    SCHED = 0x40
    DEBUG = 0x80
    DEBUG2 = 0x100
    RESV = 0x200
    DEBUG3 = 0x400


class DailyLog:
    """Appends stamped lines to FOLDER/YYYYMMDD. Text is written as it is: PBS escapes nothing."""

    def __init__(self, folder: Path, clock: Clock, *, microseconds: bool = False) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._clock = clock
        self._microseconds = microseconds
        self._file: TextIO | None = None
        self._day = ""
        self._stamp = ""
        self._stamped_at = -1

    def write(self, text: str) -> None:
        if self._clock.seconds != self._stamped_at:
            self._restamp()
        if self._file is None:
            self._file = (self._folder / self._day).open(
                "a", encoding="utf-8", errors="surrogateescape", newline=""
            )
        fraction = f".{int(self._clock.now % 1 * 1e6):06d}" if self._microseconds else ""
        self._file.write(f"{self._stamp}{fraction};{text}\n")

    def _restamp(self) -> None:
        self._stamped_at = self._clock.seconds
        local = time.localtime(self._stamped_at)
        self._stamp = time.strftime("%m/%d/%Y %H:%M:%S", local)
        day = time.strftime("%Y%m%d", local)
        if day != self._day:
            self.close()
            self._day = day

    def flush(self) -> None:
        if self._file:
            self._file.flush()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


class Logs:
    def __init__(self, home: Path, clock: Clock, *, microseconds: bool) -> None:
        self.accounting = DailyLog(home / "server_priv" / "accounting", clock)
        self.server = DailyLog(home / "server_logs", clock, microseconds=microseconds)
        self.scheduler = DailyLog(home / "sched_logs", clock, microseconds=microseconds)

    def flush(self) -> None:
        for log in self.accounting, self.server, self.scheduler:
            log.flush()

    def close(self) -> None:
        for log in self.accounting, self.server, self.scheduler:
            log.close()
