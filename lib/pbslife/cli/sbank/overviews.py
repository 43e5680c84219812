"""`sbank balance list` and `sbank balance daily`."""

import time
from typing import Annotated

import typer

from pbslife.bank.queries import SUMMARY_ORDERS, DailyQuery, SummaryQuery
from pbslife.bank.states import STATES, TROUBLES
from pbslife.bank.units import unit_named
from pbslife.cli.common import FormatOption, StoreOption
from pbslife.cli.sbank import options
from pbslife.cli.sbank.reading import BankReader, open_bank, warn
from pbslife.outputs.listing import Format

OnlyUnit = Annotated[str | None, typer.Option("--unit", metavar="NAME", help="Only this unit.")]

_SUMMARY = (
    *("account", "unit", "state", "limit_hours", "usage_hours", "available_hours"),
    *("pace_hours", "runs_out_at", "expires_at"),
)
_MORE = ("cluster", "title", "parent", "committed_hours", "used_share")


def summaries(
    cluster: options.Cluster = None,
    account: options.AnyAccounts = None,
    user: Annotated[
        list[str] | None, typer.Option("--user", "-u", metavar="NAME", help="Only this member's accounts.")
    ] = None,
    parent: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only those directly below this account.")
    ] = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Within the name or title.")] = None,
    unit: OnlyUnit = None,
    state: Annotated[
        list[str] | None, typer.Option("--state", metavar="STATE", help=f"{', '.join(STATES)}; repeatable.")
    ] = None,
    trouble: Annotated[bool, typer.Option("--trouble", help=f"The states {', '.join(TROUBLES)}.")] = False,
    sort: Annotated[
        str, typer.Option(metavar="COLUMN", help=f"{', '.join(SUMMARY_ORDERS)}. A leading - reverses it.")
    ] = "account",
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="Only the first so many.")] = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List accounts with how each stands, and when it will run out."""
    with open_bank(store, cluster) as reader:
        query = SummaryQuery(
            cluster=reader.config.cluster,
            account=options.each(account),
            user=options.each(user),
            parent=options.each(parent),
            search=search,
            unit=_unit(reader, unit, account[0] if account else None),
            state=options.each(state) + TROUBLES * trouble,
            sort=sort,
            limit=limit,
        )
        reader.show(reader.bank.summaries(query)["items"], form, _SUMMARY, _MORE)


def daily(
    account: options.Account,
    cluster: options.Cluster = None,
    since: Annotated[
        str | None, typer.Option("--since", "-s", metavar="DAY", help="The first day, if not a year ago.")
    ] = None,
    ahead: Annotated[
        bool, typer.Option("--ahead", help="Add the days to come, at the present pace.")
    ] = False,
    unit: OnlyUnit = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List an account's balance at the end of each day, beside an even pace through its deposits."""
    with open_bank(store, cluster) as reader:
        query = DailyQuery(
            cluster=reader.config.cluster, account=account, since=reader.time(since), ahead=ahead
        )
        only = _unit(reader, unit, account)
        rows = [row for row in reader.bank.daily_balances(query) if only in (None, row["unit"])]
        columns = ("day", "unit", "balance_hours", *["projected_hours"] * ahead, "even_hours")
        reader.show(rows, form, columns, ("cluster", "account", "time"))
    if not rows:
        warn(f"{account} has had no deposit{f' of {only}' if only else ''}")


def _unit(reader: BankReader, typed: str | None, account: str | None) -> str | None:
    if typed is None:
        return None
    return unit_named(reader.prices(reader.tariff(account)["cluster"]), typed, int(time.time())).name
