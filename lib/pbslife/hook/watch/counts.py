"""The files in which a watched hook keeps its figures, and from which the collector and doctor read them.

Each of the hook's events has its own, because a periodic hook runs in another process, at the same time.
"""

import os
import time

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

_RUNS_BYTES = 256


class Runs:
    """One line of numbers, which is overwritten in place."""

    def __init__(self, line: bytes) -> None:
        words = line.split()
        is_whole = len(words) == 8 and b"".join(words).isdigit()
        (
            self.runs,
            self.rejections,
            self.faults,
            self.microseconds,
            self.longest_microseconds,
            self.first_at,
            self.last_at,
            self.rejections_this_hour,
        ) = map(int, words) if is_whole else (0,) * 8

    def line(self) -> bytes:
        return b"%d %d %d %d %d %d %d %d" % (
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


def add_run(folder: str, event: str, seconds: float, rejections: int = 0, failures: int = 0) -> Runs:
    descriptor = _open(folder, event + RUNS_SUFFIX, os.O_RDWR)
    try:
        runs, now = Runs(os.pread(descriptor, _RUNS_BYTES, 0)), int(time.time())
        microseconds = int(seconds * 1e6)
        runs.rejections_this_hour = rejections + runs.rejections_this_hour * _is_same_hour(now, runs.last_at)
        runs.runs += 1
        runs.rejections += rejections
        runs.faults += failures
        runs.microseconds += microseconds
        runs.longest_microseconds = max(runs.longest_microseconds, microseconds)
        runs.first_at, runs.last_at = runs.first_at or now, now
        os.pwrite(descriptor, runs.line().ljust(_RUNS_BYTES), 0)
    finally:
        os.close(descriptor)
    return runs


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
    found.count_this_hour = 1 + found.count_this_hour * _is_same_hour(now, found.last_at)
    found.count += 1
    found.last_at = now
    return found


def write_places(folder: str, event: str, places: "list[Place]") -> None:
    name = event + FAULTS_SUFFIX
    with open(_open(folder, name + ".new", os.O_WRONLY | os.O_TRUNC), "wb") as file:
        file.write("".join(place.line() for place in places).encode("ascii"))
    os.replace(f"{folder}/{name}.new", f"{folder}/{name}")


def _is_same_hour(one: int, other: int) -> bool:
    return one // 3600 == other // 3600


def _open(folder: str, name: str, flags: int) -> int:
    try:
        return os.open(f"{folder}/{name}", flags | os.O_CREAT, 0o600)
    except FileNotFoundError:
        os.makedirs(folder, 0o700, exist_ok=True)
        return os.open(f"{folder}/{name}", flags | os.O_CREAT, 0o600)
