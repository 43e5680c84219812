"""Gives the rows of `Bank.period_statements` as text, CSV or HTML, for `sbank statement` and for mail."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from functools import cache
from io import StringIO
from textwrap import wrap
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from pbslife import __version__
from pbslife.bank.queries import PeriodRow
from pbslife.outputs.listing import Format, Row, write_listing
from pbslife.outputs.statement.sheets import SIGNS, USE_FLOWS, Part, Sheet, figure, period_text, sheets

if TYPE_CHECKING:
    from jinja2 import Template

FIGURES = ("opening", *SIGNS, "closing")
_WHOSE = ("cluster", "period", "account", "title", "cost_centre")
ACCOUNT_COLUMNS = (*_WHOSE, "parent", "unit", *FIGURES, "billed", "cost", "currency")
MEMBER_COLUMNS = (*_WHOSE, "user", "unit", *USE_FLOWS, "billed", "cost", "currency")


def is_blank(rows: Sequence[PeriodRow]) -> bool:
    """Whether there were no hours, and nothing happened."""
    given: Sequence[Mapping[str, Any]] = rows
    return not any(row[name] for row in given for name in (*FIGURES, "members"))


def member_rows(rows: Sequence[PeriodRow]) -> Iterator[Row]:
    """Each charge is in one of these rows only, since they leave out sub-accounts."""
    return ({**row, **member} for row in rows for member in row["members"])


def as_csv(rows: Sequence[PeriodRow], *, by_member: bool = False) -> str:
    out = StringIO()
    if by_member:
        write_listing(member_rows(rows), MEMBER_COLUMNS, Format.CSV, out)
    else:
        write_listing(rows, ACCOUNT_COLUMNS, Format.CSV, out)
    return out.getvalue()


def as_html(rows: Sequence[PeriodRow], zone: tzinfo, styles: Sequence[str] = (), icon: str = "") -> str:
    """A page that prints each account on a sheet of its own.

    It needs no other file, unless it is given the addresses of report.css and statement.css in `styles`.
    """
    return _template("statement").render(
        sheets=sheets(rows, zone), styles=styles, icon=icon, version=__version__
    )


def as_sections(rows: Sequence[PeriodRow]) -> str:
    """The HTML of one account's figures, to go within another page."""
    return _template("sections").render(parts=map(Part, rows))


@cache
def _template(name: str) -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("pbslife.outputs", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(f"statement/{name}.html")


def as_text(rows: Sequence[PeriodRow], zone: tzinfo) -> str:
    """Each account's statement in full."""
    return "\n\n".join("".join(f"{line}\n" for line in _sheet_lines(one)) for one in sheets(rows, zone))


def as_summary(rows: Sequence[PeriodRow], zone: tzinfo) -> str:
    """A line for each account and unit."""
    if not rows:
        return ""
    out, has_cost = StringIO(), any(row["prices"] for row in rows)
    out.write(f"Statements for {period_text(rows[0], zone)}\n\n")
    shown = [
        {
            **row,
            **{name: figure(number) for name, number in Part(row).figures.items()},
            "cost": None if row["cost"] is None else f"{row['cost']:,.2f}",
        }
        for row in rows
    ]
    parents = ["parent"] if any(row["parent"] for row in rows) else []
    columns = ["account", *parents, "unit", *FIGURES, *(("cost", "currency") if has_cost else ())]
    write_listing(shown, columns, Format.TABLE, out)
    if any(row["sub_accounts"] for row in rows):
        costed = ", but its cost does not" if has_cost else ""
        out.write(f"\nA parent's charges include those of the accounts below it{costed}.\n")
    if any(row["expired"] < 0 for row in rows):
        out.write("\nWhere EXPIRED is negative, hours that had expired came back; -a NAME says more.\n")
    return out.getvalue()


def _sheet_lines(sheet: Sheet) -> Iterator[str]:
    yield f"Statement of {sheet.account} for {sheet.period}"
    if sheet.title:
        yield sheet.title
    yield ". ".join(f"{name}: {text}" for name, text in sheet.facts)
    for part in sheet.parts:
        yield from ("", part.label[:1].upper() + part.label[1:])
        yield from _aligned([[f"{sign:1} {name}", number] for sign, name, number in part.sum_lines()])
        headings, lines = part.detail()
        if lines:
            yield ""
            yield from _aligned([["  Used by", *headings], *([f"  {name}", *cells] for name, cells in lines)])
        if costs := part.costs():
            yield from ("", "  Cost")
            yield from _aligned([[f"  {what}", cost] for what, cost in costs])
        for note in part.notes():
            yield from ("", *wrap(note, 78, initial_indent="  ", subsequent_indent="  "))


def _aligned(lines: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first column to the left, and the others to the right."""
    first, *others = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        padded = (" " * (width - cell_len(cell)) + cell for cell, width in zip(cells, others, strict=True))
        yield "   ".join([name + " " * (first - cell_len(name)), *padded])
