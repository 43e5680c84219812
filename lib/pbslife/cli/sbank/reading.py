"""What sbank's read-only commands share."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from pbslife.api.remote_bank import RemoteBank
from pbslife.bank.queries import AccountQuery, Bank, MemberQuery, Tariff, UserRow
from pbslife.bank.rate_tariffs import policy_of
from pbslife.bank.scripts import Estimate, Script, estimate_script
from pbslife.cli.backend import Reader, open_backend
from pbslife.cli.common import remark
from pbslife.config import Config, load_config
from pbslife.errors import NoBankError, PbslifeError
from pbslife.logins import login_name
from pbslife.outputs.columns import exact_columns
from pbslife.outputs.listing import Format, Row, printable, write_listing
from pbslife.rules.pricing import PriceList
from pbslife.rules.server_settings import ServerSettings
from pbslife.server.pbs_server import local_cluster

if TYPE_CHECKING:
    from pbslife.store.database import Store


@dataclass
class BankReader(Reader):
    """If `config.cluster` is None, the bank chooses the cluster."""

    bank: Bank

    @cached_property
    def caller(self) -> str:
        return self.bank.caller() or os.environ.get("USER") or login_name()

    def tariff(self, account: str | None = None) -> Tariff:
        """If no cluster is chosen, this is the tariff of the cluster that has `account`."""
        return self.bank.tariff(
            AccountQuery(cluster=self.config.cluster, account=(account,) if account else ())
        )

    def prices(self, cluster: str | None = None) -> PriceList:
        """It has the units, with their labels and their prices in money."""
        tariff = self.bank.tariff(AccountQuery(cluster=cluster or self.config.cluster))
        return PriceList(tariff["policies"], ServerSettings(tariff["facts"]))

    def has_policy(self, accounts: Sequence[str]) -> bool:
        tariff = self.tariff(accounts[0] if accounts else None)
        return any("start" in policy for policy in tariff["policies"])

    def default_account(self, user: str | None) -> UserRow:
        user = user or self.caller
        if self.bank.caller() not in (None, user):
            raise PbslifeError(f"only {user} and admins may see {user}'s default account")
        rows = self.bank.users(MemberQuery(cluster=self.config.cluster, user=(user,)))
        if not rows:
            raise PbslifeError(
                f"{user} has no default account; an admin adds one with `sbank project useradd`"
            )
        if len(rows) > 1:
            names = ", ".join(row["cluster"] for row in rows)
            raise PbslifeError(f"{user} has accounts on several clusters; choose one of {names} with -c")
        return rows[0]

    def node_cpus(self) -> tuple[str, list[int]]:
        """The cluster's name, and the cpus of each of its hosts."""
        tariff = self.tariff()
        kinds = ServerSettings(tariff["facts"]).nodes
        sizes = {host: kind.host_size["ncpus"] for kind in kinds for host in kind.hosts}
        if not any(sizes.values()):
            raise NoBankError(
                f"the nodes of {tariff['cluster']} are not known;"
                " `pbslife collect` reads them while the bank is on"
            )
        return tariff["cluster"], [cpus for cpus in sizes.values() if cpus]

    def show(
        self, rows: Iterable[Row], form: Format, columns: Sequence[str], more: Sequence[str] = ()
    ) -> None:
        """A table has `columns`. JSON and CSV have `more` too."""
        names = columns if form is Format.TABLE else [*columns, *more]
        write_listing(rows, exact_columns(names, self.config.zone), form)

    def show_bare(
        self, rows: Sequence[Row], form: Format, verbose: bool, columns: Sequence[str], more: Sequence[str]
    ) -> None:
        """By default print only `columns`, with no headings, as slurm-bank does for scripts to read."""
        if verbose or form is not Format.TABLE:
            self.show(rows, form, [*columns, *more])
            return
        width = max((len(str(row[columns[0]])) for row in rows), default=0)
        for row in rows:
            first, *rest = (printable(str(row[name])) for name in columns)
            print("  ".join([first.ljust(width), *rest]).rstrip())


@contextmanager
def open_bank(store: str | None, cluster: str | None) -> Iterator[BankReader]:
    """Raises NoBankError if there is no store, so that an estimate can go on with the default rates."""
    config = load_config(store=store, cluster=cluster)
    if not config.asks_server() and "://" not in config.store_location:
        path = Path(config.store_location).expanduser()
        if not (path.exists() and path.stat().st_size):
            raise NoBankError(
                f"there is no store at {config.store_location}. Name one with --store or PBSLIFE_STORE,"
                " or make one with `sbank cluster create -c NAME`."
            )
    on_store = partial(_sql_bank, timezone=config.timezone)
    with open_backend(config, "sbank", on_store=on_store, on_server=RemoteBank) as bank:
        zones = {row["cluster"]: row["timezone"] for row in bank.clusters()}
        yield BankReader(config=localised(config, zones), bank=bank)


def _sql_bank(store: "Store", timezone: str | None) -> Bank:
    from pbslife.bank.sql_bank import SqlBank

    return SqlBank(store, timezone=timezone)


def localised(config: Config, zones: Mapping[str, str | None]) -> Config:
    """Unless they are set, choose this machine's cluster among the store's, and take its time zone."""
    local = local_cluster()
    cluster = config.cluster or (local if local in zones and len(zones) > 1 else None)
    known = {zone for name, zone in zones.items() if cluster in (None, name)}
    return replace(
        config, cluster=cluster, timezone=config.timezone or (known.pop() if len(known) == 1 else None)
    )


def warn(message: str) -> None:
    remark("sbank", message)


def script_estimate(script: Script, tariff: Tariff | None) -> Estimate:
    """The most that the script can cost. Warns of each reason why qsub might refuse it."""
    listed, policies = (tariff["facts"], tariff["policies"]) if tariff else ({}, [policy_of({})])
    estimate = estimate_script(script, listed, policies, time.time())
    for reason in (*script.defects, *estimate.doubts):
        warn(f"{script.name} {reason}")
    return estimate
