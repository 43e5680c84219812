"""What sbank's read-only commands share."""

import os
import pwd
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property

from pbslife.bank.queries import AccountQuery, Bank, MemberQuery, NoBankError, Tariff, UserRow
from pbslife.bank.scripts import Script, estimate_script
from pbslife.cli.common import remark
from pbslife.cli.sbank.backend import open_bank
from pbslife.config import Config, load_config
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import Format, Row, printable, write_listing
from pbslife.rules.server_settings import ServerSettings
from pbslife.server.pbs_server import local_server
from pbslife.times import local_text, parse_time

_TIMES = ("time", "start", "end")


@dataclass
class Reader:
    """A bank, and the settings with which to read it. `config.cluster` is None if the bank must choose."""

    bank: Bank
    config: Config

    @cached_property
    def caller(self) -> str:
        return self.bank.caller() or os.environ.get("USER") or login_name()

    def tariff(self, account: str | None = None) -> Tariff:
        """`account` tells which cluster's, if nothing else does."""
        return self.bank.tariff(
            AccountQuery(cluster=self.config.cluster, account=(account,) if account else ())
        )

    def time(self, typed: str | None) -> int | None:
        return None if typed is None else parse_time(typed, self.config.zone)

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
        sizes = {
            host: kind.host_size["ncpus"]
            for kind in ServerSettings(tariff["facts"]).nodes
            for host in kind.hosts
        }
        if not any(sizes.values()):
            raise NoBankError(
                f"the nodes of {tariff['cluster']} are not known;"
                " `pbslife collect` reads them while the bank is on"
            )
        return tariff["cluster"], [cpus for cpus in sizes.values() if cpus]


@contextmanager
def reading(store: str | None, cluster: str | None) -> Iterator[Reader]:
    config = load_config(store=store, cluster=cluster)
    with open_bank(config) as bank:
        zones = {row["cluster"]: row["timezone"] for row in bank.clusters()}
        yield Reader(bank, localised(config, zones))


def localised(config: Config, zones: Mapping[str, str | None]) -> Config:
    """Fill in this machine's cluster, and its time zone, from those that the store has."""
    local = local_cluster()
    cluster = config.cluster or (local if local in zones and len(zones) > 1 else None)
    recorded = {zone for name, zone in zones.items() if cluster in (None, name)}
    return replace(
        config, cluster=cluster, timezone=config.timezone or (recorded.pop() if len(recorded) == 1 else None)
    )


def local_cluster() -> str | None:
    """The cluster that this machine's PBS commands talk to, if it has any."""
    try:
        return local_server().cluster
    except PbslifeError:
        return None


def login_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


def warn(message: str) -> None:
    remark("sbank", message)


def script_amount(script: Script, tariff: Tariff | None) -> int:
    """The most that it can cost, with a warning of each reason why qsub would not take it."""
    estimate = estimate_script(script, tariff["facts"] if tariff else {}, tariff["rates"] if tariff else {})
    for reason in (*script.defects, *estimate.doubts):
        warn(f"{script.name} {reason}")
    return estimate.amount


def show(
    rows: Iterable[Row], form: Format, config: Config, columns: Sequence[str], more: Sequence[str] = ()
) -> None:
    """A table has `columns`, with local times and rounded hours. JSON and CSV have `more` too."""
    if form is Format.TABLE:
        zone = config.zone
        write_listing(
            ({name: _cell(name, row[name], zone) for name in columns} for row in rows), columns, form
        )
    else:
        write_listing(rows, [*columns, *more], form)


def show_bare(
    rows: Sequence[Row],
    form: Format,
    config: Config,
    verbose: bool,
    columns: Sequence[str],
    more: Sequence[str],
) -> None:
    """As slurm-bank lists things for scripts: `columns` with no headings, unless more is asked for."""
    if verbose or form is not Format.TABLE:
        show(rows, form, config, [*columns, *more])
        return
    width = max((len(str(row[columns[0]])) for row in rows), default=0)
    for row in rows:
        first, *rest = (printable(str(row[name])) for name in columns)
        print("  ".join([first.ljust(width), *rest]).rstrip())


def _cell(name: str, value: object, zone: tzinfo) -> object:
    if name in _TIMES and isinstance(value, int):
        return local_text(value, zone)
    if name.endswith("hours") and isinstance(value, int | float):
        return f"{value:,.2f}" if not value or abs(value) >= 0.01 else f"{value:.4f}"
    return (",".join(value) or None) if isinstance(value, list) else value
