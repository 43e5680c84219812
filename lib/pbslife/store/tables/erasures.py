"""The users who have been erased, without their names."""

from sqlalchemy import BigInteger, Boolean, Column, Table

from pbslife.store.tables.base import Name, metadata

# `store.erasures.Erasure` explains the columns.
erasures = Table(
    "erasures",
    metadata,
    Column("pseudonym", Name, primary_key=True),
    Column("salt", Name, nullable=False),
    Column("digest", Name, nullable=False),
    Column("erased_at", BigInteger, nullable=False),
    Column("has_account", Boolean, nullable=False),
    Column("has_group", Boolean, nullable=False),
    Column("is_ambiguous", Boolean, nullable=False),
    Column("stage", Name, nullable=False),
)

# A cluster's collector adds a row once it has taken that user out of the files on its host.
erased_files = Table(
    "erased_files",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("pseudonym", Name, primary_key=True),
)
