"""Gathers the whole life of one job, array or reservation."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby, islice, pairwise
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, Select, Table, and_, func, or_, select

from pbslife.errors import PbslifeError
from pbslife.events import types
from pbslife.events.cloudevent import event_data
from pbslife.events.model import Event, is_outcome
from pbslife.events.summary import summary
from pbslife.history.joins import RUN_OF_JOB
from pbslife.history.pruned import in_family
from pbslife.history.queries import pruned_notes
from pbslife.history.queries.conditions import Condition, unindexed
from pbslife.history.queries.jobs import ID_ORDER, is_job_named, jobs_where, read_jobs
from pbslife.history.queries.model import Candidate, EventRow, LifeQuery, RunRow, Trace, TraceQuery
from pbslife.history.queries.periods import EARLIEST, LATEST, Period, zone_or_local
from pbslife.history.queries.reservation_use import occurrence_uses, part_of_reservation
from pbslife.history.queries.reservations import (
    is_reservation_named,
    occurrence_row,
    reservations_where,
)
from pbslife.history.queries.subjobs import subjob_ranges
from pbslife.history.queries.viewers import Viewer, readable
from pbslife.history.rows import subjobs_of
from pbslife.store.database import select_fields
from pbslife.store.tables.events import events
from pbslife.store.tables.history import alterations, jobs, reservations, runs

# A subjob's trace leaves out the start and end of its array, which did not happen to the subjob.
_ARRAY_ONLY = (types.JOB_STARTED, types.JOB_ENDED)


def find_trace(connection: Connection, query: LifeQuery, viewer: Viewer | None) -> Trace:
    zone_or_local(query.timezone)  # An unknown zone is refused, whatever the id.
    table, candidates = candidates_of(connection, query, viewer)
    trace = Trace(
        candidates=candidates,
        job=None,
        reservation=None,
        members=[],
        runs=[],
        occurrences=[],
        alterations=[],
        events=[],
        ranges=[],
        left_out={},
    )
    if len(candidates) == 1:
        (one,) = candidates
        fill = _fill_job if table is jobs else _fill_reservation
        fill(connection, trace, one, viewer, query)
        is_alone = "members" in trace["left_out"]
        about = events.c.subject == one["id"] if is_alone else _about(connection, table, one)
        _fill_events(trace, _events(connection, about, table, one, viewer), query.limit)
    return trace


def all_events(connection: Connection, query: TraceQuery, viewer: Viewer | None) -> Iterator[EventRow]:
    zone_or_local(query.timezone)
    table, candidates = candidates_of(connection, query, viewer)
    if len(candidates) == 1:
        (one,) = candidates
        yield from map(_event_row, _events(connection, _about(connection, table, one), table, one, viewer))


def candidates_of(
    connection: Connection, query: TraceQuery, viewer: Viewer | None
) -> tuple[Table, list[Candidate]]:
    typed = query.id.strip()
    for table, named in ((jobs, is_job_named(typed)), (reservations, is_reservation_named(typed))):
        read = (
            *table.c["id", "cluster"],
            table.c.ctime.label("submitted_at"),
            *table.c["user", "name", "state"],
        )
        statement = select(*read).where(named, *unindexed(readable(table, query.cluster, viewer)))
        if found := _rows(connection, statement.order_by(*table.c["ctime", "cluster", "id"])):
            return table, _nearest(found, query.submitted_at)
    if is_pruned := pruned_notes.about_ids(connection, [typed], query.cluster, viewer):
        raise PbslifeError(is_pruned)
    return jobs, []


def _nearest(candidates: list[Candidate], moment: int | None) -> list[Candidate]:
    if moment is None:
        return candidates
    least = min(abs(one["submitted_at"] - moment) for one in candidates)
    return [one for one in candidates if abs(one["submitted_at"] - moment) == least]


def _is(table: Table, one: Candidate) -> Condition:
    return and_(
        table.c.id == one["id"], table.c.cluster == one["cluster"], table.c.ctime == one["submitted_at"]
    )


def _fill_job(
    connection: Connection, trace: Trace, one: Candidate, viewer: Viewer | None, query: LifeQuery
) -> None:
    ran, zone = _is(jobs, one), zone_or_local(query.timezone)
    job = trace["job"] = jobs_where(connection, zone, ran, viewer=viewer)[0]
    if (count := job["subjobs"]) is not None:
        trace["ranges"] = subjob_ranges(connection, job, query)
        if not query.members or (query.limit is not None and count > query.limit):
            trace["left_out"]["members"] = count
            return
        ran = and_(
            *subjobs_of(one["cluster"], one["id"]),
            jobs.c.ctime == one["submitted_at"],
            *unindexed(readable(jobs, None, viewer)),
        )
        trace["members"] = jobs_where(connection, zone, ran, viewer=viewer)
    _fill_runs(connection, trace, ran, query.limit)


def _fill_reservation(
    connection: Connection, trace: Trace, one: Candidate, viewer: Viewer | None, query: LifeQuery
) -> None:
    this = _is(reservations, one)
    [trace["reservation"]] = reservations_where(connection, [this])
    trace["occurrences"] = list(map(occurrence_row, occurrence_uses(connection, [this])))
    changes = select(
        alterations.c.time.label("requested_at"),
        *alterations.c["requestor", "attribute", "old", "new", "took_effect"],
    ).where(part_of_reservation(alterations), this)
    if viewer and viewer.user != one["user"]:
        changes = changes.where(alterations.c.took_effect)
    trace["alterations"] = _rows(connection, changes.order_by(alterations.c.number))
    life = _lifetime(connection, reservations, one)
    inside = (runs.c.reservation_id == one["id"], runs.c.started_at.between(*life))
    ran = and_(*inside, *unindexed(readable(runs, one["cluster"], viewer)))
    _fill_runs(connection, trace, ran, query.limit)
    members = select(jobs).where(
        jobs.c.id.in_(select(runs.c.job_id).where(ran)),
        _has_run(ran),
        *unindexed(readable(jobs, None, viewer)),
    )
    _count_left_out(connection, trace, "members", members, query.limit)
    first = members.order_by(jobs.c.ctime, *ID_ORDER).limit(query.limit)
    trace["members"] = list(read_jobs(connection, first, zone_or_local(query.timezone), viewer=viewer))


def _count_left_out(
    connection: Connection, trace: Trace, name: str, statement: Select[Any], limit: int | None
) -> int:
    if limit is not None:
        count = connection.scalar(select(func.count()).select_from(statement.subquery())) or 0
        if count > limit:
            trace["left_out"][name] = count - limit
    return trace["left_out"].get(name, 0)


def _has_run(condition: Condition) -> Condition:
    return select(runs.c.number).where(RUN_OF_JOB, condition).correlate(jobs).exists()


def _fill_runs(connection: Connection, trace: Trace, condition: Condition, limit: int | None) -> None:
    renamed = {"id": runs.c.job_id, "run": runs.c.number, "run_seconds": runs.c.seconds}
    columns = [
        (renamed[name] if name in renamed else runs.c[name]).label(name) for name in RunRow.__annotations__
    ]
    statement = select(*columns).join_from(jobs, runs, RUN_OF_JOB).where(condition)
    skipped = _count_left_out(connection, trace, "runs", statement, limit)
    trace["runs"] = _rows(connection, statement.order_by(*ID_ORDER, runs.c.number).offset(skipped or None))


def _rows(connection: Connection, statement: Select[Any]) -> list[Any]:
    return [row._asdict() for row in connection.execute(statement)]


def _lifetime(connection: Connection, table: Table, one: Candidate) -> Period:
    """When the id meant this candidate. If the id was reused, the gaps between its uses are cut in half."""
    uses = connection.execute(
        select(table.c.ctime, table.c.ended_at)
        .where(table.c.id == one["id"], table.c.cluster == one["cluster"])
        .order_by(table.c.ctime)
    ).all()
    edges = [EARLIEST]
    for earlier, later in pairwise(uses):
        edges.append((min(earlier.ended_at or later.ctime, later.ctime) + later.ctime + 1) // 2)
    edges.append(LATEST)
    place = [use.ctime for use in uses].index(one["submitted_at"])
    return Period(edges[place], edges[place + 1])


def _about(connection: Connection, table: Table, one: Candidate) -> Condition:
    """An array's events include its subjobs', and a subjob's include what its array went through."""
    own = events.c.subject == one["id"]
    if table is not jobs:
        return own
    if "[]" in one["id"]:
        return in_family(events.c.subject, one["id"])
    array_id, ended = connection.execute(select(*jobs.c["array_id", "ended_at"]).where(_is(jobs, one))).one()
    shared = (
        events.c.subject == array_id,
        events.c.type.not_in(_ARRAY_ONLY),
        events.c.time <= (ended or LATEST),
    )
    return or_(own, and_(*shared)) if array_id else own


def _events(
    connection: Connection, about: Condition, table: Table, one: Candidate, viewer: Viewer | None
) -> Iterator[Event]:
    life = _lifetime(connection, table, one)
    conditions = [
        about,
        events.c.cluster == one["cluster"],
        events.c.time >= life.start,
        events.c.time < life.end,
    ]
    is_anothers = viewer is not None and viewer.user != one["user"]
    if viewer is not None:
        conditions.append(events.c.owner.is_not(None) if is_anothers else events.c.owner == viewer.user)
    statement = select_fields(events, Event).where(*conditions).order_by(*events.c["time", "position", "seq"])
    found: Iterator[Event] = map(Event._make, connection.execute(statement.execution_options(yield_per=100)))
    if viewer and is_anothers:
        found = _told_to_manager(viewer, found)
    for _, of_a_second in groupby(found, attrgetter("time")):
        yield from _holds_before_start(list(of_a_second))


def _fill_events(trace: Trace, found: Iterator[Event], limit: int | None) -> None:
    """The first and the last tell most: how it was submitted, and how it ended."""
    kept = list(islice(found, None if limit is None else limit // 2))
    if limit is not None:
        last = deque(enumerate(found), maxlen=limit - len(kept))
        if last and last[0][0]:
            trace["left_out"]["events"] = last[0][0]
        kept += [event for _, event in last]
    trace["events"] = list(map(_event_row, kept))


def _told_to_manager(viewer: Viewer, in_order: Iterable[Event]) -> Iterator[Event]:
    """Of the events of another user's job or reservation, what happened while it was in a managed account.

    Requests are left out. Anyone can make one about any job, and it can name any account.
    """
    is_within: dict[str | None, bool] = {}
    for event in in_order:
        if event.type in types.CONDITIONS:
            if is_within.get(event.subject):
                yield event
        elif is_outcome(event) and not event.type.startswith(types.JOB_PREFIX):
            yield event  # A reservation's account never changes.
        elif is_outcome(event):
            # The alteration that brings a job in tells where it was.
            was_within = is_within.get(event.subject, event.type != types.JOB_ALTERED)
            account = event_data(event).get(viewer.managed[event.cluster].field)
            is_within[event.subject] = viewer.manages(event.cluster, account)
            if was_within and is_within[event.subject]:
                yield event


def _holds_before_start(of_a_second: list[Event]) -> list[Event]:
    """Holds have no exact place among the records. But a release comes before the start that it allowed."""
    start = next(
        (at for at, one in enumerate(of_a_second) if one.type == types.JOB_STARTED), len(of_a_second)
    )
    return of_a_second[:start] + sorted(of_a_second[start:], key=lambda one: one.type not in types.CONDITIONS)


def _event_row(event: Event) -> EventRow:
    data, text = event_data(event), summary(event)
    if event.type == types.JOB_ENDED and "[]" in (event.subject or ""):
        text += " in PBS's record of the array, whatever became of its subjobs"
    return {
        "happened_at": event.time,
        "id": event.subject,
        "type": event.type,
        "who": data.get("altered_by") or data.get("requestor"),
        "summary": text,
        "data": data,
    }
