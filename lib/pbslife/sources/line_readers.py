"""What a reader of one kind of line in the server's log is given, and gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pbslife.sources.server_log import LogLine


class Change(NamedTuple):
    """What a line says has happened."""

    line: LogLine
    """It gives the event its time and its id."""
    type: str
    subject: str
    requestor: str | None = None
    requestor_host: str | None = None
    details: Mapping[str, Any] = {}


Read = Callable[[Sequence[LogLine]], Iterable[Change]]
"""It gets the next lines of every marker, in order. Users' text reaches the log, so it must be strict."""


class LineReader(NamedTuple):
    marker: bytes
    """A pattern that is quick to search for, and that all of its lines have."""
    start: Callable[[], Read]
    """Called once for each log, so that a reader can remember the lines before."""
    log_class: int
    """The bit of the server's `log_events` without which PBS does not write these lines."""
    tells: str
    """What is missed without them, for `pbslife doctor`."""
