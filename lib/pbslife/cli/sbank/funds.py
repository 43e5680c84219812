"""`sbank deposit`, `sbank deduct` and `sbank refund`."""

import re
from datetime import datetime, tzinfo
from enum import StrEnum
from typing import Annotated

import typer
from dateutil.relativedelta import relativedelta

from pbslife.bank import funds, refunds
from pbslife.bank.allocation import LATEST
from pbslife.bank.amounts import parse_hours
from pbslife.cli.common import StoreOption, new_app
from pbslife.cli.sbank import options
from pbslife.cli.sbank.writing import check_texts, writing
from pbslife.errors import PbslifeError
from pbslife.history.queries.periods import local_zone_name
from pbslife.times import local_text, parse_time

refund = new_app("Give back what was charged.")

_MONTH_OR_DAY = re.compile(r"\d{4}-\d\d(-\d\d)?|(\d{8})", re.ASCII)


class Every(StrEnum):
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"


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
    end: Annotated[
        str | None, typer.Option("--end", metavar="DATE", help="The last day on which it can be spent.")
    ] = None,
    every: Annotated[Every | None, typer.Option("--every", help="Give that much anew each period.")] = None,
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Give an account hours."""
    amount = parse_hours(time)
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
            end=None if end is None else _end_of(end, zone),
            every=every and every.value,
            timezone=writer.config.timezone or local_zone_name() or "UTC",
        )
        terms = f" every {every}" if every else ""
        terms += "" if entry.start is None else f" from {local_text(entry.start, zone)}"
        terms += "" if entry.end is None else f" until {local_text(entry.end, zone)}"
        writer.report(f"Deposited {writer.text(amount, entry.unit)}{terms}.", account, entry.unit)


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
    reason: options.Reason = "",
    store: StoreOption = None,
) -> None:
    """Refund the charges of jobs, or part of one job's."""
    amount = None if time is None else parse_hours(time)
    if amount is not None and len(options.each(ids)) > 1:
        raise PbslifeError("-t refunds part of one job's charge; give one -j with it, or leave it out")
    with writing(store, cluster, account, reason) as writer:
        for job_id in options.each(ids):
            check_texts(id=job_id)
            paid = refunds.refund(
                writer.connection, writer.cluster, job_id.strip(), writer.act, amount=amount, to=account
            )
            for purse, part in paid.amounts.items():
                writer.report(f"Refunded {writer.text(part, purse.unit)} for {job_id}.", *purse)
            if paid.left:
                writer.report(f"{writer.text(paid.left, purse.unit)} of the charge remain.")


def _end_of(typed: str, zone: tzinfo) -> int:
    """If only a day or a month is typed, this is the end of that day or month."""
    time = parse_time(typed, zone)
    match = _MONTH_OR_DAY.fullmatch(typed.strip())
    if not match or not 0 <= time < LATEST:
        return time
    length = relativedelta(days=1) if match.lastindex else relativedelta(months=1)
    return int((datetime.fromtimestamp(time, zone) + length).timestamp())
