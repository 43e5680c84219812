"""`sbank transactions`, `sbank committed` and `sbank deposits`."""

from typing import Annotated

import typer

from pbslife.bank.queries import AccountQuery, CommitmentQuery, DepositQuery, LedgerQuery
from pbslife.cli.common import FormatOption, SinceOption, StoreOption, UntilOption
from pbslife.cli.sbank import options
from pbslife.cli.sbank.options import each
from pbslife.cli.sbank.reading import BankReader, open_bank
from pbslife.outputs.listing import Format


def transactions(
    cluster: options.Cluster = None,
    account: options.AnyAccounts = None,
    user: options.AnyUsers = None,
    job: options.AnyJobs = None,
    since: SinceOption = None,
    until: UntilOption = None,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", min=1, help="Only the latest so many.")
    ] = None,
    before: Annotated[
        int | None, typer.Option("--before", metavar="ID", help="Only the entries before this one.")
    ] = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List the ledger's entries: deposits, charges, refunds and corrections.

    --since and --until go by DATED, as statements do. TIME is when the entry was made.
    """
    with open_bank(store, cluster) as reader:
        query = LedgerQuery(
            cluster=reader.config.cluster,
            account=each(account),
            user=each(user),
            job=each(job),
            since=reader.time(since),
            until=reader.time(until),
            limit=limit,
            before=before,
        )
        when = ("time", "dated") if form is Format.TABLE else ("time",)
        rows = reader.bank.transactions(query)
        units = ("unit", "award") if _shows_units(reader, query, form) else ()
        columns = ("id", *when, "account", "kind", "hours", *units, "user", "job", "author", "reason")
        reader.show(rows, form, columns, ("cluster", "start", "end", "every", "unit", "dated", "award"))


def committed(
    cluster: options.Cluster = None,
    account: options.AnyAccounts = None,
    user: options.AnyUsers = None,
    job: options.AnyJobs = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List the most that each live job and reservation can still cost."""
    with open_bank(store, cluster) as reader:
        chosen = reader.config.cluster
        query = CommitmentQuery(cluster=chosen, account=each(account), user=each(user), job=each(job))
        rows = reader.bank.commitments(query)
        units = ("unit",) if _shows_units(reader, query, form) else ()
        columns = ("account", "job", "user", "state", "count", "hours", *units)
        reader.show(rows, form, columns, ("cluster", "unit"))


def deposits(
    cluster: options.Cluster = None,
    account: options.AnyAccounts = None,
    ended: Annotated[bool, typer.Option("--ended", help="Also those that have ended.")] = False,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List the deposits that are in force or still to begin, and what is left of each."""
    with open_bank(store, cluster) as reader:
        query = DepositQuery(cluster=reader.config.cluster, account=each(account), ended=ended)
        rows = reader.bank.deposits(query)
        awards = ("award",) if form is Format.TABLE and any(row["award"] for row in rows) else ()
        units = ("unit",) if _shows_units(reader, query, form) else ()
        amounts = ("hours", "left_hours", *units)
        columns = ("id", "account", *awards, *amounts, "start", "end", "every", "author", "reason")
        reader.show(rows, form, columns, ("unit", "award"))


def _shows_units(reader: BankReader, query: AccountQuery, form: Format) -> bool:
    """JSON and CSV always have the unit, after the columns that they had before there were any."""
    return form is Format.TABLE and reader.has_policy(query.account)
