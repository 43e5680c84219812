"""Mail to the managers of accounts. Each cluster's collector writes and sends that cluster's."""

from sqlalchemy import BigInteger, Column, Index, Integer, Table, Text

from pbslife.store.tables.base import Name, metadata

# `delivery.mail.outbox.MailState` explains the columns. A cluster has a row while its mail is on.
mail_states = Table(
    "mail_states",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("since", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("error", Text),
)

# `collector.mail.news.News` explains the columns.
mail_news = Table(
    "mail_news",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("fact", Name, primary_key=True),
    Column("account", Name, nullable=False),
    Column("kind", Name, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("details", Text, nullable=False),
    Column("told_at", BigInteger),
    Index(None, "cluster", "told_at", "account"),
)

# `delivery.mail.outbox.Message` explains the columns.
mail_messages = Table(
    "mail_messages",
    metadata,
    Column("id", Name, primary_key=True),
    Column("cluster", Name, nullable=False),
    Column("account", Name, nullable=False),
    Column("kind", Name, nullable=False),
    Column("address", Name, nullable=False),
    Column("subject", Text, nullable=False),
    Column("content", Text),
    Column("written_at", BigInteger, nullable=False),
    Column("state", Name, nullable=False),
    Column("due_at", BigInteger, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("error", Text),
    Column("ended_at", BigInteger),
    Index(None, "cluster", "state", "due_at"),
)
