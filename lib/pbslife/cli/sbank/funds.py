"""`sbank deposit`, `sbank deduct` and `sbank refund`."""

from typing import Annotated

import typer

from pbslife.bank import funds, outage_refunds, refunds
from pbslife.bank.amounts import hours, parse_hours
from pbslife.bank.outage_refunds import Casualty
from pbslife.cli.common import FormatOption, SinceOption, StoreOption, UntilOption, new_app
from pbslife.cli.sbank import confirming, options
from pbslife.cli.sbank.deposit_terms import EndOption, EveryOption, calendar_zone, deposit_text, end_of
from pbslife.cli.sbank.writing import check_texts, inspecting, writing
from pbslife.errors import PbslifeError
from pbslife.outputs.columns import exact_columns
from pbslife.outputs.listing import Format, Row, write_listing
from pbslife.outputs.words import counted
from pbslife.times import local_text, parse_time

refund = new_app("Give back what was charged.")

_CASUALTY_COLUMNS = ("job", "run", "user", "account", "node", "end", "outcome", "hours", "unit", "note")


def deposit(
    account: options.Account,
    time: options.Hours,
    cluster: options.Cluster = None,
    unit: options.Unit = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--start", metavar="DATE", help="When it begins, if not now. Runs since then are charged."
        ),
    ] = None,
    end: EndOption = None,
    every: EveryOption = None,
    award: Annotated[
        str | None, typer.Option("--award", metavar="NAME", help="A name for it, unique in the account.")
    ] = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Give an account hours."""
    amount = parse_hours(time)
    check_texts(award=award)
    with writing(store, cluster, account, reason) as writer:
        zone = writer.config.zone
        entry = funds.deposit(
            writer.connection,
            writer.cluster,
            account,
            amount,
            writer.act,
            unit=unit,
            start=None if start is None else parse_time(start, zone),
            end=None if end is None else end_of(end, zone),
            every=every and every.value,
            timezone=calendar_zone(writer),
            award=award and award.strip(),
        )
        writer.report(f"Deposited {deposit_text(writer, entry)}.", account, entry.unit)


def deduct(
    account: options.Account,
    time: options.Hours,
    cluster: options.Cluster = None,
    unit: options.Unit = None,
    at: options.At = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Take hours back from an account."""
    amount = parse_hours(time)
    with writing(store, cluster, account, reason) as writer:
        then = writer.past_time(at)
        entry = funds.deduct(
            writer.connection, writer.cluster, account, amount, writer.act, unit=unit, at=then
        )
        writer.report(f"Deducted {writer.text(amount, entry.unit)}.", account, entry.unit)


@refund.command()
def job(
    ids: Annotated[
        list[str],
        typer.Option("--jobid", "-j", metavar="ID", help="A job, array, subjob or reservation; repeatable."),
    ],
    cluster: options.Cluster = None,
    account: Annotated[
        str | None,
        typer.Option("--account", "-a", metavar="NAME", help="Who gets it, if not the account that paid."),
    ] = None,
    time: Annotated[
        str | None, typer.Option("--time", "-t", metavar="HOURS", help="How much, if not all that is left.")
    ] = None,
    run: Annotated[
        int | None,
        typer.Option("--run", metavar="N", min=1, max=2**31, help="Only this run of `pbslife runs`."),
    ] = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Refund the charges of jobs, or part of one job's."""
    amount = None if time is None else parse_hours(time)
    if amount is not None and len(options.each(ids)) > 1:
        raise PbslifeError("-t refunds part of one job's charge; give one -j with it, or leave it out")
    if run is not None and len(options.each(ids)) > 1:
        raise PbslifeError("--run names a run of one job; give one -j with it, or leave it out")
    with writing(store, cluster, account, reason) as writer:
        for job_id in options.each(ids):
            check_texts(id=job_id)
            paid = refunds.refund(
                writer.connection,
                writer.cluster,
                job_id.strip(),
                writer.act,
                amount=amount,
                to=account,
                run=run,
            )
            name = job_id if run is None else f"run {run} of {job_id}"
            for purse, part in paid.amounts.items():
                writer.report(f"Refunded {writer.text(part, purse.unit)} for {name}.", *purse)
            if paid.left:
                writer.report(f"{writer.text(paid.left, purse.unit)} of the charge remain.")


@refund.command()
def outage(
    nodes: Annotated[
        list[str],
        typer.Option("--node", "-n", metavar="NAME", help="A node, or a pattern with * and ?; repeatable."),
    ],
    since: SinceOption = None,
    until: UntilOption = None,
    cluster: options.Cluster = None,
    yes: confirming.Yes = False,
    dry_run: confirming.DryRun = False,
    reason: options.Reason = "",
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """Refund the runs that nodes ended by going down: in a period, or else the last time that each did."""
    check_texts(reason=reason, node=max(nodes, key=len))
    with inspecting(store, cluster) as (connection, config, name, _):
        period = (None if typed is None else parse_time(typed, config.zone) for typed in (since, until))
        outages = outage_refunds.chosen_outages(connection, name, nodes, *period)
        found = outage_refunds.casualties(connection, name, outages)
    for one in outages:
        back = (
            "is not back" if one.ended_at is None else f"was back at {local_text(one.ended_at, config.zone)}"
        )
        confirming.say(
            f"{one.node} went down at {local_text(one.down[0][0], config.zone)}, and {back}.", form
        )
    if found or form is not Format.TABLE:
        write_listing(map(_casualty_row, found), exact_columns(_CASUALTY_COLUMNS, config.zone), form)
    due = [one for one in found if one.refundable]
    if not due:
        confirming.say("There is nothing to refund." if found else "That ended no run.", form)
    elif confirming.is_confirmed(f"Refund {counted(len(due), 'run')}?", form, yes=yes, dry_run=dry_run):
        with writing(store, name, reason=reason) as writer:
            paid = outage_refunds.refund_casualties(writer.connection, name, due, writer.act)
            lines = [
                f"Refunded {writer.text(amount, purse.unit)} to {purse.account}."
                for purse, amount in sorted(paid.items())
            ]
        for line in lines or ["They have been refunded meanwhile."]:
            confirming.say(line, form)
        confirming.say_balances(store, name, paid, form)


def _casualty_row(one: Casualty) -> Row:
    return {
        "job": one.run.job_id,
        "run": one.run.number,
        "user": one.run.user,
        "account": one.posted and one.posted.charge.account,
        "node": one.outage.host,
        "end": one.run.ended_at,
        "outcome": one.run.outcome,
        "hours": hours(one.refundable),
        "unit": one.posted and one.posted.charge.unit,
        "note": one.why_nothing,
    }
