"""Opens a store and hands out transactions.

On both databases, only one transaction writes at a time. So event numbers become visible in rising order, and
a reader that follows them misses nothing. Nor can a balance change between its check and its use.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from sqlalchemy import (
    URL,
    Column,
    Connection,
    Engine,
    Function,
    Select,
    Table,
    create_engine,
    event,
    exc,
    make_url,
)

from pbslife.errors import PbslifeError
from pbslife.store import schema
from pbslife.store.errors import (
    StoreDamagedError,
    StoreFailedError,
    StoreGoneError,
    StoreUnavailableError,
    store_error,
)
from pbslife.store.heartbeats import heartbeats, running_collector
from pbslife.store.tables.upkeep import refolds

__all__ = ["Store", "StoreUnavailableError"]  # What a site's own programs import from here.

MAX_VARIABLES = 999
"""The most that one statement may have in SQLite before 3.32, which RHEL 8 has."""
LOCK_WAIT_SECONDS = 120
_POOL_SIZE = 16
"""Enough for the API's threads. Connections are opened only when needed."""
_POSTGRESQL_LOCK = int.from_bytes(b"pbslife")
_POSTGRESQL_READ = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off"
"""PostgreSQL overrates the cost of our subqueries, and would compile for a second to save a millisecond."""

T = TypeVar("T")


class Database:
    """A SQLite file or a PostgreSQL database, whatever it holds. Safe to share between threads."""

    def __init__(self, location: str | Path, *, create: bool = False) -> None:
        url = _url(str(location))
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.location = str(url.database) if self.is_sqlite else str(url.set(query={}))
        """Where it is, without any password."""
        self.engine = _sqlite(url, create) if self.is_sqlite else _postgresql(url)
        self._inode: int | None = None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one moment of the store, and blocks no writer."""
        with self._transaction("BEGIN" if self.is_sqlite else _POSTGRESQL_READ) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that holds the write lock. It commits unless an exception leaves it."""
        if self.is_sqlite:
            begin = "BEGIN IMMEDIATE"
        else:
            # The time-out frees the lock of a writer whose machine has vanished.
            begin = (
                f"SELECT set_config('idle_in_transaction_session_timeout', '{LOCK_WAIT_SECONDS}s', true),"
                f" pg_advisory_xact_lock({_POSTGRESQL_LOCK})"
            )
        with self._transaction(begin) as connection:
            yield connection.execution_options(is_writing=True)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        if self.is_sqlite:
            self._follow_file()
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(begin).close()
                yield connection
        except exc.DBAPIError as error:
            raise store_error(self.location, error.orig or error) from error

    def checkpoint(self) -> None:
        """Move the content of SQLite's -wal file into the database, as far as open readers allow."""
        if self.is_sqlite:
            with self._transaction("PRAGMA wal_checkpoint(PASSIVE)"):
                pass

    def _follow_file(self) -> None:
        """Reconnect if the file has been replaced. Open connections would go on using the old one."""
        try:
            inode = os.stat(self.location).st_ino
        except FileNotFoundError:
            raise StoreGoneError(self.location) from None
        if self._inode not in (None, inode):
            self.engine.dispose()
        self._inode = inode

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Store(Database):
    """A database that has this version's schema. Opening an older one migrates it.

    Its events can then be read at once. To read its history, use `upkeep.upgrade.open_store`, which
    derives that again where a migration has outdated it.
    """

    def __init__(self, location: str | Path, *, create: bool = False) -> None:
        super().__init__(location, create=create)
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def _older_heartbeats(self) -> dict[str, int]:
        """The collectors' heartbeats if the store has an older schema. Empty once it has been migrated."""
        with self.read() as connection:
            return {} if schema.stored_revision(connection) == schema.REVISION else heartbeats(connection)

    def _prepare(self, create: bool) -> None:
        with self.read() as connection:
            revision = schema.stored_revision(connection)
        if revision is None and not create:
            raise PbslifeError(
                f"{self.location} is not a pbslife store; `pbslife import` or `collect` makes one"
            )
        if revision and revision < schema.REVISION and (running := running_collector(self._older_heartbeats)):
            # That collector would go on storing and charging in the old way, and nothing would correct it.
            raise PbslifeError(
                f"{self.location} must be upgraded, but an older pbslife is collecting {running} into it. "
                "Stop that collector first; nothing is changed."
            )
        if revision != schema.REVISION:
            try:
                with self.write() as connection:
                    schema.prepare(connection, self.location)
            except StoreFailedError as error:
                if revision is None or isinstance(error, StoreDamagedError):
                    raise
                raise StoreFailedError(
                    f"the store is of an older pbslife, and this command could not upgrade it ({error}). "
                    "If this user may only read it, start `pbslife collect`, which upgrades it."
                ) from error

    def is_history_outdated(self) -> bool:
        with self.read() as connection:
            return connection.execute(refolds.select()).first() is not None


def is_writing(connection: Connection) -> bool:
    return bool(connection.get_execution_options().get("is_writing"))


def batches(values: Iterable[T], size: int = 900) -> Iterator[list[T]]:
    """Cut `values` into lists, by default short enough for an SQL IN."""
    iterator = iter(values)
    while batch := list(islice(iterator, size)):
        yield batch


def select_fields(table: Table, kind: type[NamedTuple]) -> Select[Any]:
    """Select the columns that are named like the fields of `kind`, so that `kind._make` can read each row."""
    return table.select().with_only_columns(*table.c[kind._fields])


def save_row(connection: Connection, table: Table, row: NamedTuple) -> None:
    """Update the row that has the same primary key, or insert it if there is none."""
    values = row._asdict()
    same = (column == values[column.name] for column in table.primary_key)
    if not connection.execute(table.update().where(*same).values(values)).rowcount:
        connection.execute(table.insert().values(values))


def insert_rows(
    connection: Connection, columns: Iterable[Column[Any]], rows: Iterable[tuple[object, ...]]
) -> None:
    """Insert tuples that have a value for each of these columns of one table."""
    columns = list(columns)
    target = f"{columns[0].table.name} ({_names(columns)})"
    if connection.dialect.name != "sqlite":
        _copy_rows(connection, f"COPY {target} FROM STDIN", rows)
        return
    # Many rows to a statement are quicker, unless SQLite has to copy each page first, so as to be able to
    # undo that statement. OR FAIL leaves that to the transaction, but not if an index calls a function.
    statement, row_marks = f"INSERT OR FAIL INTO {target} VALUES ", f"({_marks(connection, len(columns))})"
    if any(isinstance(part, Function) for index in columns[0].table.indexes for part in index.expressions):
        for batch in batches(rows):
            connection.exec_driver_sql(statement + row_marks, batch)
        return
    for batch in batches(rows, MAX_VARIABLES // len(columns)):
        values = tuple(chain.from_iterable(batch))
        connection.exec_driver_sql(statement + ", ".join([row_marks] * len(batch)), values)


def _copy_rows(connection: Connection, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
    """psycopg takes longer to parse a long INSERT than PostgreSQL does to run it."""
    failure = connection.dialect.loaded_dbapi.Error
    # The connection can do nothing else during a COPY, and `rows` may be reading from it.
    for batch in batches(rows, 10_000):
        try:
            with closing(connection.connection.cursor()) as cursor, cursor.copy(statement) as copy:
                for row in batch:
                    copy.write_row(row)
        except failure as error:
            raise exc.DBAPIError.instance(statement, None, error, failure) from error


def rows_among(
    connection: Connection, key: Column[Any], values: Iterable[object], *columns: Column[Any]
) -> Iterator[Any]:
    """The rows whose `key` is one of very many values: all their columns, or those named."""
    query = f"SELECT {_names(columns or key.table.c)} FROM {key.table.name} WHERE {_names([key])} IN "
    for batch in batches(values):
        marks = _marks(connection, len(batch))
        yield from connection.exec_driver_sql(f"{query}({marks})", tuple(batch)).all()


def _names(columns: Iterable[Column[Any]]) -> str:
    return ", ".join(f'"{column.name}"' for column in columns)


def _marks(connection: Connection, count: int) -> str:
    return ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * count)


def sqlite_path(location: str) -> Path | None:
    """None for a PostgreSQL URL."""
    url = _url(location)
    return Path(str(url.database)) if url.get_backend_name() == "sqlite" else None


def _url(location: str) -> URL:
    if "://" not in location:
        return URL.create("sqlite", database=os.path.expanduser(location))
    try:
        url = make_url(location)
    except (exc.ArgumentError, ValueError):
        raise PbslifeError("the store's URL is malformed; write postgresql://USER@HOST/DATABASE") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database:
        return URL.create("sqlite", database=url.database)
    raise PbslifeError("a store is the path of a SQLite file, or a postgresql:// URL")


def _sqlite(url: URL, create: bool) -> Engine:
    path = Path(str(url.database))
    try:
        is_new = not path.exists()
        if is_new and not create:
            raise PbslifeError(
                f"there is no store at {path}. Name one with --store or PBSLIFE_STORE, "
                "or make one with `pbslife import`, `collect` or `demo`."
            )
        if is_new:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
    except OSError as error:
        raise PbslifeError(f"{path}: {error.strerror}. Name another store with --store.") from None
    # Without these, sqlite3 looks for an adapter at each None, bool or bytes, which doubles an insert's time.
    sqlite3.register_adapter(type(None), {None: None}.get)
    sqlite3.register_adapter(bool, int)
    sqlite3.register_adapter(bytes, bytes.__bytes__)
    engine = create_engine(
        url,
        connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None},
        pool_size=_POOL_SIZE,
        max_overflow=-1,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        if create and not path.stat().st_size:
            connection.execute("PRAGMA page_size = 16384")
            connection.execute("PRAGMA journal_mode = WAL")
        # Spool files are removed once their events are committed, so a commit must survive a power cut.
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA cache_size = -20000")
        connection.execute("PRAGMA journal_size_limit = 67108864")

    return engine


def _postgresql(url: URL) -> Engine:
    try:
        return create_engine(
            url,
            pool_pre_ping=True,
            pool_size=_POOL_SIZE,
            max_overflow=4,
            connect_args={"connect_timeout": 10, "tcp_user_timeout": 60_000, "keepalives_idle": 30},
        )
    except ImportError:
        raise PbslifeError("PostgreSQL needs psycopg: install pbslife with its [postgresql] extra") from None
