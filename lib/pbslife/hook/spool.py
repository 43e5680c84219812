"""Appends events to the spool, one JSON line each, and counts those that it could not append.

A hook takes no lock, never waits for the collector, and keeps no file open between events. The collector
renames the current file before it removes it, so a line is safe once it is in a file that still has that
name. If the file was renamed meanwhile, the line is written again; the store keeps one event for each id.
"""

import os
from _json import encode_basestring_ascii, make_encoder

from pbslife.hook import faults, layout

VERSION = 2
"""The newest version of a line. Version 2 adds the events of watched hooks, holds, waits and nodes."""
MAX_LINE_BYTES = 1 << 20
LOSSES_BYTES = 256
"""The losses file is this long from the start and overwritten in place, which needs no free space."""

_ATTEMPTS = 5
_SINCE_VERSION_2 = ("pbs.hook.", "pbs.node.", "pbs.job.held", "pbs.job.released", "pbs.job.waiting")
_unsaved_losses: "dict[str, int]" = {}


def _refuse(value: object) -> None:
    raise TypeError(f"an event cannot hold a {type(value).__name__}; give its str() instead")


# This is the json module's own encoder. Importing json would cost 3 ms after each restart of PBS's Python.
_encode = make_encoder(None, _refuse, encode_basestring_ascii, None, ":", ",", False, False, False)


def version_for(event: str) -> int:
    """The lowest version that can hold the event, so that an older collector goes on while it can."""
    return 2 if event.startswith(_SINCE_VERSION_2) else 1


def line_of(fields: "dict[str, object]") -> bytes:
    return "".join(_encode(fields, 0)).encode("ascii") + b"\n"


def append(folder: str, line: bytes) -> None:
    path = f"{folder}/{layout.SPOOL}/{layout.CURRENT}"
    for _ in range(_ATTEMPTS):
        descriptor = _open(folder, path)
        try:
            if _write(descriptor, path, line):
                break
        finally:
            os.close(descriptor)
    else:
        raise OSError(f"{path} was renamed during each of {_ATTEMPTS} attempts to append to it")
    if folder in _unsaved_losses:
        count_loss(folder, "the losses file could not be written either", 0)


def count_loss(folder: str, why: str, number: int = 1) -> None:
    """Add to the count of lost events on disk. If that fails too, the next call or append adds them."""
    number += _unsaved_losses.pop(folder, 0)
    try:
        descriptor = os.open(f"{folder}/{layout.LOSSES}", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            total = parse_losses(os.pread(descriptor, LOSSES_BYTES, 0))[0] + number
            os.pwrite(descriptor, losses_text(total, why), 0)
        finally:
            os.close(descriptor)
    except OSError:
        _unsaved_losses[folder] = number


def losses_text(total: int, why: str) -> bytes:
    return f"{total} {faults.printable(why)}"[: LOSSES_BYTES - 1].ljust(LOSSES_BYTES - 1).encode() + b"\n"


def parse_losses(content: bytes) -> "tuple[int, str]":
    """How many events have been lost in all, and why the last one was."""
    total, _, why = content.partition(b" ")
    return int(total) if total.isdigit() else 0, why.decode("ascii", "replace").strip()


def _open(folder: str, path: str) -> int:
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
    try:
        return os.open(path, flags, 0o600)
    except FileNotFoundError as error:
        was_deployed = os.path.exists(f"{folder}/{layout.LOSSES}")
        os.makedirs(folder, 0o700, exist_ok=True)
        os.makedirs(f"{folder}/{layout.SPOOL}", 0o700, exist_ok=True)
        if was_deployed:
            faults.report("the spool's folder was missing, with any events in it, and was made again", error)
        return os.open(path, flags, 0o600)


def _write(descriptor: int, path: str, line: bytes) -> bool:
    """Append the line, and tell whether the file is still the current one."""
    status = os.fstat(descriptor)
    if status.st_size and os.pread(descriptor, 1, status.st_size - 1) != b"\n":
        # A full disk or a crash cut the last line short. End it, or this line would be unreadable too.
        line = b"\n" + line
    written = os.write(descriptor, line)
    if written < len(line):
        # Writing the rest either succeeds, or raises an error that gives the reason, such as a full disk.
        os.write(descriptor, line[written:])
    try:
        return os.stat(path).st_ino == status.st_ino
    except FileNotFoundError:
        return False
