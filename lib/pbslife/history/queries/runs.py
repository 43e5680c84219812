"""Lists runs. Every filter is about the run itself, and not about any run of its job."""

from collections.abc import Iterator
from typing import Any, cast

from sqlalchemy import Connection, Select, func, or_, select

from pbslife.errors import PbslifeError
from pbslife.history import model as history
from pbslife.history.joins import RUN_OF_JOB
from pbslife.history.queries.accounts import in_projects
from pbslife.history.queries.conditions import Condition, any_of, matches, selected, unindexed
from pbslife.history.queries.jobs import ID_ORDER
from pbslife.history.queries.model import ListedRun, RunQuery, check_choices
from pbslife.history.queries.viewers import Viewer
from pbslife.store.literals import with_literals
from pbslife.store.stream import id_matches
from pbslife.store.tables.history import jobs, runs

OUTCOMES = (
    history.RUNNING,
    history.FINISHED,
    history.FAILED,
    history.TERMINATED,
    history.REQUEUED,
    history.LOST,
)

_OUTCOME = func.coalesce(runs.c.outcome, history.RUNNING)
_RENAMED = {
    "id": runs.c.job_id,
    "run": runs.c.number,
    "run_seconds": runs.c.seconds,
    "name": jobs.c.name,
    "outcome": _OUTCOME,
}


def run_statement(query: RunQuery, viewer: Viewer | None) -> Select[Any]:
    check_choices("outcome", query.outcomes, OUTCOMES)
    if query.limit is not None and query.limit < 0:
        raise PbslifeError("the limit cannot be negative")
    found = [
        *selected(runs, query, viewer),
        *during(query.since, query.until),
        *any_of(_OUTCOME, query.outcomes),
        *any_of(runs.c.exit_status, query.exit_statuses),
    ]
    if query.projects:
        found.append(with_literals(in_projects(runs, query.projects)))
    if query.names:
        found.append(matches(jobs.c.name, query.names))
    if query.nodes:
        found.append(matches(runs.c.hosts, query.nodes, words=True))
    if query.ids:
        named = or_(*(id_matches(runs.c.job_id, typed) for typed in query.ids))
        found = [with_literals(named), *unindexed(found)]
    columns = (
        (_RENAMED[key] if key in _RENAMED else runs.c[key]).label(key) for key in ListedRun.__annotations__
    )
    statement = select(*columns).join_from(runs, jobs, RUN_OF_JOB).where(*found).limit(query.limit)
    return statement.order_by(runs.c.started_at, *ID_ORDER, runs.c.cluster, runs.c.number)


def read_runs(connection: Connection, statement: Select[Any]) -> Iterator[ListedRun]:
    for row in connection.execute(statement.execution_options(yield_per=1000)).mappings():
        yield cast(ListedRun, dict(row))


def during(since: int | None, until: int | None) -> list[Condition]:
    """The runs that were on their nodes at some time in the period."""
    found = [] if since is None else [or_(runs.c.ended_at.is_(None), runs.c.ended_at >= since)]
    return found if until is None else [*found, runs.c.started_at < until]
