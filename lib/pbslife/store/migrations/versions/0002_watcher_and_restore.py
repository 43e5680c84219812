"""Adds the watcher's table, and marks the hooks' events as news for subscribers."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "watches",
        sa.Column("cluster", NAME, nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("watched_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", name=op.f("pk_watches")),
    )
    # Of the events that no accounting record stands for, only a trace's description is imported.
    op.execute(
        "UPDATE events SET live = TRUE WHERE record IS NULL AND NOT live AND type != 'pbs.trace.described'"
    )
