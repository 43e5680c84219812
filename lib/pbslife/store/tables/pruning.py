"""What `pbslife store prune` leaves in place of what it removes. A pruned job's runs stay in `runs`."""

from sqlalchemy import BigInteger, Column, Index, LargeBinary, Table, Text

from pbslife.store.tables.base import Name, metadata

# `store.prunings.Pruning` explains the columns.
prunings = Table(
    "prunings",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("cluster", Name),
    Column("before", BigInteger, nullable=False),
    Column("archive", Text, nullable=False),
    Column("events", BigInteger, nullable=False),
    Column("last_seq", BigInteger, nullable=False),
    Column("first_seq", BigInteger, nullable=False),
    Column("first_id", LargeBinary, nullable=False),
    Column("logged_from", BigInteger),
    Column("logged_until", BigInteger),
)

# `history.pruned.PrunedJob` explains the columns.
pruned_jobs = Table(
    "pruned_jobs",
    metadata,
    Column("id", Name, primary_key=True),
    Column("cluster", Name, primary_key=True),
    Column("ctime", BigInteger, primary_key=True, autoincrement=False),
    Column("until", BigInteger, nullable=False),
    Column("group", Name),
    Column("numbers", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

# `history.kept_records.KeptRecord` explains the columns.
pruned_records = Table(
    "pruned_records",
    metadata,
    Column("subject", Name, nullable=False),
    Column("cluster", Name, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("record", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("until", BigInteger, nullable=False),
    Index(None, "subject"),
)
