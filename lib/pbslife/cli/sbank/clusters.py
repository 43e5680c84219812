"""`sbank cluster`.

The commands that need the store import it themselves, since a login node should not wait for SQLAlchemy.
"""

from enum import StrEnum
from typing import Annotated

import typer

from pbslife.bank import model
from pbslife.cli.common import FormatOption, StoreOption, new_app
from pbslife.cli.sbank import options
from pbslife.cli.sbank.reading import open_bank
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import Format

cluster = new_app("Turn the bank on for a cluster, and see the cluster's size.")

_PERIOD_DAYS = {"year": 365, "month": 30, "week": 7, "day": 1}
_MODES = {
    model.OFF: "is off",
    model.CHARGE_ONLY: "charges without refusing",
    model.ENFORCE: "refuses what an account cannot pay for",
}


class Mode(StrEnum):
    OFF = model.OFF
    CHARGE = model.CHARGE_ONLY
    ENFORCE = model.ENFORCE


class AccountField(StrEnum):
    ACCOUNT = model.BY_ACCOUNT
    PROJECT = model.BY_PROJECT


ModeOption = Annotated[Mode | None, typer.Option("--mode", help="`charge` charges without refusing.")]
FieldOption = Annotated[
    AccountField | None, typer.Option("--account-from", help="Whether qsub's -A or its -P names the account.")
]


@cluster.command("list")
def list_(
    every: Annotated[bool, typer.Option("--all", "-a", help="All clusters, not only the local one.")] = False,
    verbose: options.Verbose = False,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """Show the local cluster's name; with -v, its settings."""
    with open_bank(store, None) as reader:
        rows = reader.bank.clusters()
        if not every:
            local = [row for row in rows if row["cluster"] == reader.config.cluster]
            rows = local or [row for row in rows if row["mode"] != model.OFF] or rows
        reader.show_bare(rows, form, verbose, ("cluster",), ("mode", "account_from"))


@cluster.command()
def create(
    name: options.Cluster = None,
    mode: ModeOption = None,
    field: FieldOption = None,
    store: StoreOption = None,
) -> None:
    """Turn the bank on. It charges without refusing unless --mode says otherwise."""
    _set_up(store, name, mode, field, new=True)


@cluster.command("set")
def set_(
    name: options.Cluster = None,
    mode: ModeOption = None,
    field: FieldOption = None,
    store: StoreOption = None,
) -> None:
    """Change the bank's mode, or what names a job's account."""
    if mode is None and field is None:
        raise PbslifeError("give --mode or --account-from; `sbank cluster list -v` shows the settings")
    _set_up(store, name, mode, field, new=False)


@cluster.command()
def delete(
    name: Annotated[str, typer.Option("--cluster", "-c", metavar="NAME", help="The cluster.")],
    store: StoreOption = None,
) -> None:
    """Turn a cluster's bank off and hide it. Creating it again brings back its accounts."""
    from pbslife.bank import management
    from pbslife.cli.sbank.writing import writing

    with writing(store, name) as writer:
        management.delete_cluster(writer.connection, writer.cluster, act=writer.act)
        writer.report(f"Deleted the bank on {name}. `sbank cluster create -c {name}` brings it back.")


@cluster.command()
def cpupernode(
    name: options.Cluster = None,
    least: Annotated[bool, typer.Option("--min", "-m", help="The smallest node's.")] = False,
    store: StoreOption = None,
) -> None:
    """Show how many cpus the largest node has."""
    with open_bank(store, name) as reader:
        print((min if least else max)(reader.node_cpus()[1]))


@cluster.command()
def cpuhrs(
    name: options.Cluster = None, form: FormatOption = Format.TABLE, store: StoreOption = None
) -> None:
    """Show the CPU hours that the cluster can give in a year, a month, a week and a day."""
    with open_bank(store, name) as reader:
        name, nodes = reader.node_cpus()
    cores = sum(nodes)
    totals = {period: cores * days * 24 for period, days in _PERIOD_DAYS.items()}
    if form is Format.TABLE:
        for period, total in totals.items():
            print(f"Cluster = {name:9} Cores = {cores:6}  Period = {period:7}Avail = {total:12,} hrs")
    else:
        rows = [
            {"cluster": name, "cores": cores, "period": period, "hours": total}
            for period, total in totals.items()
        ]
        reader.show(rows, form, list(rows[0]))


def _set_up(
    store: str | None, name: str | None, mode: Mode | None, field: AccountField | None, new: bool
) -> None:
    from pbslife.bank import management
    from pbslife.cli.sbank.writing import writing

    with writing(store, name, new=new, is_urgent=field is None) as writer:
        settings = management.set_up_cluster(
            writer.connection,
            writer.cluster,
            writer.act,
            mode=mode and mode.value,
            account_field=field and field.value,
        )
        flag = "-A" if settings.account_field == model.BY_ACCOUNT else "-P"
        writer.report(
            f"The bank on {settings.name} {_MODES[settings.mode]}. qsub's {flag} names the account."
        )
