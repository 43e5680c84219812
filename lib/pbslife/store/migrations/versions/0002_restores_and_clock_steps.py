"""Adds what restores and clock steps need, makes the hooks' events news, and outdates the history."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("gate_requests", sa.Column("starts", sa.Text()))
    op.add_column("jobs", sa.Column("reorders", sa.BigInteger(), autoincrement=False))
    op.add_column("runs", sa.Column("left_queue", NAME))
    op.add_column("runs", sa.Column("later_sizes", NAME))
    op.add_column("occurrences", sa.Column("later_nodes", NAME))
    op.create_table(
        "log_files",
        sa.Column("cluster", NAME, nullable=False),
        sa.Column("day", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("bytes_read", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", "day", name=op.f("pk_log_files")),
    )
    op.create_table(
        "marks",
        sa.Column("cluster", NAME, nullable=False),
        sa.Column("commits", sa.BigInteger(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("entry", sa.BigInteger(), nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", name=op.f("pk_marks")),
    )
    op.create_table("stamps", sa.Column("stamp", sa.BigInteger(), nullable=False))
    op.execute(
        "INSERT INTO marks SELECT name, 0, (SELECT COALESCE(MAX(seq), 0) FROM events), 0, 0"
        " FROM clusters WHERE log_cursor IS NOT NULL"
    )
    op.create_table(
        "restores",
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("skipped", sa.BigInteger(), nullable=False),
        sa.Column("restored_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("seq", name=op.f("pk_restores")),
    )
    op.create_table(
        "suspect_charges",
        sa.Column("cluster", NAME, nullable=False),
        sa.Column("subject", NAME, nullable=False),
        sa.PrimaryKeyConstraint("cluster", "subject", name=op.f("pk_suspect_charges")),
    )
    op.create_table(
        "bank_earlier_terms",
        sa.Column("cluster", NAME, nullable=False),
        sa.Column("subject", NAME, nullable=False),
        sa.Column("item", NAME, nullable=False),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("cluster", "subject", "item", name=op.f("pk_bank_earlier_terms")),
    )
    op.create_table(
        "refolds",
        sa.Column("after", NAME, nullable=False),
        sa.PrimaryKeyConstraint("after", name=op.f("pk_refolds")),
    )
    # The fold before this schema gave wrong runs and occurrences, such as for a job that released a node.
    op.execute("INSERT INTO refolds VALUES ('')")
    # Of the events that no accounting record stands for, only a trace's description is imported.
    op.execute(
        "UPDATE events SET live = TRUE WHERE record IS NULL AND NOT live AND type != 'pbs.trace.described'"
    )
