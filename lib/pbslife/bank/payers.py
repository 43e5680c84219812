"""Finds who pays for a run that bypassed the gate, because of qorder or because an operator released it."""

from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import Connection, select

from pbslife.bank.accounts import default_accounts
from pbslife.bank.model import Entry, Settings
from pbslife.history.model import REQUEUED, Reservation, Run
from pbslife.history.tables import RESERVATIONS
from pbslife.rules.values import account_named
from pbslife.store.stream import starts_with
from pbslife.store.tables.enforcement import gate_holds
from pbslife.store.tables.history import reservations


def with_payers(
    connection: Connection, settings: Settings, runs: list[Run], entries: list[Entry]
) -> Iterator[Run]:
    """Give each run the reservation or account that pays for it. `entries` are those about their jobs."""
    field = settings.account_field
    unnamed = {run.job_id for run in runs if run.ended_at and not account_named(getattr(run, field))}
    holds = select(gate_holds.c.job_id).filter_by(cluster=settings.name)
    ever_held = unnamed and unnamed.intersection(connection.scalars(holds))
    # A user's default account can change, and a hold is forgotten when its job ends. So a run that has been
    # charged keeps the account that it was charged to.
    charged = {(one.subject, one.end): one.account for one in entries if one.subject in unnamed}
    for run in runs:
        # If qorder swapped a job into a reservation's queue, its records do not name the reservation.
        inside = _reservation(connection, run, run.queue) if run.left_queue else None
        if inside and (inside.ended_at is None or inside.ended_at >= run.started_at):
            yield replace(run, reservation_id=inside.id)
        elif run.job_id not in unnamed or account_named(getattr(run, field)):
            yield run
        else:
            account = charged.get((run.job_id, run.ended_at))
            account = account or _stand_in(connection, run, was_held=run.job_id in ever_held)
            yield replace(run, account=account, project=account) if account else run


def _stand_in(connection: Connection, run: Run, *, was_held: bool) -> str | None:
    """A job with no account is charged to the reservation that it left, or else to a default account."""
    left = _reservation(connection, run, run.left_queue) if run.left_queue else None
    if left and left.account:
        return left.account
    # A job that the bank itself has just requeued is on hold too, but no operator let it run.
    was_released = was_held and not (run.left_queue and run.outcome == REQUEUED)
    if not (left or was_released):
        return None
    users = [user for user in (run.user, left and left.user) if user]
    defaults = default_accounts(connection, run.cluster, users)
    return next((defaults[user] for user in users if user in defaults), None)


def _reservation(connection: Connection, run: Run, queue: str | None) -> Reservation | None:
    query = RESERVATIONS.select().where(
        reservations.c.cluster == run.cluster,
        starts_with(reservations.c.id, f"{queue}."),
        reservations.c.ctime <= run.started_at,
    )
    return RESERVATIONS.first(connection, query.order_by(reservations.c.ctime.desc()))
