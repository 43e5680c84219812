"""Removes from a store's files what is left there of rows that were changed or deleted."""

import sqlite3
import time
from contextlib import closing

from pbslife.errors import PbslifeError
from pbslife.store import schema
from pbslife.store.database import LOCK_WAIT_SECONDS, Database
from pbslife.store.errors import store_error

READER_WAIT_SECONDS = 60


def compact(store: Database) -> None:
    if not store.is_sqlite:
        with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql(f"VACUUM (ANALYZE) {', '.join(schema.metadata.tables)}")
        return
    try:
        with closing(sqlite3.connect(store.location, LOCK_WAIT_SECONDS, isolation_level=None)) as database:
            # Old text stays in free pages and in the gaps of used ones. Only this writes them all anew.
            database.execute("VACUUM")
            # Writers wait while a checkpoint waits for readers, so it tries often and briefly.
            database.execute("PRAGMA busy_timeout = 200")
            deadline = time.monotonic() + READER_WAIT_SECONDS
            while database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise PbslifeError(
                        f"a program has been reading {store.location} for {READER_WAIT_SECONDS} s, so the "
                        "file still has its old content. Let that program end, and run this again."
                    )
                time.sleep(0.3)
    except sqlite3.Error as error:
        raise store_error(store.location, error) from error
