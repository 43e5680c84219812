"""Opens a store, and finishes its upgrade.

A migration that outdates the history only leaves a note of that, since store/ may not import the fold.
"""

from contextlib import ExitStack
from pathlib import Path

from pbslife.store.database import Store
from pbslife.store.errors import HistoryOutdatedError, StoreDamagedError, StoreFailedError


def open_store(location: str | Path, *, create: bool = False) -> Store:
    with ExitStack() as stack:
        store = stack.enter_context(Store(location, create=create))
        if store.is_history_outdated():
            _finish_upgrade(store)
        stack.pop_all()
    return store


def _finish_upgrade(store: Store) -> None:
    # Every command opens the store, and few need the fold and the bank.
    from pbslife.upkeep.refold import refold

    try:
        refold(store)
    except StoreDamagedError:
        raise
    except StoreFailedError as error:
        outdated = HistoryOutdatedError(store.location)
        raise StoreFailedError(f"{outdated} This command could not: {error}") from error
