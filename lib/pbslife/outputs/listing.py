"""Writes rows as a table, JSON or CSV, for every listing of `pbslife` and `sbank`.

Rows hold users' text, so it is escaped: it must not control a terminal or run as a spreadsheet formula.
"""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import islice
from typing import Any, NamedTuple, TextIO

from rich.cells import cell_len

from pbslife.outputs.shortcuts import has_just_these_keys, is_plain_ascii, plain_csv_line

Row = Mapping[str, object]
Spelling = Callable[[Any], object]

_ALIGNMENT_SAMPLE = 500
_NUMBER = re.compile(r"-?[\d,]+(\.\d+)?%?|\d+(:\d\d)+")
_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


class Column(NamedTuple):
    name: str
    key: str
    """The key of the row from which its value is made."""
    spellings: Mapping[Format, Spelling]
    """For each format that does not show the value as it is, how to write it. None is never passed."""


def printable(text: str) -> str:
    """Escape control characters, so that they cannot control a terminal or start a false line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def write_listing(
    rows: Iterable[Row], columns: Sequence[Column | str], form: Format, out: TextIO | None = None
) -> None:
    """A column given by name shows that key as it is.

    Pass amounts as numbers: in CSV, text that begins like a formula gets a leading apostrophe.
    """
    out = out or sys.stdout
    chosen = [Column(one, one, {}) if isinstance(one, str) else one for one in columns]
    names, values_of = [column.name for column in chosen], value_reader(chosen, form)
    if form is Format.JSON:
        is_raw = not any(form in column.spellings or column.key != column.name for column in chosen)
        objects = (
            row
            if is_raw and has_just_these_keys(row, names)
            else dict(zip(names, values_of(row), strict=True))
            for row in rows
        )
        write_json(objects, out)
    elif form is Format.CSV:
        _write_csv(names, map(values_of, rows), out)
    else:
        _write_table(names, map(values_of, rows), out)


def value_reader(columns: Sequence[Column], form: Format) -> Callable[[Row], list[object]]:
    """Makes the function that gives a row's value in each column, as that format shows it."""
    keys = [column.key for column in columns]
    spellings = [(place, one.spellings[form]) for place, one in enumerate(columns) if form in one.spellings]

    def values_of(row: Row) -> list[object]:
        values = list(map(row.get, keys))
        for place, spell in spellings:
            if values[place] is not None:
                values[place] = spell(values[place])
        return values

    return values_of


def write_json(objects: Iterable[object], out: TextIO) -> None:
    """Write one array, with each element on a line of its own."""
    separator = "[\n"
    for one in objects:
        out.write(separator + json.dumps(one))
        separator = ",\n"
    out.write("[]\n" if separator == "[\n" else "\n]\n")


def _write_csv(names: list[str], lines: Iterable[list[object]], out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(names)
    for values in lines:
        if line := plain_csv_line(values):
            out.write(line)
        else:
            writer.writerow(map(_csv_cell, values))


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        return "'" + printable(value) if _FORMULA.match(value) else printable(value)
    return json.dumps(value) if isinstance(value, dict | list) else value


def _write_table(names: list[str], lines: Iterable[list[object]], out: TextIO) -> None:
    # The cells are padded here, because Rich's tables take a millisecond a row.
    cells = ["-" if value is None else f"{value}" for values in lines for value in values]
    columns = [_padded(name.upper(), cells[place :: len(names)]) for place, name in enumerate(names)]
    out.writelines("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def _padded(heading: str, cells: list[str]) -> list[str]:
    """Pad a column to one width. It is aligned right if its first values are numbers."""
    sample = list(islice((cell for cell in cells if cell != "-"), _ALIGNMENT_SAMPLE))
    pad = str.rjust if sample and all(map(_NUMBER.fullmatch, sample)) else str.ljust
    cells = [heading, *cells]
    if is_plain_ascii(cells):
        widest = max(map(len, cells))
        return [pad(cell, widest) for cell in cells]
    cells = list(map(printable, cells))
    widest = max(map(cell_len, cells))
    return [pad(cell, widest + len(cell) - cell_len(cell)) for cell in cells]
