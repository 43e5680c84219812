"""`sbank transactions`, `sbank committed` and `sbank deposits`."""

from typing import Annotated

import typer

from pbslife.bank.queries import CommitmentQuery, LedgerQuery, MemberQuery
from pbslife.cli.common import FormatOption, SinceOption, StoreOption, UntilOption
from pbslife.cli.sbank import options
from pbslife.cli.sbank.options import each
from pbslife.cli.sbank.reading import open_bank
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
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List the ledger's entries: deposits, deductions, charges and refunds."""
    with open_bank(store, cluster) as reader:
        query = LedgerQuery(
            cluster=reader.config.cluster,
            account=each(account),
            user=each(user),
            job=each(job),
            since=reader.time(since),
            until=reader.time(until),
            limit=limit,
        )
        when = ("time", "dated") if form is Format.TABLE else ("time",)
        columns = ("id", *when, "account", "kind", "hours", "user", "job", "author", "reason")
        more = ("cluster", "start", "end", "every", "unit", "dated")
        reader.show(reader.bank.transactions(query), form, columns, more)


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
        columns = ("account", "job", "user", "state", "count", "hours")
        reader.show(reader.bank.commitments(query), form, columns, ("cluster", "unit"))


def deposits(
    cluster: options.Cluster = None,
    account: options.AnyAccounts = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List the deposits that are in force or still to begin, and what is left of each."""
    with open_bank(store, cluster) as reader:
        columns = ("id", "account", "hours", "left_hours", "start", "end", "every", "author", "reason")
        query = MemberQuery(cluster=reader.config.cluster, account=each(account))
        reader.show(reader.bank.deposits(query), form, columns, ("unit", "award"))
