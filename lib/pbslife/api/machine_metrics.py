"""The metrics of queues, waits, nodes and utilisation, for each cluster that has a collector."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy import Connection

from pbslife.history.model import QUEUED
from pbslife.history.queries import present
from pbslife.store.clusters import all_clusters

RECENT_SECONDS = 3600
_QUANTILES = (0.5, 0.9)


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
    for cluster in (one.name for one in all_clusters(connection) if one.seen_at is not None):
        for depth in present.queue_depths(connection, cluster):
            jobs.add_metric([cluster, depth.queue, depth.state], depth.jobs)
            job_cpus.add_metric([cluster, depth.queue, depth.state], depth.cpus)
            if depth.state == QUEUED:
                oldest.add_metric([cluster, depth.queue], max(now - depth.first_submitted_at, 0))
        for queue, seconds in present.recent_waits(connection, cluster, now - RECENT_SECONDS).items():
            for quantile in _QUANTILES:
                waits.add_metric([cluster, queue, str(quantile)], seconds[int(quantile * len(seconds))])
        if counts := present.node_counts(connection, cluster):
            for state, count in counts.items():
                nodes.add_metric([cluster, state], count)
            for family, split in zip((cpus, gpus), present.capacity_now(connection, cluster), strict=True):
                for use, amount in split._asdict().items():
                    family.add_metric([cluster, use], amount)
    yield from (jobs, job_cpus, oldest, waits, nodes, cpus, gpus)
