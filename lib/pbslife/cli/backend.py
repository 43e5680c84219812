"""How commands start: which settings a service needs, and whether the store or `pbslife serve` answers."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from pbslife.cli.common import remark
from pbslife.config import Config, load_config
from pbslife.times import parse_time

if TYPE_CHECKING:
    from pbslife.api.client import Client
    from pbslife.store.database import Store

T = TypeVar("T")


@dataclass
class Reader:
    """The settings with which a command reads. Subclasses add the history or the bank."""

    config: Config

    def time(self, typed: str | None) -> int | None:
        return None if typed is None else parse_time(typed, self.config.zone)


def service_config(store: str | None, cluster: str | None, unused_tables: tuple[str, ...]) -> Config:
    """Start a service's log. A mistake in a table that it does not use is logged, and does not stop it."""
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    config = load_config(store=store, cluster=cluster, strict=False)
    config.require(*(key for key in config.mistakes if key not in unused_tables))
    for message in config.mistakes.values():
        logging.warning("%s", message)
    return config


@contextmanager
def open_backend(
    config: Config,
    program: str,
    *,
    on_store: Callable[["Store"], T],
    on_server: Callable[["Client"], T],
    timeout_seconds: float | None = None,
    writes: bool = False,
) -> Iterator[T]:
    """Open a history or a bank. SQLAlchemy and requests are slow to import, and only one is needed."""
    if config.asks_server(writes=writes):
        from pbslife.api.client import Client

        with Client(config, partial(remark, program), timeout_seconds) as client:
            yield on_server(client)
    else:
        from pbslife.upkeep.upgrade import open_store

        with open_store(config.store_location) as store:
            yield on_store(store)
