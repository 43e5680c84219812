"""Adds what holds a job up, and what the server last showed of each live job."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _add_holds()


def _add_holds() -> None:
    op.add_column("jobs", sa.Column("holds", NAME))
    op.add_column("jobs", sa.Column("waiting_for", NAME))
    op.add_column("gate_holds", sa.Column("comment", sa.Text()))
    numbers = ("estimated_start_at", "elapsed_so_far_seconds", "cput_so_far_seconds", "memory_so_far_bytes")
    op.create_table(
        "job_statuses",
        sa.Column("cluster", NAME, nullable=False),
        sa.Column("job_id", NAME, nullable=False),
        sa.Column("job_ctime", sa.BigInteger()),
        sa.Column("state", NAME),
        sa.Column("comment", NAME),
        *(sa.Column(name, sa.BigInteger()) for name in numbers),
        sa.PrimaryKeyConstraint("job_id", "cluster", name=op.f("pk_job_statuses")),
    )
