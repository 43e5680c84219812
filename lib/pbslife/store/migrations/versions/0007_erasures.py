"""Keeps a list of the users who have been erased."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "erasures",
        sa.Column("pseudonym", NAME, nullable=False),
        sa.Column("salt", NAME, nullable=False),
        sa.Column("digest", NAME, nullable=False),
        sa.Column("erased_at", sa.BigInteger, nullable=False),
        sa.Column("has_account", sa.Boolean, nullable=False),
        sa.Column("has_group", sa.Boolean, nullable=False),
        sa.Column("is_ambiguous", sa.Boolean, nullable=False),
        sa.Column("stage", NAME, nullable=False),
        sa.PrimaryKeyConstraint("pseudonym", name="pk_erasures"),
    )
    op.create_table(
        "erased_files",
        sa.Column("cluster", NAME, nullable=False),
        sa.Column("pseudonym", NAME, nullable=False),
        sa.PrimaryKeyConstraint("cluster", "pseudonym", name="pk_erased_files"),
    )
