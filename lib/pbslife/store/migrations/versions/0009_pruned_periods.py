"""Keeps the period that a cluster's events covered before it was pruned."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("prunings", sa.Column("logged_from", sa.BigInteger))
    op.add_column("prunings", sa.Column("logged_until", sa.BigInteger))
