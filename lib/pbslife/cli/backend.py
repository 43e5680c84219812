"""How commands start: which settings a service needs, and whether the store or `pbslife serve` answers."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from pbslife.cli.common import remark
from pbslife.config import Config, load_config
from pbslife.history.queries.model import History


def service_config(store: str | None, cluster: str | None, unused_tables: tuple[str, ...]) -> Config:
    """Start a service's log. A mistake in a table that it does not use is logged, and does not stop it."""
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    config = load_config(store=store, cluster=cluster, strict=False)
    config.require(*(key for key in config.mistakes if key not in unused_tables))
    for message in config.mistakes.values():
        logging.warning("%s", message)
    return config


def asks_server(config: Config) -> bool:
    """True if there is a [client] table and no store is named.

    One file may serve both root and users. Those who may not read its SQLite store then ask the server too.
    """
    if config.client is None or config.store is None:
        return config.client is not None
    return (
        config.store == config.store_in_file
        and "://" not in config.store
        and not os.access(config.store, os.R_OK)
    )


@contextmanager
def open_history(config: Config) -> Iterator[History]:
    if asks_server(config):
        from pbslife.api.client import Client
        from pbslife.api.remote import RemoteHistory

        with Client(config, partial(remark, "pbslife")) as client:
            yield RemoteHistory(client)
    else:
        from pbslife.history.queries.sql_history import SqlHistory
        from pbslife.upkeep.upgrade import open_store

        with open_store(config.store_location) as store:
            yield SqlHistory(store)
