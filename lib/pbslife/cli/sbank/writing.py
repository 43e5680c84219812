"""What sbank's admin commands share. Whoever can write the store is an admin."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection

from pbslife.bank import management
from pbslife.bank.accounts import account_key
from pbslife.bank.amounts import amount_text
from pbslife.bank.balances import balances
from pbslife.bank.clusters import all_settings, settings
from pbslife.bank.model import OFF, Act
from pbslife.bank.names import checked_text
from pbslife.bank.policies import price_list
from pbslife.bank.selection import chosen_cluster, known_clusters
from pbslife.bank.units import unit_named
from pbslife.cli.sbank.reading import localised
from pbslife.config import Config, load_config
from pbslife.errors import PbslifeError
from pbslife.logins import local_author
from pbslife.outputs.listing import printable
from pbslife.outputs.outlet import printing_ahead
from pbslife.rules.pricing import Unit
from pbslife.server.pbs_server import local_cluster
from pbslife.store.clusters import all_clusters
from pbslife.store.erasures import refuse_unfinished
from pbslife.times import parse_time
from pbslife.upkeep.upgrade import open_store


@dataclass
class Writer:
    """The transaction in which one command changes the bank."""

    connection: Connection
    config: Config
    cluster: str
    act: Act
    lines: list[str] = field(default_factory=list)
    """What to print once the transaction has been committed."""

    def past_time(self, typed: str | None) -> int | None:
        at = None if typed is None else parse_time(typed, self.config.zone)
        if at is not None and not 0 <= at <= self.act.time:
            raise PbslifeError(f"--at must be a time in the past, which {typed} is not")
        return at

    def unit(self, typed: str | None) -> Unit:
        """The unit of that name, or with none the policy's first."""
        return unit_named(price_list(self.connection, self.cluster), typed, self.act.time)

    def text(self, amount: int, unit: str) -> str:
        return amount_text(amount, price_list(self.connection, self.cluster).unit(unit, self.act.time))

    def report(self, done: str, account: str | None = None, unit: str | None = None) -> None:
        """Say what was done, and what `account` then has in that unit, or in each."""
        if account is not None:
            key = account_key(account)
            found = balances(self.connection, self.cluster, self.act.time, [key]).values()
            own = (one for one in found if one.account == key and unit in (None, one.unit))
            done += (
                f" {account} has {' and '.join(self.text(one.available, one.unit) for one in own)} available."
            )
        self.lines.append(done)


@contextmanager
def writing(
    store: str | None,
    cluster: str | None,
    account: str | None = None,
    reason: str = "",
    *,
    new: bool = False,
    dry_run: bool = False,
    is_urgent: bool = False,
) -> Iterator[Writer]:
    """If `new`, the store is made if need be, and the cluster need not exist. A dry run is rolled back.

    An urgent change only opens or closes the gate of a bank that is on, so it need not wait for an erasure.
    """
    config = load_config(store=store, cluster=cluster)
    check_texts(cluster=cluster, account=account, reason=reason)
    with open_store(config.store_location, create=new) as opened, opened.write() as connection:
        config = site_config(connection, config)
        name = config.cluster or (None if known_clusters(connection) else local_cluster())
        if not new or name is None:
            name = chosen_cluster(connection, config.cluster, account).name
        if not is_urgent or settings(connection, name).mode == OFF:
            refuse_unfinished(connection)
        writer = Writer(
            connection, config, name, Act(int(time.time()), local_author(), reason.strip(), config.zone)
        )
        try:
            yield writer
        except PbslifeError as error:
            if writer.lines:
                raise PbslifeError(
                    f"{error}\nNothing was changed: a command does all of its work or none."
                ) from error
            raise
        if dry_run:
            connection.rollback()
            writer.lines.append("This was a dry run, so nothing has changed.")
    for line in writer.lines:
        print(printable(line))


class View(NamedTuple):
    connection: Connection
    config: Config
    cluster: str
    now: int


@contextmanager
def inspecting(store: str | None, cluster: str | None, account: str | None = None) -> Iterator[View]:
    """For a command that only reads, but what the API does not give."""
    config = load_config(store=store, cluster=cluster)
    check_texts(cluster=cluster, account=account)
    with printing_ahead(), open_store(config.store_location) as opened, opened.read() as connection:
        config = site_config(connection, config)
        yield View(
            connection, config, chosen_cluster(connection, config.cluster, account).name, int(time.time())
        )


def site_config(connection: Connection, config: Config) -> Config:
    zones = {status.name: status.timezone for status in all_clusters(connection)}
    return localised(config, {one.name: zones.get(one.name) for one in known_clusters(connection)})


def check_texts(**texts: str | None) -> None:
    for name, text in texts.items():
        if text is not None:
            checked_text(name, text)


def start_bank(writer: Writer) -> None:
    """Start the cluster's bank if need be. If the store knows only other clusters, refuse a likely typo."""
    if not any(one.name == writer.cluster for one in all_settings(writer.connection)):
        if known_clusters(writer.connection):
            chosen_cluster(writer.connection, writer.cluster)
        management.set_up_cluster(writer.connection, writer.cluster, writer.act)
        writer.report(f"Started the bank on {writer.cluster}. It charges without refusing.")
