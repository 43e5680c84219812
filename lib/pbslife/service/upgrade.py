"""Opens a store, and finishes its upgrade."""

from pathlib import Path

from pbslife.store.database import Store


def open_store(location: str | Path, *, create: bool = False) -> Store:
    return Store(location, create=create)
