"""The allocation bank. `bank.model` explains the columns.

Accounts are referred to by key, which is the name in lower case.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Connection,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    event,
    func,
)

from pbslife.store.tables.base import Name, index_where, metadata
from pbslife.store.tables.history import jobs, reservations


def _of_account() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["cluster", "account"], ["bank_accounts.cluster", "bank_accounts.key"])


bank_clusters = Table(
    "bank_clusters",
    metadata,
    Column("name", Name, primary_key=True),
    Column("mode", Name, nullable=False),
    Column("account_field", Name, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("settings_revision", BigInteger, nullable=False),
    Column("deleted", Boolean, nullable=False),
    Column("server_facts", Text),
)

bank_rates = Table(
    "bank_rates",
    metadata,
    Column("cluster", Name, ForeignKey("bank_clusters.name"), primary_key=True),
    Column("queue", Name, primary_key=True),
    Column("resource", Name, primary_key=True),
    Column("rate", BigInteger, nullable=False),
    Column("set_at", BigInteger, nullable=False),
    Column("set_by", Text, nullable=False),
)

# `bank.policies` explains it.
bank_policies = Table(
    "bank_policies",
    metadata,
    Column("cluster", Name, ForeignKey("bank_clusters.name"), primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("starts_at", BigInteger, nullable=False),
    Column("applied_at", BigInteger, nullable=False),
    Column("author", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("compiled", Text, nullable=False),
    Column("replaced_at", BigInteger),
)

bank_accounts = Table(
    "bank_accounts",
    metadata,
    Column("cluster", Name, ForeignKey("bank_clusters.name"), primary_key=True),
    Column("key", Name, primary_key=True),
    Column("name", Name, nullable=False),
    Column("parent", Name),
    Column("deleted", Boolean, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("title", Text),
    Column("cost_centre", Text),
    Column("addresses", Text),
    Index(None, "cluster", "parent"),
    Index(None, "cluster", "revision"),
)

bank_members = Table(
    "bank_members",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("account", Name, primary_key=True),
    Column("user", Name, primary_key=True),
    Column("is_default", Boolean, nullable=False),
    _of_account(),
    Index(None, "cluster", "user", "account"),
    sqlite_with_rowid=False,
)

bank_managers = Table(
    "bank_managers",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("account", Name, primary_key=True),
    Column("user", Name, primary_key=True),
    Column("is_pi", Boolean, nullable=False),
    _of_account(),
    Index(None, "cluster", "user"),
)

# `bank.limits` explains these two.
bank_caps = Table(
    "bank_caps",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("account", Name, primary_key=True),
    Column("unit", Name, primary_key=True),
    Column("user", Name, primary_key=True),
    Column("amount", BigInteger, nullable=False),
    _of_account(),
)

bank_credits = Table(
    "bank_credits",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("account", Name, primary_key=True),
    Column("unit", Name, primary_key=True),
    Column("amount", BigInteger, nullable=False),
    _of_account(),
)

# `bank.passes` explains it.
bank_passes = Table(
    "bank_passes",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("account", Name, nullable=False),
    Column("user", Name, nullable=False),
    Column("unit", Name, nullable=False),
    Column("most", BigInteger),
    Column("given_at", BigInteger, nullable=False),
    Column("ends_at", BigInteger, nullable=False),
    Column("author", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("used_at", BigInteger),
    Column("subject", Name),
    _of_account(),
)

# `bank.changes` explains it.
bank_changes = Table(
    "bank_changes",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("cluster", Name, nullable=False),
    Column("account", Name),
    Column("action", Name, nullable=False),
    Column("details", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("author", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Index(None, "cluster", "account"),
    Index(None, "cluster", "action"),
)

# The answers to writes through the API, by which a repeated request does nothing twice.
bank_requests = Table(
    "bank_requests",
    metadata,
    Column("caller", Name, primary_key=True),
    Column("key", Name, primary_key=True),
    Column("digest", Name, nullable=False),
    Column("reply", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
    Index(None, "time"),
)

bank_entries = Table(
    "bank_entries",
    metadata,
    Column("cluster", Name, nullable=False),
    Column("account", Name, nullable=False),
    Column("kind", Name, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("author", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("start", BigInteger),
    Column("end", BigInteger),
    Column("every", Name),
    Column("timezone", Text),
    Column("deposit", BigInteger),
    Column("user", Name),
    Column("subject", Name),
    Column("subject_ctime", BigInteger),
    Column("item", Name),
    Column("step", Integer),
    Column("terms", Text),
    Column("unit", Name, nullable=False),
    Column("award", Text),
    Column("dated", BigInteger, nullable=False),
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    _of_account(),
    # Whoever posts the same charge or refund a second time collides here.
    UniqueConstraint("subject", "cluster", "item", "step"),
    CheckConstraint(
        "kind IN ('deposit', 'refund') AND amount > 0 OR kind IN ('deduction', 'void') AND amount < 0"
        " OR kind = 'charge' AND amount <= 0 OR kind = 'reversal' AND amount >= 0"
        " OR kind = 'expiry' AND amount = 0 OR kind IN ('transfer', 'amendment', 'carried')",
        name="sign",
    ),
    # The columns after `end` let a statement sum the entries without reading their rows. If the cluster came
    # first, SQLite would search this index, and so the whole ledger, for an array's entries.
    Index("ix_bank_entries_sums", "account", "cluster", "end", "start", "dated", "unit", "amount", "subject"),
    index_where("ix_bank_entries_funding", "subject IS NULL", "cluster", "account", "subject"),
)

# `bank.earlier_terms` explains it.
bank_earlier_terms = Table(
    "bank_earlier_terms",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("subject", Name, primary_key=True),
    Column("item", Name, primary_key=True),
    Column("terms", Text, nullable=False),
)

# Sums of the entries, so that a balance need not read them all. `bank.ledger` keeps them.
bank_totals = Table(
    "bank_totals",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("account", Name, primary_key=True),
    Column("unit", Name, primary_key=True),
    Column("period", BigInteger, primary_key=True, autoincrement=False),
    Column("user", Name, primary_key=True),
    Column("usage", BigInteger, nullable=False),
    _of_account(),
    sqlite_with_rowid=False,
)

index_where(
    "ix_jobs_live_account",
    "ended_at IS NULL",
    jobs.c.cluster,
    func.lower(jobs.c.account),
    jobs.c.is_like_array,
)
index_where(
    "ix_jobs_live_project",
    "ended_at IS NULL",
    jobs.c.cluster,
    func.lower(jobs.c.project),
    jobs.c.is_like_array,
)
index_where("ix_reservations_live", "ended_at IS NULL", reservations.c.cluster)


@event.listens_for(bank_entries, "after_create")
def _make_append_only(_table: Table, connection: Connection, **_: object) -> None:
    refusal = "'the ledger only appends'"
    if connection.dialect.name == "sqlite":
        for action in ("update", "delete"):
            connection.exec_driver_sql(
                f"CREATE TRIGGER bank_entries_no_{action} BEFORE {action} ON bank_entries"
                f" BEGIN SELECT RAISE(ABORT, {refusal}); END"
            )
    else:
        connection.exec_driver_sql(
            "CREATE OR REPLACE FUNCTION bank_entries_refuse() RETURNS trigger LANGUAGE plpgsql"
            f" AS $$ BEGIN RAISE EXCEPTION {refusal}; END $$"
        )
        connection.exec_driver_sql(
            "CREATE TRIGGER bank_entries_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON bank_entries"
            " EXECUTE FUNCTION bank_entries_refuse()"
        )
