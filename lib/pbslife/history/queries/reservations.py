"""Lists reservations and their occurrences, with how much of them jobs used."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from sqlalchemy import ColumnElement, Connection, Text, func, or_, select

from pbslife.disk_sort import DiskSort, Key
from pbslife.errors import PbslifeError
from pbslife.history import model as history
from pbslife.history.queries import model
from pbslife.history.queries.accounts import account_of
from pbslife.history.queries.conditions import Condition, any_of, selected
from pbslife.history.queries.reservation_use import (
    OccurrenceUse,
    WholeUse,
    identity_of,
    occurrence_uses,
    overlapping,
    part_of_reservation,
    reservation_uses,
    use_figures,
    whole_use,
)
from pbslife.history.queries.viewers import Viewer
from pbslife.history.tables import RESERVATIONS
from pbslife.store.literals import with_literals
from pbslife.store.stream import id_matches
from pbslife.store.tables.history import alterations, occurrences, reservations

STATES = (*history.LIVE_RESERVATION_STATES, history.ENDED, history.DELETED, history.DENIED)

T = TypeVar("T")


def list_occurrences(
    connection: Connection, query: model.ReservationQuery, viewer: Viewer | None
) -> Iterator[model.OccurrenceRow]:
    """In order of their start."""
    conditions = [*_conditions(query, viewer), *overlapping(query.since, query.until)]
    rows = map(occurrence_row, occurrence_uses(connection, conditions))
    chosen = (row for row in rows if not query.states or row["state"] in query.states)
    return _last(DiskSort(chosen, lambda row: (row["starts_at"], row["cluster"], row["id"])), query.limit)


def _last(rows: DiskSort[T], limit: int | None) -> Iterator[T]:
    return islice(rows, max(len(rows) - limit, 0) if limit else 0, None)


def list_reservations(
    connection: Connection, query: model.ReservationQuery, viewer: Viewer | None
) -> Iterator[model.ReservationRow]:
    """In order of their submission."""
    conditions = [*_conditions(query, viewer), *any_of(reservations.c.state, query.states)]
    # A reservation that never got a window, such as a denied one, counts at the time of its submission.
    start = func.coalesce(_of_occurrences(func.min(occurrences.c.start)), *reservations.c["start", "ctime"])
    end = func.coalesce(
        _of_occurrences(func.max(occurrences.c.end)), reservations.c.end, reservations.c.ctime + 1
    )
    conditions += [] if query.since is None else [end > query.since]
    conditions += [] if query.until is None else [start < query.until]
    if query.limit:
        latest = select(reservations.c.ctime).where(*conditions).order_by(reservations.c.ctime.desc())
        if (oldest := connection.scalar(latest.offset(query.limit - 1).limit(1))) is not None:
            conditions.append(reservations.c.ctime >= oldest)
    return _last(DiskSort(reservations_where(connection, conditions), _by_submission), query.limit)


def _by_submission(row: model.ReservationRow) -> Key:
    return row["submitted_at"], len(row["id"]), row["id"][1:], row["cluster"]


def _of_occurrences(figure: ColumnElement[int]) -> ColumnElement[int]:
    """Of all the reservation's, even within a statement that joins one of them."""
    return select(figure).where(part_of_reservation(occurrences)).correlate(reservations).scalar_subquery()


def reservations_where(
    connection: Connection, conditions: Sequence[Condition]
) -> Iterator[model.ReservationRow]:
    uses = reservation_uses(connection, conditions)
    following = next(uses, None)
    altered = select(func.count()).where(part_of_reservation(alterations), alterations.c.took_effect)
    others = altered.scalar_subquery().label("altered"), account_of(reservations).label("payer")
    statement = RESERVATIONS.select(*others).where(*conditions)
    statement = statement.order_by(*reservations.c["id", "cluster", "ctime"])
    for row in connection.execute(statement.execution_options(yield_per=1000)):
        one, its_use = replace(RESERVATIONS.read(row), account=row.payer), None
        if following and identity_of(following.first) == (one.id, one.cluster, one.ctime):
            its_use, following = following, next(uses, None)
        yield _reservation_row(one, its_use, row.altered)


def occurrence_row(use: OccurrenceUse) -> model.OccurrenceRow:
    one = use.occurrence
    return {
        "id": one.reservation_id,
        "cluster": one.cluster,
        "occurrence": one.number,
        "user": one.user,
        "account": one.account,
        "state": one.state,
        "starts_at": one.start,
        "ends_at": one.end,
        "cpus": one.assigned["ncpus"],
        "gpus": one.assigned["ngpus"],
        "nodes": one.assigned["nodect"],
        **whole_use([use]).use,
    }


def _reservation_row(one: history.Reservation, whole: WholeUse | None, altered: int) -> model.ReservationRow:
    return {
        "id": one.id,
        "cluster": one.cluster,
        "name": one.name,
        "user": one.user,
        "account": one.account,
        "queue": one.queue,
        "state": one.state,
        "submitted_at": one.ctime,
        "starts_at": whole.first.start if whole else one.start,
        "ends_at": whole.last.end if whole else one.end,
        "rule": one.rule,
        "occurrences": one.occurrences,
        "alterations": altered,
        "cpus": one.amounts.get("ncpus"),
        "gpus": one.amounts.get("ngpus"),
        "nodes": one.amounts.get("nodect"),
        **(whole.use if whole else use_figures()),
    }


def is_reservation_named(typed: str) -> Condition:
    """The letter of `R14`, `S14` or `M14` may be in lower case, or left out."""
    if typed[:1].isdigit():
        return id_matches(func.substr(reservations.c.id, 2, type_=Text), typed)
    return id_matches(reservations.c.id, typed[:1].upper() + typed[1:])


def _conditions(query: model.ReservationQuery, viewer: Viewer | None) -> list[Condition]:
    model.check_choices("state", query.states, STATES)
    if query.limit is not None and query.limit < 1:
        raise PbslifeError("the limit must be at least 1")
    named = [with_literals(or_(*map(is_reservation_named, query.ids)))] if query.ids else []
    return [*selected(reservations, query, viewer), *named]
