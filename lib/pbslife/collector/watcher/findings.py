"""A difference between the server and the history, and how it becomes an event.

Findings are appended to the hooks' spool. So the collector stores, charges and delivers them like any other
event, and after a restore they come back with the same ids.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pbslife.hook import layout, spool
from pbslife.server.pbs_server import PbsServer


class Finding(NamedTuple):
    type: str
    subject: str
    attributes: Mapping[str, str]
    """What the server shows, by PBS's names. Ids are used again, so `ctime` tells which job is meant."""
    details: Mapping[str, Any] = {}
    lacks_record: bool = False
    """Whether PBS normally logs such a change, so that a record must have been lost."""
    requestor: str | None = None
    time: int | None = None
    """When it happened, if the server tells. Otherwise it is dated by the survey."""
    is_first_of_second: bool = False
    """Whether it came before any record with the same time."""


class LogMark(NamedTuple):
    """How long one of PBS's daily logs was at some moment."""

    day: int
    size: int


def log_mark(folder: Path, day: int) -> LogMark:
    path = folder / str(day)
    return LogMark(day, path.stat().st_size if path.exists() else 0)


def make_spool(server: PbsServer) -> None:
    """A server without the hooks has none yet. On any other, it went with whatever they had left in it."""
    if not server.spool.exists():
        server.spool.mkdir(mode=0o700, exist_ok=True)
        if (server.folder / layout.LOSSES).exists():
            spool.count_loss(str(server.folder), "a missing spool folder, which may have held any number")


def spool_findings(server: PbsServer, findings: Iterable[Finding], time: int, accounting: LogMark) -> None:
    """`time` and `accounting` are from before the server was asked."""
    make_spool(server)
    for finding in findings:
        record = {
            "v": spool.version_for(finding.type),
            "id": os.urandom(10).hex(),
            "event": finding.type,
            "time": min(finding.time or time, time),
            "day": accounting.day,
            "size": 0 if finding.is_first_of_second else accounting.size,
            "subject": finding.subject,
            "attributes": dict(finding.attributes),
            "details": dict(finding.details),
        }
        record |= {"requestor": finding.requestor} if finding.requestor else {}
        spool.append(str(server.folder), spool.line_of(record))
