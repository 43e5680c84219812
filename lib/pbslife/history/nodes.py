"""Folds each node's events into spans: the periods in which its state and size stayed the same.

The log and the watcher both tell of a change, and each restart of the server logs every node as up. So only
news that changes a node is stored.
"""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.events import types
from pbslife.events.model import Event, hook_data
from pbslife.events.node_news import REMOVED, UP, NodeNews, NodeState, change_between
from pbslife.history.parsed_events import Derived
from pbslife.store.database import batches, insert_rows, rows_among
from pbslife.store.stream import events_about
from pbslife.store.tables.nodes import node_spans

_DIGEST_BYTES = 9
"""The part of an event's id that follows its time."""

_Key = tuple[str, str]


class Span(NamedTuple):
    """A row of `node_spans`. The fields from `state` to `comment` are those of a `NodeState`."""

    cluster: str
    node: str
    number: int
    started_at: int
    ended_at: int | None
    state: str
    host: str | None
    mom: str | None
    cpus: int | None
    gpus: int | None
    comment: str | None
    author: str | None


class _Step(NamedTuple):
    event: Event
    time: int
    before: NodeState | None
    after: NodeState | None


def present_nodes(connection: Connection, cluster: str) -> dict[str, NodeState]:
    statement = select(node_spans.c.node, *node_spans.c[NodeState._fields]).filter_by(cluster=cluster)
    rows = connection.execute(statement.where(node_spans.c.ended_at.is_(None)))
    return {name: NodeState(*state) for name, *state in rows}


def only_changes(connection: Connection, events: Iterable[Event]) -> list[Event]:
    """These events, with one for each vnode that a node's event changes, and none if it changes nothing."""
    events = list(events)
    if not any(event.type == types.NODE_CHANGED for event in events):
        return events
    first_read: dict[bytes, Event] = {}
    for event in for_each_vnode(connection, events):
        first_read.setdefault(event.id, event)
    events = list(first_read.values())
    told = _by_node(events)
    stored, changing = _stored(connection, told), set()
    for key, offered in told.items():
        known = {event.id for event in stored[key]}
        # A second's lines that are read again would come after its stored events, whatever their true order.
        read_before = {event.time for event in offered if event.id in known}
        times = sorted(event.time for event in stored[key] if event.live)
        new = [
            event for event in offered if event.time not in read_before and not _is_read_again(event, times)
        ]
        changing |= {step.event.id for step in _steps(stored[key] + new) if step.before != step.after}
    return [event for event in events if event.type != types.NODE_CHANGED or event.id in changing]


def _is_read_again(event: Event, stored_times: list[int]) -> bool:
    """Whether the collector had stored later news before it read this line, which then changed nothing.

    News from after the time of reading does not count: it was stored before the clock was set back.
    """
    read_at = hook_data(event).details.get("read_at", 0)
    return bisect_right(stored_times, event.time) < bisect_right(stored_times, read_at)


def refold(
    connection: Connection, touching: Sequence[Event], unstored: Sequence[Event]
) -> tuple[list[Event], dict[bytes, Derived]]:
    """Replace the spans of the nodes touched. Returns their stored events, and what follows for each."""
    touched, new = _by_node(touching), _by_node(unstored)
    stored, spans = _stored(connection, touched), []
    derived: dict[bytes, Derived] = {}
    for key in touched:
        steps = list(_steps(stored[key] + new[key]))
        derived |= {step.event.id: (types.NODE_CHANGED, None, _context(step)) for step in steps}
        spans += _spans(key, [step for step in steps if step.before != step.after])
    for cluster in {cluster for cluster, _ in touched}:
        for names in batches(name for its_cluster, name in touched if its_cluster == cluster):
            connection.execute(
                node_spans.delete().filter_by(cluster=cluster).where(node_spans.c.node.in_(names))
            )
    insert_rows(connection, node_spans.c[Span._fields], spans)
    return [event for key in touched for event in stored[key]], derived


def _by_node(events: Iterable[Event]) -> defaultdict[_Key, list[Event]]:
    found = defaultdict(list)
    for event in events:
        if event.type == types.NODE_CHANGED and event.subject:
            found[event.cluster, event.subject].append(event)
    return found


def _stored(connection: Connection, keys: Collection[_Key]) -> defaultdict[_Key, list[Event]]:
    names = {name for _, name in keys}
    return _by_node(sorted(events_about(connection, names), key=lambda event: event.seq))


def _news(event: Event) -> NodeNews:
    details = hook_data(event).details
    return NodeNews(**{name: details.get(name) for name in NodeNews._fields})


def for_each_vnode(connection: Connection, events: list[Event]) -> Iterator[Event]:
    """A line that names a MoM becomes an event for each of its vnodes, under the id that it is stored with.

    An event with a context has been stored before, and so is of one vnode already.
    """
    told = {event.id: _news(event) for event in events if event.type == types.NODE_CHANGED}
    of_moms = {
        event.id for event in events if event.id in told and told[event.id].from_mom and not event.context
    }
    moms = {event.subject for event in events if event.id in of_moms}
    vnodes = defaultdict(set)
    for cluster, mom, name in rows_among(
        connection, node_spans.c.mom, moms, *node_spans.c["cluster", "mom", "node"]
    ):
        vnodes[cluster, mom].add(name)
    for event in events:
        if event.id not in of_moms:
            if event.id in told and (its_mom := told[event.id].mom):
                vnodes[event.cluster, its_mom].add(event.subject)
            yield event
            continue
        mom = str(event.subject)
        # A MoM has its host's full name, and a node is usually created under the short one.
        for name in sorted(vnodes[event.cluster, mom]) or [
            mom if mom[0].isdigit() else mom.partition(".")[0]
        ]:
            yield event._replace(
                id=event.id[:-_DIGEST_BYTES] + _digest(event.id + name.encode()), subject=name
            )


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=_DIGEST_BYTES).digest()


def _steps(events: list[Event]) -> Iterator[_Step]:
    """`events` are in the order of their arrival, which for collected ones outweighs their stamps."""
    timed, reached = [], 0
    for event in events:
        if event.live:
            reached = max(reached, event.time)
        timed.append((reached if event.live else event.time, event))
    node: NodeState | None = None
    for time, event in sorted(timed, key=lambda pair: pair[0]):
        news, before = _news(event), node
        if news.removed:
            # PBS logs a deletion even if it refuses it, so that counts only where no watcher could see.
            node = node if node and node.mom and not news.is_from_watcher else None
        elif node or news.mom:
            node = (node or NodeState()).after(news)
        elif not event.live and (first := NodeState().after(news)).state != UP:
            node = first  # An old log may tell of a node that the watcher never saw.
        yield _Step(event, time, before, node)


def _spans(key: _Key, steps: list[_Step]) -> list[Span]:
    ends = [*(step.time for step in steps[1:]), None]
    return [
        Span(*key, number, step.time, end, **step.after._asdict(), author=step.event.requestor)
        for number, (step, end) in enumerate(zip(steps, ends, strict=False), 1)
        if step.after
    ]


def _context(step: _Step) -> str:
    node = step.after or (step.before or NodeState())._replace(state=REMOVED, comment=None)
    known = {name: value for name, value in node._asdict().items() if value is not None and name != "mom"}
    facts = {"node": step.event.subject, "change": change_between(step.before, step.after), **known}
    return json.dumps(facts, separators=(",", ":"))
