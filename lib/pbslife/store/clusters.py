"""The status of each cluster and its collector, and the problems that the collector met in its input."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from pbslife.events.model import Problem
from pbslife.store.database import save_row, select_fields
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


_ALL = select_fields(clusters, ClusterStatus).order_by(clusters.c.name)
_NAMED = _ALL.where(clusters.c.name == bindparam("name"))


def all_clusters(connection: Connection) -> list[ClusterStatus]:
    return list(map(ClusterStatus._make, connection.execute(_ALL)))


def cluster_status(connection: Connection, name: str) -> ClusterStatus:
    row = connection.execute(_NAMED, {"name": name}).first()
    return ClusterStatus._make(row) if row else ClusterStatus(name=name)


def save_cluster(connection: Connection, status: ClusterStatus) -> None:
    save_row(connection, clusters, status)


def save_problems(connection: Connection, cluster: str, found: Iterable[Problem], now: int) -> None:
    for problem in found:
        key = {"cluster": cluster, "kind": problem.kind, "place": problem.place}
        if not connection.execute(select(problems.c.kind).filter_by(**key)).first():
            connection.execute(problems.insert().values(**problem._asdict(), cluster=cluster, found_at=now))


def problems_since(connection: Connection, cluster: str, since: int = 0) -> list[Problem]:
    """What the cluster's collector could not read, or knows to be lost, oldest first."""
    query = select_fields(problems, Problem).filter_by(cluster=cluster).where(problems.c.found_at >= since)
    return list(map(Problem._make, connection.execute(query.order_by(problems.c.found_at, problems.c.place))))
