"""Where a collector begins in the accounting files, when the store has no position for each of them."""

from datetime import datetime, tzinfo

from sqlalchemy import Connection, select

from pbslife.events.model import Event, hook_position, position_day
from pbslife.server.pbs_server import PbsServer
from pbslife.sources.follower import log_sizes
from pbslife.sources.spool import SpoolReader
from pbslife.store.clusters import ClusterStatus
from pbslife.store.tables.events import events


def log_start(
    connection: Connection, server: PbsServer, status: ClusterStatus, zone: tzinfo, now: int
) -> tuple[int, dict[int, int]]:
    """The day of the first file to read, or 0, and how many bytes of each file to pass over."""
    sizes = log_sizes(server.accounting)
    today = day_of(now, zone)
    newest = max((day for day in sizes if day <= today), default=0)
    day, offset = map(int, (status.log_cursor or "0:0").split(":"))
    if status.log_cursor is None:
        # A first start reads from the day that the hooks first ran. Older logs are imported.
        first = min(first_hooks_day(server, status.name) or newest, newest)
        day = min((day for day in sizes if first <= day <= newest), default=0)
    elif day > today:
        # A store of schema 0001 has only one position, and a file with a future date has moved it too far.
        day, offset = last_collected_day(connection, status.name, today) or newest, 0
    passed = {earlier: size for earlier, size in sizes.items() if earlier < day}
    return day, passed | ({day: offset} if day else {})


def day_of(time: int, zone: tzinfo) -> int:
    """PBS names its daily logs in its own zone, which is the configured one and may not be this machine's."""
    return int(datetime.fromtimestamp(time, zone).strftime("%Y%m%d"))


def first_hooks_day(server: PbsServer, cluster: str) -> int | None:
    readings = SpoolReader(server.spool, cluster, None).read(100)
    return next((position_day(event.position) for event, _ in readings if isinstance(event, Event)), None)


def last_collected_day(connection: Connection, cluster: str, today: int) -> int | None:
    records = select(events.c.position).filter_by(cluster=cluster, live=True)
    until_today = records.where(events.c.record.is_not(None), events.c.position < hook_position(today + 1, 0))
    position = connection.scalar(until_today.order_by(events.c.seq.desc()).limit(1))
    return None if position is None else position_day(position)
