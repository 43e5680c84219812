"""Reads a whole log of the server, for an import."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import tzinfo
from itertools import islice
from pathlib import Path

from pbslife.errors import PbslifeError
from pbslife.events.model import Event
from pbslife.sources import lines
from pbslife.sources.log_changes import MARKER, LogChanges
from pbslife.sources.server_log import marked_lines
from pbslife.sources.spool import LARGEST_SIZE, spooled_event

_FIRST_LINE = re.compile(
    rb"(?P<day>\d\d/\d\d)/(?P<year>\d{4}) (?P<time>[\d:.]+);\w{4};Server@(?P<host>[\w-]*)"
)
_SERVER_IN_ID = re.compile(rb";Job;\d+(?:\[\d*\])?\.([\w-]+)")
_LINES_AT_ONCE = 10_000


def is_server_log(first_line: bytes) -> bool:
    return bool(_FIRST_LINE.match(first_line))


def start_of_server_log(path: Path) -> tuple[bytes, ...]:
    """Its first stamp, in a form that sorts. Empty for any other file, and for a pipe, which is read once."""
    if path.is_file():
        with suppress(PbslifeError, *lines.READ_ERRORS), path.open("rb") as raw:
            if first := _FIRST_LINE.match(next(lines.pieces(lines.decompressed(raw, path)), b"")):
                return first.group("year", "day", "time")
    return ()


def read_server_log(
    pieces: Iterator[bytes], cluster_of: Callable[[Sequence[str]], str], zone: tzinfo
) -> Iterator[Event]:
    """`cluster_of` gets the names that the server may go by, the likeliest first."""
    changes, cluster = LogChanges(), None
    while chunk := b"".join(islice(pieces, _LINES_AT_ONCE)):
        cluster = cluster or cluster_of(_server_names(chunk))
        whole = chunk[: chunk.rfind(b"\n") + 1]  # PBS may still be writing the last line.
        for record in changes.records(list(marked_lines(whole, MARKER, zone))):
            # Nothing tells how long the accounting file was, so the event follows the records of its second.
            place = {"day": int(time.strftime("%Y%m%d", time.gmtime(record["stamp"]))), "size": LARGEST_SIZE}
            yield spooled_event(record | place, cluster)._replace(live=False)


def _server_names(start: bytes) -> list[str]:
    in_ids = [name for name, _ in Counter(_SERVER_IN_ID.findall(start)).most_common(1)]
    first = _FIRST_LINE.match(start)
    return [name.decode() for name in (*in_ids, first and first["host"]) if name]
