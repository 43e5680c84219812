"""Who is looking, and what answers them: the store, or `pbslife serve`."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from pbslife.api.remote import RemoteHistory
from pbslife.api.remote_bank import RemoteBank
from pbslife.api.remote_desk import RemoteDesk
from pbslife.api.remote_operations import RemoteOperations
from pbslife.bank.desk import Desk
from pbslife.bank.queries import Bank
from pbslife.config import Config
from pbslife.history.queries.model import History
from pbslife.logins import local_author, login_name
from pbslife.operations.model import Operations

if TYPE_CHECKING:
    from pbslife.store.database import Store

ANSWER_SECONDS = 30
"""How long a page waits for `pbslife serve`."""


@dataclass(frozen=True, kw_only=True)
class Backend:
    config: Config
    history: History
    bank: Bank
    desk: Desk
    operations: Operations
    user: str
    is_admin: bool
    may_write: bool
    notes: list[str] = field(default_factory=list)
    """What has been said of answers that are incomplete."""


Opener = Callable[[], AbstractContextManager[Backend]]
"""Called once for each request, in that request's thread."""


def opener(config: Config) -> Opener:
    """A store is opened at the first request that can open it, and then stays open."""

    @cache
    def store() -> "Store":
        from pbslife.bank.kept_claims import keep_claims
        from pbslife.upkeep.upgrade import open_store

        keep_claims(opened := open_store(config.store_location))
        return opened

    @contextmanager
    def from_store() -> Iterator[Backend]:
        yield on_store(store(), config)

    return (lambda: on_server(config)) if config.asks_server() else from_store


def on_store(store: "Store", config: Config, user: str | None = None) -> Backend:
    """Whoever can read the store can read all of it. Only the demo narrows that to one `user`."""
    from pbslife.bank.sql_bank import SqlBank
    from pbslife.bank.sql_desk import SqlDesk
    from pbslife.history.queries.sql_history import SqlHistory
    from pbslife.operations.sql_operations import SqlOperations

    notes: list[str] = []
    return Backend(
        config=config,
        history=SqlHistory(store, user, config.efficiency, notes.append),
        bank=SqlBank(store, user, timezone=config.timezone),
        desk=SqlDesk(store, user, user or local_author()),
        operations=SqlOperations(store, is_admin=user is None),
        user=user or login_name(),
        is_admin=user is None,
        may_write=config.serve.writes and (not store.is_sqlite or os.access(store.location, os.W_OK)),
        notes=notes,
    )


@contextmanager
def on_server(config: Config) -> Iterator[Backend]:
    from pbslife.api.client import Client

    notes: list[str] = []
    with Client(config, notes.append, ANSWER_SECONDS) as client:
        caller = client.one("/v1/whoami")
        yield Backend(
            config=config,
            history=RemoteHistory(client),
            bank=RemoteBank(client),
            desk=RemoteDesk(client),
            operations=RemoteOperations(client),
            user=caller["restricted_to"] or login_name(),
            is_admin=caller["role"] == "admin",
            may_write=caller["may_write"],
            notes=notes,
        )
