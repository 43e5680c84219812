"""Tells which collectors are running. Their lock files are on other hosts, so only their writes show it."""

import time
from collections.abc import Callable, Mapping

from sqlalchemy import Connection, select

from pbslife.store.tables.events import clusters

HEARTBEAT_SECONDS = 3
"""On an idle cluster, `pbslife wait` needs two of these before it can answer."""
HEARTBEAT_WAIT_SECONDS = 25
"""The collectors of earlier releases write only every 20 s."""


def heartbeats(connection: Connection) -> dict[str, int]:
    """When each cluster's collector last wrote. It works on every schema."""
    rows = connection.execute(select(clusters.c.name, clusters.c.seen_at))
    return {name: seen_at for name, seen_at in rows if seen_at}


def running_collector(read: Callable[[], Mapping[str, int]]) -> str | None:
    """Wait one heartbeat, and name a cluster whose collector wrote. If none wrote lately, do not wait."""
    before = read()
    recent = [name for name, at in before.items() if abs(time.time() - at) < 2 * HEARTBEAT_WAIT_SECONDS]
    deadline = time.monotonic() + HEARTBEAT_WAIT_SECONDS
    while recent and time.monotonic() < deadline:
        time.sleep(0.2)
        after = read()
        if not after:
            break
        if running := [name for name in recent if after.get(name) != before[name]]:
            return running[0]
    return None
