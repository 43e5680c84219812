"""Of the collectors that share a store, one at a time sends to a subscriber, or sends a cluster's mail.

The lock ends with its process, so after a crash another collector, or the restarted one, goes on at once.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from zlib import crc32

from sqlalchemy import text

from pbslife.store.database import Store
from pbslife.store.tables.service import subscriptions

Confirm = Callable[[], object]
"""Raises if the lock has been lost."""

# The table's oid keeps apart stores that share a database. The keepalives free the lock of a vanished host.
_TRY_LOCK = text(
    f"SELECT pg_try_advisory_lock('{subscriptions.name}'::regclass::oid::int, :key),"
    " set_config('tcp_keepalives_idle', '20', false), set_config('tcp_keepalives_interval', '5', false),"
    " set_config('tcp_keepalives_count', '4', false), set_config('tcp_user_timeout', '40000', false)"
)


def try_lock(store: Store, name: str) -> AbstractContextManager[Confirm | None]:
    """Hold the lock of that name for the block, or give None if another collector has it."""
    return _file_lock(store, name) if store.is_sqlite else _advisory_lock(store, name)


@contextmanager
def _file_lock(store: Store, name: str) -> Iterator[Confirm | None]:
    path = f"{os.path.realpath(store.location)}-{name}.lock"
    with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield None
        else:
            yield lambda: None


@contextmanager
def _advisory_lock(store: Store, name: str) -> Iterator[Confirm | None]:
    with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        is_ours = connection.scalar(_TRY_LOCK, {"key": crc32(name.encode()) >> 1})
        if is_ours:
            # Closing a connection that has left the pool ends its session, which frees the lock.
            connection.detach()
        yield (lambda: connection.exec_driver_sql("SELECT 1")) if is_ours else None
