"""What the watcher remembers between its runs. It describes the server, so a restore leaves it alone."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pbslife.collector.watcher.findings import LogMark

FILE = "watch.json"


class LastSeen(NamedTuple):
    """When a job or reservation was last seen on its nodes."""

    time: int
    walltime: str = ""
    """The walltime that the job had used by then. Unlike `time`, it stays right when the clock is reset."""


class Watch(NamedTuple):
    since: int
    """When this server was first watched. The records of older jobs may be in logs that were never read."""
    surveyed_at: int | None = None
    sightings: Mapping[str, LastSeen] = {}
    server_log: Sequence[LogMark] = ()
    """How long the server's log was before each of the last two surveys."""


def read_watch(folder: Path) -> Watch | None:
    """None if there has been no survey, or a power cut has damaged the file."""
    try:
        saved = dict(json.loads((folder / FILE).read_bytes()))
        times, walltimes = saved.pop("last_seen", {}), saved.pop("walltimes", {})
        saved["sightings"] = {key: LastSeen(time, walltimes.get(key, "")) for key, time in times.items()}
        saved["server_log"] = [LogMark(*mark) for mark in saved.get("server_log", ())]
        return Watch(**saved)
    except (FileNotFoundError, ValueError, TypeError):
        return None


def write_watch(folder: Path, watch: Watch) -> None:
    saved = {"since": watch.since, "surveyed_at": watch.surveyed_at, "server_log": watch.server_log}
    times = {key: one.time for key, one in watch.sightings.items()}
    walltimes = {key: one.walltime for key, one in watch.sightings.items() if one.walltime}
    draft = folder / f"{FILE}.new"
    draft.write_text(json.dumps(saved | {"last_seen": times, "walltimes": walltimes}))
    draft.replace(folder / FILE)
