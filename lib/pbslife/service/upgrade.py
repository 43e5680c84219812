"""Opens a store, and finishes its upgrade.

A migration that outdates the history only leaves a note of that, since the store's layer cannot fold. Whoever
opens the store here folds it again, a batch to a transaction, and goes on where an earlier attempt stopped.
The ledger is left alone: an admin sees the charges that differ with `sbank audit`.
"""

from collections.abc import Collection
from pathlib import Path

from sqlalchemy import Connection, select

from pbslife.bank import clusters, reserved, settlement
from pbslife.bank.records import OFF, Settings
from pbslife.history.records import Run
from pbslife.store.database import Store, batches
from pbslife.store.tables.history import runs
from pbslife.store.tables.upkeep import suspect_charges


def open_store(location: str | Path, *, create: bool = False) -> Store:
    return Store(location, create=create)


def charges_to_correct(connection: Connection, cluster: str, now: int) -> list[str]:
    """Some of the jobs and reservations whose charges an upgrade has shown to be wrong, while they are."""
    query = select(suspect_charges.c.subject).filter_by(cluster=cluster).order_by(suspect_charges.c.subject)
    suspects = next(batches(connection.scalars(query).all()), [])
    return _wrongly_charged(connection, clusters.settings(connection, cluster), suspects, now)


def _wrongly_charged(connection: Connection, settings: Settings, ids: Collection[str], now: int) -> list[str]:
    wrong = set()
    for some in batches(ids):
        chosen = select(runs).where(runs.c.cluster == settings.name, runs.c.job_id.in_(some))
        own_runs = list(map(Run._make, connection.execute(chosen.order_by(*runs.primary_key))))
        reservations = reserved.reservations_named(connection, settings.name, some)
        for batch in (
            settlement.run_batch(connection, own_runs),
            settlement.reservation_batch(connection, settings, reservations, now),
        ):
            for posted, due in settlement.differences(connection, settings, batch, now):
                if posted and posted.stands:
                    wrong.add(posted.charge.subject)
                elif due and settings.mode != OFF:
                    wrong.add(due.subject)
    return sorted(filter(None, wrong))
