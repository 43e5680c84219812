"""What sbank's admin commands share. Whoever can write the store is an admin."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Connection

from pbslife.bank import management
from pbslife.bank.accounts import account_key
from pbslife.bank.amounts import hours_text
from pbslife.bank.balances import balances
from pbslife.bank.clusters import all_settings
from pbslife.bank.model import Act
from pbslife.bank.selection import chosen_cluster, known_clusters
from pbslife.cli.sbank.reading import local_cluster, localised, login_name
from pbslife.config import Config, load_config
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import printable
from pbslife.store.clusters import all_clusters
from pbslife.times import parse_time
from pbslife.upkeep.upgrade import open_store

MAX_TEXT = 1000


@dataclass
class Writer:
    """The transaction in which one command changes the bank."""

    connection: Connection
    config: Config
    cluster: str
    act: Act
    lines: list[str] = field(default_factory=list)
    """What to print once the transaction has been committed."""

    def act_at(self, typed: str | None) -> Act:
        """The act, dated back to that time if one is given."""
        at = self.act.time if typed is None else parse_time(typed, self.config.zone)
        if not 0 <= at <= self.act.time:
            raise PbslifeError(f"--at must be a time in the past, which {typed} is not")
        return self.act._replace(time=at)

    def report(self, done: str, account: str | None = None) -> None:
        """Say what was done, and what `account` then has."""
        if account is not None:
            key = account_key(account)
            available = balances(self.connection, self.cluster, self.act.time, [key])[key].available
            done += f" {account} has {hours_text(available)} CPU hours available."
        self.lines.append(done)


@contextmanager
def writing(
    store: str | None, cluster: str | None, account: str | None = None, reason: str = "", *, new: bool = False
) -> Iterator[Writer]:
    """If `new`, the store is made if need be, and the cluster need not exist."""
    config = load_config(store=store, cluster=cluster)
    check_texts(cluster=cluster, account=account, reason=reason)
    with open_store(config.store_location, create=new) as opened, opened.write() as connection:
        config = site_config(connection, config)
        name = config.cluster or (None if known_clusters(connection) else local_cluster())
        if not new or name is None:
            name = chosen_cluster(connection, config.cluster, account).name
        author = login_name()
        if author == "root":
            author = os.environ.get("SUDO_USER") or author
        writer = Writer(connection, config, name, Act(int(time.time()), printable(author), reason.strip()))
        try:
            yield writer
        except PbslifeError as error:
            if writer.lines:
                raise PbslifeError(
                    f"{error}\nNothing was changed: a command does all of its work or none."
                ) from error
            raise
    for line in writer.lines:
        print(printable(line))


def site_config(connection: Connection, config: Config) -> Config:
    zones = {status.name: status.timezone for status in all_clusters(connection)}
    return localised(config, {one.name: zones.get(one.name) for one in known_clusters(connection)})


def check_texts(**texts: str | None) -> None:
    for name, text in texts.items():
        if text is not None and (len(text) > MAX_TEXT or any("\ud800" <= char <= "\udfff" for char in text)):
            raise PbslifeError(f"the {name} must be UTF-8 text of at most {MAX_TEXT} characters")


def start_bank(writer: Writer) -> None:
    """Start the cluster's bank if need be. If the store knows only other clusters, refuse a likely typo."""
    if not any(one.name == writer.cluster for one in all_settings(writer.connection)):
        if known_clusters(writer.connection):
            chosen_cluster(writer.connection, writer.cluster)
        management.set_up_cluster(writer.connection, writer.cluster, writer.act)
        writer.report(f"Started the bank on {writer.cluster}. It charges without refusing.")
