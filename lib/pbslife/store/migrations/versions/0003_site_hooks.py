"""Adds the figures and the faults of a site's own hooks."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "site_hooks",
        sa.Column("cluster", NAME, nullable=False),
        sa.Column("hook", NAME, nullable=False),
        sa.Column("events", sa.Text(), nullable=False),
        sa.Column("is_watched", sa.Boolean(), nullable=False),
        *(sa.Column(name, sa.BigInteger()) for name in ("runs", "rejections", "faults", "microseconds")),
        *(
            sa.Column(name, sa.BigInteger())
            for name in ("longest_microseconds", "first_run_at", "last_run_at")
        ),
        sa.PrimaryKeyConstraint("cluster", "hook", name=op.f("pk_site_hooks")),
    )
    key = ("cluster", "hook", "event", "place", "exception")
    op.create_table(
        "hook_faults",
        *(sa.Column(name, NAME, nullable=False) for name in key),
        sa.Column("message", sa.Text(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("faults", "first_at", "last_at")),
        sa.Column("event_id", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint(*key, name=op.f("pk_hook_faults")),
    )
    op.create_table(
        "server_log_positions",
        sa.Column("cluster", NAME, nullable=False),
        sa.Column("reader", NAME, nullable=False),
        sa.Column("positions", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", "reader", name=op.f("pk_server_log_positions")),
    )
