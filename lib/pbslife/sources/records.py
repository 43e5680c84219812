"""Finds the records among the lines of an accounting log, and reports the lines that belong to none.

A record is `MM/DD/YYYY hh:mm:ss;LETTER;ID;TEXT`. PBS writes a newline in a user's text as it is, so one
record can span lines, and the lines inside it can imitate records.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from pbslife.events.model import Problem
from pbslife.sources.lines import MAX_LINE_BYTES

DAMAGED = "damaged line"
TOO_LONG = "line past the limit"
MAX_RECORD_LINES = 100

_HEAD = re.compile(r"(\d\d/\d\d/\d{4} \d\d:\d\d):(\d\d);(?P<letter>\w{1,8});([^;\s]{0,300});", re.ASCII)
_WHOLE_END = re.compile(
    r" (run_count=\d+|session=0 end=\d+ Exit_status=-?\d+"
    r"|resources_used\.walltime=\d+(:\d\d:\d\d)?( [^ =]++=\S++)*+)\Z"
)
_END_TIME = re.compile(r"\bend=\d{9,}+(\Z| [^ =]++=)")
_CUT_CTIME = re.compile(r" ctime=\d{0,9}\Z")
_HOST = re.compile(r" exec_host=[^ /]++/\d")
_BLANK = " \t\r\n\ufeff"


class Record(NamedTuple):
    stamp: int
    """The record's local time in epoch seconds, counted as if it were UTC."""
    day: int
    letter: str
    subject: str
    body: str
    offset: int
    line: int


@lru_cache(maxsize=16)
def _minute(text: str) -> tuple[int, int]:
    """Read `MM/DD/YYYY hh:mm`, and return its stamp and its day as yyyymmdd."""
    month, day, year, hour, minute = map(int, re.split("[/ :]", text))
    if not 1971 <= year <= 2700:
        raise ValueError(text)
    moment = datetime(year, month, day, hour, minute, tzinfo=UTC)
    return int(moment.timestamp()), year * 10000 + month * 100 + day


class _Line(NamedTuple):
    text: str
    offset: int
    number: int


class RecordSplitter:
    """Splits one file into records. It is fed the file's lines in order, as `lines.pieces` yields them."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.offset = 0
        self._number = 0
        self._is_skipping = False
        self._open: list[_Line] = []

    @property
    def open_offset(self) -> int | None:
        """The offset of the multi-line record whose last line has not come yet, if there is one."""
        return self._open[0].offset if self._open else None

    def feed(self, piece: bytes) -> list[Record | Problem]:
        offset = self.offset
        self.offset += len(piece)
        is_whole = piece[-1] == 10
        if self._is_skipping:
            self._is_skipping = not is_whole
            return []
        self._number += 1
        if not is_whole and len(piece) == MAX_LINE_BYTES:
            self._is_skipping = True
            return [self._problem(self._number, f"longer than {MAX_LINE_BYTES // 2**20} MiB", TOO_LONG)]
        # A crash can leave NUL bytes, and PostgreSQL cannot store them.
        text = piece.decode("utf-8", "backslashreplace").replace("\0", "")
        if is_whole and not self._open and (head := _HEAD.match(text)):
            body = text[head.end() :].rstrip(_BLANK)
            # Nearly every line is one whole record of a job, which needs none of the checks below.
            if ";" not in body and " Resource_List." in body and head["letter"] != "a":
                return [self._record(head, body, offset, self._number)]
        line = _Line(text.rstrip("\r\n"), offset, self._number)
        if not is_whole and not self._open and _is_cut_short(line.text.strip(_BLANK)):
            return [self._problem(line.number, "the file ends in the middle of this record")]
        return self._take(line)

    def flush(self) -> list[Record | Problem]:
        """Stop waiting for the rest of an open record."""
        found: list[Record | Problem] = []
        while self._open:
            (first, *rest), self._open = self._open, []
            found.append(self._problem(first.number, "the record is cut short"))
            for line in rest:
                found += self._take(line)
        return found

    def _take(self, line: _Line) -> list[Record | Problem]:
        if self._open:
            return self._continue(line)
        text = line.text.strip(_BLANK)
        found: list[Record | Problem] = []
        start = 0
        for end in _glued(text):
            if text[end - 1] == "\r":  # The file has old Mac line ends, so the record is whole.
                found += self._begin(_Line(text[start:end], line.offset + start, line.number)) + self.flush()
            else:
                found.append(self._problem(line.number, "a record is cut short by the next one"))
            start = end
        return found + self._begin(_Line(text[start:], line.offset + start, line.number) if start else line)

    def _begin(self, line: _Line) -> list[Record | Problem]:
        text = line.text.strip(_BLANK)
        head = _HEAD.match(text)
        if not head:
            return [self._problem(line.number, "not an accounting record")] if text else []
        body = text[head.end() :]
        if _is_open(head["letter"], body):
            self._open = [line]
            return []
        if _stops_early(head["letter"], body):
            return [self._problem(line.number, "the record is cut short")]
        return [self._record(head, body, line.offset, line.number)]

    def _continue(self, line: _Line) -> list[Record | Problem]:
        self._open.append(line)
        first = self._open[0]
        text = "\n".join(part.text for part in self._open).strip(_BLANK)
        head = _HEAD.match(text)
        if head and _closes(head["letter"], line.text):
            self._open = []
            return [self._record(head, text[head.end() :], first.offset, first.number)]
        return self.flush() if len(self._open) >= MAX_RECORD_LINES else []

    def _record(self, head: re.Match[str], body: str, offset: int, number: int) -> Record | Problem:
        minute, second, letter, subject = head.groups()
        try:
            stamp, day = _minute(minute)
            if second > "60":
                raise ValueError(second)
        except ValueError:
            return self._problem(number, f"there is no such time as {minute}:{second} (month/day/year)")
        if letter == "E" and "Exit_status=" not in body and not _END_TIME.search(body):
            return self._problem(number, "the record is cut short")
        return Record(stamp + int(second), day, letter, subject, body, offset, number)

    def _problem(self, number: int, message: str, kind: str = DAMAGED) -> Problem:
        return Problem(kind, f"{self._name}:{number}", message)


def _glued(text: str) -> Iterator[int]:
    """Yield where further records begin in a line. PBS goes on in the same line after a crash."""
    if text.count(";") <= 3 and _HEAD.match(text):
        return
    counted, doubles, singles = 0, text.count('"'), text.count("'")
    for head in _HEAD.finditer(text, 1):
        doubles -= text.count('"', counted, head.end())
        singles -= text.count("'", counted, head.end())
        if doubles % 2 or singles % 2:
            return
        counted = head.end()
        yield head.start()


def _stops_early(letter: str, body: str) -> bool:
    """Whether a job's record is cut off inside a time or host name, which would be read as a wrong one."""
    if not body.startswith("user=") or " Resource_List." in body:
        return False
    if letter == "R":
        return " start=" in body and not _END_TIME.search(body)
    return not _HOST.search(body) if letter == "S" else bool(_CUT_CTIME.search(body))


def _is_open(letter: str, body: str) -> bool:
    """Whether the line stops inside a quoted value."""
    if letter == "a":
        return '="' in body and body.count('"') % 2 == 1 and (body[-1] != '"' or body.endswith('="'))
    return body.startswith("user=") and " ctime=" not in body and '="' in body and " queue=" not in body


def _closes(letter: str, text: str) -> bool:
    """Whether this line ends the open record. A line that imitates a record must have an odd quote."""
    has_spare_quote = text.count('"') % 2 == 1
    if letter == "a":
        return has_spare_quote
    return " jobname=" in text and " ctime=" in text and (has_spare_quote or not _HEAD.match(text))


def _is_cut_short(text: str) -> bool:
    """Whether a last line with no newline lacks what its kind of record ends with."""
    head = _HEAD.match(text)
    if not head or not text.startswith("user=", head.end()):
        return False
    return not _WHOLE_END.search(text[-2000:]) if head["letter"] in "ER" else " Resource_List." not in text


def split_records(pieces: Iterator[bytes], name: str) -> Iterator[Record | Problem]:
    splitter = RecordSplitter(name)
    yield from chain.from_iterable(map(splitter.feed, pieces))
    yield from splitter.flush()
