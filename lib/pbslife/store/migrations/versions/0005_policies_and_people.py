"""Adds policies and their units, accounts' managers and limits, the dates of statements, and mail.

All that the bank already has is in CPU hours.
"""

from collections.abc import Sequence

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
ROW_NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
CPU_HOURS = "'cpu-hours'"


def upgrade() -> None:
    _widen_ledger()
    _give_units()
    _add_policies()
    _add_people()
    _add_mail()


def _required(type_: sa.types.TypeEngine, *names: str) -> list[sa.Column]:  # type: ignore[type-arg]
    return [sa.Column(name, type_, nullable=False, autoincrement=False) for name in names]


def _optional(type_: sa.types.TypeEngine, *names: str) -> list[sa.Column]:  # type: ignore[type-arg]
    return [sa.Column(name, type_) for name in names]


def _key(table: str, *names: str) -> sa.PrimaryKeyConstraint:
    return sa.PrimaryKeyConstraint(*names, name=op.f(f"pk_{table}"))


def _of_account(table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["cluster", "account"],
        ["bank_accounts.cluster", "bank_accounts.key"],
        name=op.f(f"fk_{table}_cluster_account"),
    )


def _remake(
    table: str, added: dict[str, str], parts: Sequence[sa.schema.SchemaItem], rowid: bool = True
) -> None:
    """Make the table anew, since SQLite can change neither a key nor a check. `added` has SQL by column."""
    op.execute(f"CREATE TABLE before_0005 AS SELECT * FROM {table}")
    op.drop_table(table)
    op.create_table(table, *parts, sqlite_with_rowid=rowid)
    names = [part.name for part in parts if isinstance(part, sa.Column)]
    columns = ", ".join(f'"{name}"' for name in names)
    values = ", ".join(added.get(name, f'"{name}"') for name in names)
    op.execute(f"INSERT INTO {table} ({columns}) SELECT {values} FROM before_0005")
    op.drop_table("before_0005")


def _widen_ledger() -> None:
    dated = """CASE WHEN kind = 'charge' AND step = 0 THEN "end"
        WHEN kind = 'deposit' THEN coalesce(start, time) ELSE time END"""
    parts = [
        *_required(NAME, "cluster", "account", "kind"),
        *_required(sa.BigInteger(), "amount", "time"),
        *_required(sa.Text(), "author", "reason"),
        *_optional(sa.BigInteger(), "start", "end"),
        sa.Column("every", NAME),
        sa.Column("timezone", sa.Text()),
        sa.Column("deposit", sa.BigInteger()),
        *_optional(NAME, "user", "subject"),
        sa.Column("subject_ctime", sa.BigInteger()),
        sa.Column("item", NAME),
        sa.Column("step", sa.Integer()),
        sa.Column("terms", sa.Text()),
        *_required(NAME, "unit"),
        sa.Column("award", sa.Text()),
        *_required(sa.BigInteger(), "dated"),
        *_required(ROW_NUMBER, "id"),
        sa.CheckConstraint(
            "kind IN ('deposit', 'refund') AND amount > 0 OR kind IN ('deduction', 'void') AND amount < 0"
            " OR kind = 'charge' AND amount <= 0 OR kind = 'reversal' AND amount >= 0"
            " OR kind = 'expiry' AND amount = 0 OR kind IN ('transfer', 'amendment', 'carried')",
            name=op.f("ck_bank_entries_sign"),
        ),
        _of_account("bank_entries"),
        _key("bank_entries", "id"),
        sa.UniqueConstraint(
            "subject", "cluster", "item", "step", name=op.f("uq_bank_entries_subject_cluster_item_step")
        ),
    ]
    _remake("bank_entries", {"unit": CPU_HOURS, "award": "NULL", "dated": dated}, parts)
    op.create_index("ix_bank_entries_cluster_account_end", "bank_entries", ["cluster", "account", "end"])
    funding = sa.text("subject IS NULL")
    op.create_index(
        "ix_bank_entries_funding",
        "bank_entries",
        ["cluster", "account", "subject"],
        sqlite_where=funding,
        postgresql_where=funding,
    )
    if op.get_bind().dialect.name == "sqlite":
        for action in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER bank_entries_no_{action} BEFORE {action} ON bank_entries"
                " BEGIN SELECT RAISE(ABORT, 'the ledger only appends'); END"
            )
    else:
        op.execute(
            "CREATE TRIGGER bank_entries_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON bank_entries"
            " EXECUTE FUNCTION bank_entries_refuse()"
        )


def _give_units() -> None:
    totals = [
        *_required(NAME, "cluster", "account", "unit"),
        *_required(sa.BigInteger(), "period"),
        *_required(NAME, "user"),
        *_required(sa.BigInteger(), "usage"),
        _of_account("bank_totals"),
        _key("bank_totals", "cluster", "account", "unit", "period", "user"),
    ]
    _remake("bank_totals", {"unit": CPU_HOURS}, totals, rowid=False)
    notices = [
        *_required(NAME, "cluster", "account", "unit"),
        *_required(sa.BigInteger(), "percent"),
        sa.Column("expires_at", sa.BigInteger()),
        *_required(sa.Boolean(), "expired"),
        _key("gate_notices", "cluster", "account", "unit"),
    ]
    _remake("gate_notices", {"unit": CPU_HOURS}, notices)
    requests = [
        *_required(NAME, "cluster"),
        *_required(sa.BigInteger(), "serial"),
        *_required(NAME, "kind"),
        *_required(sa.BigInteger(), "time", "position"),
        *_required(NAME, "account", "user"),
        *_required(sa.BigInteger(), "amount", "total"),
        *_optional(NAME, "job_id", "subject"),
        sa.Column("starts", sa.Text()),
        *_required(NAME, "unit"),
        sa.Column("pass_number", sa.BigInteger()),
        _key("gate_requests", "cluster", "serial"),
    ]
    _remake("gate_requests", {"unit": CPU_HOURS, "pass_number": "NULL"}, requests)


def _add_policies() -> None:
    op.add_column("jobs", sa.Column("other_resources", NAME))
    op.create_table(
        "bank_policies",
        *_required(NAME, "cluster"),
        *_required(sa.BigInteger(), "number", "starts_at", "applied_at"),
        *_required(sa.Text(), "author", "reason", "source", "compiled"),
        sa.Column("replaced_at", sa.BigInteger()),
        sa.ForeignKeyConstraint(["cluster"], ["bank_clusters.name"], name=op.f("fk_bank_policies_cluster")),
        _key("bank_policies", "cluster", "number"),
    )
    for table, key in (("bank_caps", ("unit", "user")), ("bank_credits", ("unit",))):
        op.create_table(
            table,
            *_required(NAME, "cluster", "account", *key),
            *_required(sa.BigInteger(), "amount"),
            _of_account(table),
            _key(table, "cluster", "account", *key),
        )
    op.create_table(
        "bank_passes",
        *_required(NAME, "cluster"),
        *_required(sa.BigInteger(), "number"),
        *_required(NAME, "account", "user", "unit"),
        sa.Column("most", sa.BigInteger()),
        *_required(sa.BigInteger(), "given_at", "ends_at"),
        *_required(sa.Text(), "author", "reason"),
        sa.Column("used_at", sa.BigInteger()),
        sa.Column("subject", NAME),
        _of_account("bank_passes"),
        _key("bank_passes", "cluster", "number"),
    )


def _add_people() -> None:
    for column in _optional(sa.Text(), "title", "cost_centre", "addresses"):
        op.add_column("bank_accounts", column)
    op.create_table(
        "bank_managers",
        *_required(NAME, "cluster", "account", "user"),
        *_required(sa.Boolean(), "is_pi"),
        _of_account("bank_managers"),
        _key("bank_managers", "cluster", "account", "user"),
    )
    op.create_index(op.f("ix_bank_managers_cluster_user"), "bank_managers", ["cluster", "user"])
    op.create_table(
        "bank_changes",
        *_required(ROW_NUMBER, "id"),
        *_required(NAME, "cluster"),
        sa.Column("account", NAME),
        *_required(NAME, "action"),
        *_required(sa.Text(), "details"),
        *_required(sa.BigInteger(), "time"),
        *_required(sa.Text(), "author", "reason"),
        _key("bank_changes", "id"),
    )
    for name in ("account", "action"):
        op.create_index(op.f(f"ix_bank_changes_cluster_{name}"), "bank_changes", ["cluster", name])
    op.create_table(
        "bank_requests",
        *_required(NAME, "caller", "key", "digest"),
        *_required(sa.Text(), "reply"),
        *_required(sa.BigInteger(), "time"),
        _key("bank_requests", "caller", "key"),
    )
    op.create_index(op.f("ix_bank_requests_time"), "bank_requests", ["time"])


def _add_mail() -> None:
    op.create_table(
        "mail_states",
        *_required(NAME, "cluster"),
        *_required(sa.BigInteger(), "since", "position"),
        sa.Column("error", sa.Text()),
        _key("mail_states", "cluster"),
    )
    op.create_table(
        "mail_news",
        *_required(NAME, "cluster", "fact", "account", "kind"),
        *_required(sa.BigInteger(), "time"),
        *_required(sa.Text(), "details"),
        sa.Column("told_at", sa.BigInteger()),
        _key("mail_news", "cluster", "fact"),
    )
    op.create_table(
        "mail_messages",
        *_required(NAME, "id", "cluster", "account", "kind", "address"),
        *_required(sa.Text(), "subject"),
        sa.Column("content", sa.Text()),
        *_required(sa.BigInteger(), "written_at"),
        *_required(NAME, "state"),
        *_required(sa.BigInteger(), "due_at"),
        *_required(sa.Integer(), "failures"),
        sa.Column("error", sa.Text()),
        sa.Column("ended_at", sa.BigInteger()),
        _key("mail_messages", "id"),
    )
    for table, columns in (
        ("mail_news", ["cluster", "told_at", "account"]),
        ("mail_messages", ["cluster", "state", "due_at"]),
    ):
        op.create_index(op.f(f"ix_{table}_{'_'.join(columns)}"), table, columns)
