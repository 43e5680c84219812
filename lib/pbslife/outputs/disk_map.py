"""A mapping that can outgrow memory. Its later entries are in a SQLite database that has no name."""

import pickle
import sqlite3
from collections.abc import Iterator, MutableMapping
from typing import Any, TypeVar

from pbslife.errors import no_room

MEMORY_ENTRIES = 10_000

K = TypeVar("K", str, int)
V = TypeVar("V")


class DiskMap(MutableMapping[K, V]):
    """A value that is changed in place must be set again. If none is deleted, keys keep their order."""

    def __init__(self) -> None:
        self._first: dict[K, V] = {}
        self._on_disk = 0
        self._database = sqlite3.connect("")
        self._execute("CREATE TABLE entries (key PRIMARY KEY, value BLOB)")

    def __del__(self) -> None:
        self._database.close()

    def __getitem__(self, key: K) -> V:
        if key in self._first or not self._on_disk:
            return self._first[key]
        if found := self._execute("SELECT value FROM entries WHERE key = ?", key).fetchone():
            value: V = pickle.loads(found[0])
            return value
        raise KeyError(key)

    def __setitem__(self, key: K, value: V) -> None:
        if key in self._first or (len(self._first) < MEMORY_ENTRIES and not self._on_disk):
            self._first[key] = value
        elif not self._execute(
            "UPDATE entries SET value = ? WHERE key = ?", data := pickle.dumps(value), key
        ).rowcount:
            self._execute("INSERT INTO entries VALUES (?, ?)", key, data)
            self._on_disk += 1

    def __delitem__(self, key: K) -> None:
        if self._on_disk and self._execute("DELETE FROM entries WHERE key = ?", key).rowcount:
            self._on_disk -= 1
        else:
            del self._first[key]

    def __iter__(self) -> Iterator[K]:
        yield from self._first
        yield from (key for (key,) in self._execute("SELECT key FROM entries ORDER BY rowid"))

    def __len__(self) -> int:
        return len(self._first) + self._on_disk

    def _execute(self, statement: str, *values: Any) -> sqlite3.Cursor:
        try:
            return self._database.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise no_room(str(error)) from None
