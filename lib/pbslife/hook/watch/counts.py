"""The files in which a watched hook keeps its figures, and from which the collector and doctor read them.

Each of the hook's events has its own, because a periodic hook runs in another process, at the same time.
"""

import os
import time
from _struct import Struct

from pbslife.hook import faults

RUNS_SUFFIX, FAULTS_SUFFIX = ".runs", ".faults"
MANIFEST = "manifest"
"""A file that holds the path of the manifest from which the hook was applied."""

FAULT_EVENTS_AN_HOUR = 10
"""For each place. Further faults are only counted."""
REJECTION_EVENTS_AN_HOUR = 60
"""For each event that PBS repeats by itself, such as runjob. A user's request always gives an event."""
MAX_PLACES = 20
ELSEWHERE = "other places"

_RUNS = Struct("<8q")


class Runs:
    """The numbers in a file of runs, which is overwritten in place."""

    def __init__(self, content: bytes) -> None:
        self.load(content)

    def load(self, content: bytes) -> None:
        (
            self.runs,
            self.rejections,
            self.faults,
            self.microseconds,
            self.longest_microseconds,
            self.first_at,
            self.last_at,
            self.rejections_this_hour,
        ) = _RUNS.unpack_from(content.ljust(_RUNS.size, b"\0"))

    def content(self) -> bytes:
        return _RUNS.pack(
            self.runs,
            self.rejections,
            self.faults,
            self.microseconds,
            self.longest_microseconds,
            self.first_at,
            self.last_at,
            self.rejections_this_hour,
        )


class Place:
    """The faults of one kind at one line of the hook. It is saved as one line, with tabs between fields."""

    def __init__(self, line: str) -> None:
        self.place, self.kind, self.message, self.event_key, *numbers = line.split("\t")
        self.event_time, self.count, self.count_this_hour, self.first_at, self.last_at = map(int, numbers)

    def line(self) -> str:
        texts = (self.place, self.kind, self.message, self.event_key)
        numbers = (self.event_time, self.count, self.count_this_hour, self.first_at, self.last_at)
        return "\t".join([*map(faults.printable, texts), *map(str, numbers)]) + "\n"


class Counter(Runs):
    """Keeps its file open: opening and reading it at each run would be a third of what watching costs."""

    _descriptor = -1

    def __init__(self, folder: str, event: str) -> None:
        super().__init__(b"")
        self.folder, self.event = folder, event
        self._close = os.close  # The module may be gone when the server stops its Python.

    def __del__(self) -> None:
        self._close_file()

    def _close_file(self) -> None:
        if self._descriptor >= 0:
            self._close(self._descriptor)

    def add(self, seconds: float, rejections: int = 0, failures: int = 0) -> None:
        now, microseconds = int(time.time()), int(seconds * 1e6)
        if now != self.last_at:
            self._begin_second(now)
        self.runs += 1
        self.microseconds += microseconds
        if microseconds > self.longest_microseconds:
            self.longest_microseconds = microseconds
        if rejections or failures:
            self.rejections += rejections
            self.rejections_this_hour += rejections
            self.faults += failures
        os.pwrite(self._descriptor, self.content(), 0)

    def _begin_second(self, now: int) -> None:
        # An apply removes the file, so that the counts begin again.
        if self._descriptor < 0 or not os.fstat(self._descriptor).st_nlink:
            descriptor = _open(self.folder, self.event + RUNS_SUFFIX, os.O_RDWR)
            self._close_file()
            self._descriptor = descriptor
            self.load(os.pread(descriptor, _RUNS.size, 0))
        if now // 3600 != self.last_at // 3600:
            self.rejections_this_hour = 0
        self.first_at, self.last_at = self.first_at or now, now


def read_places(folder: str, event: str) -> "list[Place]":
    """A file that a crash has damaged is begun again."""
    try:
        with open(f"{folder}/{event}{FAULTS_SUFFIX}", "rb") as file:
            return [Place(line) for line in file.read().decode("ascii").splitlines()]
    except (FileNotFoundError, ValueError):
        return []


def add_fault(places: "list[Place]", place: str, kind: str) -> Place:
    now = int(time.time())
    key = faults.printable(place), faults.printable(kind)
    known = {(one.place, one.kind): one for one in places}
    if key not in known and len(places) >= MAX_PLACES:
        key = ELSEWHERE, ""
    if key not in known:
        known[key] = Place("\t".join((*key, "", "", "0", "0", "0", str(now), "0")))
        places.append(known[key])
    found = known[key]
    found.count_this_hour = 1 + (found.count_this_hour if now // 3600 == found.last_at // 3600 else 0)
    found.count += 1
    found.last_at = now
    return found


def write_places(folder: str, event: str, places: "list[Place]") -> None:
    name = event + FAULTS_SUFFIX
    with open(_open(folder, name + ".new", os.O_WRONLY | os.O_TRUNC), "wb") as file:
        file.write("".join(place.line() for place in places).encode("ascii"))
    os.replace(f"{folder}/{name}.new", f"{folder}/{name}")


def _open(folder: str, name: str, flags: int) -> int:
    try:
        return os.open(f"{folder}/{name}", flags | os.O_CREAT, 0o600)
    except FileNotFoundError:
        os.makedirs(folder, 0o700, exist_ok=True)
        return os.open(f"{folder}/{name}", flags | os.O_CREAT, 0o600)
