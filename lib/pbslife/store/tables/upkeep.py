"""What the store keeps about its own upgrades and restores."""

from sqlalchemy import BigInteger, Column, Table

from pbslife.store.tables.base import Name, metadata

# A migration that outdates the history leaves one row here. Subjects up to `after` have been derived again.
refolds = Table("refolds", metadata, Column("after", Name, primary_key=True))

# The jobs and reservations whose charges differed from their history once that was folded again.
suspect_charges = Table(
    "suspect_charges",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("subject", Name, primary_key=True),
)

# `store.marks.Mark` explains the columns.
marks = Table(
    "marks",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("commits", BigInteger, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("entry", BigInteger, nullable=False),
    Column("stamp", BigInteger, nullable=False),
)

# At most one row, which `store.marks.renew_stamp` explains.
stamps = Table("stamps", metadata, Column("stamp", BigInteger, nullable=False))

# `store.restores.Restore` explains the columns.
restores = Table(
    "restores",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("skipped", BigInteger, nullable=False),
    Column("restored_at", BigInteger, nullable=False),
)
