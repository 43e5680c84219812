"""Indexes jobs and runs by user, account and time, and lets the ledger be summed from its index."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

HAS_PROJECT = "project != '_pbs_project_default'"


def upgrade() -> None:
    op.drop_index("ix_jobs_user_ctime")
    op.drop_index("ix_bank_entries_cluster_account_end")
    _index("ix_jobs_submitted", "jobs", "ctime ended_at", "array_id IS NULL")
    for table, times in (("jobs", "array_id ctime ended_at"), ("runs", "ended_at started_at")):
        for name in ("account", "project"):
            # PostgreSQL would refuse to index a very long one.
            op.execute(f"UPDATE {table} SET {name} = substr({name}, 1, 500) WHERE length({name}) > 500")
        _index(f"ix_{table}_user", table, f"user {times}")
        _index(f"ix_{table}_account", table, f"lower(account) {times}")
        _index(f"ix_{table}_project", table, f"lower(project) {times}", HAS_PROJECT)
    _index("ix_bank_entries_sums", "bank_entries", "account cluster end start dated unit amount subject")


def _index(name: str, table: str, columns: str, where: str | None = None) -> None:
    condition = sa.text(where) if where else None
    keys = [sa.text(column) if "(" in column else column for column in columns.split()]
    op.create_index(name, table, keys, sqlite_where=condition, postgresql_where=condition)
