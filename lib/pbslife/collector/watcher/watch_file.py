"""What the watcher remembers between its runs. It is about the server, so it outlasts a restore."""

import json
from pathlib import Path
from typing import NamedTuple

from pbslife.collector.watcher.findings import LogMark

FILE = "watch.json"


class Watch(NamedTuple):
    since: int
    """When this server was first watched. The records of older jobs may be in logs that were never read."""
    surveyed_at: int | None = None
    last_seen: dict[str, int] = {}  # noqa: RUF012
    """When each running job and reservation was last seen on its nodes."""
    walltimes: dict[str, str] = {}  # noqa: RUF012
    """The used walltime that each of those jobs then had, which no step of the clock changes."""
    server_log: list[LogMark] = []  # noqa: RUF012
    """How long the server's log was before each of the last two surveys."""


def read_watch(folder: Path) -> Watch | None:
    """None if there has been no survey, or a power cut has damaged the file."""
    try:
        watch = Watch(**json.loads((folder / FILE).read_bytes()))
        return watch._replace(server_log=[LogMark(*mark) for mark in watch.server_log])
    except (FileNotFoundError, ValueError, TypeError):
        return None


def write_watch(folder: Path, watch: Watch) -> None:
    draft = folder / f"{FILE}.new"
    draft.write_text(json.dumps(watch._asdict()))
    draft.replace(folder / FILE)
