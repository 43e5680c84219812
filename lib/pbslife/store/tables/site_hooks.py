"""What the site's own hooks have done. `store.site_hooks` explains the columns."""

from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Table, Text

from pbslife.store.tables.base import Name, metadata

site_hooks = Table(
    "site_hooks",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("hook", Name, primary_key=True),
    Column("events", Text, nullable=False),
    Column("is_watched", Boolean, nullable=False),
    Column("runs", BigInteger),
    Column("rejections", BigInteger),
    Column("faults", BigInteger),
    Column("microseconds", BigInteger),
    Column("longest_microseconds", BigInteger),
    Column("first_run_at", BigInteger),
    Column("last_run_at", BigInteger),
)

hook_faults = Table(
    "hook_faults",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("hook", Name, primary_key=True),
    Column("event", Name, primary_key=True),
    Column("place", Name, primary_key=True),
    Column("exception", Name, primary_key=True),
    Column("message", Text, nullable=False),
    Column("faults", BigInteger, nullable=False),
    Column("first_at", BigInteger, nullable=False),
    Column("last_at", BigInteger, nullable=False),
    Column("event_id", LargeBinary, nullable=False),
)

# For each reader of the server's log, a JSON object with the bytes that it has read of each recent file.
server_log_positions = Table(
    "server_log_positions",
    metadata,
    Column("cluster", Name, primary_key=True),
    Column("reader", Name, primary_key=True),
    Column("positions", Text, nullable=False),
)
