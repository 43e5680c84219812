"""The periods in which nodes were out of service, and the runs that those ended."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, Protocol

from sqlalchemy import Connection, case, or_, select

from pbslife.events.node_news import DOWN, OFFLINE, STATES, UP
from pbslife.history.model import FAILED, FINISHED, TERMINATED
from pbslife.history.nodes import Span
from pbslife.history.queries.conditions import Condition
from pbslife.history.queries.periods import LATEST
from pbslife.store.database import batches
from pbslife.store.literals import with_literals
from pbslife.store.tables.history import runs
from pbslife.store.tables.nodes import node_spans

EARLY_SECONDS = 5
"""A MoM that is stopped ends its jobs first, so their records can be this much older than the outage."""
LATE_SECONDS = 15
"""A MoM that returns reports the jobs that it lost within this time."""
SISTER_SECONDS = 300
"""A run's first MoM learns of its loss at one poll and kills it at the next, each up to 120 s later."""
_KILLED_AT_A_LIMIT = range(-29, -23)
OWN_EXITS = range(129)


class EndedRun(Protocol):
    @property
    def started_at(self) -> int: ...
    @property
    def ended_at(self) -> int | None: ...
    @property
    def outcome(self) -> str | None: ...
    @property
    def exit_status(self) -> int | None: ...
    @property
    def hosts(self) -> str: ...


class Outage(NamedTuple):
    """From when a node left service until it was back or removed."""

    cluster: str
    node: str
    host: str
    started_at: int
    ended_at: int | None
    state: str
    """Whether it was down, offline or, at any times, both."""
    down: list[tuple[int, int | None]]
    """The start and end of each part in which it was down."""
    reason: str | None
    author: str | None

    def has_ended(self, run: EndedRun) -> bool:
        """Whether it ended this run of its host. Being offline ends none, and a job's own exit is its own."""
        if (end := run.ended_at) is None or has_ended_itself(run):
            return False
        is_sister = self.host in run.hosts.split()[1:]
        late = SISTER_SECONDS if is_sister and run.outcome != TERMINATED else LATE_SECONDS
        return any(
            run.started_at <= since and since - EARLY_SECONDS <= end <= (until or LATEST) + late
            for since, until in self.down
        )


def has_ended_itself(run: EndedRun) -> bool:
    status = run.exit_status
    is_own_failure = run.outcome == FAILED and (status in OWN_EXITS or status in _KILLED_AT_A_LIMIT)
    return run.outcome == FINISHED or is_own_failure


_IS_OWN_FAILURE = (runs.c.outcome == FAILED) & or_(
    *(runs.c.exit_status.between(own[0], own[-1]) for own in (OWN_EXITS, _KILLED_AT_A_LIMIT))
)
HAS_ENDED_ITSELF = case(((runs.c.outcome == FINISHED) | _IS_OWN_FAILURE, True), else_=False)
"""`has_ended_itself`, for the database."""


def host_of(span: Span) -> str:
    return span.host or span.node.partition("[")[0]


def overlapping_spans(since: int | None, until: int | None) -> list[Condition]:
    found: list[Condition] = (
        [] if since is None else [node_spans.c.ended_at.is_(None) | (node_spans.c.ended_at > since)]
    )
    return found if until is None else [*found, node_spans.c.started_at < until]


def spans_where(connection: Connection, *conditions: Condition) -> Iterator[Span]:
    """Each node's spans come together, oldest first."""
    statement = select(*node_spans.c[Span._fields]).where(*conditions)
    ordered = statement.order_by(*node_spans.c["node", "cluster", "number"])
    return map(Span._make, connection.execute(ordered.execution_options(yield_per=1000)))


def outages_of(
    connection: Connection, cluster: str, hosts: Collection[str], since: int | None, until: int | None
) -> list[Outage]:
    """The outages of these hosts' vnodes that touch the period, oldest first."""
    out = node_spans.c.cluster == cluster, node_spans.c.state != UP
    found: list[Outage] = []
    for names in batches(hosts):
        theirs = node_spans.c.host.in_(names) | (node_spans.c.host.is_(None) & node_spans.c.node.in_(names))
        found += outages_in(
            spans_where(connection, *out, with_literals(theirs)), since, None if until is None else until + 1
        )
    return sorted(found, key=lambda outage: (outage.started_at, outage.node))


def outages_in(spans: Iterable[Span], since: int | None, until: int | None) -> Iterator[Outage]:
    """Join the spans that follow one another out of service. Each outage is whole, whatever the period."""
    out = enumerate(span for span in spans if span.state != UP)
    for _, numbered in groupby(out, lambda pair: (pair[1].cluster, pair[1].node, pair[1].number - pair[0])):
        outage = _joined([span for _, span in numbered])
        if (until is None or outage.started_at < until) and (outage.ended_at or LATEST) >= (since or 0):
            yield outage


def _joined(spans: list[Span]) -> Outage:
    first, last = spans[0], spans[-1]
    down = [(span.started_at, span.ended_at) for span in spans if DOWN in span.state]
    return Outage(
        cluster=first.cluster,
        node=first.node,
        host=host_of(last),
        started_at=first.started_at,
        ended_at=last.ended_at,
        state=STATES[2 * bool(down) + any(OFFLINE in span.state for span in spans)],
        down=down,
        reason="; ".join(dict.fromkeys(span.comment for span in spans if span.comment)) or None,
        author=next((span.author for span in spans if span.author), None),
    )
