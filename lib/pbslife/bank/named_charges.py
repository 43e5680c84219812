"""Finds the runs and occurrences that an admin means by an id, and by the number of a run."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, func, select

from pbslife.bank import reserved, settlement
from pbslife.bank.charge_entries import ChargeKey
from pbslife.bank.charges import chargeable_runs
from pbslife.bank.model import Settings
from pbslife.bank.settlement import ChargeBatch
from pbslife.errors import PbslifeError
from pbslife.history.model import Run
from pbslife.store.database import batches
from pbslife.store.stream import id_matches
from pbslife.store.tables.history import jobs, occurrences, reservations, runs
from pbslife.store.tables.pruning import pruned_jobs


class Named(NamedTuple):
    """A job, subjob, array or reservation. Ids wrap, so an id means the latest that had it."""

    subjects: list[str]
    """For an array, the subjobs that have run."""
    ctime: int
    is_reservation: bool
    is_live: bool


def named(connection: Connection, cluster: str, typed_id: str) -> Named:
    def its(table: Table) -> tuple[ColumnElement[bool], ...]:
        return table.c.cluster == cluster, id_matches(table.c.id, typed_id)

    def latest(table: Table) -> int | None:
        ctime: int | None = connection.scalar(select(func.max(table.c.ctime)).where(*its(table)))
        return ctime

    def is_live(table: Table, ctime: int) -> bool:
        live = select(table.c.id).where(*its(table), table.c.ctime == ctime, table.c.ended_at.is_(None))
        return connection.scalar(live.limit(1)) is not None

    if ctimes := [ctime for ctime in map(latest, (jobs, pruned_jobs)) if ctime is not None]:
        ran = runs.c.cluster == cluster, id_matches(runs.c.job_id, typed_id), runs.c.job_ctime == max(ctimes)
        ids = select(runs.c.job_id).where(*ran).distinct()
        return Named(sorted(connection.scalars(ids)), max(ctimes), False, is_live(jobs, max(ctimes)))
    if (ctime := latest(reservations)) is not None:
        ids = select(reservations.c.id).where(*its(reservations), reservations.c.ctime == ctime)
        return Named(sorted(connection.scalars(ids)), ctime, True, is_live(reservations, ctime))
    raise PbslifeError(f"{cluster} has no job or reservation {typed_id}; `pbslife jobs` lists the jobs")


def batches_of(connection: Connection, settings: Settings, found: Named, now: int) -> Iterator[ChargeBatch]:
    """They may also have older jobs with the same ids."""
    for ids in batches(found.subjects):
        yield batch_of(connection, settings, ids, now, is_reservation=found.is_reservation)


def batch_of(
    connection: Connection, settings: Settings, ids: list[str], now: int, *, is_reservation: bool
) -> ChargeBatch:
    if is_reservation:
        own = reserved.reservations_named(connection, settings.name, ids)
        return settlement.reservation_batch(connection, settings, own, now)
    return settlement.run_batch(connection, settings, settlement.runs_of(connection, settings.name, ids))


def numbered_key(connection: Connection, cluster: str, typed_id: str, number: int) -> ChargeKey:
    """The key of a job's run or a reservation's occurrence, numbered as `pbslife trace` shows it."""
    found = named(connection, cluster, typed_id)
    if len(found.subjects) > 1:
        raise PbslifeError(f"{typed_id} is an array; give --run with one subjob, such as {found.subjects[0]}")
    if found.is_reservation:
        query = select(occurrences.c.start).filter_by(cluster=cluster, reservation_id=found.subjects[0])
        start = connection.scalar(query.filter_by(reservation_ctime=found.ctime, number=number))
        if start is None:
            raise PbslifeError(f"{typed_id} has no occurrence {number}; see `pbslife trace {typed_id}`")
        return found.subjects[0], str(start)
    own = settlement.runs_of(connection, cluster, found.subjects)
    for run in own:
        if (run.job_ctime, run.number) == (found.ctime, number):
            if key := key_of(run, own):
                return key
            raise PbslifeError(f"run {number} of {typed_id} has no charge: {why_free(run)}")
    raise PbslifeError(f"{typed_id} has no run {number}; `pbslife runs {typed_id}` lists those it has")


def key_of(run: Run, of_its_id: list[Run]) -> ChargeKey | None:
    """None if it is not a run that is charged for. `of_its_id` are in the order of `settlement.runs_of`."""
    return chargeable_runs(of_its_id[: of_its_id.index(run) + 1])[-1].key if chargeable_runs([run]) else None


def why_free(run: Run) -> str:
    if run.reservation_id:
        return f"{run.reservation_id} pays for it"
    return "it has not ended" if run.ended_at is None else "its time is not known"
