"""Lets an array's row stand for those of its queued subjobs that are like it.

The history need not be derived again: a subjob that is not marked is counted by itself, as before.
"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("subjobs_alike", sa.BigInteger))
    op.add_column("jobs", sa.Column("is_like_array", sa.Boolean))
    for name in ("account", "project"):
        op.drop_index(f"ix_jobs_live_{name}")
        _index(f"ix_jobs_live_{name}", f"cluster lower({name}) is_like_array", "ended_at IS NULL")
    _index(
        "ix_jobs_live_subjobs",
        "array_id cluster state",
        "ended_at IS NULL AND array_id IS NOT NULL AND is_like_array IS NULL",
    )


def _index(name: str, columns: str, where: str) -> None:
    keys = [sa.text(column) if "(" in column else column for column in columns.split()]
    op.create_index(name, "jobs", keys, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
