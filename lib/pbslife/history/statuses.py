"""What the server last showed of each live job. It changes too often for events, so it is overwritten."""

from collections.abc import Collection, Container, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.store.database import batches, insert_rows, rows_among
from pbslife.store.tables.history import job_statuses as table


class JobStatus(NamedTuple):
    cluster: str
    job_id: str
    job_ctime: int
    state: str | None
    """The rest is out of date once the history has the job in another state. None for an array."""
    comment: str | None
    estimated_start_at: int | None
    elapsed_so_far_seconds: int | None
    """Of the present run, as MoM last reported it. So are the next two."""
    cput_so_far_seconds: int | None
    memory_so_far_bytes: int | None


_COLUMNS = table.c[JobStatus._fields]


def changed(connection: Connection, shown: Collection[JobStatus]) -> list[JobStatus]:
    rows = rows_among(connection, table.c.job_id, [one.job_id for one in shown], *_COLUMNS)
    stored = set(map(JobStatus._make, rows))
    return [one for one in shown if one not in stored]


def departed(connection: Connection, cluster: str, present: Container[str]) -> list[str]:
    stored = connection.scalars(select(table.c.job_id).filter_by(cluster=cluster))
    return [job_id for job_id in stored if job_id not in present]


def save(connection: Connection, cluster: str, new: Collection[JobStatus], dropped: Iterable[str]) -> None:
    for ids in batches([*dropped, *(one.job_id for one in new)]):
        connection.execute(table.delete().filter_by(cluster=cluster).where(table.c.job_id.in_(ids)))
    insert_rows(connection, _COLUMNS, new)
