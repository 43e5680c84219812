"""Reads what the hooks have spooled, and puts away what has been stored. docs/hooks.md has the format.

Hooks append to one file, the current one. `discard` seals it by renaming it to the next number. A hook that
was writing at that moment writes its line again to the new current file, so whatever reaches a sealed file
late can be ignored, and reading it as well is harmless: an event's id derives from its line.
"""

import gzip
import json
import os
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pbslife.errors import PbslifeError
from pbslife.events import types
from pbslife.events.model import Event, HookData, Json, Problem, event_id, hook_event, hook_position
from pbslife.events.values import LAST_EPOCH, integer
from pbslife.hook import layout
from pbslife.hook.extension import is_site_type
from pbslife.hook.hooked_events import HOOKED_EVENTS
from pbslife.hook.spool import MAX_LINE_BYTES, VERSION, parse_losses
from pbslife.sources.kept_spool import KeptFile, KeptSpool
from pbslife.sources.lines import READ_ERRORS

KEPT = "stored"
"""The folder, inside the spool, of the files whose events are stored."""
LARGEST_SIZE = 2**39 - 1
"""Of an accounting file, as a line gives it."""
SEAL_BYTES = 8 << 20
SEAL_SECONDS = 86400
DAMAGED = "damaged spool line"
LOST = "lost hook events"
NOT_KEPT = "spool file no longer kept"

_MAX_TEXT = 300
_NAMED_TYPES = types.FROM_COLLECTOR | {types.HOOK_FAILED, types.HOOK_REJECTED}
_SEALED_NAME = re.compile(r"\d{12}\.jsonl")


class Cursor(NamedTuple):
    """A place in the spool, with the number of lost hook events that have been reported so far."""

    file: str = ""
    """A hash of the file's inode and first line, so it survives a rename and matches no later file."""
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


class Spooled(NamedTuple):
    item: Event | Problem
    cursor: str
    """Where to resume once `item` is stored."""


class SpoolReader:
    def __init__(self, folder: Path, cluster: str, cursor: str | None) -> None:
        self._folder = folder
        self._cluster = cluster
        self._cursor = Cursor.parse(cursor)
        self._kept = KeptSpool(folder / KEPT)
        self._rereading: Iterator[Spooled] | None = self._read_kept(self._cursor, self._kept_from_cursor())

    @property
    def is_place_gone(self) -> bool:
        """Whether the cursor's file is neither in the spool nor kept, so that later ones may be gone too."""
        kept = [file.identity for file in self._kept.files]
        return self._cursor.file not in ("", *self._identities(), *kept)

    def read(self, limit: int) -> list[Spooled]:
        """Read the next whole lines, in order, and report events that the hooks have newly lost."""
        found = list(islice(self._rereading or (), limit))
        if not found:
            self._rereading = None
            found = list(islice(self._read_spool(self._cursor), limit))
        if found:
            self._cursor = Cursor.parse(found[-1].cursor)
        return found

    def discard(self, cursor: str, now: int, *, is_urgent: bool = False) -> None:
        """Put away the files that end at or before `cursor`, which must be committed."""
        for path, identity in self._collected_files(Cursor.parse(cursor), now, is_urgent):
            self._kept.keep(path, identity, now)
            path.unlink()
        if self._rereading is None:
            self._kept.prune(now)

    def discard_all(self, cursor: str, now: int) -> bool:
        """Also seal the current file, however new it is. Returns whether all up to `cursor` is put away."""
        self.discard(cursor, now, is_urgent=True)
        return Cursor.parse(cursor).file not in self._identities()

    def _collected_files(self, committed: Cursor, now: int, is_urgent: bool) -> list[tuple[Path, str]]:
        earlier = []
        for path, file, identity in self._files():
            if identity != committed.file:
                earlier.append((path, identity))
                continue
            sealed: Path | None = path
            if path.name == layout.CURRENT:
                is_recent = bool(self._kept.files) and abs(now - self._kept.files[-1].kept_at) < SEAL_SECONDS
                is_due = is_urgent or not is_recent or _size(file) >= SEAL_BYTES
                sealed = self._seal(path, file) if is_due else None
            return [*earlier, (sealed, identity)] if sealed and _size(file) <= committed.offset else earlier
        return []

    def _kept_from_cursor(self) -> list[KeptFile]:
        """List the copies to read again. A restored store's cursor is in one of them, or before them all."""
        if self._cursor.file in self._identities():
            return []
        identities = [file.identity for file in self._kept.files]
        first = identities.index(self._cursor.file) if self._cursor.file in identities else 0
        return self._kept.files[first:]

    def _read_kept(self, cursor: Cursor, files: list[KeptFile]) -> Iterator[Spooled]:
        for kept in files:
            start = cursor if kept.identity == cursor.file else Cursor(kept.identity, 0, 0, cursor.losses)
            try:
                with gzip.open(kept.path) as file:
                    # An erasure changes the length of the lines, but not their number.
                    deque(islice(_whole_lines(file), start.line), maxlen=0)
                    yield from self._read_file(kept.path, file, start._replace(offset=file.tell()))
            except READ_ERRORS:
                message = "this copy of stored events cannot be read to its end"
                yield Spooled(Problem(DAMAGED, str(kept.path), message), str(start))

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
        return [self._folder / name for name in sorted(filter(_SEALED_NAME.fullmatch, names))]

    def _identities(self) -> list[str]:
        return [identity for _, _, identity in self._files()]

    def _files(self) -> Iterator[tuple[Path, BinaryIO, str]]:
        """Yield the path, open file and identity of each spool file that has a whole line, oldest first."""
        for path in [*self._sealed(), self._folder / layout.CURRENT]:
            with suppress(FileNotFoundError, NotADirectoryError), path.open("rb") as file:
                first = file.readline(MAX_LINE_BYTES)
                if first.endswith(b"\n") or len(first) == MAX_LINE_BYTES:
                    inode = os.fstat(file.fileno()).st_ino
                    yield path, file, blake2b(b"%d %b" % (inode, first), digest_size=8).hexdigest()

    def _unread(self, cursor: Cursor) -> Iterator[tuple[Path, BinaryIO, Cursor]]:
        """Yield the cursor's file and all later ones. If that file is gone, every remaining file is later."""
        is_reached = cursor.file not in self._identities()
        for path, file, identity in self._files():
            if identity == cursor.file and cursor.offset <= _size(file):
                yield path, file, cursor
            elif is_reached or identity == cursor.file:
                yield path, file, Cursor(identity, 0, 0, cursor.losses)
            is_reached = is_reached or identity == cursor.file

    def _read_spool(self, cursor: Cursor) -> Iterator[Spooled]:
        total, why = losses(self._folder.parent)
        if total and total != cursor.losses:
            # A lower total means that the count began again.
            new = total - cursor.losses if total > cursor.losses else total
            cursor = cursor._replace(losses=total)
            place = f"{self._folder.parent / layout.LOSSES} (total {total})"
            message = f"the hooks could not spool {new} event{'s' * (new != 1)}: {why}"
            yield Spooled(Problem(LOST, place, message, new), str(cursor))
        for path, file, start in self._unread(cursor):
            yield from self._read_file(path, file, start)

    def _read_file(self, path: Path, file: BinaryIO | gzip.GzipFile, start: Cursor) -> Iterator[Spooled]:
        file.seek(start.offset)
        for number, line in enumerate(_whole_lines(file), start.line + 1):
            if line.strip():
                result = self._parse(line, f"{path}:{number} (file {start.file})")
                yield Spooled(result, str(start._replace(offset=file.tell(), line=number)))

    def _parse(self, line: bytes, place: str) -> Event | Problem:
        try:
            spooled = json.loads(line, parse_constant=_refuse_constant)
            if type(spooled["v"]) is int and spooled["v"] > VERSION:
                raise PbslifeError(
                    f"{place}: spool format {spooled['v']} is newer than this collector's, {VERSION}. "
                    "Upgrade pbslife and restart the collector; nothing is lost meanwhile."
                )
            return spooled_event(spooled, self._cluster)
        except (ValueError, KeyError, TypeError, RecursionError):
            return Problem(DAMAGED, place, "not an event as the hooks write them, and skipped", 1)


def losses(folder: Path) -> tuple[int, str]:
    """Return how many events the hooks have failed to spool in all, and the latest reason."""
    try:
        return parse_losses((folder / layout.LOSSES).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return 0, ""


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _whole_lines(file: BinaryIO | gzip.GzipFile) -> Iterator[bytes]:
    """Yield the lines that have their newline. A line over the limit is cut to its start."""
    while line := file.readline(MAX_LINE_BYTES):
        end = line
        while len(end) == MAX_LINE_BYTES and not end.endswith(b"\n"):
            end = file.readline(MAX_LINE_BYTES)
        if not end.endswith(b"\n"):
            return
        yield line


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


def spooled_event(spooled: Json, cluster: str) -> Event:
    name, time, day, size = spooled["event"], spooled["time"], spooled["day"], spooled["size"]
    is_placed = type(day) is type(size) is int and 19700101 <= day <= 26000101 and 0 <= size <= LARGEST_SIZE
    if (
        spooled["v"] not in range(1, VERSION + 1)
        or not is_placed
        or not 0 <= time < LAST_EPOCH
        or not isinstance(name, str)
    ):
        raise ValueError
    details = {**spooled.get("details", {})}
    attributes = _texts(spooled.get("attributes", {}))
    if spooled.get("refusal"):
        kind = HOOKED_EVENTS[name].subject.refused_type
        details |= {"reason": str(spooled["refusal"]), "request": HOOKED_EVENTS[name].event_type}
    elif name == "resv_end" and _ends_earlier_occurrence(attributes, time):
        kind = types.RESERVATION_ENDED
    else:
        is_named = is_site_type(name) or name in _NAMED_TYPES
        kind = name if is_named else HOOKED_EVENTS[name].event_type
    subject, requestor, host = map(_label, map(spooled.get, ("subject", "requestor", "requestor_host")))
    event = hook_event(
        cluster=cluster,
        type=kind,
        subject=subject,
        time=time,
        position=hook_position(day, size),
        data=HookData(requestor, host, attributes, _texts(spooled.get("previous", {})), details),
        unique=b"spool " + bytes.fromhex(spooled["id"]),
    )
    if "stamp" in spooled:
        # A line of the server's log keeps its id in whatever time zone it is read.
        event = event._replace(id=event_id(int(spooled["stamp"]), cluster, bytes.fromhex(spooled["id"])))
    return event._replace(live=True)


def _texts(found: object) -> Mapping[str, str]:
    if not isinstance(found, dict):
        raise TypeError
    # Joining and encoding raise for anything but valid Unicode text, which no database would accept.
    if b"\0" in "".join(found.values()).encode():
        raise ValueError
    return found


def _label(found: object) -> str | None:
    if found is None or (isinstance(found, str) and found.isprintable() and len(found) <= _MAX_TEXT):
        return found
    raise ValueError


def _ends_earlier_occurrence(attributes: Mapping[str, str], time: float) -> bool:
    """Whether a standing reservation's occurrence, other than its last, has ended. PBS writes no record of
    that. The hook also fires on deletion, but then the occurrence's end has not come yet."""
    index, count, end = (integer(attributes.get(f"reserve_{name}")) for name in ("index", "count", "end"))
    return index is not None and count is not None and end is not None and index < count and time >= end
