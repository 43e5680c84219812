"""What the last `pbslife deploy` chose, and how things stood then. `doctor` judges what happened since."""

import json
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.events.model import Problem
from pbslife.hook.hooked_events import ALL_EVENTS
from pbslife.store.clusters import problems_since
from pbslife.store.database import Store

FILE = "deployment.json"
RECENT_SECONDS = 86400
"""For so long a loss counts as wrong, unless a deploy says that it has been dealt with."""


class Deployment(NamedTuple):
    events: tuple[str, ...]
    time: int
    log_name: str
    log_bytes: int
    """The newest server log and its size."""
    lost_events: int
    known_problems: tuple[int, ...] = ()
    """The `problem_key` of each that the collector had lately found. Times would not do: a clock can step."""


def last_deployment(folder: Path) -> Deployment | None:
    """None after an install by hand, or if the file is damaged: the next deploy writes it again."""
    try:
        events, time, log_name, log_bytes, lost, problems = Deployment(
            **json.loads((folder / FILE).read_bytes())
        )
        known = tuple(event for event in ALL_EVENTS if event in events)
        return Deployment(
            known, int(time), str(log_name), int(log_bytes), int(lost), tuple(map(int, problems))
        )
    except (FileNotFoundError, ValueError, TypeError):
        return None


def problem_key(problem: Problem) -> int:
    return crc32(f"{problem.kind} {problem.place}".encode(errors="replace"))


def recent_problem_keys(config: Config, cluster: str, now: int) -> tuple[int, ...]:
    try:
        with Store(config.store_location) as store, store.read() as connection:
            return tuple(map(problem_key, problems_since(connection, cluster, now - RECENT_SECONDS)))
    except PbslifeError:
        return ()  # Hooks are usually deployed before there is a store.


def server_logs(home: Path) -> list[Path]:
    """The server's daily logs, oldest first."""
    return sorted((home / "server_logs").glob("[0-9]" * 8))
