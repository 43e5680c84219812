"""What a report says of the nodes: their size, how that was split, and their outages."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from pbslife.history.queries.capacity import Capacity, capacities, total
from pbslife.history.queries.model import NodeQuery, OutageRow
from pbslife.history.queries.nodes import list_outages
from pbslife.history.queries.outages import overlapping_spans, spans_where
from pbslife.history.queries.periods import Period

_FIRST_SURVEY_SECONDS = 10


class Extent(NamedTuple):
    """How much of a report's period the nodes are known for, and how large they were."""

    period: Period
    is_whole: bool
    """Whether that is all of it, or very nearly."""
    mean_cpus: int


class Machine(NamedTuple):
    extent: Extent
    steps: list[Capacity]
    total: Capacity
    outages: list[OutageRow]


def extent_of(connection: Connection, watched: Mapping[str, Period], asked: Period) -> Extent | None:
    """`watched` has the time for which each cluster's nodes are known."""
    start = max(asked.start, *(one.start for one in watched.values()))
    end = min(asked.end, max(one.end for one in watched.values()))
    if start >= end:
        return None
    cpu_seconds = 0
    for span in spans_where(connection, *overlapping_spans(start, end)):
        if span.cluster in watched:
            until = min(span.ended_at or end, end, watched[span.cluster].end)
            cpu_seconds += (span.cpus or 0) * max(until - max(span.started_at, start), 0)
    is_whole = start - asked.start <= (end - start) // 100 + _FIRST_SURVEY_SECONDS
    return Extent(Period(start, end), is_whole, mean_cpus=round(cpu_seconds / (end - start)))


def machine_of(
    connection: Connection, watched: Mapping[str, Period], extent: Extent, periods: Sequence[Period]
) -> Machine:
    start, end = extent.period
    each = [
        capacities(connection, name, Period(start, known.end), periods)
        for name, known in watched.items()
        if known.end > start
    ]
    steps = list(map(total, zip(*each, strict=True)))
    outages = list_outages(connection, NodeQuery(since=start, until=end), None)
    return Machine(extent, steps, total(steps), [one for one in outages if one["cluster"] in watched])
