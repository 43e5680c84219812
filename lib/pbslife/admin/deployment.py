"""What the last `pbslife deploy` chose and found, by which `doctor` judges what has happened since."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from pbslife.bank import clusters
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.events.model import Problem
from pbslife.hook import layout
from pbslife.hook.hooked_events import ALL_EVENTS
from pbslife.server.pbs_server import PbsServer
from pbslife.sources.server_log import server_logs
from pbslife.sources.spool import losses
from pbslife.store.clusters import problems_since
from pbslife.store.database import Store

FILE = "deployment.json"
RECENT_SECONDS = 86400
"""A loss counts as wrong for this long, unless a deploy says that it has been dealt with."""


class Deployment(NamedTuple):
    events: tuple[str, ...]
    time: int
    log_name: str
    log_bytes: int
    """The name and the size of the newest server log."""
    lost_events: int
    known_problems: tuple[int, ...] = ()
    """The `problem_key` of each recent problem. Their times would not do, since the clock can be set."""


def last_deployment(folder: Path) -> Deployment | None:
    """None after an install by hand, or if the file is damaged: the next deploy writes it again."""
    try:
        saved = Deployment(**json.loads((folder / FILE).read_bytes()))
        return Deployment(
            events=tuple(event for event in ALL_EVENTS if event in saved.events),
            time=int(saved.time),
            log_name=str(saved.log_name),
            log_bytes=int(saved.log_bytes),
            lost_events=int(saved.lost_events),
            known_problems=tuple(map(int, saved.known_problems)),
        )
    except (FileNotFoundError, ValueError, TypeError):
        return None


def problem_key(problem: Problem) -> int:
    return crc32(f"{problem.kind} {problem.place}".encode(errors="replace"))


def new_deployment(server: PbsServer, config: Config, events: tuple[str, ...], now: int) -> bytes:
    """The content of FILE for a deploy that is made now."""
    logs, problems = server_logs(server.home), []
    # Hooks are usually deployed before there is a store.
    with suppress(PbslifeError), Store(config.store_location) as store, store.read() as connection:
        problems = problems_since(connection, config.cluster or server.cluster, now - RECENT_SECONDS)
    deployment = Deployment(
        events=events,
        time=now,
        log_name=logs[-1].name if logs else "",
        log_bytes=logs[-1].stat().st_size if logs else 0,
        lost_events=losses(server.folder)[0],
        known_problems=tuple(map(problem_key, problems)),
    )
    return json.dumps(deployment._asdict()).encode() + b"\n"


def bank_is_on(server: PbsServer, config: Config) -> bool:
    """True if the store says so, or the files do through which the collector tells the hooks."""
    if any((server.folder / marker).exists() for marker in (layout.ENFORCING, layout.CHARGING)):
        return True
    with suppress(PbslifeError), Store(config.store_location) as store, store.read() as connection:
        return clusters.settings(connection, config.cluster or server.cluster).mode != "off"
    return False
