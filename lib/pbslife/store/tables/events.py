"""The event log, and what the collector keeps about its sources."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, Table, Text

from pbslife.store.tables.base import Name, metadata

# `events.model.Event` explains the columns.
events = Table(
    "events",
    metadata,
    Column("id", LargeBinary, nullable=False, unique=True),
    Column("cluster", Name, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("type", Name, nullable=False),
    Column("subject", Name),
    Column("record", Text),
    Column("body", Text, nullable=False),
    Column("owner", Name),
    Column("requestor", Name),
    Column("context", Text),
    Column("live", Boolean, nullable=False),
    Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Index(None, "subject"),
)

clusters = Table(
    "clusters",
    metadata,
    Column("name", Name, primary_key=True),
    Column("server", Name),
    Column("timezone", Text),
    Column("spool_cursor", Text),
    Column("log_cursor", Text),
    Column("seen_at", BigInteger),
    Column("caught_up_at", BigInteger),
)

problems = Table(
    "problems",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("kind", Name, primary_key=True),
    Column("place", Name, primary_key=True),
    Column("message", Text, nullable=False),
    Column("lost_events", BigInteger, nullable=False),
    Column("found_at", BigInteger, nullable=False),
)

# How many bytes of each accounting file are stored. The day of `clusters.log_cursor` is the one read last.
log_files = Table(
    "log_files",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("day", BigInteger, primary_key=True, autoincrement=False),
    Column("bytes_read", BigInteger, nullable=False),
)
