"""How some jobs stand, and how far the collectors have come: what `pbslife wait` asks again and again."""

from typing import cast

from sqlalchemy import Connection, select

from pbslife.history.queries.jobs import job_conditions
from pbslife.history.queries.model import CollectorRow, JobQuery, Standing, StandingQuery, Standings
from pbslife.history.queries.viewers import Viewer
from pbslife.store.clusters import all_clusters
from pbslife.store.tables.history import jobs


def find_standings(connection: Connection, query: StandingQuery, viewer: Viewer | None) -> Standings:
    # The collectors are read first, so that the jobs are never older than they say.
    clusters = [one for one in all_clusters(connection) if query.cluster in (None, one.name)]
    collectors = [
        CollectorRow(cluster=one.name, server=one.server, caught_up_at=one.caught_up_at)
        for one in clusters
        if one.seen_at is not None
    ]
    named = job_conditions(JobQuery(cluster=query.cluster, ids=query.ids), viewer)
    read = select(
        *jobs.c["id", "cluster"], jobs.c.ctime.label("submitted_at"), *jobs.c["state", "exit_status"]
    )
    rows = (
        connection.execute(read.where(*named).order_by(*jobs.c["ctime", "cluster", "id"]))
        if query.ids
        else ()
    )
    return Standings(
        collectors=collectors,
        jobs=[cast(Standing, row._asdict()) for row in rows],
        clusters=[one.name for one in clusters],
    )
