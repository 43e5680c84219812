"""`sbank statement`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from pbslife.bank.queries import PeriodQuery, PeriodRow
from pbslife.bank.units import unit_named
from pbslife.cli.common import StoreOption
from pbslife.cli.sbank import options
from pbslife.cli.sbank.reading import BankReader, open_bank, warn
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import Format, write_json, write_listing
from pbslife.outputs.statement import documents


class StatementFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    HTML = "html"


def statement(
    cluster: options.Cluster = None,
    account: options.AnyAccounts = None,
    every_account: Annotated[bool, typer.Option("--all", "-A", help="All accounts, not only yours.")] = False,
    period: Annotated[
        str | None,
        typer.Option(
            "--period",
            "-p",
            metavar="PERIOD",
            help="2026-11, 2026-Q4, 2026, or `last` for last month. By default, this month so far.",
        ),
    ] = None,
    unit: Annotated[str | None, typer.Option("--unit", metavar="NAME", help="Only this unit.")] = None,
    members: Annotated[
        bool, typer.Option("--members", help="In JSON and CSV, a row for each member. With -A, full tables.")
    ] = False,
    form: Annotated[
        StatementFormat, typer.Option("--format", help="`html` is a page to print.")
    ] = StatementFormat.TABLE,
    store: StoreOption = None,
) -> None:
    """Show what came into and went out of accounts in a month, a quarter or a year."""
    if account and every_account:
        raise PbslifeError("-a and -A each say which accounts to show; give one of them")
    with open_bank(store, cluster) as reader:
        query = PeriodQuery(
            cluster=reader.config.cluster,
            account=options.each(account),
            # A bank that knows its caller shows just their accounts, those that they manage included.
            user=() if account or every_account or reader.bank.caller() else (reader.caller,),
            period=period,
        )
        rows = _in_unit(reader, reader.bank.period_statements(query), unit)
    zone = reader.config.zone
    if form is StatementFormat.JSON and members:
        write_listing(documents.member_rows(rows), documents.MEMBER_COLUMNS, Format.JSON)
    elif form is StatementFormat.JSON:
        write_json(rows, sys.stdout)
    elif form is StatementFormat.CSV:
        sys.stdout.write(documents.as_csv(rows, by_member=members))
    elif form is StatementFormat.HTML:
        # The page says that it is UTF-8, which the terminal's encoding may not be.
        sys.stdout.write(documents.as_html(rows, zone).encode("ascii", "xmlcharrefreplace").decode())
    elif every_account and not members:
        sys.stdout.write(documents.as_summary(rows, zone))
    else:
        sys.stdout.write(documents.as_text(rows, zone))
    if not rows and query.user and unit is None:
        warn(f"{reader.caller} is a member of no account; -A shows all accounts")
    elif not rows:
        warn(f"no {'such ' * bool(account)}account had any {unit or 'hours'} by the end of that period")


def _in_unit(reader: BankReader, rows: list[PeriodRow], typed: str | None) -> list[PeriodRow]:
    if typed is None or not rows:
        return rows
    unit = unit_named(reader.prices(rows[0]["cluster"]), typed, rows[0]["end"] - 1)
    return [row for row in rows if row["unit"] == unit.name]
