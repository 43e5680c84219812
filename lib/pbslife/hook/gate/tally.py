"""The tally: one line for each request that the gate has accepted.

Only the gate appends, and the server runs one hook at a time, so nothing is locked. Each line has a rising
serial number. An account's snapshot names the last serial that it includes, and the gate adds the later lines
itself. So no request is missed or counted twice, even if either side is killed. The collector removes a file
only once the snapshot includes all of it, and never removes the last file.
"""

import os
from bisect import bisect_right

from pbslife.rules.pricing import CPU_HOURS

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
UNIT_MARK, PASS_MARK, STARTS_MARK = "#", "!", "*"
"""These begin the fields that follow a line's accounts. No account's name can have them."""
_INTERRUPTED = "interrupted"
"""Replaces the first file's name while the sums change. If the hook alarm leaves it, they are read again."""


class UnavailableError(Exception):
    """The gate lacks something that it needs to judge a request."""


class TallyEntry:
    """One line. `amount` is what the request adds to each of `accounts`: its own, and then the ancestors.

    `total` is the whole cost of the job or reservation after it. Both are in `unit`.
    `pass_number` is the pass that it used, if any.
    `day` and `log_bytes` are the accounting file's.
    `subject` is the job or reservation that is altered, the job that a reservation is made from, or a job
    that comes from another server. For a reservation, `starts` divides `amount` by date, in the text of
    `forecast.starts_text`. It is None for a job.
    """

    def __init__(self, fields: "Sequence[str]") -> None:
        numbers = list(map(int, fields[:6]))
        self.serial, self.amount, self.total, self.time, self.day, self.log_bytes = numbers
        self.kind, self.user, self.subject = fields[6:9]
        marked = {
            field[0]: field[1:] for field in fields[9:] if field[:1] in (UNIT_MARK, PASS_MARK, STARTS_MARK)
        }
        self.accounts = fields[9 : len(fields) - len(marked)]
        self.unit = marked.get(UNIT_MARK, CPU_HOURS)
        self.pass_number = int(marked[PASS_MARK]) if PASS_MARK in marked else None
        self.starts: str | None = None
        if self.kind in (RESERVE, EXTEND):
            from pbslife.rules.forecast import ANY_TIME, read_starts, starts_text

            self.starts = starts_text(read_starts(marked.get(STARTS_MARK, f"{ANY_TIME}:{self.amount}")))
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
    """Sums the tally by purse. The sums are kept between requests, but can be rebuilt from the files."""

    def __init__(self, folder: str, is_bounded: bool = True) -> None:
        self._folder, self._is_bounded = folder, is_bounded
        self._forget("")

    def _forget(self, first: str) -> None:
        self._first = first
        self._reader = TallyReader(self._folder)
        self._serials: dict[tuple[str, ...], list[int]] = {}
        self._sums: dict[tuple[str, ...], list[int]] = {}
        self._reservations: dict[tuple[str, str], list[TallyEntry]] = {}
        self._latest: dict[str, int] = {}
        self._passes: dict[int, int] = {}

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
            self._add(
                entry.serial, entry.amount, entry.unit, entry.user, entry.accounts, entry.starts is None
            )
            if entry.starts is not None:
                for key in entry.accounts:
                    self._reservations.setdefault((key, entry.unit), []).append(entry)
            if entry.pass_number is not None:
                self._passes[entry.pass_number] = entry.serial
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

    def _add(
        self, serial: int, amount: int, unit: str, user: str, accounts: "Sequence[str]", is_job: bool
    ) -> None:
        names: list[tuple[str, ...]] = [(key, unit) for key in accounts if is_job]
        for name in (*names, (accounts[0], unit, user)):
            sums = self._sums.setdefault(name, [0])
            sums.append(sums[-1] + amount)
            self._serials.setdefault(name, []).append(serial)
        for key in accounts:
            self._latest[key] = serial

    def _since(self, name: "tuple[str, ...]", serial: int) -> int:
        sums = self._sums.get(name)
        return sums[-1] - sums[bisect_right(self._serials[name], serial)] if sums else 0

    def since(self, key: str, unit: str, serial: int) -> int:
        """What the gate has accepted after that serial for the jobs of an account and its descendants."""
        return self._since((key, unit), serial)

    def of_member_since(self, key: str, unit: str, user: str, serial: int) -> int:
        """The same for one member's jobs and reservations in the account itself."""
        return self._since((key, unit, user), serial)

    def reservations_since(self, key: str, unit: str, serial: int) -> "list[TallyEntry]":
        """The entries for reservations after that serial. They are not summed, since each has its dates."""
        return [entry for entry in self._reservations.get((key, unit), ()) if entry.serial > serial]

    def has_any_since(self, key: str, serial: int) -> bool:
        return self._latest.get(key, 0) > serial

    def is_used_since(self, pass_number: int, serial: int) -> bool:
        return self._passes.get(pass_number, 0) > serial

    def append(
        self,
        at_least: int,
        amount: int,
        rest: str,
        *,
        user: str,
        accounts: "Sequence[str]",
        unit: str,
        pass_number: "int | None",
        starts: "str | None",
    ) -> None:
        """Call `catch_up` first. `rest` has the fields from `total` to `subject`, joined by tabs."""
        reader = self._reader
        serial = max(at_least, reader.serial + 1, int(reader.name or 0) + 1)
        fields = [str(serial), str(amount), rest, *accounts, UNIT_MARK + unit]
        fields += [] if pass_number is None else [f"{PASS_MARK}{pass_number}"]
        fields += [] if starts is None else [STARTS_MARK + starts]
        line = ("\t".join(fields) + "\n").encode()
        first, self._first = self._first, _INTERRUPTED
        if not self._has_room():
            # The next `catch_up` finds the new file, and sees which the collector has removed.
            _write(f"{folder_of(self._folder)}/{serial:020}", line)
        else:
            _write(self._path(), line)
            # Adding a plain job now saves the next qsub from reading the file. `catch_up` reads the others.
            if starts is None and pass_number is None:
                reader.serial, reader.offset = serial, reader.offset + len(line)
                self._add(serial, amount, unit, user, accounts, is_job=True)
        self._first = first


def _write(path: str, line: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        if os.write(descriptor, line) < len(line):
            raise OSError("the disk is full")
    finally:
        os.close(descriptor)
