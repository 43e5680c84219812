"""Lists events as `pbslife events` shows them."""

from collections.abc import Iterator

from sqlalchemy import Connection

from pbslife.events.cloudevent import cloudevent
from pbslife.events.model import Event
from pbslife.events.summary import summary
from pbslife.history.queries.model import News, NewsQuery, TimelineQuery, TimelineRow
from pbslife.store.stream import EventFilter, events_after, events_in_time_order, recent_seq

RECENT_EVENTS = 20


def read_timeline(connection: Connection, query: TimelineQuery, owner: str | None) -> Iterator[TimelineRow]:
    return (
        timeline_row(event, query) for event in events_in_time_order(connection, wanted_events(query, owner))
    )


def read_news(connection: Connection, query: NewsQuery, owner: str | None) -> News:
    wanted = wanted_events(query, owner)
    after = recent_seq(connection, wanted, RECENT_EVENTS) if query.after is None else query.after
    found, reached = events_after(connection, after, wanted)
    return News(items=[timeline_row(event, query) for event in found], after=reached)


def wanted_events(query: TimelineQuery, owner: str | None) -> EventFilter:
    return EventFilter(query.cluster, query.ids, query.types, query.user, owner, query.since, query.until)


def timeline_row(event: Event, query: TimelineQuery) -> TimelineRow:
    return TimelineRow(
        sequence=event.seq,
        id=event.id.hex(),
        cluster=event.cluster,
        happened_at=event.time,
        type=event.type,
        subject=event.subject,
        user=event.owner,
        requestor=event.requestor,
        summary=None if query.cloudevents else summary(event),
        cloudevent=cloudevent(event) if query.cloudevents else None,
    )
