"""The times that the store was pruned."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, func, or_, select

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
    logged_from: int | None
    logged_until: int | None
    """The times of the cluster's first and last event before it."""


def all_prunings(connection: Connection) -> list[Pruning]:
    rows = connection.execute(select_fields(prunings, Pruning).order_by(prunings.c.number))
    return list(map(Pruning._make, rows))


def first_event(connection: Connection) -> tuple[int, bytes] | None:
    """The number and id of the first event that the store ever had. Its backups have the same."""
    noted = select(prunings.c.first_seq, prunings.c.first_id).order_by(prunings.c.number)
    stored = select(events.c.seq, events.c.id).order_by(events.c.seq)
    row = connection.execute(noted.limit(1)).first() or connection.execute(stored.limit(1)).first()
    return (row[0], row[1]) if row else None


def logged_from(connection: Connection, clusters: Collection[str]) -> int | None:
    """The time of these clusters' first event, even if it has been pruned."""
    oldest = select(events.c.time).where(events.c.cluster.in_(clusters)).order_by(events.c.id).limit(1)
    pruned = select(func.min(prunings.c.logged_from)).where(prunings.c.cluster.in_(clusters))
    return min(filter(None, (connection.scalar(oldest), connection.scalar(pruned))), default=None)


def logged_until(connection: Connection, cluster: str) -> int:
    """The time of the cluster's last event, even if it has been pruned. 0 if it has none."""
    newest = select(events.c.time).where(events.c.cluster == cluster).order_by(events.c.id.desc()).limit(100)
    pruned = select(func.max(prunings.c.logged_until)).where(prunings.c.cluster == cluster)
    both = select(select(func.max(newest.subquery().c.time)).scalar_subquery(), pruned.scalar_subquery())
    return max(time or 0 for time in connection.execute(both).one())


def pruned_before(connection: Connection, cluster: str | None) -> int | None:
    """The time before which this cluster, or with None any, may lack events and jobs."""
    query = select(func.max(prunings.c.before))
    if cluster is not None:
        query = query.where(or_(prunings.c.cluster.is_(None), prunings.c.cluster == cluster))
    before: int | None = connection.scalar(query)
    return before
