"""The nodes' history. `history.nodes` explains the columns."""

from sqlalchemy import BigInteger, Column, Index, PrimaryKeyConstraint, Table

from pbslife.store.tables.base import Name, metadata

node_spans = Table(
    "node_spans",
    metadata,
    Column("cluster", Name),
    Column("node", Name),
    Column("number", BigInteger, autoincrement=False),
    Column("started_at", BigInteger),
    Column("ended_at", BigInteger),
    Column("state", Name),
    Column("host", Name),
    Column("mom", Name),
    Column("cpus", BigInteger),
    Column("gpus", BigInteger),
    Column("comment", Name),
    Column("author", Name),
    PrimaryKeyConstraint("node", "cluster", "number"),
    Index(None, "ended_at"),
    Index(None, "mom"),
)
