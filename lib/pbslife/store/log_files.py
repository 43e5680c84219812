"""How far a cluster's collector has read each accounting file."""

from collections.abc import Mapping

from sqlalchemy import Connection, select

from pbslife.store.database import batches, insert_rows
from pbslife.store.tables.events import log_files


def bytes_read(connection: Connection, cluster: str) -> dict[int, int]:
    """The bytes read of each file, by the file's day as yyyymmdd."""
    query = select(log_files.c.day, log_files.c.bytes_read).where(log_files.c.cluster == cluster)
    return {row.day: row.bytes_read for row in connection.execute(query)}


def save_bytes_read(connection: Connection, cluster: str, changed: Mapping[int, int]) -> None:
    for days in batches(changed):
        connection.execute(log_files.delete().filter_by(cluster=cluster).where(log_files.c.day.in_(days)))
    rows = [(cluster, day, count) for day, count in changed.items()]
    insert_rows(connection, log_files.c["cluster", "day", "bytes_read"], rows)
