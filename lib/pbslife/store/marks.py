"""How far the store had got at each collector's last commit. The collector keeps a copy outside the store."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.store.stream import last_seq
from pbslife.store.tables.bank import bank_entries
from pbslife.store.tables.upkeep import marks, restores


class Mark(NamedTuple):
    cluster: str
    commits: int = 0
    """How many that collector has made."""
    seq: int = 0
    entry: int = 0
    """The id of the ledger's last entry."""

    def is_behind(self, other: "Mark") -> bool:
        return self.commits < other.commits or self.seq < other.seq


def stored_mark(connection: Connection, cluster: str) -> Mark:
    row = connection.execute(select(marks).filter_by(cluster=cluster)).first()
    return Mark._make(row) if row else Mark(cluster)


def advance_mark(connection: Connection, before: Mark) -> Mark:
    mark = Mark(before.cluster, before.commits + 1, last_seq(connection), _last_entry(connection))
    if not connection.execute(marks.update().filter_by(cluster=mark.cluster).values(mark._asdict())).rowcount:
        connection.execute(marks.insert().values(mark._asdict()))
    return mark


def last_marked_seq(connection: Connection) -> int:
    """Up to here, the store's numbers are known to be its own. With no mark at all, they are taken to be."""
    marked = connection.scalar(select(func.max(marks.c.seq)))
    if marked is None:
        return last_seq(connection)
    return int(max(marked, connection.scalar(select(func.max(restores.c.seq))) or 0))


def lacks_marked_rows(connection: Connection) -> bool:
    """Whether its parts are of different times, as when an old -wal file has been applied to a backup."""
    seq, entry = connection.execute(select(func.max(marks.c.seq), func.max(marks.c.entry))).one()
    return (seq or 0) > last_seq(connection) or (entry or 0) > _last_entry(connection)


def _last_entry(connection: Connection) -> int:
    return connection.scalar(select(func.max(bank_entries.c.id))) or 0
