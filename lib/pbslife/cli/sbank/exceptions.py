"""`sbank credit`, `sbank allow` and `sbank passes`: the ways in which an admin lets an account overspend."""

from typing import Annotated

import typer

from pbslife.bank import accounts, funds, ledger, limits
from pbslife.bank import passes as bank_passes
from pbslife.bank.amounts import MAX_HOURS, hours, parse_hours, parse_number
from pbslife.bank.clusters import settings
from pbslife.bank.model import Purse
from pbslife.bank.policies import price_list
from pbslife.bank.selection import chosen_accounts
from pbslife.cli.common import FormatOption, StoreOption
from pbslife.cli.sbank import options
from pbslife.cli.sbank.writing import Writer, check_texts, inspecting, writing
from pbslife.collector.enforcement.live_jobs import job_cost, key_of, live_job_named
from pbslife.errors import PbslifeError
from pbslife.outputs.columns import exact_columns
from pbslife.outputs.listing import Format, write_listing
from pbslife.rules.pricing import UNITS_PER_HOUR
from pbslife.times import local_text


def credit(
    account: options.Account,
    time: Annotated[
        str | None,
        typer.Option("--time", "-t", metavar="HOURS", help="How far below 0 it may go. 0 is not at all."),
    ] = None,
    unset: Annotated[bool, typer.Option("--unset", help="Let the policy's limit apply again.")] = False,
    unit: options.Unit = None,
    cluster: options.Cluster = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Give one account a credit limit, in place of the policy's."""
    if (time is None) != unset:
        raise PbslifeError("give either the limit with -t, or --unset")
    amount = None if time is None else round(parse_number(time, "the limit", MAX_HOURS) * UNITS_PER_HOUR)
    with writing(store, cluster, account, reason) as writer:
        purse = funds.purse_named(writer.connection, writer.cluster, account, unit, writer.act.time)
        limits.set_credit(writer.connection, writer.cluster, purse, amount, writer.act)
        limit = (
            "the policy's credit limit"
            if amount is None
            else f"a credit limit of {writer.text(amount, purse.unit)}"
        )
        writer.report(f"{account} has {limit}, while it has a deposit in force.")


def allow(
    account: Annotated[
        str | None, typer.Option("--account", "-a", metavar="NAME", help="The account.")
    ] = None,
    user: Annotated[
        str | None, typer.Option("--user", "-u", metavar="NAME", help="The member whose next request it is.")
    ] = None,
    job: Annotated[
        str | None, typer.Option("--jobid", "-j", metavar="ID", help="A queued job, in place of -a and -u.")
    ] = None,
    time: Annotated[
        str | None, typer.Option("--time", "-t", metavar="HOURS", help="The most that the request may add.")
    ] = None,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Take back a pass that has not been used.")
    ] = False,
    unit: options.Unit = None,
    cluster: options.Cluster = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Let one request through that its account or a cap does not cover. It is charged as usual."""
    if job is not None and (account or user or time or unit or cancel):
        raise PbslifeError(
            "-j lets that job run as it is, so it takes none of -a, -u, -t, --unit and --cancel"
        )
    if job is None and not (account and user):
        raise PbslifeError("name a member with -a and -u, or a queued job with -j")
    check_texts(user=user, id=job)
    most = None if time is None else parse_hours(time)
    with writing(store, cluster, account, reason, is_urgent=True) as writer:
        if account and user:
            purse = funds.purse_named(writer.connection, writer.cluster, account, unit, writer.act.time)
            _cancel(writer, purse, user) if cancel else _allow_next(writer, purse, user, most)
        else:
            _allow_job(writer, (job or "").strip())


def _allow_next(writer: Writer, purse: Purse, user: str, most: int | None) -> None:
    _check_payer(writer, purse, user)
    given = bank_passes.give_pass(writer.connection, writer.cluster, purse, user, writer.act, most=most)
    size = (
        f"for up to {writer.text(most, purse.unit)}"
        if most
        else f"for any amount of {writer.unit(purse.unit).label}"
    )
    writer.report(
        f"Pass {given.number} lets through the next request of {user}'s that {purse.account} does not cover,"
        f" {size}, until {local_text(given.ends_at, writer.config.zone)}."
    )


def _cancel(writer: Writer, purse: Purse, user: str) -> None:
    if not bank_passes.cancel_passes(writer.connection, writer.cluster, purse, user, writer.act):
        raise PbslifeError(
            f"{user} has no unused pass for {purse.unit} in {purse.account}; see `sbank passes`"
        )
    writer.report(f"Took back {user}'s pass.")


def _allow_job(writer: Writer, typed: str) -> None:
    connection, cluster = writer.connection, writer.cluster
    job = live_job_named(connection, cluster, typed)
    cost = job_cost(price_list(connection, cluster), job, writer.act.time)
    purse = Purse(
        key_of(job, settings(connection, cluster).account_field),
        cost.unit if cost else writer.unit(None).name,
    )
    if not purse.account:
        raise PbslifeError(f"{job.id} names no account, so nobody would pay; give it one with qalter first")
    _check_payer(writer, purse, job.user or "")
    if bank_passes.jobs_let_through(connection, cluster).get(job.id) != purse:
        bank_passes.give_pass(connection, cluster, purse, job.user or "", writer.act, job_id=job.id)
    writer.report(
        f"{job.id} may run whether {purse.account} covers it or not. The bank releases any hold of its own."
    )


def _check_payer(writer: Writer, purse: Purse, user: str) -> None:
    name = accounts.account_named(writer.connection, writer.cluster, purse.account).name
    if purse.account not in accounts.accounts_of(writer.connection, writer.cluster, user):
        raise PbslifeError(f"{user} is not a member of {name}; `sbank project useradd` adds them")
    first = ledger.fundings(writer.connection, writer.cluster, [purse.account])[purse].charged_from
    if first is None or first > writer.act.time:
        label = writer.unit(purse.unit).label
        raise PbslifeError(
            f"{name} has had no deposit of {label}, so nothing would be charged; make one instead"
        )


def passes(
    account: options.AnyAccounts = None,
    cluster: options.Cluster = None,
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """List the passes that `sbank allow` has given, and what came of each."""
    with inspecting(store, cluster, *options.each(account)[:1]) as view:
        keys = chosen_accounts(view.connection, view.cluster, None, options.each(account), deleted=True)
        names = accounts.accounts(view.connection, view.cluster, keys, deleted=True)
        found = bank_passes.passes(view.connection, view.cluster, keys)
    rows = (
        {
            **one._asdict(),
            "pass": one.number,
            "account": names[one.account].name,
            "most_hours": one.most and hours(one.most),
            "state": "used" if one.used_at else "open" if view.now < one.ends_at else "unused",
            "job": one.subject,
        }
        for one in found
    )
    columns = [
        "pass",
        "given_at",
        "account",
        "user",
        "most_hours",
        "unit",
        "state",
        "job",
        "author",
        "reason",
    ]
    columns += [] if form is Format.TABLE else ["ends_at", "used_at"]
    write_listing(rows, exact_columns(columns, view.config.zone), form)
