"""Copies from a replaced store the events of the hooks and the watcher that are no longer in the spool.

The spool keeps a file for at most two weeks after it is read, and a backup can be older.
"""

from pathlib import Path

from sqlalchemy import Connection

from pbslife.collector.ingest import ingest
from pbslife.config import Config
from pbslife.events.model import Event
from pbslife.events.types import ACCOUNT_PREFIX
from pbslife.history.nodes import for_each_vnode
from pbslife.sources.spool import Cursor, SpoolReader
from pbslife.store.clusters import cluster_status, save_cluster
from pbslife.store.database import batches, select_fields
from pbslife.store.tables.events import events


def carry_unspooled(
    replaced: Connection, restored: Connection, config: Config, spool: Path, cluster: str, after: int
) -> None:
    """`after` is the backup's last sequence number. `restored` must already skip the numbers used since."""
    status = cluster_status(restored, cluster)
    reader = SpoolReader(spool, cluster, status.spool_cursor)
    if reader.is_place_gone:
        cursor = Cursor(losses=Cursor.parse(status.spool_cursor).losses)
        save_cluster(restored, status._replace(spool_cursor=str(cursor)))
    spooled: set[bytes] = set()
    while readings := reader.read(1000):
        read = [event for event, _ in readings if isinstance(event, Event)]
        spooled.update(event.id for event in for_each_vnode(replaced, read))
    query = (
        select_fields(events, Event)
        .filter_by(cluster=cluster, live=True, record=None)
        # The bank makes its accounts' events again.
        .where(events.c.seq > after, ~events.c.type.startswith(ACCOUNT_PREFIX))
        .order_by(events.c.seq)
        .execution_options(yield_per=1000)
    )
    for batch in batches(Event._make(row) for row in replaced.execute(query) if row.id not in spooled):
        ingest(restored, config, batch, min(event.time for event in batch))
