"""Webhook subscribers and access tokens."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Integer, LargeBinary, Table, Text

from pbslife.store.tables.base import Name, metadata

# `delivery.webhooks.subscriptions.Subscription` explains the columns.
subscriptions = Table(
    "subscriptions",
    metadata,
    Column("name", Name, primary_key=True),
    Column("destination", Text, nullable=False),
    Column("types", Text, nullable=False),
    Column("cluster", Name),
    Column("position", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("imported_through", BigInteger, nullable=False),
    Column("imported_since", BigInteger),
    Column("delivered_at", BigInteger),
    Column("failures", Integer, nullable=False),
    Column("error", Text),
    Column("retry_at", Double, nullable=False),
)

set_aside = Table(
    "set_aside",
    metadata,
    Column("subscriber", Name, ForeignKey(subscriptions.c.name, ondelete="CASCADE"), primary_key=True),
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("reason", Text, nullable=False),
    Column("set_aside_at", BigInteger, nullable=False),
    Column("resend", Boolean, nullable=False),
)

# `api.tokens.Token` explains the columns. The token itself is never stored.
tokens = Table(
    "tokens",
    metadata,
    Column("name", Name, primary_key=True),
    Column("role", Name, nullable=False),
    Column("user", Name),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    Column("revoked_at", BigInteger),
    Column("digest", LargeBinary, nullable=False, unique=True),
)
