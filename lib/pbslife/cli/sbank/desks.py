"""What the commands of managers and members share. They work on the store and from a login node alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pbslife.api.remote_bank import RemoteBank
from pbslife.api.remote_desk import RemoteDesk
from pbslife.bank.amounts import MAX_HOURS, parse_number
from pbslife.bank.desk import Desk, Order
from pbslife.bank.queries import Bank
from pbslife.cli.backend import open_backend
from pbslife.cli.sbank.reading import BankReader, localised
from pbslife.config import load_config
from pbslife.logins import local_author
from pbslife.outputs.listing import printable

if TYPE_CHECKING:
    from pbslife.api.client import Client
    from pbslife.store.database import Store


@dataclass
class DeskReader(BankReader):
    desk: Desk

    def carry_out(self, order: Order) -> None:
        for line in self.desk.carry_out(replace(order, cluster=self.config.cluster))["lines"]:
            print(printable(line))


@contextmanager
def open_desk(store: str | None, cluster: str | None, *, writes: bool = False) -> Iterator[DeskReader]:
    config = load_config(store=store, cluster=cluster)
    with open_backend(config, "sbank", on_store=_on_store, on_server=_on_server, writes=writes) as (
        bank,
        desk,
    ):
        zones = {row["cluster"]: row["timezone"] for row in bank.clusters()}
        yield DeskReader(config=localised(config, zones), bank=bank, desk=desk)


def carry_out(store: str | None, cluster: str | None, order: Order) -> None:
    with open_desk(store, cluster, writes=True) as reader:
        reader.carry_out(order)


def typed_hours(text: str) -> float:
    return float(parse_number(text, "the time in hours", MAX_HOURS))


def _on_store(store: "Store") -> tuple[Bank, Desk]:
    from pbslife.bank.sql_bank import SqlBank
    from pbslife.bank.sql_desk import SqlDesk

    return SqlBank(store), SqlDesk(store, None, local_author())


def _on_server(client: "Client") -> tuple[Bank, Desk]:
    return RemoteBank(client), RemoteDesk(client)
