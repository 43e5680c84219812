"""The history as a workload: the jobs submitted in a period, and the machine that they show."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Connection, func, select, union_all

from pbslife.history.joins import RUN_OF_JOB
from pbslife.history.model import Job
from pbslife.history.queries.conditions import Condition, selected
from pbslife.history.queries.jobs import ID_ORDER
from pbslife.history.queries.model import Selection
from pbslife.history.tables import JOBS
from pbslife.store.tables.history import jobs, runs


class SubmittedJob(NamedTuple):
    job: Job
    assigned_cpus: int | None
    """The most cpus that any of its runs had."""


class Workload:
    """The selected jobs. An array is left out, and each of its subjobs is a job."""

    def __init__(self, connection: Connection, selection: Selection) -> None:
        self._connection = connection
        self._conditions: list[Condition] = [jobs.c.subjobs.is_(None), *selected(jobs, selection, None)]
        if selection.since is not None:
            self._conditions.append(jobs.c.ctime >= selection.since)
        if selection.until is not None:
            self._conditions.append(jobs.c.ctime < selection.until)

    def jobs(self) -> Iterator[SubmittedJob]:
        """In order of submission."""
        assigned = select(func.max(runs.c.cpus)).where(RUN_OF_JOB).label("assigned_cpus")
        statement = JOBS.select(assigned).where(*self._conditions)
        statement = statement.order_by(jobs.c.ctime, jobs.c.cluster, *ID_ORDER)
        for row in self._connection.execute(statement.execution_options(yield_per=1000)):
            yield SubmittedJob(job=JOBS.read(row), assigned_cpus=row.assigned_cpus)

    def clusters(self) -> list[str]:
        return sorted(self._connection.scalars(select(jobs.c.cluster).where(*self._conditions).distinct()))

    def queues(self) -> list[str]:
        statement = select(jobs.c.queue).where(*self._conditions, jobs.c.queue.is_not(None))
        return list(self._connection.scalars(statement.distinct()))

    def groups(self) -> dict[str, list[str]]:
        """The groups under which each user's jobs ran, the most used first."""
        named = jobs.c.user.is_not(None), jobs.c.group.is_not(None)
        statement = select(jobs.c.user, jobs.c.group).where(*self._conditions, *named)
        found = defaultdict(list)
        for user, group in self._connection.execute(
            statement.group_by(jobs.c.user, jobs.c.group).order_by(func.count().desc(), jobs.c.group)
        ):
            found[user].append(group)
        return dict(found)

    def submissions(self) -> int:
        """How many times qsub was run, so an array counts once."""
        keys = select(func.coalesce(jobs.c.array_id, jobs.c.id), jobs.c.ctime).where(*self._conditions)
        return self._connection.scalar(select(func.count()).select_from(keys.distinct().subquery())) or 0

    def is_all_imported(self) -> bool:
        from_pbs = select(jobs.c.id).where(*self._conditions, jobs.c.trace_fields.is_(None))
        return self._connection.scalar(from_pbs.limit(1)) is None

    def dependencies(self) -> Iterator[str]:
        statement = select(jobs.c.depend).where(*self._conditions, jobs.c.depend.is_not(None))
        return iter(self._connection.scalars(statement.execution_options(yield_per=1000)))

    def peak_cpus(self) -> int:
        return peak_cpus(self._connection, [RUN_OF_JOB, *self._conditions])

    def host_count(self) -> int:
        statement = select(runs.c.cluster, runs.c.hosts).where(RUN_OF_JOB, *self._conditions).distinct()
        rows = self._connection.execute(statement.execution_options(yield_per=1000))
        return len({(cluster, host) for cluster, hosts in rows for host in hosts.split()})


def peak_cpus(connection: Connection, conditions: list[Condition]) -> int:
    """The most cpus that these runs used at once. Runs that were suspended or released cpus are left out."""
    kept_all = runs.c.cpu_seconds.op("/")(func.nullif(runs.c.seconds, 0)) == runs.c.cpus
    ended = (runs.c.ended_at > runs.c.started_at, runs.c.suspended_seconds == 0, kept_all, *conditions)
    changes = union_all(
        select(runs.c.started_at.label("moment"), runs.c.cpus.label("change")).where(*ended),
        select(runs.c.ended_at, -runs.c.cpus).where(*ended),
    ).subquery()
    in_use = select(func.sum(changes.c.change).over(order_by=changes.c.moment).label("cpus")).subquery()
    return int(connection.scalar(select(func.max(in_use.c.cpus))) or 0)
