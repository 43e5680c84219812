"""Gathers the past requests of a replay, and the jobs that loaded the server meanwhile."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from typing import NamedTuple

from sqlalchemy import Connection

from fakepbs import NotModelledError
from pbslife.admin.replay import recorded
from pbslife.admin.replay.recorded import RecordedRequest
from pbslife.admin.replay.simulation import Policy, Setting, simulated
from pbslife.admin.replay.verdicts import Verdict
from pbslife.errors import PbslifeError
from pbslife.history.queries.model import History, JobQuery, JobRow
from pbslife.history.queries.periods import LATEST
from pbslife.history.queries.workload import Workload
from pbslife.store.clusters import cluster_status


class PastJob(NamedTuple):
    row: JobRow
    is_judged: bool
    """Whether its submission is rebuilt for the hooks. Otherwise it is only part of the server's load."""

    @property
    def time(self) -> int:
        return self.row["submitted_at"]


Step = PastJob | RecordedRequest


class Traffic(NamedTuple):
    steps: Iterable[Step]
    """In order of time."""
    setting: Setting
    submissions: int
    """How many jobs were submitted, which is about how long the replay is."""

    def replay(self, policies: list[Policy], setting: Setting) -> Iterator[tuple[Step, list[Verdict]]]:
        """Gives each request with its verdict under each policy."""
        steps = iter(self.steps)
        first = next(steps, None)
        if first is None:
            return
        try:
            with simulated(policies, setting, first.time) as servers:
                for step in chain([first], steps):
                    if isinstance(step, RecordedRequest):
                        yield step, [server.ask(step) for server in servers]
                    elif step.is_judged:
                        yield step, [server.submit(step.row) for server in servers]
                    else:
                        for server in servers:
                            server.carry(step.row)
        except NotModelledError as error:
            raise PbslifeError(f"cannot replay: {error}") from None


def traffic(connection: Connection, history: History, query: JobQuery, *, is_recorded: bool) -> Traffic:
    """With `is_recorded`, submissions are rebuilt from their jobs only for the time before the hooks."""
    workload = Workload(connection, query)
    clusters = set(workload.clusters())
    if is_recorded:
        clusters |= {
            name for name in recorded.recording_clusters(connection) if query.cluster in (None, name)
        }
    if len(clusters) > 1:
        raise PbslifeError(f"choose one of the clusters with --cluster: {', '.join(sorted(clusters))}")
    chosen = (job for job in history.jobs(query) if job["submitted_at"] >= (query.since or 0))
    if not (is_recorded and clusters):
        setting = Setting(queues=workload.queues(), groups={})
        return Traffic((PastJob(job, is_judged=True) for job in chosen), setting, workload.submissions())
    [cluster] = clusters
    hooked_at = recorded.recorded_since(connection, cluster) or LATEST
    earlier = takewhile(lambda job: job["submitted_at"] < hooked_at, chosen)
    rebuilt = {(job["id"], job["submitted_at"]) for job in earlier}
    load = history.jobs(JobQuery(cluster=cluster, since=query.since, until=query.until))
    jobs = (PastJob(job, is_judged=(job["id"], job["submitted_at"]) in rebuilt) for job in load)
    requests = recorded.recorded_requests(connection, query)
    everyone = Workload(connection, JobQuery(cluster=cluster))
    name = cluster_status(connection, cluster).server or "mars"
    return Traffic(
        steps=heapq.merge(requests, jobs, key=_time),
        setting=Setting(queues=everyone.queues(), groups=everyone.groups(), name=name),
        submissions=workload.submissions(),
    )


def _time(step: Step) -> int:
    return step.time
