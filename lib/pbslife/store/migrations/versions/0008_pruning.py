"""Keeps what totals and charges need of the jobs that have been pruned."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "prunings",
        sa.Column("number", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("cluster", NAME),
        sa.Column("before", sa.BigInteger, nullable=False),
        sa.Column("archive", sa.Text, nullable=False),
        sa.Column("events", sa.BigInteger, nullable=False),
        sa.Column("last_seq", sa.BigInteger, nullable=False),
        sa.Column("first_seq", sa.BigInteger, nullable=False),
        sa.Column("first_id", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_prunings"),
    )
    op.create_table(
        "pruned_jobs",
        sa.Column("id", NAME, nullable=False),
        sa.Column("cluster", NAME, nullable=False),
        sa.Column("ctime", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("until", sa.BigInteger, nullable=False),
        sa.Column("group", NAME),
        sa.Column("numbers", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", "cluster", "ctime", name="pk_pruned_jobs"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "pruned_records",
        sa.Column("subject", NAME, nullable=False),
        sa.Column("cluster", NAME, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("record", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("until", sa.BigInteger, nullable=False),
    )
    op.create_index("ix_pruned_records_subject", "pruned_records", ["subject"])
