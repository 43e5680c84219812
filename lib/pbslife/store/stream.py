"""Reads the event log."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, and_, func, or_, select

from pbslife.events.model import Event, id_prefix
from pbslife.store.database import rows_among, select_fields
from pbslife.store.literals import with_literals
from pbslife.store.tables.events import events
from pbslife.store.tables.pruning import prunings
from pbslife.store.tables.upkeep import restores

_DAY = 86400
_END_OF_TIME = 2**40
_HIGHEST_NUMBERS = select(
    *(select(func.max(seq)).scalar_subquery() for seq in (events.c.seq, restores.c.seq, prunings.c.last_seq))
)


@dataclass(frozen=True)
class EventFilter:
    """An event must pass every field that is set."""

    cluster: str | None = None
    subjects: Sequence[str] = ()
    """Ids, with or without their server. An array's id, with or without brackets, includes its subjobs."""
    types: Sequence[str] = ()
    """Whole names or any part between dots: `pbs.job.ended`, `ended`, `reservation`. `*` is any text."""
    user: str | None = None
    """The owner or the requestor."""
    owner: str | None = None
    """Matches only the owner. This is what decides who may read an event."""
    since: int | None = None
    until: int | None = None
    live_only: bool = False

    def conditions(self) -> list[ColumnElement[bool]]:
        found = []
        if self.cluster is not None:
            found.append(events.c.cluster == self.cluster)
        if self.subjects:
            found.append(with_literals(or_(*(id_matches(events.c.subject, one) for one in self.subjects))))
        if self.types:
            found.append(with_literals(or_(*map(_type_matches, self.types))))
        if self.user is not None:
            found.append(or_(events.c.owner == self.user, events.c.requestor == self.user))
        if self.owner is not None:
            found.append(events.c.owner == self.owner)
        if self.since is not None or self.until is not None:
            found += _in_period(self.since or 0, _END_OF_TIME if self.until is None else self.until)
        if self.live_only:
            found.append(events.c.live.is_(True))
        return found


def _in_period(since: int, until: int) -> list[ColumnElement[bool]]:
    """An event's id begins with its time, to within a day, or with 0. So the ids' index can be used."""
    ranges = ((since - _DAY, until + _DAY), (0, 1))
    ids = (and_(events.c.id >= id_prefix(first), events.c.id < id_prefix(end)) for first, end in ranges)
    return [events.c.time >= since, events.c.time < until, or_(*ids)]


def digit_count(job_id: ColumnElement[str]) -> ColumnElement[int]:
    """The length of the number with which an id begins."""
    return func.length(job_id) - func.length(func.ltrim(job_id, "0123456789"))


def starts_with(column: ColumnElement[str], prefix: str) -> ColumnElement[bool]:
    """Match a prefix with a range, which unlike LIKE can use the column's index."""
    return and_(column >= prefix, column < prefix[:-1] + chr(ord(prefix[-1]) + 1))


def id_matches(column: ColumnElement[str], typed: str) -> ColumnElement[bool]:
    """Match an id as users type it: `13`, `13[]`, `13[2]`, `R14`, each with or without the server."""
    number, dot, server = typed.partition(".")
    found = [column == typed, starts_with(column, typed + ".")]
    if number.endswith("[]") or "[" not in number:
        family = starts_with(column, number.removesuffix("[]") + "[")
        if dot:
            ends = column.endswith("]." + server, autoescape=True)
            family = and_(family, or_(ends, column.contains(f"].{server}.", autoescape=True)))
        found.append(family)
    return or_(*found)


def _type_matches(pattern: str) -> ColumnElement[bool]:
    escaped = pattern.strip(".").replace("/", "//").replace("%", "/%").replace("_", "/_").replace("*", "%")
    return ("." + events.c.type + ".").like(f"%.{escaped}.%", escape="/")


def last_seq(connection: Connection) -> int:
    """The highest number used: the last event's, even if pruned, or the end of what a restore skipped."""
    return max(number or 0 for number in connection.execute(_HIGHEST_NUMBERS).one())


def events_about(connection: Connection, subjects: Iterable[str]) -> list[Event]:
    """Those of every cluster, in no particular order."""
    rows = rows_among(connection, events.c.subject, subjects, *events.c[Event._fields])
    return list(map(Event._make, rows))


def events_after(
    connection: Connection, seq: int, wanted: EventFilter | None = None, limit: int = 1000
) -> tuple[list[Event], int]:
    """The next events in the order they were stored, and the number to pass to get the ones after."""
    last = last_seq(connection)
    conditions = wanted.conditions() if wanted else []
    query = select_fields(events, Event).where(events.c.seq > seq, events.c.seq <= last, *conditions)
    found = [Event._make(row) for row in connection.execute(query.order_by(events.c.seq).limit(limit))]
    return found, found[-1].seq if len(found) == limit else max(last, seq)


def events_in_time_order(connection: Connection, wanted: EventFilter) -> Iterator[Event]:
    order = (events.c.time, events.c.cluster, events.c.position, events.c.seq)
    query = select_fields(events, Event).where(*wanted.conditions()).order_by(*order)
    return map(Event._make, connection.execute(query.execution_options(yield_per=1000)))


def recent_seq(connection: Connection, wanted: EventFilter, count: int) -> int:
    """The sequence number to read after, to get the last `count` wanted events."""
    query = select(events.c.seq).where(*wanted.conditions()).order_by(events.c.seq.desc())
    return connection.scalar(query.offset(count).limit(1)) or 0
