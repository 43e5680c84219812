"""A mark says how far the store was at a collector's last commit. A copy outside it reveals a restore."""

import secrets
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.store.database import save_row, select_fields
from pbslife.store.stream import last_seq
from pbslife.store.tables.bank import bank_entries
from pbslife.store.tables.upkeep import marks, restores, stamps


class Mark(NamedTuple):
    cluster: str
    commits: int = 0
    """How many commits that collector has made."""
    seq: int = 0
    entry: int = 0
    """The id of the ledger's last entry."""
    stamp: int = 0

    def is_behind(self, other: "Mark") -> bool:
        return self.commits < other.commits or self.seq < other.seq


def stored_mark(connection: Connection, cluster: str) -> Mark:
    row = connection.execute(select_fields(marks, Mark).filter_by(cluster=cluster)).first()
    return Mark._make(row) if row else Mark(cluster=cluster)


def advance_mark(connection: Connection, before: Mark) -> Mark:
    mark = before._replace(
        commits=before.commits + 1,
        seq=last_seq(connection),
        entry=_last_entry(connection),
        stamp=_stamp(connection),
    )
    save_row(connection, marks, mark)
    return mark


def last_marked_seq(connection: Connection) -> int:
    """The last event number that a mark or a restore vouches for. With no mark, all are trusted."""
    marked = connection.scalar(select(func.max(marks.c.seq)))
    if marked is None:
        return last_seq(connection)
    return int(max(marked, connection.scalar(select(func.max(restores.c.seq))) or 0))


def renew_stamp(connection: Connection) -> None:
    """Give the store a new random number, both in the marks and in a table of its own.

    A -wal file always holds the marks, which change often, and seldom holds that table. So if one is applied
    to a backup by mistake, the two numbers disagree, even if SQLite finds nothing wrong with the result.
    """
    stamp = secrets.randbits(62)
    connection.execute(stamps.delete())
    connection.execute(stamps.insert().values(stamp=stamp))
    connection.execute(marks.update().values(stamp=stamp))


def is_mixture(connection: Connection) -> bool:
    """Whether the store mixes different times, as when an old -wal file has been applied to a backup."""
    seq, entry, stamp = last_seq(connection), _last_entry(connection), _stamp(connection)
    found = map(Mark._make, connection.execute(select_fields(marks, Mark)).all())
    return any(mark.seq > seq or mark.entry > entry or mark.stamp != stamp for mark in found)


def _stamp(connection: Connection) -> int:
    return connection.scalar(select(stamps.c.stamp)) or 0


def _last_entry(connection: Connection) -> int:
    return connection.scalar(select(func.max(bank_entries.c.id))) or 0
