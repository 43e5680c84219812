"""What the store knows of each cluster and its collector, and of input that gave no event."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.events.model import Problem
from pbslife.store.tables.events import clusters, problems

GIVEN_UP = ""
"""The spool's cursor of a cluster that was retired before its collector had read anything."""


class ClusterStatus(NamedTuple):
    name: str
    server: str | None = None
    """The server's short name, as in its job ids."""
    timezone: str | None = None
    spool_cursor: str | None = None
    log_cursor: str | None = None
    seen_at: int | None = None
    """When its collector last wrote, which a running one does at least every 30 s."""
    caught_up_at: int | None = None
    """When its collector had last stored all there was."""


def all_clusters(connection: Connection) -> list[ClusterStatus]:
    return [
        ClusterStatus._make(row) for row in connection.execute(select(clusters).order_by(clusters.c.name))
    ]


def cluster_status(connection: Connection, name: str) -> ClusterStatus:
    row = connection.execute(select(clusters).where(clusters.c.name == name)).first()
    return ClusterStatus._make(row) if row else ClusterStatus(name)


def save_cluster(connection: Connection, status: ClusterStatus) -> None:
    values = status._asdict()
    if not connection.execute(
        clusters.update().where(clusters.c.name == status.name).values(values)
    ).rowcount:
        connection.execute(clusters.insert().values(values))


def save_problems(connection: Connection, cluster: str, found: Iterable[Problem], now: int) -> None:
    for problem in found:
        key = {"cluster": cluster, "kind": problem.kind, "place": problem.place}
        if not connection.execute(select(problems.c.kind).filter_by(**key)).first():
            connection.execute(problems.insert().values(**problem._asdict(), cluster=cluster, found_at=now))


def problems_since(connection: Connection, cluster: str, since: int = 0) -> list[Problem]:
    """What the cluster's collector could not read, or knows to be lost, oldest first."""
    query = (
        select(problems.c.kind, problems.c.place, problems.c.message, problems.c.lost_events)
        .where(problems.c.cluster == cluster, problems.c.found_at >= since)
        .order_by(problems.c.found_at, problems.c.place)
    )
    return [Problem._make(row) for row in connection.execute(query)]
