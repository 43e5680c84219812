"""The rows that tell what a cluster's nodes and queues are doing."""

from collections import defaultdict
from typing import cast

from sqlalchemy import Connection

from pbslife.history.model import QUEUED, RUNNING, SUSPENDED
from pbslife.history.queries import present
from pbslife.history.queries.conditions import known_until
from pbslife.history.queries.present import HELD, QueueDepth
from pbslife.operations.model import RECENT_WAIT_SECONDS, BusyHostRow, MachineRow, QueueRow, ReasonRow

JOB_STATES = (RUNNING, QUEUED, HELD, SUSPENDED)


def machine_rows(connection: Connection, cluster: str) -> list[MachineRow]:
    """One row, or none if the nodes are unknown."""
    counts = present.node_counts(connection, cluster)
    if not counts:
        return []
    row: dict[str, object] = {"cluster": cluster, "known_at": known_until(connection, cluster)}
    row |= {f"nodes_{state}": count for state, count in counts.items()}
    for unit, split in present.capacity_now(connection, cluster)._asdict().items():
        parts = {"capacity": split.capacity, **split._asdict()}
        row |= {f"{part}_{unit}": amount for part, amount in parts.items()}
    return [cast(MachineRow, row)]


def busy_host_rows(connection: Connection, cluster: str) -> list[BusyHostRow]:
    found = sorted(present.runs_by_host(connection, cluster).items())
    return [BusyHostRow(cluster=cluster, host=host, runs=runs) for host, runs in found]


def queue_rows(connection: Connection, cluster: str, now: int) -> list[QueueRow]:
    depths: defaultdict[tuple[str, str], list[QueueDepth]] = defaultdict(list)
    for depth in present.queue_depths(connection, cluster):
        depths[depth.queue, depth.state].append(depth)
    recent = present.recent_waits(connection, cluster, now - RECENT_WAIT_SECONDS)
    rows = []
    for queue in sorted({*(queue for queue, _ in depths), *recent}):
        row: dict[str, object] = {"cluster": cluster, "queue": queue}
        for state in JOB_STATES:
            row[f"{state}_jobs"] = sum(one.jobs for one in depths[queue, state])
            row[f"{state}_cpus"] = sum(one.cpus for one in depths[queue, state])
        waits = recent.get(queue, [])
        row |= {
            "oldest_queued_at": min((one.first_submitted_at for one in depths[queue, QUEUED]), default=None),
            "recent_starts": len(waits),
            "median_wait_seconds": waits[len(waits) // 2] if waits else None,
            "long_wait_seconds": waits[int(0.9 * len(waits))] if waits else None,
        }
        rows.append(cast(QueueRow, row))
    return rows


def reason_rows(connection: Connection, cluster: str) -> list[ReasonRow]:
    waiting = (one for one in present.queue_depths(connection, cluster) if one.state in (QUEUED, HELD))
    return [
        ReasonRow(
            cluster=cluster,
            queue=one.queue,
            waiting_for=one.waiting_for,
            jobs=one.jobs,
            cpus=one.cpus,
            first_submitted_at=one.first_submitted_at,
        )
        for one in sorted(waiting, key=lambda one: (-one.jobs, one.queue, one.waiting_for or ""))
    ]
