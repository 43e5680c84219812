"""Reads the event stream backwards, a bounded part at a time."""

from sqlalchemy import Connection, select, union

from pbslife.events.model import Event
from pbslife.history.queries.timeline import timeline_row, wanted_events
from pbslife.operations.model import LATEST_EVENTS, Latest, LatestQuery
from pbslife.store.database import select_fields
from pbslife.store.stream import last_seq
from pbslife.store.tables.events import events
from pbslife.store.tables.history import jobs, reservations

SEARCHED_EVENTS = 200_000
"""How far back one search looks, unless an index leads to its events."""
_INDEXED_SECONDS = 2 * 86400


def read_latest(connection: Connection, query: LatestQuery) -> Latest:
    end = last_seq(connection) + 1
    before = end if query.before is None else min(query.before, end)
    is_brief = query.since and query.until and query.until - query.since <= _INDEXED_SECONDS
    # The sum keeps the database from walking the whole stream, where another index is far quicker.
    seq, first = (events.c.seq + 0, 1) if query.ids or is_brief else (events.c.seq, before - SEARCHED_EVENTS)
    statement = select_fields(events, Event).where(seq >= first, seq < before).order_by(seq.desc())
    statement = statement.where(*wanted_events(query, None).conditions()).limit(LATEST_EVENTS + 1)
    found = list(map(Event._make, connection.execute(statement)))
    reached = found[LATEST_EVENTS - 1].seq if len(found) > LATEST_EVENTS else first
    shown = found[:LATEST_EVENTS]
    return Latest(
        items=[timeline_row(event, query) for event in shown],
        known=_known(connection, shown),
        before=reached if reached > 1 else None,
    )


def _known(connection: Connection, shown: list[Event]) -> list[str]:
    """A job that one cluster turned away may be in the history of another."""
    about = {(event.cluster, event.subject) for event in shown if event.subject}
    ids = {subject for _, subject in about}
    found = (select(table.c.cluster, table.c.id).where(table.c.id.in_(ids)) for table in (jobs, reservations))
    return sorted({row.id for row in connection.execute(union(*found)) if (row.cluster, row.id) in about})
