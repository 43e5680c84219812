"""The gate's unanswered requests, the jobs that the bank holds, and what it has announced.

`pending_requests`, `hold_register` and `notices` in `collector.enforcement` explain the columns.
"""

from sqlalchemy import BigInteger, Boolean, Column, Table, Text

from pbslife.store.tables.base import Name, metadata

gate_tallies = Table(
    "gate_tallies",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("serial", BigInteger, nullable=False),
)

gate_requests = Table(
    "gate_requests",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("serial", BigInteger, primary_key=True, autoincrement=False),
    Column("kind", Name, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("account", Name, nullable=False),
    Column("user", Name, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("total", BigInteger, nullable=False),
    Column("job_id", Name),
    Column("subject", Name),
    Column("starts", Text),
    Column("unit", Name, nullable=False),
    Column("pass_number", BigInteger),
)

gate_holds = Table(
    "gate_holds",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("job_id", Name, primary_key=True),
    Column("job_ctime", BigInteger, nullable=False),
    Column("state", Name, nullable=False),
    Column("counted", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    Column("comment", Text),
)

gate_notices = Table(
    "gate_notices",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("account", Name, primary_key=True),
    Column("unit", Name, primary_key=True),
    Column("percent", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    Column("expired", Boolean, nullable=False),
)
