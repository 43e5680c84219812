"""Chooses what answers sbank's read-only commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pbslife.bank.queries import Bank, NoBankError
from pbslife.cli.backend import asks_server
from pbslife.cli.common import remark
from pbslife.config import Config


@contextmanager
def open_bank(config: Config) -> Iterator[Bank]:
    """Raises NoBankError if there is nothing to ask, so that estimates can go on with the default rates."""
    if asks_server(config):
        from pbslife.api.client import Client
        from pbslife.api.remote import RemoteBank

        with Client(config, partial(remark, "sbank")) as client:
            yield RemoteBank(client)
        return

    from pbslife.bank.sql_bank import SqlBank
    from pbslife.upkeep.upgrade import open_store

    location = config.store_location
    path = Path(location).expanduser()
    if "://" not in location and not (path.exists() and path.stat().st_size):
        raise NoBankError(
            f"there is no store at {location}. Name one with --store or PBSLIFE_STORE,"
            " or make one with `sbank cluster create -c NAME`."
        )
    with open_store(location) as store:
        yield SqlBank(store)
