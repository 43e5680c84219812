"""The databases of a hook. Their C libraries open files and read the time past Python's functions."""

import importlib.util
import os
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from fakepbs.api.contract import NotModelledError
from fakepbs.api.hosts.file_calls import find, note_written
from fakepbs.api.hosts.visit import Table, Visit, outside, table

_NO_FILE = ("", ":memory:")
_OPTIONS = ("timeout", "detect_types", "isolation_level", "check_same_thread", "factory", "cached_statements")
_FOLDER_PRAGMAS = ("temp_store_directory", "data_store_directory")
_DATE_FUNCTIONS = ("date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff")
_DATE_KEYWORDS = {"current_date": "date", "current_time": "time", "current_timestamp": "datetime"}
_real_connect = sqlite3.connect


def _database(visit: Visit, path: Any) -> str:
    """The real name of a file that a C library is about to open."""
    place = find(visit, path)
    if not os.path.isdir(os.path.dirname(place.real)) and not visit.host.files.is_known(place.parent):
        visit.not_provided(f"needs {place.parent}", "Add it with node.folder().")
    visit.watch(place.real)
    note_written(visit, place)
    return place.real


def _dbm_stand_ins(name: str) -> Table:
    if not importlib.util.find_spec(name):
        return {}
    module = importlib.import_module(name)
    return table(module, open=lambda visit, path, *rest: module.open(_database(visit, path), *rest))


def _stays_on_node(visit: Visit, action: int, first: str | None, second: str | None) -> bool:
    """VACUUM INTO attaches its file too. SQLite does not tell a name that is bound or computed."""
    if action == sqlite3.SQLITE_PRAGMA:
        return not second or str(first).lower() not in _FOLDER_PRAGMAS
    if action != sqlite3.SQLITE_ATTACH or first in _NO_FILE:
        return True
    with outside():
        return first is not None and visit.host.files.is_shared(first)


def _guarded(visit: Visit, factory: Any) -> Any:
    class Connection(factory):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **named: Any) -> None:
            super().__init__(*arguments, **named)
            self.set_authorizer(None)

        def set_authorizer(self, hooks_own: Any) -> None:
            def authorize(action: int, first: str | None, second: str | None, *rest: object) -> Any:
                if _stays_on_node(visit, action, first, second):
                    return hooks_own(action, first, second, *rest) if hooks_own else sqlite3.SQLITE_OK
                with suppress(NotModelledError):
                    visit.not_modelled("SQL that names a file on a node, such as ATTACH or VACUUM INTO")
                return sqlite3.SQLITE_DENY

            super().set_authorizer(authorize)

    return Connection


def _connect_on_node(visit: Visit, database: Any, *arguments: Any, **named: Any) -> Any:
    name = os.fsdecode(database)
    if name.startswith("file:"):
        path, mark, query = name.removeprefix("file:").partition("?")
        if path not in _NO_FILE:
            name = "file:" + quote(_database(visit, unquote(path))) + mark + query
    elif name not in _NO_FILE:
        name = _database(visit, name)
    named |= zip((*_OPTIONS, "uri"), arguments, strict=False)
    named["factory"] = _guarded(visit, named.get("factory", sqlite3.Connection))
    return sqlite3.connect(name, **named)


def _date_function(name: str, *arguments: Any) -> Any:
    """SQLite's own function, with Python's time in the place of 'now'. That is also the default moment."""
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    start = int(name == "strftime")
    given: list[Any] = [*arguments] if len(arguments) > start else [*arguments, now]
    for at in range(start, len(given) if name == "timediff" else start + 1):
        if str(given[at]).lower() == "now":
            given[at] = now
        elif str(given[at]).lower() in ("subsec", "subsecond"):
            given.insert(at, now)
    with outside(), closing(_real_connect(":memory:")) as plain:
        return plain.execute(f"SELECT {name}({','.join('?' * len(given))})", given).fetchone()[0]


def _connect(visit: Visit, database: Any, *arguments: Any, **named: Any) -> Any:
    connect = partial(_connect_on_node, visit) if visit.is_on_node else sqlite3.connect
    if not visit.is_on_node and os.fsdecode(database) not in _NO_FILE:
        visit.watch(os.path.abspath(os.fsdecode(database)))
    connection = connect(database, *arguments, **named)
    for name in _DATE_FUNCTIONS:
        connection.create_function(name, -1, partial(_date_function, name), deterministic=True)
    for keyword, name in _DATE_KEYWORDS.items():
        connection.create_function(keyword, 0, partial(_date_function, name), deterministic=True)
    return connection


ON_ANY_HOST = table(sqlite3, True, connect=_connect)
ON_NODES = _dbm_stand_ins("_dbm") | _dbm_stand_ins("_gdbm")
