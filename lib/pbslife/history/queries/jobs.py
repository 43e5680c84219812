"""Lists jobs. The database filters and sorts, and only the columns asked for are read.

Each field of `JobRow` is read from the jobs table's column of the same name, unless `_COMPUTED` has it.
"""

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from itertools import chain
from typing import Any, cast

from sqlalchemy import ColumnElement, Connection, Select, and_, case, func, null, or_, select, tuple_

from pbslife.config.tables import EfficiencySettings
from pbslife.errors import PbslifeError
from pbslife.events.reasons import kind_of
from pbslife.history.joins import RUN_OF_JOB
from pbslife.history.model import JOB_STATES, LIVE_STATES, QUEUED, TERMINATED
from pbslife.history.queries import efficiency
from pbslife.history.queries.accounts import folded, in_projects
from pbslife.history.queries.comments import comment
from pbslife.history.queries.conditions import Condition, any_of, matches, selected, unindexed
from pbslife.history.queries.model import JobQuery, JobRow, check_choices
from pbslife.history.queries.periods import LATEST
from pbslife.history.queries.viewers import Viewer, may_tell_of_another_account
from pbslife.store.literals import with_literals
from pbslife.store.stream import digit_count, id_matches, starts_with
from pbslife.store.tables.events import events
from pbslife.store.tables.history import job_statuses, jobs, runs

COLUMNS = tuple(JobRow.__annotations__)
ID_ORDER = (
    digit_count(jobs.c.id),
    func.coalesce(jobs.c.array_id, jobs.c.id),
    func.coalesce(jobs.c.array_index, -1),
)

_RECENT_HOURS = (4, 48, 576)
_ARRAY = jobs.alias("its_array")
_IS_QUEUED_SUBJOB = and_(jobs.c.array_id.is_not(None), jobs.c.state == QUEUED)


def _own_or_arrays(name: str) -> ColumnElement[Any]:
    """PBS holds and schedules an array as a whole, so a queued subjob shows what its array does."""
    its_array = (
        _ARRAY.c.id == jobs.c.array_id,
        _ARRAY.c.cluster == jobs.c.cluster,
        _ARRAY.c.ctime == jobs.c.ctime,
    )
    inherited = select(_ARRAY.c[name]).where(*its_array).correlate(jobs).scalar_subquery()
    return case((_IS_QUEUED_SUBJOB, inherited), else_=jobs.c[name])


def _on_server(name: str) -> ColumnElement[Any]:
    """What the watcher last saw of a live job, unless the job has changed its state since."""
    status = job_statuses.c
    seen = select(status[name]).where(
        status.job_id == case((_IS_QUEUED_SUBJOB, jobs.c.array_id), else_=jobs.c.id),
        status.cluster == jobs.c.cluster,
        status.job_ctime == jobs.c.ctime,
        func.coalesce(status.state, jobs.c.state) == jobs.c.state,
    )
    return case((jobs.c.ended_at.is_(None), seen.correlate(jobs).scalar_subquery()))


_SO_FAR = ("elapsed_so_far_seconds", "cput_so_far_seconds", "memory_so_far_bytes")
_ARRAYS_COMMENT = case((or_(_IS_QUEUED_SUBJOB, jobs.c.subjobs.is_not(None)), _on_server("comment")))
"""Each start of a subjob voids its array's reason, and the watcher seldom repeats it. This still has it."""
_FILLED_IN = ("comment", *efficiency.Reported._fields)
"""The columns that `read_jobs` works out, and by which the database therefore cannot sort."""
_KEY = ("id", "cluster", "submitted_at", "runs")
_COMPUTED: dict[str, ColumnElement[Any]] = {
    "reservation": jobs.c.reservation_id,
    "submitted_at": jobs.c.ctime,
    "wait_seconds": case((jobs.c.started_at < jobs.c.ctime, 0), else_=jobs.c.started_at - jobs.c.ctime),
    **efficiency.COMPUTED,
    **dict.fromkeys(efficiency.Reported._fields, null()),
    **{name: _own_or_arrays(name) for name in ("holds", "waiting_for")},
    # Where the server has no comment, `read_jobs` fills it in.
    **{name: _on_server(name) for name in ("comment", "estimated_start_at", *_SO_FAR)},
}
_LAST_START = select(func.max(runs.c.started_at)).where(RUN_OF_JOB).correlate(jobs).scalar_subquery()
_DELETION = (
    select(events.c.body)
    .where(
        events.c.subject.in_([jobs.c.id, jobs.c.array_id]),
        events.c.cluster == jobs.c.cluster,
        events.c.record == "D",
        events.c.time.between(jobs.c.ctime, jobs.c.ended_at + 60),
    )
    .order_by(events.c.time, events.c.position)
    .limit(1)
    .correlate(jobs)
    .scalar_subquery()
)
_COMMENT_INPUTS = {
    **{name: jobs.c[name] for name in ("state", "exit_status", "subjobs", "array_id", "exec_vnode")},
    "last_started_at": case(
        (and_(jobs.c.runs > 1, jobs.c.subjobs.is_(None)), _LAST_START), else_=jobs.c.started_at
    ),
    "deletion_record": case((jobs.c.state == TERMINATED, _DELETION)),
}


def job_statement(query: JobQuery, viewer: Viewer | None) -> Select[Any]:
    """Check the query, and make the statement for `read_jobs`."""
    check_choices("column", query.columns, COLUMNS)
    if query.limit is not None and query.limit < 0:
        raise PbslifeError("the limit cannot be negative")
    if query.offset is not None and query.offset < 0:
        raise PbslifeError("the offset cannot be negative")
    order = [key for name in dict.fromkeys(query.sort) for key in _sort_keys(name)]
    statement = select(jobs).where(*job_conditions(query, viewer)).limit(query.limit)
    statement = statement.offset(query.offset)
    return statement.order_by(*order, jobs.c.ctime, *ID_ORDER, jobs.c.cluster)


def narrowed(
    connection: Connection, statement: Select[Any], query: JobQuery, viewer: Viewer | None
) -> Select[Any]:
    """A statement for the same rows, which reads only recent jobs if those are enough.

    No one index has the jobs of several accounts in order, so the database would sort all that they ever had.
    """
    is_of_accounts = query.accounts or query.projects or (viewer and viewer.managed)
    if query.sort[:1] != ("-submitted_at",) or not query.limit or query.ids or not is_of_accounts:
        return statement
    if query.nodes or _wants_only_live(query):  # Each try would go through all the runs, or live jobs, again.
        return statement
    newest = connection.scalar(select(func.max(jobs.c.ctime)).where(jobs.c.array_id.is_(None))) or 0
    last_wanted = statement.with_only_columns(jobs.c.ctime).order_by(None).limit(1)
    last_wanted = last_wanted.offset(min((query.offset or 0) + query.limit - 1, LATEST))
    for hours in _RECENT_HOURS:
        is_recent = jobs.c.ctime >= min(newest, query.until or newest) - hours * 3600
        if connection.scalar(last_wanted.where(is_recent)) is not None:
            return statement.where(is_recent)
    return statement


def read_jobs(
    connection: Connection,
    statement: Select[Any],
    zone: tzinfo | None,
    columns: Sequence[str] = (),
    reported: EfficiencySettings | None = None,
    viewer: Viewer | None = None,
) -> Iterator[JobRow]:
    """The rows have these columns, or all if none is named."""
    names = tuple(dict.fromkeys(columns)) or COLUMNS
    read = {name: _column(name) for name in names} | (_COMMENT_INPUTS if "comment" in names else {})
    if "comment" in read and viewer and viewer.managed:
        is_private = and_(jobs.c.ended_at.is_(None), may_tell_of_another_account(viewer))
        read["comment"] = case((is_private, null()), else_=read["comment"])
    if "waiting_for" in read:
        read["arrays_comment"] = _ARRAYS_COMMENT
    is_reported = any(reported or ()) and not set(names).isdisjoint(efficiency.Reported._fields)
    if is_reported:
        read |= {name: _column(name) for name in (*_KEY, *efficiency.Reported._fields)}
    statement = statement.with_only_columns(*(sql.label(name) for name, sql in read.items()))
    unwanted = [name for name in read if name not in names]
    parts = connection.execute(statement.execution_options(yield_per=1000)).partitions()
    for values in chain.from_iterable(parts):
        row = dict(zip(read, values, strict=True))
        if "comment" in row:
            row["comment"] = row["comment"] or comment(row, zone)
        if row.get("arrays_comment"):
            row["waiting_for"] = row["waiting_for"] or kind_of(row["arrays_comment"])
        if reported and is_reported and row["runs"]:
            row |= efficiency.reported_use(
                connection, reported, row["id"], row["cluster"], row["submitted_at"]
            )._asdict()
        for name in unwanted:
            del row[name]
        yield cast(JobRow, row)


def jobs_where(
    connection: Connection,
    zone: tzinfo | None,
    *conditions: Condition,
    reported: EfficiencySettings | None = None,
    viewer: Viewer | None = None,
) -> list[JobRow]:
    statement = select(jobs).where(*conditions).order_by(jobs.c.ctime, *ID_ORDER)
    return list(read_jobs(connection, statement, zone, reported=reported, viewer=viewer))


def job_conditions(query: JobQuery, viewer: Viewer | None) -> list[Condition]:
    check_choices("state", query.states, JOB_STATES)
    level = (jobs.c.subjobs if query.subjobs else jobs.c.array_id).is_(None)
    found = [
        *selected(jobs, query, viewer),
        *any_of(jobs.c.state, query.states),
        *any_of(jobs.c.exit_status, query.exit_statuses),
    ]
    if _wants_only_live(query):
        found.append(jobs.c.ended_at.is_(None))  # The indexes have this, and not the state.
    if query.projects:
        found.append(with_literals(in_projects(jobs, query.projects)))
    if query.since is not None:
        found.append(or_(jobs.c.ended_at.is_(None), jobs.c.ended_at >= query.since))
    if query.until is not None:
        found.append(jobs.c.ctime < query.until)
    if query.names:
        found.append(matches(jobs.c.name, query.names))
    if query.search:
        found.append(_is_found_by(query.search))
    if query.nodes:
        found.append(_ran_on(query.nodes))
    if query.ids:
        named = or_(*(_is_named(typed, level, query.subjobs) for typed in query.ids))
        return [with_literals(named), *unindexed(found)]
    return [level, *found]


def _wants_only_live(query: JobQuery) -> bool:
    return bool(query.states) and set(query.states) <= set(LIVE_STATES)


def is_subjob_id(typed: str) -> bool:
    return "[" in typed and "[]" not in typed


def _is_named(typed: str, level: Condition, with_subjobs: bool) -> Condition:
    if with_subjobs and not is_subjob_id(typed):
        return and_(id_matches(jobs.c.id, typed), level)
    return is_job_named(typed)


def is_job_named(typed: str) -> Condition:
    """`13` also names the array `13[]`. It is looked up as that, so as not to pass over all its subjobs."""
    if is_subjob_id(typed):
        return id_matches(jobs.c.id, typed)
    number, dot, server = typed.partition(".")
    spellings = typed, f"{number.removesuffix('[]')}[]{dot}{server}"
    return or_(*(or_(jobs.c.id == one, starts_with(jobs.c.id, one + ".")) for one in spellings))


def _is_found_by(text: str) -> Condition:
    return or_(
        func.lower(jobs.c.name).contains(folded(text), autoescape=True),
        func.lower(jobs.c.id).startswith(folded(text), autoescape=True),
    )


def _ran_on(patterns: tuple[str, ...]) -> Condition:
    there = (
        select(jobs.c.id, jobs.c.array_id, jobs.c.cluster, jobs.c.ctime)
        .join_from(runs, jobs, RUN_OF_JOB)
        .where(matches(runs.c.hosts, patterns, words=True))
        .cte()
    )
    own, arrays = (select(there.c[name], there.c.cluster, there.c.ctime) for name in ("id", "array_id"))
    return tuple_(jobs.c.id, jobs.c.cluster, jobs.c.ctime).in_(own.union(arrays))


def _column(name: str) -> ColumnElement[Any]:
    return _COMPUTED[name] if name in _COMPUTED else jobs.c[name]


def _sort_keys(typed: str) -> list[ColumnElement[Any]]:
    name = typed.removeprefix("-")
    check_choices("column to sort by", [name], [column for column in COLUMNS if column not in _FILLED_IN])
    keys = ID_ORDER if name == "id" else (_column(name),)
    # SQLite has NULLS LAST only from version 3.30. This way to say it keeps an index from giving the order.
    nulls_last = [] if name in ("id", "submitted_at") else [keys[0].is_(None)]
    return [*nulls_last, *(key.asc() if name == typed else key.desc() for key in keys)]
