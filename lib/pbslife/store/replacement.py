"""Puts one store's content in another's place, and keeps what was there. Readers may stay connected."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import inspect

from pbslife.errors import PbslifeError
from pbslife.store import schema
from pbslife.store.copy import copy_table
from pbslife.store.database import LOCK_WAIT_SECONDS, Database
from pbslife.store.errors import StoreDamagedError, store_error

_SUFFIXES = ("", "-wal", "-shm")


def replace_file(path: Path, new: Path, label: str) -> str | None:
    """Replace a SQLite store with `new`, a closed file in the same file system. Say where the old is kept."""
    path = path.resolve()
    kept = _unused(path.with_name(f"{path.stem}-{label}{path.suffix}"))
    if path.exists():
        try:
            _overwrite(path, new, kept)
            return str(kept)
        except sqlite3.Error as error:
            failure = store_error(str(path), error)
            if not isinstance(failure, StoreDamagedError):
                raise failure from error
        # The API's user reads the file through its group.
        shutil.copymode(path, new)
        os.chown(new, path.stat().st_uid, path.stat().st_gid)
    # A -wal file that was left behind would be applied to the new store.
    for suffix in _SUFFIXES:
        if (old := Path(f"{path}{suffix}")).exists():
            old.replace(f"{kept}{suffix}")
    with closing(sqlite3.connect(new)) as database:
        database.execute("PRAGMA journal_mode = WAL")
    new.replace(path)
    return str(kept) if kept.exists() else None


def _unused(path: Path) -> Path:
    return _unused(path.with_stem(path.stem + "a")) if path.exists() else path


def _overwrite(path: Path, new: Path, kept: Path) -> None:
    """Use SQLite's own backup, which takes the locks and is atomic, so that readers can stay connected."""
    with (
        closing(sqlite3.connect(path, LOCK_WAIT_SECONDS)) as present,
        closing(sqlite3.connect(new)) as source,
    ):
        # Fail early on a garbled header. With one, an old SQLite would copy pages until the disk is full.
        present.execute("SELECT count(*) FROM sqlite_master").fetchall()
        (page_size,) = present.execute("PRAGMA page_size").fetchone()
        if source.execute("PRAGMA page_size").fetchone() != (page_size,):
            source.executescript(f"PRAGMA journal_mode = DELETE; PRAGMA page_size = {page_size}; VACUUM")
        kept.touch(mode=0o600)
        with closing(sqlite3.connect(kept)) as target:
            present.backup(target)
        source.backup(present)
        present.execute("PRAGMA journal_mode = WAL")


def replace_tables(present: Database, new: Database, label: str) -> str | None:
    """Replace a PostgreSQL store in one transaction. The old tables move to a schema of their own."""
    with present.write() as writing, new.read() as reading:
        names = set(inspect(writing).get_table_names())
        ours = names & {*schema.metadata.tables, schema.VERSION_TABLE}
        if names and not {schema.VERSION_TABLE, "bank_entries"} & names:
            raise PbslifeError(f"{present.location} holds another program's tables; nothing is changed")
        kept = f"pbslife_{label.replace('-', '_')}"
        while inspect(writing).has_schema(kept):
            kept += "a"
        if ours:
            writing.exec_driver_sql(f"CREATE SCHEMA {kept}")
        for name in sorted(ours):
            writing.exec_driver_sql(f"ALTER TABLE {name} SET SCHEMA {kept}")
        if "bank_entries" in ours:
            writing.exec_driver_sql(f"ALTER FUNCTION bank_entries_refuse() SET SCHEMA {kept}")
        schema.create(writing)
        for table in schema.metadata.sorted_tables:
            copy_table(table, reading, writing)
        for grant in writing.exec_driver_sql(_GRANTS, (kept,)).scalars().all():
            writing.exec_driver_sql(grant)
    return f"the schema {kept} of the same database" if ours else None


# Gives other roles, such as the API's, the same rights on the new tables as they had on the old.
_GRANTS = """
    SELECT format('GRANT %%s ON %%I TO %%s', privilege_type, relname,
                  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_class, aclexplode(COALESCE(relacl, acldefault('r', relowner)))
    WHERE relnamespace = to_regnamespace(%s) AND relkind = 'r'
"""
