"""The metrics of queues, waits, nodes and utilisation, for each cluster that has a collector."""

from collections.abc import Iterator
from typing import Any, cast

from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy import Connection

from pbslife.events.node_news import DOWN, OFFLINE, UP
from pbslife.history.queries.capacity import Split
from pbslife.operations.machine import JOB_STATES, machine_rows, queue_rows
from pbslife.operations.service import collected


def machine_metrics(connection: Connection, now: int) -> Iterator[Metric]:
    def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"pbslife_{name}", meaning, labels=["cluster", *labels])

    jobs = gauge("jobs", "Live jobs and subjobs.", "queue", "state")
    job_cpus = gauge("job_cpus", "The cpus that they ask for.", "queue", "state")
    oldest = gauge("oldest_queued_job_seconds", "The age of the oldest job that is free to start.", "queue")
    waits = gauge(
        "recent_wait_seconds", "The waits of runs that started in the last hour.", "queue", "quantile"
    )
    nodes = gauge("nodes", "Vnodes that are up, down or offline.", "state")
    cpus = gauge("cpus", "The cpus that are used, reserved, idle or down.", "use")
    gpus = gauge("gpus", "The gpus that are used, reserved, idle or down.", "use")
    for cluster in collected(connection, None):
        for row in cast(list[dict[str, Any]], queue_rows(connection, cluster, now)):
            labels = [cluster, row["queue"]]
            for state in JOB_STATES:
                if row[f"{state}_jobs"]:
                    jobs.add_metric([*labels, state], row[f"{state}_jobs"])
                    job_cpus.add_metric([*labels, state], row[f"{state}_cpus"])
            if row["queued_jobs"]:
                oldest.add_metric(labels, max(now - row["oldest_queued_at"], 0))
            if row["recent_starts"]:
                waits.add_metric([*labels, "0.5"], row["median_wait_seconds"])
                waits.add_metric([*labels, "0.9"], row["long_wait_seconds"])
        for row in cast(list[dict[str, Any]], machine_rows(connection, cluster)):
            for state in (UP, DOWN, OFFLINE):
                nodes.add_metric([cluster, state], row[f"nodes_{state}"])
            for use in Split._fields:
                cpus.add_metric([cluster, use], row[f"{use}_cpus"])
                gpus.add_metric([cluster, use], row[f"{use}_gpus"])
    yield from (jobs, job_cpus, oldest, waits, nodes, cpus, gpus)
