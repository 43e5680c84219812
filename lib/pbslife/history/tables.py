"""Turns the fold's jobs, runs and reservations into table rows and back, by the names of their fields."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, Select, Table, select

from pbslife.history.model import JOB_USAGE, Alteration, Job, Occurrence, Reservation, Run
from pbslife.rules.resources import RESOURCES
from pbslife.store.database import insert_rows, rows_among
from pbslife.store.tables import history

T = TypeVar("T", Job, Run, Reservation, Occurrence, Alteration)

AMOUNT_COLUMNS = {resource.name: resource.column for resource in RESOURCES}
USAGE_COLUMNS = {resource.name: resource.usage_column for resource in RESOURCES}
JOB_USAGE_COLUMNS = {name: USAGE_COLUMNS[name] for name in JOB_USAGE}


class HistoryTable(Generic[T]):
    """A table of the history. Each field has one column, but those in `spread` have one per resource."""

    def __init__(self, table: Table, kind: type[T], **spread: Mapping[str, str]) -> None:
        self._table, self._spread = table, spread
        self._kind: Callable[..., T] = kind
        self._plain = [field.name for field in fields(kind) if field.name not in spread]
        self._read_plain = attrgetter(*self._plain)
        names = [*self._plain, *(name for columns in spread.values() for name in columns.values())]
        self.columns = [table.c[name] for name in names]

    def values(self, one: T) -> tuple[Any, ...]:
        """Return the object's value for each of `columns`."""
        values = list(self._read_plain(one))
        for field, columns in self._spread.items():
            values += map(getattr(one, field).get, columns)
        return tuple(values)

    def read(self, row: Sequence[Any]) -> T:
        """Build an object from a row whose first values are those of `columns`."""
        values = iter(row)
        named = dict(zip(self._plain, values, strict=False))
        for field, columns in self._spread.items():
            named[field] = {name: n for name, n in zip(columns, values, strict=False) if n is not None}
        return self._kind(**named)

    def select(self, *others: Any) -> Select[Any]:
        return select(*self.columns, *others)

    def all(self, connection: Connection, query: Select[Any]) -> list[T]:
        return list(map(self.read, connection.execute(query)))

    def first(self, connection: Connection, query: Select[Any]) -> T | None:
        return next(iter(self.all(connection, query.limit(1))), None)

    def among(self, connection: Connection, key: str, values: Iterable[str]) -> list[T]:
        """Read the rows, of any cluster, whose column `key` has one of `values`, which may be very many."""
        return list(map(self.read, rows_among(connection, self._table.c[key], values, *self.columns)))

    def insert(self, connection: Connection, found: Iterable[T]) -> None:
        insert_rows(connection, self.columns, map(self.values, found))


JOBS = HistoryTable(history.jobs, Job, requested=AMOUNT_COLUMNS, usage=JOB_USAGE_COLUMNS)
RUNS = HistoryTable(history.runs, Run, assigned=AMOUNT_COLUMNS, usage=USAGE_COLUMNS)
RESERVATIONS = HistoryTable(history.reservations, Reservation, amounts=AMOUNT_COLUMNS)
OCCURRENCES = HistoryTable(history.occurrences, Occurrence, assigned=AMOUNT_COLUMNS, usage=USAGE_COLUMNS)
ALTERATIONS = HistoryTable(history.alterations, Alteration)
