"""Copies a store into an empty one, on either engine. That also backs one up while it is in use."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection, Table, func, select

from pbslife.errors import PbslifeError
from pbslife.store.database import Database, Store, sqlite_path
from pbslife.store.integrity import verify
from pbslife.store.marks import renew_stamp
from pbslife.store.schema import metadata, prepare


class Copied(NamedTuple):
    location: str
    rows: dict[str, int]
    """The number of rows in each table."""


def copy_store(source: Store, location: str, on_progress: Callable[[int, int], None] | None = None) -> Copied:
    """Copy `source` as it is at one moment. If that fails, nothing is copied."""
    verify(source)
    path = sqlite_path(location)
    made = path if path and not os.path.lexists(path) else None
    try:
        with Database(location, create=True) as target:
            return Copied(location=target.location, rows=_fill(source, target, on_progress))
    except BaseException:
        if made:
            with suppress(OSError):
                made.unlink()
        raise


def _fill(source: Store, target: Database, on_progress: Callable[[int, int], None] | None) -> dict[str, int]:
    """Create and fill the tables in one transaction, so that a killed copy cannot pass for a backup."""
    with source.read() as reading, target.write() as writing:
        prepare(writing, target.location)
        for table in metadata.sorted_tables:
            if writing.execute(select(table).limit(1)).first():
                raise PbslifeError(
                    f"{target.location} is not empty: it has {table.name}. Copy into a new store."
                )
        tables, done = metadata.sorted_tables, 0
        total = sum(reading.scalar(select(func.count()).select_from(table)) or 0 for table in tables)

        def on_rows(count: int) -> None:
            nonlocal done
            done += count
            if on_progress:
                on_progress(done, total)

        counts = {table.name: copy_table(table, reading, writing, on_rows) for table in tables}
        renew_stamp(writing)
        return counts


def copy_table(
    table: Table, reading: Connection, writing: Connection, on_rows: Callable[[int], None] = lambda _: None
) -> int:
    count = 0
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=5000)
    for rows in reading.execute(query).mappings().partitions():
        writing.execute(table.insert(), [dict(row) for row in rows])
        count += len(rows)
        on_rows(len(rows))
    serial = table.autoincrement_column
    if count and serial is not None and writing.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        writing.execute(select(func.setval(sequence, func.max(serial))))
    return count
