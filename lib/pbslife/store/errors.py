"""Sorts a database's errors by their codes into temporary ones, damage, and other failures."""

import re
import sqlite3

from pbslife.errors import PbslifeError, TemporaryError

_SQLITE_PASSING = {
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL, sqlite3.SQLITE_INTERRUPT),
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_NOMEM),
}
_SQLITE_DAMAGED = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}
# A lost connection, a rollback, a lack of resources, a shutdown or cancellation, a lock that is taken,
# a transaction left idle, a standby during a failover, and a failed read or write.
_POSTGRESQL_PASSING = ("08", "40", "53", "57", "55P03", "25P03", "25006", "58030")
_POSTGRESQL_DAMAGED = ("XX001", "XX002")
# libpq gives no code for a failure to connect.
_REFUSED_LOGIN = re.compile(
    r'authentication failed|no password supplied|pg_hba\.conf|permission denied for|FATAL:.*" does not exist'
)


class StoreUnavailableError(TemporaryError):
    """The database is away, locked or full. The same call may succeed later."""


class StoreFailedError(PbslifeError):
    """The database refuses, and will go on refusing until someone acts."""


class StoreDamagedError(StoreFailedError):
    def __init__(self, location: str, fault: str) -> None:
        self.fault = fault
        super().__init__(
            f"{location} is damaged: {fault}. Put a backup in its place with `pbslife store restore BACKUP`."
        )


class StoreGoneError(StoreDamagedError, TemporaryError):
    """The store's file has been removed. A reader can wait for it to be restored."""

    def __init__(self, location: str) -> None:
        super().__init__(location, "the file is gone")


class HistoryOutdatedError(PbslifeError):
    def __init__(self, location: str) -> None:
        super().__init__(
            f"the upgrade of {location} is not finished: its history must be derived again. "
            "`pbslife collect` does that, as does any command of a user who may write to the store."
        )


def store_error(location: str, error: BaseException) -> PbslifeError:
    """Turn an error of sqlite3 or psycopg into one of the classes above."""
    fault = str(error).strip().partition("\n")[0]
    if isinstance(error, sqlite3.Error):
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_MISUSE) & 0xFF
        # SQLite 3.26 has no code of its own for a garbled header.
        is_damage = code in _SQLITE_DAMAGED or fault == "unsupported file format"
        is_passing = code in _SQLITE_PASSING
    elif state := getattr(error, "sqlstate", None):
        is_passing, is_damage = state.startswith(_POSTGRESQL_PASSING), state in _POSTGRESQL_DAMAGED
    else:
        from psycopg import InterfaceError, OperationalError

        is_about_connection = isinstance(error, OperationalError | InterfaceError)
        is_passing, is_damage = is_about_connection and not _REFUSED_LOGIN.search(str(error)), False
    if is_damage:
        return StoreDamagedError(location, fault)
    if fault == "database is locked":
        fault += ", as another command has been writing for minutes. Try again when it has finished."
    elif fault == "database or disk is full":
        fault += ". If the store's disk has room, set TMPDIR, where SQLite sorts, to a larger folder."
    return (StoreUnavailableError if is_passing else StoreFailedError)(f"{location}: {fault}")
