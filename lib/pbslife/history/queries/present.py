"""How a cluster is now: its queues, its nodes, and what its cpus and gpus are doing."""

from collections import Counter, defaultdict
from typing import NamedTuple

from sqlalchemy import Connection, case, func, or_, select

from pbslife.events import reasons
from pbslife.events.node_news import DOWN, OFFLINE, UP
from pbslife.history.model import QUEUED
from pbslife.history.queries.capacity import Capacity, capacities
from pbslife.history.queries.conditions import known_until
from pbslife.history.queries.periods import Period
from pbslife.store.tables.history import job_statuses, jobs, runs
from pbslife.store.tables.nodes import node_spans

HELD = "held"
"""A queued job that the scheduler may not start: it has a hold, a dependency or a start time."""


class QueueDepth(NamedTuple):
    queue: str
    state: str
    waiting_for: str | None
    jobs: int
    cpus: int
    first_submitted_at: int


def queue_depths(connection: Connection, cluster: str) -> list[QueueDepth]:
    """The live jobs and subjobs. All reservations' queues count as one, named `reservation`."""
    own_array = jobs.alias()
    of_array = (
        (own_array.c.id == jobs.c.array_id)
        & (own_array.c.cluster == jobs.c.cluster)
        & (own_array.c.ctime == jobs.c.ctime)
    )
    waiting_for = func.coalesce(jobs.c.waiting_for, own_array.c.waiting_for)
    is_held = (jobs.c.state == QUEUED) & waiting_for.in_(
        (reasons.HOLD, reasons.DEPENDENCY, reasons.START_TIME, reasons.STAGE_IN)
    )
    # Each start of a subjob voids its array's reason, and the watcher seldom repeats it.
    arrays_comment = select(job_statuses.c.comment).where(
        job_statuses.c.job_id == jobs.c.array_id,
        job_statuses.c.cluster == jobs.c.cluster,
        job_statuses.c.job_ctime == jobs.c.ctime,
    )
    lacks_reason = (jobs.c.state == QUEUED) & jobs.c.array_id.is_not(None) & waiting_for.is_(None)
    live = select(
        case(
            (jobs.c.reservation_id.is_not(None), "reservation"), else_=func.coalesce(jobs.c.queue, "")
        ).label("queue"),
        case((is_held, HELD), else_=jobs.c.state).label("state"),
        case((jobs.c.state == QUEUED, waiting_for)).label("waiting_for"),
        case((lacks_reason, arrays_comment.correlate(jobs).scalar_subquery())).label("comment"),
        *jobs.c["cpus", "ctime"],
    )
    live = live.join_from(jobs, own_array, of_array, isouter=True)
    found = live.where(
        jobs.c.cluster == cluster, jobs.c.ended_at.is_(None), jobs.c.subjobs.is_(None)
    ).subquery()
    keys = found.c.queue, found.c.state, found.c.waiting_for, found.c.comment
    statement = select(*keys, func.count(), func.sum(found.c.cpus), func.min(found.c.ctime)).group_by(*keys)
    parts = defaultdict(list)
    for queue, state, reason, comment, *sums in connection.execute(statement.order_by(*keys)):
        parts[queue, state, reason or reasons.kind_of(comment or "")].append(sums)
    depths = []
    for key, rows in parts.items():
        counts, cpus, firsts = zip(*rows, strict=True)
        depths.append(QueueDepth(*key, sum(counts), int(sum(filter(None, cpus))), min(firsts)))
    return depths


def recent_waits(connection: Connection, cluster: str, since: int) -> dict[str, list[int]]:
    """By queue and in order, the waits of the runs that have started since then, outside reservations."""
    is_recent = or_(runs.c.ended_at.is_(None), runs.c.ended_at >= since), runs.c.started_at >= since
    statement = select(runs.c.queue, runs.c.wait_seconds).filter_by(cluster=cluster, reservation_id=None)
    found = defaultdict(list)
    for queue, seconds in connection.execute(statement.where(*is_recent).order_by(runs.c.wait_seconds)):
        found[queue or ""].append(seconds)
    return found


def node_counts(connection: Connection, cluster: str) -> Counter[str]:
    """A node that is down and offline counts as offline, since someone knows of it."""
    statement = select(node_spans.c.state, func.count()).filter_by(cluster=cluster, ended_at=None)
    found: Counter[str] = Counter()
    for state, count in connection.execute(statement.group_by(node_spans.c.state)):
        found.update({UP: 0, DOWN: 0, OFFLINE: 0} | {OFFLINE if OFFLINE in state else state: count})
    return found


def runs_by_host(connection: Connection, cluster: str) -> Counter[str]:
    statement = select(runs.c.hosts, func.count()).filter_by(cluster=cluster, ended_at=None)
    found: Counter[str] = Counter()
    for hosts, count in connection.execute(statement.group_by(runs.c.hosts)):
        for host in hosts.split():
            found[host] += count
    return found


def capacity_now(connection: Connection, cluster: str) -> Capacity:
    """The split of the last second that the history has, and so in cpus and gpus."""
    now = known_until(connection, cluster)
    second = Period(now, now + 1)
    return capacities(connection, cluster, second, [second])[0]
