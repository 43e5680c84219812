"""Turns lines of the server's log into lines of the spool, for the collector and an import alike.

An event's id comes from its line's text, and from how often that text came before in the same second. So it
is the same in any copy of the log.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import blake2b

from pbslife.events.model import Json
from pbslife.events.values import LAST_EPOCH
from pbslife.hook import spool
from pbslife.sources.hold_lines import HOLDS
from pbslife.sources.line_readers import Change, LineReader
from pbslife.sources.node_lines import NODES
from pbslife.sources.server_log import LogLine

_DAY = 86400

READERS: tuple[LineReader, ...] = (HOLDS, NODES)
MARKER = re.compile(b"|".join(reader.marker for reader in READERS))


class LogChanges:
    """Give it one server's lines in order, from the start of a second."""

    def __init__(self) -> None:
        self._readers = [(reader.start(), _Identities()) for reader in READERS]

    def records(self, lines: Sequence[LogLine]) -> Iterator[Json]:
        """Each still lacks `day` and `size`, its place in the accounting log."""
        for read, identities in self._readers:
            for change in filter(_can_be_stored, read(lines)):
                yield {
                    "v": spool.version_for(change.type),
                    "id": identities.of(change.line),
                    "event": change.type,
                    "time": change.line.time,
                    "stamp": change.line.stamp,
                    "subject": change.subject,
                    "requestor": change.requestor,
                    "requestor_host": change.requestor_host,
                    "details": dict(change.details),
                }


class _Identities:
    def __init__(self) -> None:
        self._stamp = 0
        self._seen: Counter[tuple[str, str]] = Counter()

    def of(self, line: LogLine) -> str:
        if line.stamp != self._stamp:
            self._stamp, self._seen = line.stamp, Counter()
        self._seen[line.name, line.message] += 1
        text = f"{line.name};{line.message};{self._seen[line.name, line.message]}"
        return blake2b(text.encode(), digest_size=10).hexdigest()


def _can_be_stored(change: Change) -> bool:
    labels = (change.subject, change.requestor or "", change.requestor_host or "")
    return _DAY < change.line.time < LAST_EPOCH - _DAY and all(label.isprintable() for label in labels)
