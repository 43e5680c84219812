"""The times that the store was pruned."""

from typing import NamedTuple

from sqlalchemy import Connection, func, inspect, or_, select

from pbslife.store.database import select_fields
from pbslife.store.tables.events import events
from pbslife.store.tables.pruning import prunings


class Pruning(NamedTuple):
    number: int
    cluster: str | None
    """None if the store knew of no cluster, and so all its events were meant."""
    before: int
    archive: str
    events: int
    """How many it has removed."""
    last_seq: int
    """The highest number that had been used. That event may be gone, but its number is never used again."""
    first_seq: int
    first_id: bytes
    """With `first_seq`, the store's `first_event`."""


def all_prunings(connection: Connection) -> list[Pruning]:
    """A restore also asks this of the replaced store, which may have an older schema."""
    if not inspect(connection).has_table(prunings.name):
        return []
    rows = connection.execute(select_fields(prunings, Pruning).order_by(prunings.c.number))
    return list(map(Pruning._make, rows))


def first_event(connection: Connection) -> tuple[int, bytes] | None:
    """The number and id of the first event that the store ever had. Its backups have the same."""
    if earlier := all_prunings(connection):
        return earlier[0].first_seq, earlier[0].first_id
    row = connection.execute(select(events.c.seq, events.c.id).order_by(events.c.seq).limit(1)).first()
    return (row.seq, row.id) if row else None


def pruned_before(connection: Connection, cluster: str | None) -> int | None:
    """The time before which this cluster, or with None any, may lack events and jobs."""
    query = select(func.max(prunings.c.before))
    if cluster is not None:
        query = query.where(or_(prunings.c.cluster.is_(None), prunings.c.cluster == cluster))
    before: int | None = connection.scalar(query)
    return before
