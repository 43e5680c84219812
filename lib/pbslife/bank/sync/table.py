"""Finds the header and the rows in CSV, as spreadsheets save it and people type it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from charset_normalizer import from_bytes

from pbslife.bank.sync.headings import NOTES, column_of, places
from pbslife.bank.sync.report import Report, quoted
from pbslife.errors import PbslifeError

MAX_BYTES = 16 * 2**20
MAX_ROWS = 100_000
MAX_COLUMNS = 200
_HEADER_WITHIN = 50
_DELIMITERS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff\xad\x1a]")
_AS_TEXT = re.compile(r"""="([^"]*)"|'([\d=+@-].*)""")
"""The two ways to keep a spreadsheet from taking text for a number or a formula."""
_TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|sum|summe|gesamt|totaal|totale|totalt)\b\W*(\s.*)?", re.I)
_SENTENCE = re.compile(r"(?![a-z0-9])[^,;|\s]+( [^,;|\s]+){2,}")


class Row(NamedTuple):
    number: int
    """As a spreadsheet counts, from 1."""
    cells: dict[str, str]
    """By column. Empty cells are left out."""


class Table(NamedTuple):
    columns: frozenset[str]
    rows: list[Row]
    delimiter: str


def read_table(data: bytes, report: Report) -> Table:
    text = _text(data)
    delimiter, header_row = _find_header(text)
    lines = _lines(text, delimiter, header_row, report)
    _, header = next(lines)
    headings = _trimmed(header)
    if len(headings) > MAX_COLUMNS:
        raise PbslifeError(f"the file can have at most {MAX_COLUMNS} columns")
    where = places(headings, header_row, report)
    found = [
        (number, cells)
        for number, cells in lines
        if any(cells) and not cells[0].startswith("# ") and _trimmed(cells) != headings
    ]
    shortest = max(len(header), min((len(cells) for _, cells in found), default=0))
    rows = []
    for number, cells in found:
        row = Row(number, {name: cells[at] for name, at in where.items() if at < len(cells) and cells[at]})
        if _is_remark(row, cells, is_last=number == found[-1][0]):
            report.note(number, f"skipped {quoted(next(filter(None, cells)))}, which is no account's row")
        elif row.cells or len(_trimmed(cells)) > 1:
            with report.at(number):
                _check_alignment(cells, headings, where, delimiter, is_long=len(cells) > shortest)
                rows.append(row)
    return Table(frozenset(where), rows, delimiter)


def _text(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise PbslifeError(f"the file can have at most {MAX_BYTES // 2**20} MB")
    if data.startswith(_WORKBOOKS):
        raise PbslifeError("this is a workbook (.xlsx, .xls or .ods), not CSV; save the sheet as CSV UTF-8")
    # Left to rank them, the library takes some valid UTF-8, such as a euro sign, for Windows-1252.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    match = min(matches, key=lambda one: _ENCODINGS.index(one.encoding), default=None)
    if match is None or "\0" in str(match):
        raise PbslifeError("this is not text in UTF-8, UTF-16 or Windows-1252; save the sheet as CSV UTF-8")
    return _INVISIBLE.sub("", str(match))


def _find_header(text: str) -> tuple[str, int]:
    """The delimiter and the row that give the most known headings, an account among them."""
    best, most = None, 0
    for delimiter in _DELIMITERS:
        reader = csv.reader(
            io.StringIO(text[:100_000], newline=None), delimiter=delimiter, skipinitialspace=True
        )
        for number, cells in enumerate(islice(reader, _HEADER_WITHIN), 1):
            known = {column_of(_clean(cell)) for cell in cells[:MAX_COLUMNS]} - {None}
            if "account" in known and len(known) > most:
                best, most = (delimiter, number), len(known)
    if best is None:
        raise PbslifeError(
            f"none of the first {_HEADER_WITHIN} rows is a header with the column `account`;"
            " begin with a row such as account,pi,members,award,amount,start,end"
        )
    return best


def _lines(text: str, delimiter: str, first: int, report: Report) -> Iterator[tuple[int, list[str]]]:
    """The rows from `first` on. Quotes are strict there, or an unclosed one would swallow the rows below."""
    text = re.sub(f'" +(?=[{delimiter}\r\n]|$)', '"', text)
    source = io.StringIO(text, newline=None)
    for _ in islice(csv.reader(source, delimiter=delimiter, skipinitialspace=True), first - 1):
        pass
    number = first
    try:
        for cells in csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True):
            if number > MAX_ROWS:
                raise PbslifeError(f"the file can have at most {MAX_ROWS:,} rows")
            yield number, [cell and _clean(cell) for cell in cells]
            number += 1
    except csv.Error:
        report.fault(
            number,
            'a cell that begins with " does not end with it, or has more than'
            f' {csv.field_size_limit():,} characters; within quotes, write " as ""',
        )
        report.stop_if_faulty()


def _clean(cell: str) -> str:
    cell = cell.strip()
    return (match[1] or match[2] or "").strip() if (match := _AS_TEXT.fullmatch(cell)) else cell


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def _is_remark(row: Row, cells: list[str], *, is_last: bool) -> bool:
    """Whether it is a row of totals, or a sentence below the table."""
    label, *others = filter(None, cells)
    if is_last and not others and label == cells[0] and _SENTENCE.fullmatch(label):
        return True
    words = [text for name, text in row.cells.items() if name not in ("amount", "used-so-far", "unit")]
    return bool(_TOTAL.fullmatch(label)) and all(text == label or text.isdigit() for text in words)


def _check_alignment(
    cells: list[str], headings: list[str], where: dict[str, int], delimiter: str, *, is_long: bool
) -> None:
    """A delimiter in a cell without quotes moves the rest of the row into the wrong columns."""
    advice = f"put quotes round a cell that has {delimiter!r} in it"
    for place in range(min(where.values()), len(cells)):
        if cells[place] and (place >= len(headings) or not headings[place]):
            raise PbslifeError(f"{quoted(cells[place])} is under no heading; give it one, or {advice}")
    unread = [place for place in range(len(headings)) if place not in where.values()]
    if is_long and any(cells[place] for place in unread):
        raise PbslifeError(f"it has more cells than the header; {advice}")
    for place in (where[name] for name in ("amount", "used-so-far") if name in where and delimiter == ","):
        pair = ",".join(cells[place : place + 2])
        is_doubtful = is_long or (place + 1 in unread and NOTES.search(headings[place + 1]))
        if re.fullmatch(r"\d{1,3},0\d\d", pair) or (is_doubtful and re.fullmatch(r"\d{1,3},\d{3}", pair)):
            raise PbslifeError(f"{pair} may be one number or two cells; {advice}")
