"""Indexes the runs that took more than two days."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    is_long = sa.text("ended_at - started_at > 172800")
    columns = ["started_at", "ended_at"]
    op.create_index("ix_runs_long", "runs", columns, sqlite_where=is_long, postgresql_where=is_long)
