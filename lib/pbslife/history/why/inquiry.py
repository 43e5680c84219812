"""What every part of an answer needs."""

from datetime import tzinfo
from typing import NamedTuple

from sqlalchemy import Connection

from pbslife.config.tables import EfficiencySettings
from pbslife.history.queries.conditions import Condition
from pbslife.history.queries.model import JobRow
from pbslife.history.queries.viewers import Viewer
from pbslife.history.rows import subjobs_of
from pbslife.store.tables.history import jobs


class Inquiry(NamedTuple):
    connection: Connection
    viewer: Viewer | None
    """If it is set, only the jobs that they may read can be told of."""
    zone: tzinfo | None
    reported: EfficiencySettings


def is_job(job: JobRow) -> tuple[Condition, ...]:
    return jobs.c.id == job["id"], jobs.c.cluster == job["cluster"], jobs.c.ctime == job["submitted_at"]


def is_subjob_of(array: JobRow) -> tuple[Condition, ...]:
    return *subjobs_of(array["cluster"], array["id"]), jobs.c.ctime == array["submitted_at"]
