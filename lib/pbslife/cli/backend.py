"""Chooses what answers a command's queries: the store, or on a login node `pbslife serve`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from pbslife.cli.common import remark
from pbslife.config import Config
from pbslife.history.queries.model import History


def asks_server(config: Config) -> bool:
    """With a [client] table, yes, unless a store is named too.

    Where one file serves root and users alike, those who may not read its SQLite store still ask the server.
    """
    if not config.file.section("client").values:
        return False
    if config.store is None:
        return True
    is_the_files = config.store == config.file.optional("store", str)
    return is_the_files and "://" not in config.store and not os.access(config.store, os.R_OK)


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
