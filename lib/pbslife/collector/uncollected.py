"""Tells which records an import must leave to a collector.

Only the collector has the hooks' events, which say who asked for what, and only what it stores goes to
subscribers and settles the gate's tally. A record that an import stored first would miss all of that.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, tzinfo

from sqlalchemy import Connection

from pbslife.collector.log_start import day_of, first_hooks_day, last_collected_day, log_start
from pbslife.collector.safeguard import has_mark
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.events.model import Event, hook_position, position_day
from pbslife.server.pbs_server import PbsServer
from pbslife.sources.follower import log_sizes
from pbslife.store import log_files
from pbslife.store.clusters import GIVEN_UP, ClusterStatus
from pbslife.store.database import rows_among
from pbslife.store.marks import stored_mark
from pbslife.store.tables.events import events as table

PositionTest = Callable[[int], bool]


class CollectorBehindError(PbslifeError):
    def __init__(self, cluster: str) -> None:
        super().__init__(f"the collector of {cluster} has yet to catch up. Import the archive once it has.")
        self.cluster = cluster


def uncollected(
    connection: Connection,
    config: Config,
    statuses: list[ClusterStatus],
    events: list[Event],
    server: PbsServer | None,
    now: int,
) -> list[Event]:
    """Those of `events` that a collector will still read. `server` is this machine's, if it has one."""
    tests = {one.name: test for one in statuses if (test := _test(connection, config, one, server, now))}
    by_name = {one.name: one for one in statuses}

    def is_left(event: Event) -> bool:
        status, is_archived = by_name[event.cluster], bool(event.seq)
        if is_archived and status.caught_up_at is None:
            # It may yet read any of them, or find that the spool no longer has them.
            raise CollectorBehindError(status.name)
        if event.record is not None or not status.seen_at:
            return tests[event.cluster](event.position)
        return not is_archived and event.time >= status.seen_at  # The collector follows the server's log too.

    left = [one for one in events if one.cluster in tests and is_left(one)]
    lines = [one.id for one in left if one.record is None]
    stored = {row.id for row in rows_among(connection, table.c.id, lines, table.c.id)}
    return [one for one in left if one.id not in stored]


def _test(
    connection: Connection, config: Config, status: ClusterStatus, server: PbsServer | None, now: int
) -> PositionTest | None:
    """Tells whether a collector will read a position. None if the cluster has none, or is retired."""
    is_collected = bool(status.log_cursor) and status.seen_at is not None
    if server and server.cluster == status.server:
        with suppress(PermissionError, FileNotFoundError):
            if is_collected or _awaits_start(connection, config, status, server):
                return _by_files(connection, config, status, server, now)
    if status.log_cursor and status.seen_at is not None:
        return _by_store(connection, config.zone, status.name, status.log_cursor, status.seen_at)
    return None


def _awaits_start(connection: Connection, config: Config, status: ClusterStatus, server: PbsServer) -> bool:
    """Whether the hooks have run, and their events wait for the first collector of this store."""
    is_own_cluster = status.name == (config.cluster or server.cluster)
    if status.log_cursor or status.spool_cursor == GIVEN_UP or not is_own_cluster:
        return False
    if has_mark(server.folder) and not stored_mark(connection, status.name).commits:
        return False  # The server's collector writes to another store.
    return first_hooks_day(server, status.name) is not None


def _by_files(
    connection: Connection, config: Config, status: ClusterStatus, server: PbsServer, now: int
) -> PositionTest:
    read = log_files.bytes_read(connection, status.name)
    read = read or log_start(connection, server, status, config.zone, now)[1]
    unfinished = {day for day, size in log_sizes(server.accounting).items() if size != read.get(day, 0)}
    return lambda position: position_day(position) in unfinished and _is_unread(position, read)


def _by_store(connection: Connection, zone: tzinfo, cluster: str, cursor: str, seen_at: int) -> PositionTest:
    """Without the server's files, it must assume that the collector will read all after its position."""
    last_day, count = map(int, cursor.split(":"))
    recorded, today = log_files.bytes_read(connection, cluster), day_of(seen_at, zone)
    read = {last_day: count} | recorded
    if not last_day:
        # The server had no log yet, so older records can only be in an archive. Two days allow for any zone.
        last_day = day_of(seen_at - 2 * 86400, UTC)
    elif last_day > today:
        # A file with a future date was read last. A collector of schema 0001 read nothing after such a file.
        last_day = today if recorded else last_collected_day(connection, cluster, today) or today
    return lambda position: position_day(position) >= last_day and _is_unread(position, read)


def _is_unread(position: int, read: dict[int, int]) -> bool:
    day = position_day(position)
    return day not in read or position > hook_position(day, read[day])
