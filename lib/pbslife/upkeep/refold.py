"""Derives the history again after a migration, and notes the charges that now differ from it.

Each batch is one transaction, so it can go on where an earlier attempt stopped. The ledger is left alone: an
admin sees those charges with `sbank audit`.
"""

import logging
import time
from collections.abc import Collection

from sqlalchemy import Connection, select

from pbslife.bank import clusters, reserved, settlement
from pbslife.bank.model import OFF, Settings
from pbslife.history.updates import refold_after
from pbslife.store.database import Database, batches, insert_rows
from pbslife.store.tables.upkeep import refolds, suspect_charges

REFOLD_SUBJECTS = 2000

log = logging.getLogger(__name__)


def refold(database: Database) -> None:
    has_warned = False
    while True:
        with database.write() as connection:
            after = connection.scalar(select(refolds.c.after))
            if after is None:
                return
            if after and not has_warned:
                log.warning("upgrading %s: its history is being derived again", database.location)
                has_warned = True
            subjects, _ = refold_after(connection, after, REFOLD_SUBJECTS)
            _note_suspects(connection, subjects)
            connection.execute(refolds.update().values(after=subjects[-1]) if subjects else refolds.delete())


def _note_suspects(connection: Connection, subjects: list[str]) -> None:
    for settings in clusters.all_settings(connection):
        wrong = _wrongly_charged(connection, settings, subjects, int(time.time()))
        for some in batches(wrong):
            own = suspect_charges.delete().filter_by(cluster=settings.name)
            connection.execute(own.where(suspect_charges.c.subject.in_(some)))
        rows = [(settings.name, subject) for subject in wrong]
        insert_rows(connection, suspect_charges.c["cluster", "subject"], rows)


def charges_to_correct(connection: Connection, cluster: str, now: int) -> list[str]:
    """Some of the jobs and reservations whose charges an upgrade found wrong, and are not yet corrected."""
    query = select(suspect_charges.c.subject).filter_by(cluster=cluster).order_by(suspect_charges.c.subject)
    suspects = next(batches(connection.scalars(query).all()), [])
    return _wrongly_charged(connection, clusters.settings(connection, cluster), suspects, now)


def _wrongly_charged(connection: Connection, settings: Settings, ids: Collection[str], now: int) -> list[str]:
    wrong = set()
    for some in batches(ids):
        own_runs = settlement.runs_of(connection, settings.name, some)
        reservations = reserved.reservations_named(connection, settings.name, some)
        for batch in (
            settlement.run_batch(connection, settings, own_runs),
            settlement.reservation_batch(connection, settings, reservations, now),
        ):
            for posted, due, _ in settlement.differences(connection, settings, batch, now):
                if posted and posted.stands:
                    wrong.add(posted.charge.subject)
                elif due and settings.mode != OFF:
                    wrong.add(due.subject)
    return sorted(filter(None, wrong))
