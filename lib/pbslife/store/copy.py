"""Copies a store into an empty one, on either engine. That also backs one up while it is in use."""

from sqlalchemy import Connection, Table, func, select

from pbslife.errors import PbslifeError
from pbslife.store.database import Store
from pbslife.store.integrity import verify
from pbslife.store.marks import renew_stamp
from pbslife.store.schema import metadata


def copy_store(source: Store, target: Store) -> dict[str, int]:
    """Copy one moment of `source`, wholly or not at all. Returns the number of rows in each table."""
    verify(source)
    with source.read() as reading, target.write() as writing:
        for table in metadata.sorted_tables:
            if writing.execute(select(table).limit(1)).first():
                raise PbslifeError(
                    f"{target.location} is not empty: it has {table.name}. Copy into a new store."
                )
        counts = {table.name: copy_table(table, reading, writing) for table in metadata.sorted_tables}
        renew_stamp(writing)
        return counts


def copy_table(table: Table, reading: Connection, writing: Connection) -> int:
    count = 0
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=5000)
    for rows in reading.execute(query).mappings().partitions():
        writing.execute(table.insert(), [dict(row) for row in rows])
        count += len(rows)
    serial = table.autoincrement_column
    if count and serial is not None and writing.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        writing.execute(select(func.setval(sequence, func.max(serial))))
    return count
