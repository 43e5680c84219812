"""Opens a store, and finishes its upgrade.

A migration that outdates the history only leaves a note of that, since the store's layer cannot fold.
"""

from pathlib import Path

from pbslife.store.database import Database, Store
from pbslife.store.errors import HistoryOutdatedError, StoreDamagedError, StoreFailedError


def open_store(location: str | Path, *, create: bool = False) -> Store:
    try:
        return Store(location, create=create)
    except HistoryOutdatedError as outdated:
        # Every command opens the store, and few need the fold and the bank.
        from pbslife.service.refold import refold

        with Database(location) as database:
            try:
                refold(database)
            except StoreDamagedError:
                raise
            except StoreFailedError as error:
                raise StoreFailedError(f"{outdated} This command could not: {error}") from error
        return Store(location)
