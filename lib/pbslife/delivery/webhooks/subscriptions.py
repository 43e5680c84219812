"""What the store keeps of each subscriber: its place in the stream, and the events set aside for it."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, func, or_, select

from pbslife.errors import PbslifeError
from pbslife.events.model import Event
from pbslife.store.database import batches, select_fields
from pbslife.store.stream import EventFilter, last_seq
from pbslife.store.tables.events import events
from pbslife.store.tables.service import set_aside, subscriptions

MAX_LAG_SECONDS = 900
"""`pbslife doctor` and /health report a subscriber that is further behind."""


class Subscription(NamedTuple):
    name: str
    destination: str
    """Scheme, host and port. It and the filter are copied here for commands that lack the configuration."""
    types: str
    """Patterns, separated by spaces."""
    cluster: str | None
    position: int = 0
    """Every event up to this number was delivered, set aside, or not wanted."""
    revision: int = 0
    """Counts an admin's changes, so that a sender never writes over one."""
    imported_through: int = 0
    """A replay sends imported events too, up to this number and from the time `imported_since`."""
    imported_since: int | None = None
    delivered_at: int | None = None
    failures: int = 0
    """Failed attempts since the last answer."""
    error: str | None = None
    retry_at: float = 0

    def wanted(self, since: int | None = None) -> list[ColumnElement[bool]]:
        return EventFilter(cluster=self.cluster, types=self.types.split(), since=since).conditions()

    def due(self) -> list[ColumnElement[bool]]:
        """The conditions on events that are still to be sent."""
        is_news: ColumnElement[bool] = events.c.live.is_(True)
        if self.position < self.imported_through:
            in_period = EventFilter(since=self.imported_since).conditions()
            is_news = or_(is_news, and_(events.c.seq <= self.imported_through, *in_period))
        return [events.c.seq > self.position, is_news, *self.wanted()]


class Lag(NamedTuple):
    events: int
    seconds: int
    """The age of the oldest event that waits."""
    set_aside: int


_SUBSCRIPTIONS = select_fields(subscriptions, Subscription)
_EVENTS = select_fields(events, Event).order_by(events.c.seq)


def all_subscriptions(connection: Connection) -> list[Subscription]:
    return list(map(Subscription._make, connection.execute(_SUBSCRIPTIONS.order_by("name"))))


def find_subscription(connection: Connection, name: str) -> Subscription | None:
    row = connection.execute(_SUBSCRIPTIONS.filter_by(name=name)).first()
    return Subscription._make(row) if row else None


def subscription_named(connection: Connection, name: str) -> Subscription:
    found = find_subscription(connection, name)
    if found is None:
        raise PbslifeError(f"there is no subscriber {name!r}; see `pbslife webhooks list`")
    return found


def subscribe(connection: Connection, new: Subscription) -> Subscription:
    """Return the stored subscription of that name. A new one begins at the end of the stream."""
    found = find_subscription(connection, new.name)
    if found is None:
        found = new._replace(position=last_seq(connection))
        connection.execute(subscriptions.insert().values(found._asdict()))
    return found


def save_subscription(connection: Connection, changed: Subscription, revision: int) -> bool:
    """Write it and return True, unless the store's row no longer has this `revision`."""
    update = subscriptions.update().filter_by(name=changed.name, revision=revision)
    return bool(connection.execute(update.values(changed._asdict())).rowcount)


def due_events(connection: Connection, subscription: Subscription, limit: int) -> list[Event]:
    return list(map(Event._make, connection.execute(_EVENTS.where(*subscription.due()).limit(limit))))


def events_to_resend(connection: Connection, name: str, limit: int) -> list[Event]:
    marked = select(set_aside.c.seq).filter_by(subscriber=name, resend=True).order_by("seq").limit(limit)
    return list(map(Event._make, connection.execute(_EVENTS.where(events.c.seq.in_(marked)))))


def put_aside(connection: Connection, name: str, reasons: Mapping[int, str], now: int) -> None:
    clear_aside(connection, name, reasons)
    for seq, reason in reasons.items():
        row = {"subscriber": name, "seq": seq, "reason": reason, "set_aside_at": now, "resend": False}
        connection.execute(set_aside.insert().values(row))


def clear_aside(connection: Connection, name: str, numbers: Collection[int]) -> None:
    for some in batches(numbers):
        connection.execute(set_aside.delete().filter_by(subscriber=name).where(set_aside.c.seq.in_(some)))


def numbers_aside(connection: Connection, name: str, first: int, last: int) -> set[int]:
    query = select(set_aside.c.seq).filter_by(subscriber=name).where(set_aside.c.seq.between(first, last))
    return set(connection.scalars(query))


def lag_of(connection: Connection, subscription: Subscription, now: int) -> Lag:
    waiting = select(func.count(), func.min(events.c.time)).where(*subscription.due())
    count, oldest = connection.execute(waiting).one()
    aside = connection.scalar(select(func.count()).where(set_aside.c.subscriber == subscription.name))
    return Lag(events=count, seconds=max(now - oldest, 0) if count else 0, set_aside=aside or 0)
