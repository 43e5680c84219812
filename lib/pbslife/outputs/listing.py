"""Writes rows as a table, JSON or CSV, for every listing of `pbslife` and `sbank`.

Rows hold users' text, so it is escaped: it must not control a terminal or run as a spreadsheet formula.
"""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from enum import StrEnum
from itertools import islice, repeat
from typing import Any, NamedTuple, TextIO

from rich.cells import cell_len

from pbslife.outputs.outlet import printing_ahead
from pbslife.outputs.progress import progress_bar
from pbslife.outputs.shortcuts import has_just_these_keys, is_plain_ascii, plain_csv_line
from pbslife.outputs.spill import Spill

Row = Mapping[str, object]
Spelling = Callable[[Any], object]

_ALIGNMENT_SAMPLE = 500
_ROWS_AT_ONCE = 1000
_ROWS_BEFORE_PROGRESS = 50_000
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
    Without `out`, the rows are read to their end even if the reader of standard output is slow.
    """
    if out is None and form is not Format.TABLE:
        with printing_ahead():
            write_listing(rows, columns, form, sys.stdout)
        return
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
        _write_table(chosen, iter(rows), out)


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


class _TableColumn:
    """It is as wide as its widest cell, and aligned right if its first values are numbers."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self.width = self.sampled = 0
        self.has_words = False

    def heading(self) -> str:
        return self._widen([self._column.name.upper()])

    def measure(self, rows: list[Row]) -> str:
        """Take note of these rows' cells, and give them escaped, one on each line."""
        cells = self._cells(rows)
        if self.sampled < _ALIGNMENT_SAMPLE:
            sample = list(islice((cell for cell in cells if cell != "-"), _ALIGNMENT_SAMPLE - self.sampled))
            self.sampled += len(sample)
            self.has_words |= not all(map(_NUMBER.fullmatch, sample))
        return self._widen(cells)

    def _cells(self, rows: list[Row]) -> list[str]:
        key = self._column.key
        values = [row.get(key) for row in rows]
        if spell := self._column.spellings.get(Format.TABLE):
            values = [None if value is None else spell(value) for value in values]
        return ["-" if value is None else f"{value}" for value in values]

    def _widen(self, cells: list[str]) -> str:
        is_plain = is_plain_ascii(cells)
        cells = cells if is_plain else list(map(printable, cells))
        self.width = max(self.width, max(map(len if is_plain else cell_len, cells)))
        return "\n".join(cells)

    def padded(self, lines: str) -> Iterator[str]:
        pad, cells = str.rjust if self.sampled and not self.has_words else str.ljust, lines.split("\n")
        if lines.isascii():
            return map(pad, cells, repeat(self.width))
        return (pad(cell, self.width + len(cell) - cell_len(cell)) for cell in cells)


def _write_table(chosen: list[Column], rows: Iterator[Row], out: TextIO) -> None:
    """The widths are known only after the last row, so the cells wait in a spill."""
    columns, count = list(map(_TableColumn, chosen)), 0
    with Spill[list[str]]() as parts:
        parts.add([column.heading() for column in columns])
        with ExitStack() as progress:
            while some := list(islice(rows, _ROWS_AT_ONCE)):
                parts.add([column.measure(some) for column in columns])
                count += _ROWS_AT_ONCE
                # A bar would draw over a pager.
                if count == _ROWS_BEFORE_PROGRESS and out.isatty():
                    progress.enter_context(progress_bar("Reading"))
        # The cells are padded here, because Rich's tables take a millisecond a row.
        for part in parts:
            lines = map("  ".join, zip(*map(_TableColumn.padded, columns, part), strict=True))
            out.write("\n".join(map(str.rstrip, lines)) + "\n")
