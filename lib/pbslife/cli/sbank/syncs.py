"""`sbank sync`."""

import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Annotated

import typer

from pbslife.bank.sync import apply
from pbslife.bank.sync.notation import DateOrder, DecimalMark
from pbslife.bank.sync.report import Change, Report
from pbslife.bank.sync.table import MAX_BYTES, read_table
from pbslife.cli.common import FormatOption, StoreOption
from pbslife.cli.sbank import options
from pbslife.cli.sbank.reading import warn
from pbslife.cli.sbank.writing import start_bank, writing
from pbslife.errors import PbslifeError
from pbslife.outputs.columns import exact_columns
from pbslife.outputs.listing import Format, write_listing


def sync(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The spreadsheet, as CSV. - is standard input.")
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the changes, but make none.")] = False,
    remove_members: Annotated[
        bool,
        typer.Option("--remove-members", help="Remove the members and deputies that an account's rows omit."),
    ] = False,
    remove_accounts: Annotated[
        bool, typer.Option("--remove-accounts", help="Delete the accounts that the file omits.")
    ] = False,
    decimal: Annotated[
        DecimalMark | None, typer.Option("--decimal", help="The decimal mark, if the file does not show it.")
    ] = None,
    dates: Annotated[
        DateOrder | None, typer.Option("--dates", help="The order in dates, if the file does not show it.")
    ] = None,
    cluster: options.Cluster = None,
    reason: options.Reason = "",
    form: FormatOption = Format.TABLE,
    store: StoreOption = None,
) -> None:
    """Bring accounts, members and awards into line with a spreadsheet.

    Its columns are account, and any of: parent, title, cost centre, addresses, pi, deputies, members, award,
    amount, unit, start, end, every, used-so-far, was. An empty cell changes nothing.
    """
    report = Report()
    table = read_table(_content(file), report)
    choices = apply.Choices(remove_members, remove_accounts, decimal, dates)
    # What the writer has to say belongs after the list, and not in JSON or CSV.
    with (
        redirect_stdout(StringIO()) as said,
        writing(store, cluster, reason=reason, dry_run=dry_run) as writer,
    ):
        start_bank(writer)
        apply.sync(
            writer.connection, writer.cluster, table, choices, writer.act, writer.config.timezone, report
        )
    if report.changes or form is not Format.TABLE:
        rows = (change._asdict() for change in report.changes)
        write_listing(rows, exact_columns(Change._fields, writer.config.zone), form)
    for note in report.notes:
        warn(str(note))
    print(
        report.summary(),
        said.getvalue(),
        sep="\n",
        end="",
        file=sys.stdout if form is Format.TABLE else sys.stderr,
    )


def _content(file: Path) -> bytes:
    if str(file) == "-":
        return sys.stdin.buffer.read(MAX_BYTES + 1)
    try:
        with file.open("rb") as opened:
            return opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise PbslifeError(f"{file}: {error.strerror}") from None
