"""Looks up the jobs that have not ended, their accounts and their prices."""

from collections.abc import Iterable

from sqlalchemy import Connection, func, select

from pbslife.bank.accounts import account_key
from pbslife.bank.commitments import recorded_needs
from pbslife.errors import PbslifeError
from pbslife.history.model import RUNNING, SUSPENDED, Job
from pbslife.history.rows import IS_LIVE_BY_ITSELF
from pbslife.history.tables import JOBS
from pbslife.rules.pricing import Cost, PriceList
from pbslife.rules.server_settings import ServerSettings
from pbslife.rules.sizing import Need
from pbslife.rules.values import account_named
from pbslife.store.stream import id_matches
from pbslife.store.tables.history import jobs

UNNAMED = ""
"""Stands for the account of the jobs that name none."""


def live_jobs(connection: Connection, cluster: str, ids: Iterable[str]) -> dict[str, Job]:
    found = sorted(JOBS.among(connection, "id", ids), key=lambda job: job.ctime)
    return {job.id: job for job in found if job.cluster == cluster and job.ended_at is None}


def live_job_named(connection: Connection, cluster: str, typed: str) -> Job:
    """The live job or whole array with an id as users type it."""
    own = jobs.c.cluster == cluster, jobs.c.ended_at.is_(None), jobs.c.array_id.is_(None)
    job = JOBS.first(connection, JOBS.select().where(*own, id_matches(jobs.c.id, typed)))
    if job is None:
        raise PbslifeError(
            f"{cluster} has no live job or whole array {typed[:40]!r}; `pbslife jobs` lists them"
        )
    return job


def live_subjobs(connection: Connection, array: Job) -> int:
    own = select(func.count()).select_from(jobs).filter_by(cluster=array.cluster, array_id=array.id)
    return (connection.scalar(own.where(*IS_LIVE_BY_ITSELF)) or 0) + (array.subjobs_alike or 0)


def started_subjobs(connection: Connection, array: Job) -> list[str]:
    own = select(jobs.c.id).filter_by(cluster=array.cluster, array_id=array.id).order_by(jobs.c.id)
    return list(connection.scalars(own.where(*IS_LIVE_BY_ITSELF, jobs.c.state.in_((RUNNING, SUSPENDED)))))


def account_of(job: Job, field: str) -> str | None:
    return account_named(getattr(job, field))


def key_of(job: Job, field: str) -> str:
    return account_key(account_of(job, field) or UNNAMED)


def job_cost(prices: PriceList, job: Job, now: int) -> Cost | None:
    """The most that a queued job, or one subjob of an array, can cost."""
    return next(iter(prices.costs(job_needs(job, job.queue, prices.server), now)), None)


def open_destination(job: Job, queue: str, server: ServerSettings) -> str | None:
    """The execution queue at or behind `queue` to which the job's own user could surely move it.

    PBS lets root move a job anywhere, and deletes one that none of a routing queue's destinations takes.
    """
    for need in job_needs(job, queue, server):
        on_the_way = server.queue(queue), server.queue(need.queue)
        if need.fits and all(one.enabled and not one.has_acl for one in on_the_way):
            return need.queue
    return None


def job_needs(job: Job, queue: str | None, server: ServerSettings) -> list[Need]:
    walltimes = {"walltime": job.walltime_seconds, "max_walltime": job.max_walltime_seconds}
    recorded = {"select": job.select, "place": job.place, **walltimes, **job.requested}
    return recorded_needs(recorded, job.other_resources, queue, server)
