"""Who pays for the run of a job that qorder has swapped into or out of a reservation."""

from sqlalchemy import Connection, select

from pbslife.history.records import Reservation, Run
from pbslife.hook.gate.rules import NO_PROJECT
from pbslife.store.stream import starts_with
from pbslife.store.tables.history import reservations


def as_charged(connection: Connection, run: Run) -> Run:
    """A run in a reservation's queue is paid for already, though its records do not name the reservation.

    A reservation's guest needs no account. If their job ran outside it, the reservation's account pays.
    """
    inside = _reservation(connection, run, run.queue)
    if inside and (inside.ended_at is None or inside.ended_at >= run.started_at):
        return run._replace(reservation_id=inside.id)
    left = _reservation(connection, run, run.entered_queue)
    if left is None:
        return run
    project = None if run.project == NO_PROJECT else run.project
    return run._replace(account=run.account or left.account, project=project or left.account)


def _reservation(connection: Connection, run: Run, queue: str | None) -> Reservation | None:
    query = select(reservations).where(
        reservations.c.cluster == run.cluster,
        starts_with(reservations.c.id, f"{queue}."),
        reservations.c.ctime <= run.started_at,
    )
    row = connection.execute(query.order_by(reservations.c.ctime.desc()).limit(1)).first()
    return Reservation._make(row) if row else None
