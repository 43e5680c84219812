"""How far a cluster's collector has read each accounting file."""

import time
from collections.abc import Callable, Mapping

from sqlalchemy import Connection, select

from pbslife.events.model import hook_position, position_day
from pbslife.store.clusters import cluster_status
from pbslife.store.database import batches, insert_rows
from pbslife.store.tables.events import log_files


def bytes_read(connection: Connection, cluster: str) -> dict[int, int]:
    """By each file's day, as yyyymmdd."""
    query = select(log_files.c.day, log_files.c.bytes_read).where(log_files.c.cluster == cluster)
    return {row.day: row.bytes_read for row in connection.execute(query)}


def save_bytes_read(connection: Connection, cluster: str, changed: Mapping[int, int]) -> None:
    for days in batches(changed):
        connection.execute(log_files.delete().filter_by(cluster=cluster).where(log_files.c.day.in_(days)))
    insert_rows(connection, log_files, [(cluster, day, count) for day, count in changed.items()])


def awaits_collector(connection: Connection, cluster: str) -> Callable[[int], bool]:
    """Gives a test of whether the cluster's collector is still to read the record at a position."""
    status = cluster_status(connection, cluster)
    if status.log_cursor is None:
        return lambda _: False
    last_day, last_count = map(int, status.log_cursor.split(":"))
    if not last_day and status.seen_at:
        # The server had no log yet, so older records can only be in an archive. Two days allow for any zone.
        last_day = int(time.strftime("%Y%m%d", time.gmtime(status.seen_at - 2 * 86400)))
    read = {last_day: last_count} | bytes_read(connection, cluster)

    def is_awaited(position: int) -> bool:
        day = position_day(position)
        return position > hook_position(day, read[day]) if day in read else day > last_day

    return is_awaited
