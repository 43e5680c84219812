"""Tells which records an import must leave to a collector.

Only the collector has the hooks' events, which say who asked for what, and only what it stores goes to
subscribers and settles the gate's tally. A record that an import stored first would miss all of that.
"""

from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Connection

from pbslife.events.model import Event, position_day
from pbslife.pbs_server import PbsServer
from pbslife.sources.follower import cursor_position, log_sizes
from pbslife.store import log_files
from pbslife.store.clusters import ClusterStatus


def uncollected(
    connection: Connection, statuses: list[ClusterStatus], events: list[Event], server: PbsServer | None
) -> list[Event]:
    """Those of `events` that a collector will still read. `server` is this machine's, if it has one."""
    tests = {
        status.name: _will_be_read(connection, status, status.log_cursor, server)
        for status in statuses
        if status.log_cursor and status.seen_at is not None  # Else it has no collector, or is retired.
    }
    if not tests:
        return []
    return [event for event in events if event.cluster in tests and tests[event.cluster](event.position)]


def _will_be_read(
    connection: Connection, status: ClusterStatus, cursor: str, server: PbsServer | None
) -> Callable[[int], bool]:
    is_awaited = log_files.awaits_collector(connection, status.name)
    sizes = None
    if server and server.cluster == status.server:
        with suppress(PermissionError, FileNotFoundError):
            sizes = log_sizes(server.accounting)
    if sizes is None:
        # With no view of the server's files, one is known to be gone only once the collector has passed it.
        last_day = position_day(cursor_position(cursor))
        return lambda position: is_awaited(position) and position_day(position) >= last_day

    read = log_files.bytes_read(connection, status.name)
    unfinished = {day for day, size in sizes.items() if size != read.get(day, 0)}
    # A clock that was set back can begin a file that is older than the one read last.
    unopened = unfinished - read.keys() if read else set()
    return lambda position: (
        (day := position_day(position)) in unopened or (day in unfinished and is_awaited(position))
    )
