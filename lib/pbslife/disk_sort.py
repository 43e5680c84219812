"""Sorts more rows than fit in memory.

Those of a long listing wait in a SQLite database that has no name, so no other user can open it, and it is
gone however the command ends.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pbslife.errors import no_room

if TYPE_CHECKING:
    import sqlite3

MEMORY_ROWS = 10_000

T = TypeVar("T")
Key = tuple[float | str, ...]
"""Python and SQLite put these in the same order."""


class DiskSort(Generic[T]):
    """Like the list that `sorted` gives, it can be read many times, and equal rows keep their order."""

    def __init__(
        self, rows: Iterable[T] = (), key: Callable[[T], Key] = lambda _: (), *, reverse: bool = False
    ) -> None:
        self._key, self._reverse = key, reverse
        self._in_memory: list[T] = []
        self._on_disk = 0
        self._database: sqlite3.Connection | None = None
        self._order = ""
        for row in rows:
            self.add(row)

    def __del__(self) -> None:
        if self._database:
            self._database.close()

    def __len__(self) -> int:
        return len(self._in_memory) + self._on_disk

    def add(self, row: T) -> None:
        self._in_memory.append(row)
        if len(self._in_memory) > MEMORY_ROWS:
            self._move_to_disk()

    def __iter__(self) -> Iterator[T]:
        if not self._database:
            yield from sorted(self._in_memory, key=self._key, reverse=self._reverse)
            return
        # A command on a login node seldom needs these, and imports are most of its time.
        import pickle
        import sqlite3

        self._move_to_disk()
        try:
            for (data,) in self._database.execute(f"SELECT data FROM rows ORDER BY {self._order}"):
                yield pickle.loads(data)
        except sqlite3.OperationalError as error:
            raise no_room(str(error)) from None

    def _move_to_disk(self) -> None:
        import pickle
        import sqlite3

        rows, self._in_memory = self._in_memory, []
        if not rows:
            return
        keys = [f"key{place}" for place in range(len(self._key(rows[0])))]
        values: Iterator[Any] = ((*self._key(row), pickle.dumps(row)) for row in rows)
        try:
            if not self._database:
                # The API reads an answer's later pages in another thread.
                self._database = sqlite3.connect("", check_same_thread=False)
                self._database.execute(f"CREATE TABLE rows ({', '.join([*keys, 'data'])})")
                self._order = ", ".join([*(key + " DESC" * self._reverse for key in keys), "rowid"])
            self._database.executemany(f"INSERT INTO rows VALUES ({'?, ' * len(keys)}?)", values)
        except sqlite3.OperationalError as error:
            raise no_room(str(error)) from None
        self._on_disk += len(rows)
