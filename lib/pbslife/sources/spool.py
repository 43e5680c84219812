"""Reads what the hooks have spooled, and puts away what has been stored. docs/hooks.md has the format.

Hooks append to one file, the current one. `discard` seals it by renaming it to the next number. A hook that
was writing at that moment writes its line again to the new current file, so whatever reaches a sealed file
late can be ignored, and reading it as well is harmless: an event's id derives from its line.
"""

import gzip
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pbslife.errors import PbslifeError
from pbslife.events import types
from pbslife.events.model import Event, HookData, Json, Problem, Reading, hook_event, hook_position
from pbslife.events.values import LAST_EPOCH, integer
from pbslife.hook import layout
from pbslife.hook.extension import is_site_type
from pbslife.hook.hooked_events import HOOKED_EVENTS
from pbslife.hook.spool import MAX_LINE_BYTES, VERSION, parse_losses
from pbslife.sources.kept_spool import KeptFile, KeptSpool
from pbslife.sources.lines import READ_ERRORS

KEPT = "stored"
"""The folder, inside the spool, of the files whose events are stored."""
SEAL_BYTES = 8 << 20
SEAL_SECONDS = 86400
DAMAGED = "damaged spool line"
LOST = "lost hook events"
NOT_KEPT = "spool file no longer kept"

_MAX_TEXT = 300


class Cursor(NamedTuple):
    """A place in the spool, and how many of the hooks' losses have been reported."""

    file: str = ""
    """Derives from the inode and the first line, so it outlasts a rename and fits no later file."""
    offset: int = 0
    line: int = 0
    losses: int = 0

    @classmethod
    def parse(cls, text: str | None) -> "Cursor":
        if not text:
            return cls()
        file, *numbers = text.split(":")
        return cls(file, *map(int, numbers))

    def __str__(self) -> str:
        return ":".join(map(str, self))


class SpoolReader:
    def __init__(self, folder: Path, cluster: str, cursor: str | None) -> None:
        self._folder = folder
        self._cluster = cluster
        self._cursor = Cursor.parse(cursor)
        self._kept = KeptSpool(folder / KEPT)
        self._again: Iterator[Reading] | None = self._kept_readings(self._cursor, self._kept_from_cursor())

    @property
    def is_place_gone(self) -> bool:
        """Whether the cursor's file is neither in the spool nor kept, so that later ones may be gone too."""
        known = [
            *(identity for _, _, identity in self._files()),
            *(file.identity for file in self._kept.files),
        ]
        return self._cursor.file not in ("", *known)

    def read(self, limit: int) -> list[Reading]:
        """The next whole lines, in order, and any losses that the hooks have counted since the last call."""
        found = list(islice(self._again or (), limit))
        if not found:
            self._again = None
            found = list(islice(self._readings(self._cursor), limit))
        if found:
            self._cursor = Cursor.parse(found[-1].cursor)
        return found

    def discard(self, cursor: str, now: int) -> None:
        """Put away the files that end at or before `cursor`, which must be committed."""
        for path, identity in self._stored_files(Cursor.parse(cursor), now):
            self._kept.keep(path, identity, now)
            path.unlink()
        if self._again is None:
            self._kept.prune(now)

    def _stored_files(self, stored: Cursor, now: int) -> list[tuple[Path, str]]:
        earlier = []
        for path, file, identity in self._files():
            if identity != stored.file:
                earlier.append((path, identity))
                continue
            sealed: Path | None = path
            if path.name == layout.CURRENT:
                is_recent = bool(self._kept.files) and abs(now - self._kept.files[-1].kept_at) < SEAL_SECONDS
                sealed = None if is_recent and _size(file) < SEAL_BYTES else self._seal(path, file)
            return [*earlier, (sealed, identity)] if sealed and _size(file) <= stored.offset else earlier
        return []

    def _kept_from_cursor(self) -> list[KeptFile]:
        """After a restore, the cursor lies in a kept file, or in one older than them all."""
        if any(identity == self._cursor.file for _, _, identity in self._files()):
            return []
        identities = [file.identity for file in self._kept.files]
        return self._kept.files[
            identities.index(self._cursor.file) if self._cursor.file in identities else 0 :
        ]

    def _kept_readings(self, cursor: Cursor, files: list[KeptFile]) -> Iterator[Reading]:
        for kept in files:
            start = cursor if kept.identity == cursor.file else Cursor(kept.identity, 0, 0, cursor.losses)
            try:
                with gzip.open(kept.path) as file:
                    yield from self._file_readings(kept.path, file, start)
            except READ_ERRORS:
                message = "this copy of stored events cannot be read to its end"
                yield Reading(Problem(DAMAGED, str(kept.path), message), str(start))

    def backlog_bytes(self) -> int:
        return sum(_size(file) - place.offset for _, file, place in self._unread(self._cursor))

    def _seal(self, current: Path, file: BinaryIO) -> Path | None:
        if os.pread(file.fileno(), 1, _size(file) - 1) != b"\n":
            # A torn last line stays until the next append ends it, so that it is reported.
            return None
        last = max((int(path.stem) for path in self._sealed()), default=0)
        try:
            return current.rename(current.with_name(f"{last + 1:012}.jsonl"))
        except OSError:
            # A full disk can refuse even this. The file stays current, and is sealed another time.
            return None

    def _sealed(self) -> list[Path]:
        try:
            names = os.listdir(self._folder)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [
            self._folder / name for name in sorted(names) if name[:12].isdecimal() and name[12:] == ".jsonl"
        ]

    def _files(self) -> Iterator[tuple[Path, BinaryIO, str]]:
        """Each file that has a whole line, oldest first, with its identity."""
        for path in [*self._sealed(), self._folder / layout.CURRENT]:
            with suppress(FileNotFoundError, NotADirectoryError), path.open("rb") as file:
                first = file.readline(MAX_LINE_BYTES)
                if first.endswith(b"\n") or len(first) == MAX_LINE_BYTES:
                    inode = os.fstat(file.fileno()).st_ino
                    yield path, file, blake2b(b"%d %b" % (inode, first), digest_size=8).hexdigest()

    def _unread(self, cursor: Cursor) -> Iterator[tuple[Path, BinaryIO, Cursor]]:
        """The files from the cursor's on. If that one is gone, so are all before it."""
        is_reached = all(identity != cursor.file for _, _, identity in self._files())
        for path, file, identity in self._files():
            if identity == cursor.file and cursor.offset <= _size(file):
                yield path, file, cursor
            elif is_reached or identity == cursor.file:
                yield path, file, Cursor(identity, 0, 0, cursor.losses)
            is_reached = is_reached or identity == cursor.file

    def _readings(self, cursor: Cursor) -> Iterator[Reading]:
        total, why = losses(self._folder.parent)
        if total and total != cursor.losses:
            # A lower total means that the count began again.
            new = total - cursor.losses if total > cursor.losses else total
            cursor = cursor._replace(losses=total)
            place = f"{self._folder.parent / layout.LOSSES} (total {total})"
            message = f"the hooks could not spool {new} event{'s' * (new != 1)}: {why}"
            yield Reading(Problem(LOST, place, message, new), str(cursor))
        for path, file, start in self._unread(cursor):
            yield from self._file_readings(path, file, start)

    def _file_readings(self, path: Path, file: BinaryIO | gzip.GzipFile, start: Cursor) -> Iterator[Reading]:
        file.seek(start.offset)
        for number, line in enumerate(_whole_lines(file), start.line + 1):
            if line.strip():
                item = self._item(line, f"{path}:{number} (file {start.file})")
                yield Reading(item, str(start._replace(offset=file.tell(), line=number)))

    def _item(self, line: bytes, place: str) -> Event | Problem:
        try:
            record = json.loads(line, parse_constant=_refuse_constant)
            if type(record["v"]) is int and record["v"] > VERSION:
                raise PbslifeError(
                    f"{place}: spool format {record['v']} is newer than this collector's, {VERSION}. "
                    "Upgrade pbslife and restart the collector; nothing is lost meanwhile."
                )
            return _event(record, self._cluster)
        except (ValueError, KeyError, TypeError, RecursionError):
            return Problem(DAMAGED, place, "not an event as the hooks write them, and skipped", 1)


def losses(folder: Path) -> tuple[int, str]:
    """How many events the hooks have failed to spool in all, and the last reason."""
    try:
        return parse_losses((folder / layout.LOSSES).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return 0, ""


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _whole_lines(file: BinaryIO | gzip.GzipFile) -> Iterator[bytes]:
    """Stop before a line that has no end yet. Of one that passes the limit, yield only the start."""
    while line := file.readline(MAX_LINE_BYTES):
        end = line
        while len(end) == MAX_LINE_BYTES and not end.endswith(b"\n"):
            end = file.readline(MAX_LINE_BYTES)
        if not end.endswith(b"\n"):
            return
        yield line


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


def _event(record: Json, cluster: str) -> Event:
    name, time, day, size = record["event"], record["time"], record["day"], record["size"]
    is_placed = type(day) is type(size) is int and 19700101 <= day <= 26000101 and 0 <= size < 2**39
    if record["v"] != VERSION or not is_placed or not 0 <= time < LAST_EPOCH or not isinstance(name, str):
        raise ValueError
    details = {**record.get("details", {})}
    attributes = _texts(record.get("attributes", {}))
    if record.get("refusal"):
        kind = HOOKED_EVENTS[name].subject.refused_type
        details |= {"reason": str(record["refusal"]), "request": HOOKED_EVENTS[name].event_type}
    elif name == "resv_end" and _ends_earlier_occurrence(attributes, time):
        kind = types.RESERVATION_ENDED
    else:
        kind = name if is_site_type(name) or name in types.FINDINGS else HOOKED_EVENTS[name].event_type
    subject, requestor, host = (_label(record.get(key)) for key in ("subject", "requestor", "requestor_host"))
    event = hook_event(
        cluster=cluster,
        type=kind,
        subject=subject,
        time=time,
        position=hook_position(day, size),
        data=HookData(requestor, host, attributes, _texts(record.get("previous", {})), details),
        unique=b"spool " + bytes.fromhex(record["id"]),
    )
    return event._replace(live=True)


def _texts(found: object) -> Mapping[str, str]:
    if not isinstance(found, dict):
        raise TypeError
    # Joining and encoding refuse what is not text, or not Unicode. No database would take it.
    if b"\0" in "".join(found.values()).encode():
        raise ValueError
    return found


def _label(found: object) -> str | None:
    if found is None or (isinstance(found, str) and found.isprintable() and len(found) <= _MAX_TEXT):
        return found
    raise ValueError


def _ends_earlier_occurrence(attributes: Mapping[str, str], time: float) -> bool:
    """PBS writes no record then. The hook also fires on deletion, which comes before the occurrence's end."""
    index, count, end = (integer(attributes.get(f"reserve_{name}")) for name in ("index", "count", "end"))
    return index is not None and count is not None and end is not None and index < count and time >= end
