"""Reads and words the dates of deposits."""

import re
from datetime import datetime, tzinfo
from enum import StrEnum
from typing import Annotated

import typer
from dateutil.relativedelta import relativedelta

from pbslife.bank.allocation import LATEST
from pbslife.bank.model import Entry
from pbslife.cli.sbank.writing import Writer
from pbslife.config import zone_named
from pbslife.history.queries.periods import local_zone_name
from pbslife.times import local_text, parse_time

_MONTH_OR_DAY = re.compile(r"\d{4}-\d\d(-\d\d)?|(\d{8})", re.ASCII)


class Every(StrEnum):
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"


EndOption = Annotated[
    str | None, typer.Option("--end", metavar="DATE", help="The last day on which it can be spent.")
]
EveryOption = Annotated[Every | None, typer.Option("--every", help="Give that much anew each period.")]


def end_of(typed: str, zone: tzinfo) -> int:
    """If only a day or a month is typed, this is the end of that day or month."""
    time = parse_time(typed, zone)
    match = _MONTH_OR_DAY.fullmatch(typed.strip())
    if not match or not 0 <= time < LATEST:
        return time
    length = relativedelta(days=1) if match.lastindex else relativedelta(months=1)
    return int((datetime.fromtimestamp(time, zone) + length).timestamp())


def calendar_zone(writer: Writer) -> str:
    """The zone by whose calendar a deposit recurs."""
    return zone_named(writer.config.timezone or local_zone_name() or "UTC").key


def deposit_text(writer: Writer, deposit: Entry) -> str:
    text = writer.text(deposit.amount, deposit.unit)
    text += f" every {deposit.every}" if deposit.every else ""
    text += "" if deposit.start is None else f" from {local_text(deposit.start, writer.config.zone)}"
    text += "" if deposit.end is None else f" until {local_text(deposit.end, writer.config.zone)}"
    return text + (f" as the award {deposit.award}" if deposit.award else "")
