"""Says so when a query asks about what has been pruned, since its answer would just look empty."""

from collections.abc import Sequence
from datetime import tzinfo

from sqlalchemy import Connection, or_, select

from pbslife.history.joins import RUN_OF_PRUNED_JOB
from pbslife.history.queries.conditions import unindexed
from pbslife.history.queries.model import JobQuery, RunQuery, TimelineQuery
from pbslife.history.queries.viewers import Viewer, readable
from pbslife.store.literals import with_literals
from pbslife.store.prunings import pruned_before
from pbslife.store.stream import id_matches
from pbslife.store.tables.history import runs
from pbslife.store.tables.pruning import pruned_jobs
from pbslife.times import local_text

_STILL_COUNTS = "Use and charges still count, and an admin can bring back the detail by importing the archive"


def about_ids(
    connection: Connection, typed: Sequence[str], cluster: str | None, viewer: Viewer | None
) -> str | None:
    """Only its runs tell whose job it was. To anyone else it looks like a job that never existed."""
    named = with_literals(or_(*(id_matches(pruned_jobs.c.id, one) for one in typed)))
    found = select(pruned_jobs.c.id).where(named, *readable(pruned_jobs, cluster, None))
    if viewer is not None:
        found = found.join(runs, RUN_OF_PRUNED_JOB).where(*unindexed(readable(runs, None, viewer)))
    if connection.scalar(found.limit(1)) is None:
        return None
    which = "some of these jobs have" if typed[1:] else f"job {typed[0]} has"
    return f"{which} been pruned. {_STILL_COUNTS}"


def about_query(
    connection: Connection,
    query: JobQuery | RunQuery | TimelineQuery,
    viewer: Viewer | None,
    zone: tzinfo | None,
) -> str | None:
    """A query that names no time and no id gets no note, or every listing would have one."""
    before = pruned_before(connection, query.cluster)
    if before is None or (query.since or 0) >= before:
        return None
    if query.ids:
        return about_ids(connection, query.ids, query.cluster, viewer)
    if query.since is None and query.until is None:
        return None
    return f"jobs and events from before {local_text(before, zone)} have been pruned. {_STILL_COUNTS}"
