"""What an admin does to a subscriber. Changes go through the store, where its sender finds them."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from pbslife.config.tables import Subscriber
from pbslife.delivery.webhooks.endpoint import Encoded, Endpoint, Outcome
from pbslife.delivery.webhooks.subscriptions import (
    Subscription,
    due_events,
    put_aside,
    save_subscription,
    subscription_named,
)
from pbslife.errors import PbslifeError
from pbslife.store.stream import last_seq
from pbslife.store.tables.events import events
from pbslife.store.tables.service import set_aside, subscriptions

TEST_TYPE = "pbslife.webhook.test"


class Aside(NamedTuple):
    subscriber: str
    sequence: int
    type: str
    cluster: str
    subject: str | None
    reason: str
    set_aside_at: int
    resend: bool


class Replay(NamedTuple):
    due: int
    imported_left_out: int


def send_test(subscriber: Subscriber) -> Outcome:
    """Post one event that is not in the stream, whatever the subscriber's filter."""
    event = {
        "specversion": "1.0",
        "id": uuid.uuid4().hex,
        "source": "/pbslife",
        "type": TEST_TYPE,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "datacontenttype": "application/json",
        "data": {"subscriber": subscriber.name},
    }
    endpoint = Endpoint(subscriber)
    with closing(endpoint.client):
        return endpoint.post([Encoded.of(event)])


def replay(connection: Connection, name: str, first: int, since: int | None, imported: bool) -> Replay:
    """Go back to the first event that has at least this number and time. It never moves forward."""
    current = subscription_named(connection, name)
    chosen = [events.c.seq >= first, *current.wanted(since)]
    sendable = chosen if imported else [*chosen, events.c.live.is_(True)]
    start = connection.scalar(select(func.min(events.c.seq)).where(*sendable))
    changed = current if start is None else current._replace(position=min(current.position, start - 1))
    if imported:
        changed = changed._replace(imported_through=last_seq(connection), imported_since=since)
    elif current.position >= current.imported_through:
        changed = changed._replace(imported_through=0, imported_since=None)
    _change(connection, changed)
    left_out = 0 if imported else _count(connection, *chosen, events.c.live.is_(False))
    return Replay(due=_count(connection, *changed.due()), imported_left_out=left_out)


def retry_now(connection: Connection, name: str) -> None:
    _change(connection, subscription_named(connection, name))


def skip_next(connection: Connection, name: str) -> int:
    """Set aside the event that the sender is at, and return its number."""
    current = subscription_named(connection, name)
    seq = connection.scalar(select(func.min(set_aside.c.seq)).filter_by(subscriber=name, resend=True))
    if seq is None:
        waiting = due_events(connection, current, 1)
        if not waiting:
            raise PbslifeError(f"no event waits for {name}")
        seq = waiting[0].seq
        current = current._replace(position=seq)
    put_aside(connection, name, {seq: "skipped"}, int(datetime.now(UTC).timestamp()))
    _change(connection, current)
    return int(seq)


def skip_all(connection: Connection, name: str) -> int:
    """Move to the end of the stream, and return how many events that passed over."""
    current = subscription_named(connection, name)
    _change(connection, current._replace(position=last_seq(connection)))
    return _count(connection, *current.due())


def events_aside(connection: Connection, name: str | None) -> Iterator[Aside]:
    about = (events.c.seq.label("sequence"), events.c.type, events.c.cluster, events.c.subject)
    query = select(set_aside.c.subscriber, *about, *set_aside.c["reason", "set_aside_at", "resend"])
    query = query.join_from(set_aside, events, set_aside.c.seq == events.c.seq)
    if name is not None:
        query = query.where(set_aside.c.subscriber == subscription_named(connection, name).name)
    rows = connection.execute(query.order_by(set_aside.c.subscriber, set_aside.c.seq))
    return (Aside(**row) for row in rows.mappings())


def resend(connection: Connection, name: str, numbers: Sequence[int]) -> int:
    """Mark these events, or with none given all that are set aside, to be sent again."""
    chosen = _chosen_aside(connection, name, numbers)
    return connection.execute(set_aside.update().where(*chosen).values(resend=True)).rowcount


def discard(connection: Connection, name: str, numbers: Sequence[int]) -> int:
    """Take events off the list of those set aside. They stay in the stream."""
    chosen = _chosen_aside(connection, name, numbers)
    if connection.execute(select(set_aside).where(*chosen, set_aside.c.resend)).first():
        # The sender may be in the middle of trying one of them.
        _change(connection, subscription_named(connection, name))
    return connection.execute(set_aside.delete().where(*chosen)).rowcount


def remove(connection: Connection, name: str) -> None:
    connection.execute(subscriptions.delete().filter_by(name=subscription_named(connection, name).name))


def _chosen_aside(connection: Connection, name: str, numbers: Sequence[int]) -> list[ColumnElement[bool]]:
    known = {aside.sequence for aside in events_aside(connection, name)}
    for seq in numbers:
        if seq not in known:
            raise PbslifeError(f"event {seq} is not set aside for {name}; see `pbslife webhooks refused`")
    return [set_aside.c.subscriber == name, *([set_aside.c.seq.in_(numbers)] if numbers else [])]


def _change(connection: Connection, changed: Subscription) -> None:
    """Raise the revision, so that the sender notices, and end any wait after a failure."""
    revised = changed._replace(revision=changed.revision + 1, retry_at=0)
    save_subscription(connection, revised, changed.revision)


def _count(connection: Connection, *conditions: ColumnElement[bool]) -> int:
    return connection.scalar(select(func.count()).select_from(events).where(*conditions)) or 0
