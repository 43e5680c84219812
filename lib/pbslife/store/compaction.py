"""Removes from a store's files what is left there of rows that were changed or deleted."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from pbslife.errors import PbslifeError
from pbslife.store import schema
from pbslife.store.database import LOCK_WAIT_SECONDS, Database
from pbslife.store.errors import store_error

READER_WAIT_SECONDS = 60


def refuse_lack_of_room(store: Database) -> None:
    """SQLite writes a temporary copy, and then all of that to the -wal file. The spool may share the disk."""
    if store.is_sqlite:
        with store.read() as connection:
            size, pages, unused = (
                connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
                for name in ("page_size", "page_count", "freelist_count")
            )
        needed, free = 2 * size * (pages - unused), shutil.disk_usage(_folder(store)).free
        if free < needed:
            raise PbslifeError(
                f"writing the store anew needs {needed / 1e6:,.0f} MB in {_folder(store)}, which has "
                f"{free / 1e6:,.0f} MB free. Make room, and run this again."
            )


def _folder(store: Database) -> str:
    return str(Path(store.location).resolve().parent)


def compact(store: Database) -> None:
    if not store.is_sqlite:
        with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql(f"VACUUM (ANALYZE) {', '.join(schema.metadata.tables)}")
        return
    refuse_lack_of_room(store)
    try:
        with closing(sqlite3.connect(store.location, LOCK_WAIT_SECONDS, isolation_level=None)) as database:
            _write_anew(database, _folder(store))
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


def _write_anew(database: sqlite3.Connection, folder: str) -> None:
    """Old text stays in free pages and in the gaps of used ones. Only VACUUM writes them all anew."""
    # Its copy would go to /var/tmp, which is often small. The setting holds for the whole process.
    database.execute("PRAGMA temp_store_directory = '{}'".format(folder.replace("'", "''")))
    try:
        database.execute("VACUUM")
    finally:
        database.execute("PRAGMA temp_store_directory = ''")
