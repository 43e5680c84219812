"""Adds what holds a job up, what the server last showed of each live job, and the nodes' history."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _add_holds()
    _add_nodes()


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


def _add_nodes() -> None:
    op.create_table(
        "node_spans",
        sa.Column("cluster", NAME, nullable=False),
        sa.Column("node", NAME, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False, autoincrement=False),
        *(sa.Column(name, sa.BigInteger()) for name in ("started_at", "ended_at")),
        *(sa.Column(name, NAME) for name in ("state", "host", "mom")),
        *(sa.Column(name, sa.BigInteger()) for name in ("cpus", "gpus")),
        *(sa.Column(name, NAME) for name in ("comment", "author")),
        sa.PrimaryKeyConstraint("node", "cluster", "number", name=op.f("pk_node_spans")),
    )
    op.create_index(op.f("ix_node_spans_ended_at"), "node_spans", ["ended_at"])
    op.create_index(op.f("ix_node_spans_mom"), "node_spans", ["mom"])
