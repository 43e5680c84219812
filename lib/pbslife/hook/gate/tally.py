"""The tally: one line for each request that the gate has accepted.

Only the gate appends, and the server runs one hook at a time, so nothing is locked. Each line has a rising
serial number. An account's snapshot names the last serial that it includes, and the gate adds the later lines
itself. So no request is missed or counted twice, even if either side is killed. The collector removes a file
only once the snapshot includes all of it, and never removes the last file.
"""

import os
from bisect import bisect_right

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

SUBMIT = "submit"
ALTER = "alter"
RESERVE = "reserve"
EXTEND = "extend"

FILE_BYTES = 1 << 13
MAX_FILES = 1024
"""This is about 100,000 requests. The gate must read them all each time that PBS restarts its Python."""
STARTS_MARK = "*"
"""Begins the last field of a reservation's line. No account's name can have it."""
_INTERRUPTED = "interrupted"
"""Replaces the first file's name while the sums change. If the hook alarm leaves it, they are read again."""


class UnavailableError(Exception):
    """The gate lacks something that it needs to judge a request."""


class TallyEntry:
    """One line. `amount` is what the request adds to each of `accounts`: its own, and then the ancestors.

    `total` is the whole cost of the job or reservation after it.
    `day` and `log_bytes` are the accounting file's.
    `subject` is the job or reservation that is altered, the job that a reservation is made from, or a job
    that comes from another server. For a reservation, `starts` divides `amount` by date, in the text of
    `forecast.starts_text`. It is None for a job.
    """

    def __init__(self, fields: "Sequence[str]") -> None:
        numbers = list(map(int, fields[:6]))
        self.serial, self.amount, self.total, self.time, self.day, self.log_bytes = numbers
        self.kind, self.user, self.subject = fields[6:9]
        self.accounts = fields[9:]
        self.starts: str | None = None
        if self.kind in (RESERVE, EXTEND):
            from pbslife.rules.forecast import ANY_TIME, read_starts, starts_text

            starts = [(ANY_TIME, self.amount)]
            if fields[-1].startswith(STARTS_MARK):
                self.accounts, starts = fields[9:-1], read_starts(fields[-1][1:])
            self.starts = starts_text(starts)
        if not self.accounts or max(numbers) >= 2**63:
            raise ValueError("damaged")


def folder_of(folder: str) -> str:
    return folder + "/bank/tally"


def file_names(folder: str) -> "list[str]":
    """The tally's files, oldest first. Each is named for its first serial number."""
    return sorted(name for name in os.listdir(folder_of(folder)) if name.isdigit())


class TallyReader:
    """Follows the tally. `take` yields what was appended since the call before."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.name = ""
        self.offset = self.serial = 0
        self.is_torn = False

    def take(self, names: "list[str]") -> "Iterator[TallyEntry]":
        for name in names[max(bisect_right(names, self.name) - 1, 0) :]:
            if name != self.name:
                self.name, self.offset = name, 0
            *lines, rest = self._read().split(b"\n")
            self.is_torn = bool(rest)
            for line in lines:
                self.offset += len(line) + 1
                try:
                    entry = TallyEntry(line.decode().split("\t"))
                except ValueError:
                    continue  # A power cut damaged it. The accounting log still has the outcome.
                if entry.serial > self.serial:
                    self.serial = entry.serial
                    yield entry

    def _read(self) -> bytes:
        try:
            with open(f"{folder_of(self.folder)}/{self.name}", "rb") as file:
                file.seek(self.offset)
                return file.read()
        except FileNotFoundError:
            return b""


class Tally:
    """Sums the tally by account. The sums are kept between requests, but can be rebuilt from the files."""

    def __init__(self, folder: str, is_bounded: bool = True) -> None:
        self._folder, self._is_bounded = folder, is_bounded
        self._forget("")

    def _forget(self, first: str) -> None:
        self._first = first
        self._reader = TallyReader(self._folder)
        self._serials: dict[str, list[int]] = {}
        self._sums: dict[str, list[int]] = {}
        self._reservations: dict[str, list[TallyEntry]] = {}

    def catch_up(self) -> None:
        """Read new lines. Call it before reading an account, whose snapshot then covers any removed file."""
        if self._is_caught_up():
            return
        names = file_names(self._folder)
        if len(names) > MAX_FILES and self._is_bounded:
            raise UnavailableError("the collector has been stopped for too long")
        first = names[0] if names else ""
        if first != self._first:
            self._forget(first)
        self._first = _INTERRUPTED
        for entry in self._reader.take(names):
            if entry.starts is None:
                self._add(entry.serial, entry.amount, entry.accounts)
            else:
                for key in entry.accounts:
                    self._reservations.setdefault(key, []).append(entry)
        self._first = first

    def _is_caught_up(self) -> bool:
        """While the last file has room, any new line goes into it, so its size shows whether there is one."""
        if self._first == _INTERRUPTED or not self._has_room():
            return False
        try:
            return os.stat(self._path()).st_size == self._reader.offset
        except FileNotFoundError:
            return False

    def _has_room(self) -> bool:
        return bool(self._reader.name) and self._reader.offset < FILE_BYTES and not self._reader.is_torn

    def _path(self) -> str:
        return f"{folder_of(self._folder)}/{self._reader.name}"

    def _add(self, serial: int, amount: int, accounts: "Sequence[str]") -> None:
        for key in accounts:
            sums = self._sums.setdefault(key, [0])
            sums.append(sums[-1] + amount)
            self._serials.setdefault(key, []).append(serial)

    def since(self, key: str, serial: int) -> int:
        """What the gate has accepted after that serial for the jobs of an account and its descendants."""
        sums = self._sums.get(key)
        return sums[-1] - sums[bisect_right(self._serials[key], serial)] if sums else 0

    def reservations_since(self, key: str, serial: int) -> "list[TallyEntry]":
        """The entries for reservations after that serial. They are not summed, since each has its dates."""
        return [entry for entry in self._reservations.get(key, ()) if entry.serial > serial]

    def append(
        self, at_least: int, amount: int, rest: str, accounts: "Sequence[str]", starts: "str | None" = None
    ) -> None:
        """Call `catch_up` first. `rest` has the fields from `total` to `subject`, joined by tabs."""
        reader = self._reader
        serial = max(at_least, reader.serial + 1, int(reader.name or 0) + 1)
        ending = "\n" if starts is None else f"\t{STARTS_MARK}{starts}\n"
        line = ("\t".join([str(serial), str(amount), rest, *accounts]) + ending).encode()
        first, self._first = self._first, _INTERRUPTED
        if not self._has_room():
            # The next `catch_up` finds the new file, and sees which the collector has removed.
            _write(f"{folder_of(self._folder)}/{serial:020}", line)
        else:
            _write(self._path(), line)
            # Adding a job now saves the next qsub from reading the file. `catch_up` reads reservations.
            if starts is None:
                reader.serial, reader.offset = serial, reader.offset + len(line)
                self._add(serial, amount, accounts)
        self._first = first


def _write(path: str, line: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        if os.write(descriptor, line) < len(line):
            raise OSError("the disk is full")
    finally:
        os.close(descriptor)
