"""The times that a store was put back to an earlier state, and the event numbers skipped at each."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.store.database import select_fields
from pbslife.store.stream import last_seq
from pbslife.store.tables.events import clusters, events
from pbslife.store.tables.service import set_aside
from pbslife.store.tables.upkeep import restores

_NUMBERS_A_SECOND = 10**6
"""No store takes this many events a second, yet the numbers fit JavaScript's 53 bits for two centuries."""


class Restore(NamedTuple):
    seq: int
    """Later events are numbered from here on."""
    skipped: int
    restored_at: int


def note_restore(connection: Connection, restored_seq: int, highest_known: int, now: int) -> Restore:
    """Skip every event number that the replaced store may have used, so that readers miss no event.

    That store may be gone, so the clock supplies a number that it cannot have reached. Events above
    `restored_seq` were stored after the restore under numbers that were already used, so they get new ones.
    """
    seq = max(now * _NUMBERS_A_SECOND, max(highest_known, last_seq(connection)) + _NUMBERS_A_SECOND)
    restore = Restore(seq=seq, skipped=seq - restored_seq, restored_at=now)
    for table in (events, set_aside):
        renumbered = table.update().where(table.c.seq > restored_seq)
        connection.execute(renumbered.values(seq=table.c.seq + restore.skipped))
    connection.execute(restores.insert().values(restore._asdict()))
    connection.execute(clusters.update().values(caught_up_at=None))
    return restore


def last_restore(connection: Connection) -> Restore | None:
    row = connection.execute(
        select_fields(restores, Restore).order_by(restores.c.seq.desc()).limit(1)
    ).first()
    return Restore._make(row) if row else None


def count_events(connection: Connection) -> int:
    """Work out how many events were ever stored from the last one's number, which is quick."""
    return last_seq(connection) - int(connection.scalar(select(func.sum(restores.c.skipped))) or 0)
