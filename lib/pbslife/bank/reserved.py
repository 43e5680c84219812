"""Reads reservations' occurrences from the history, with the account of each."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection, and_, func, select, text

from pbslife.bank import clusters
from pbslife.bank.accounts import PreparedQuery
from pbslife.bank.charges import Chargeable, chargeable_occurrence
from pbslife.bank.model import Settings
from pbslife.events.fields import record_fields
from pbslife.history import model
from pbslife.history.model import Occurrence, Reservation
from pbslife.history.tables import OCCURRENCES, RESERVATIONS, RUNS
from pbslife.rules import resources
from pbslife.rules.server_settings import ServerSettings
from pbslife.rules.values import NO_PROJECT
from pbslife.store.tables.events import events
from pbslife.store.tables.history import jobs, occurrences, reservations, runs

_RESERVATIONS = PreparedQuery(RESERVATIONS.select(), reservations.c.cluster, reservations.c.id)
_NOT_ENDED = RESERVATIONS.select().where(text("ended_at IS NULL"))
_LIVE = PreparedQuery(_NOT_ENDED, reservations.c.cluster, reservations.c.id)
_OCCURRENCES = PreparedQuery(OCCURRENCES.select(), occurrences.c.cluster, occurrences.c.reservation_id)


class BookedOccurrence(NamedTuple):
    usage: Chargeable
    state: str
    is_live: bool
    """Whether its reservation still exists."""

    @property
    def is_over(self) -> bool:
        """Whether the history shows it as over. `is_due` also counts a running one whose end has passed."""
        return self.state != model.CONFIRMED and not (self.state == model.RUNNING and self.is_live)

    def was_missed(self, read_until: int) -> bool:
        """Whether its time passed without it beginning, as when the server is down. PBS logs nothing then."""
        return self.state == model.CONFIRMED and self.usage.end < read_until

    def is_due(self, now: int) -> bool:
        return self.is_over or (self.state == model.RUNNING and self.usage.end <= now)


def reservations_named(connection: Connection, cluster: str, ids: Iterable[str]) -> list[Reservation]:
    return list(map(RESERVATIONS.read, _RESERVATIONS.rows(connection, cluster, ids)))


def reservations_since(connection: Connection, cluster: str, since: int) -> list[Reservation]:
    """The reservations that existed at or after that time, and any older ones with the same ids."""
    in_use = reservations.c.cluster == cluster, func.coalesce(reservations.c.ended_at, since) >= since
    ids = set(connection.scalars(select(reservations.c.id).where(*in_use)))
    return reservations_named(connection, cluster, ids)


def live_reservations(connection: Connection, cluster: str) -> list[Reservation]:
    return list(map(RESERVATIONS.read, _LIVE.rows(connection, cluster, None)))


def booked_occurrences(
    connection: Connection, settings: Settings, found: list[Reservation]
) -> list[BookedOccurrence]:
    by_key = {(one.id, one.ctime): _with_account(connection, settings, one) for one in found}
    if not by_key:
        return []
    server = clusters.server_settings(connection, settings.name)
    rows = _OCCURRENCES.rows(connection, settings.name, {one.id for one in by_key.values()})
    return [
        BookedOccurrence(
            usage=_usage(connection, occurrence, one, server),
            state=occurrence.state,
            is_live=one.ended_at is None,
        )
        for occurrence in sorted(map(OCCURRENCES.read, rows), key=lambda occurrence: occurrence.start)
        if (one := by_key.get((occurrence.reservation_id, occurrence.reservation_ctime)))
    ]


def _usage(
    connection: Connection, occurrence: Occurrence, reservation: Reservation, server: ServerSettings
) -> Chargeable:
    """What to charge for an occurrence. One made from a running job costs at least as much as that job.

    Its charge replaces the job's. The gate refuses a cheaper reservation, but only if the bank is enforced.
    """
    usage = chargeable_occurrence(occurrence, reservation, server)
    if not reservation.job_id:
        return usage
    usage = _with_released_nodes(connection, usage, occurrence, reservation)
    return usage._replace(queue=_former_queue(connection, reservation))


def _former_queue(connection: Connection, reservation: Reservation) -> str | None:
    """The queue that the job was in before the reservation's. The history keeps only the latest queue."""
    query = select(events.c.body).filter_by(cluster=reservation.cluster, subject=reservation.job_id)
    query = query.where(events.c.record.in_(["Q", "S"]), events.c.time <= reservation.ctime)
    bodies = connection.scalars(query.order_by(events.c.time, events.c.position)).all()
    queues = (record_fields(body).get("queue") for body in reversed(bodies))
    return next((name for name in queues if name != reservation.id.partition(".")[0]), None)


def _with_released_nodes(
    connection: Connection, usage: Chargeable, occurrence: Occurrence, reservation: Reservation
) -> Chargeable:
    """Add the time of nodes that the job released. The reservation covers its whole run, but not those."""
    query = RUNS.select().filter_by(
        cluster=reservation.cluster, job_id=reservation.job_id, reservation_id=reservation.id
    )
    run = RUNS.first(connection, query.where(runs.c.started_at <= reservation.ctime))
    if run is None:
        return usage
    kept = resources.usage((occurrence.assigned, run.seconds))
    released = {name: max(used - kept[name], 0) for name, used in run.usage.items()}
    return usage._replace(used=resources.total([usage.used, released]))


def _with_account(connection: Connection, settings: Settings, reservation: Reservation) -> Reservation:
    """A reservation that was made from a job, and has no account of its own, gets the job's account."""
    if reservation.account:
        return reservation
    if reservation.job_id:
        query = select(jobs.c[settings.account_field]).order_by(jobs.c.ctime.desc())
        query = query.filter_by(cluster=reservation.cluster, id=reservation.job_id)
        query = query.where(jobs.c.ctime <= reservation.ctime)
    else:
        # No hook recorded which job it was made from. Look for one of its jobs that was already running
        # (--job), or that is older than it and has exactly its length (-W qmove).
        start, end = reservation.start or 0, reservation.end or 0
        was_running = runs.c.started_at.between(start - 1, reservation.ctime)
        fits = and_(
            runs.c.job_ctime <= reservation.ctime,
            runs.c.started_at.between(start, end),
            runs.c.walltime_seconds == end - start,
            runs.c.user == reservation.user,
        )
        query = select(runs.c[settings.account_field]).order_by(runs.c.started_at.desc())
        query = query.filter_by(cluster=reservation.cluster, reservation_id=reservation.id)
        query = query.where(was_running | fits)
    name = connection.scalar(query.limit(1))
    return replace(reservation, account=None if name == NO_PROJECT else name)
