"""Looks for damage in a store. SQLite itself notices it only where a query happens to stumble on it."""

import threading
from concurrent.futures import Future

from pbslife.store.database import Store
from pbslife.store.errors import StoreDamagedError
from pbslife.store.marks import is_mixture

MIXED = "some of its tables are of a later time than others"


def verify(store: Store) -> None:
    """Raise StoreDamagedError if it is damaged. A SQLite file is read whole; PostgreSQL checks its own."""
    with store.read() as connection:
        if is_mixture(connection):
            raise StoreDamagedError(store.location, MIXED)
        if store.is_sqlite:
            verdict = str(connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar())
            if verdict != "ok":
                raise StoreDamagedError(store.location, verdict.splitlines()[-1])
            if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise StoreDamagedError(store.location, MIXED)


def begin_verifying(store: Store) -> Future[None]:
    """Verify in a daemon thread, since it can take minutes and an old SQLite cannot be interrupted."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            verify(store)
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    threading.Thread(target=run, name="verify", daemon=True).start()
    return outcome
