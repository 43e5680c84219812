"""Reads from a table what each account and award should be.

An empty cell says nothing, so what is returned has only the fields that the file gives. `none` gives None.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, NamedTuple

from pbslife.bank.accounts import account_key
from pbslife.bank.funds import award_key
from pbslife.bank.names import MAX_TEXT, checked_address, checked_name, checked_text
from pbslife.bank.sync.notation import SHORTENED, DateOrder, Dates, DecimalMark, Numbers
from pbslife.bank.sync.report import Report, quoted
from pbslife.bank.sync.table import Row, Table
from pbslife.errors import PbslifeError

MAX_MEMBERS = 500_000
TERMS = ("amount", "unit", "start", "end", "every")
"""The columns that are fields of an award's deposit."""
USED = "used-so-far"

_SINGLE = ("parent", "pi", "title", "cost centre")
_CLEARABLE = (*_SINGLE, "members", "deputies", "addresses", "end", "every", "was")
_NOTHING = re.compile(r"[-\u2013\u2014]+|n/a|null", re.IGNORECASE)
_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+)|Err:\d+")
_SEPARATOR = re.compile(r"[,;|/&\n\t]|\sand\s")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_PERSON = re.compile(r"[A-Z][a-z]*\.? [A-Z][a-z]+")
_EVERY = {
    **dict.fromkeys(("month", "monthly"), "month"),
    **dict.fromkeys(("quarter", "quarterly"), "quarter"),
    **dict.fromkeys(("year", "yearly", "annual", "annually"), "year"),
    **dict.fromkeys(("once", "never", "no"), None),
}


class Award(NamedTuple):
    row: int
    name: str | None
    terms: dict[str, Any]
    """Those of `TERMS` that the row gives."""
    used: int | None
    was: str | None
    """An earlier name or a deposit's id. It is empty if the row says that the award is new."""


@dataclass
class Listed:
    """What all the rows of one account say."""

    name: str
    row: int
    values: dict[str, str | None] = field(default_factory=dict)
    """By column: parent, pi, title, cost centre and addresses."""
    members: dict[str, int] = field(default_factory=dict)
    """With the row that lists each."""
    deputies: dict[str, int] = field(default_factory=dict)
    awards: list[Award] = field(default_factory=list)
    is_faulty: bool = False


class Notation(NamedTuple):
    zone: tzinfo
    decimal: DecimalMark | None
    dates: DateOrder | None


def read_accounts(
    table: Table, notation: Notation, unit_of: Callable[[str], str], report: Report
) -> dict[str, Listed]:
    """By key, in the file's order."""
    readers = _readers(table, notation, unit_of)
    found: dict[str, Listed] = {}
    members = 0
    for row in table.rows:
        faults = len(report.faults)
        given = _read_row(row, readers, report)
        if "account" in given:
            name = given["account"]
            listed = found.setdefault(account_key(name), Listed(name, row.number))
            with report.at(row.number):
                _merge(listed, given, row.number)
                if len(report.faults) == faults:
                    _add_award(listed, given, row.number)
            listed.is_faulty |= len(report.faults) > faults
        elif len(report.faults) == faults and given and not (row is table.rows[-1] and _is_sum(given, found)):
            report.fault(
                row.number, "it names no account; each row needs one, even if it is that of the row above"
            )
        if (members := members + len(given.get("members") or ())) > MAX_MEMBERS:
            raise PbslifeError(f"the file can list at most {MAX_MEMBERS:,} members")
    return found


def _readers(
    table: Table, notation: Notation, unit_of: Callable[[str], str]
) -> dict[str, Callable[[str], Any]]:
    def texts(*columns: str) -> list[str]:
        return [row.cells[name] for row in table.rows for name in columns if name in row.cells]

    numbers = Numbers(texts("amount", USED), table.delimiter, notation.decimal)
    dates = Dates(texts("start", "end"), notation.zone, notation.dates)
    return {
        **dict.fromkeys(("account", "parent"), _account),
        **dict.fromkeys(("title", "cost centre", "award", "was"), _line),
        **dict.fromkeys(("members", "deputies"), _users),
        **dict.fromkeys(("amount", USED), numbers.amount),
        "pi": _pi,
        "addresses": _addresses,
        "unit": unit_of,
        "start": dates.start,
        "end": dates.end,
        "every": _every,
    }


def _read_row(row: Row, readers: dict[str, Callable[[str], Any]], report: Report) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for column, text in row.cells.items():
        try:
            if _ERROR.fullmatch(text):
                raise PbslifeError("it is a spreadsheet's error, not a value")
            if column in _CLEARABLE and text.casefold() == "none":
                given[column] = None
            elif not _NOTHING.fullmatch(text):
                given[column] = readers[column](text)
        except PbslifeError as error:
            report.fault(row.number, f"{column} {quoted(text)}: {error}")
    return given


def _is_sum(given: dict[str, Any], above: dict[str, Listed]) -> bool:
    """Whether it is a row of totals that has no label."""
    amounts = (award.terms.get("amount", 0) for listed in above.values() for award in listed.awards)
    return given.keys() <= {"amount", USED} and given.get("amount") == sum(amounts)


def _merge(listed: Listed, given: dict[str, Any], row: int) -> None:
    for column, users in (("members", listed.members), ("deputies", listed.deputies)):
        for user in given.get(column) or ():
            users.setdefault(user, row)
    if "addresses" in given:
        known = (listed.values.get("addresses") or "").split()
        text = " ".join(dict.fromkeys([*known, *(given["addresses"] or ())]))
        listed.values["addresses"] = checked_text("addresses", text) or None
    for column in _SINGLE:
        if column in given and (first := listed.values.setdefault(column, given[column])) != given[column]:
            raise PbslifeError(
                f"{listed.name} has the {column} {quoted(given[column] or 'none')} here,"
                f" but {quoted(first or 'none')} in an earlier row"
            )


def _add_award(listed: Listed, given: dict[str, Any], row: int) -> None:
    terms = {name: given[name] for name in TERMS if name in given}
    was = (given["was"] or "") if "was" in given else None
    award = Award(row, given.get("award"), terms, given.get(USED), was)
    if award.name or award.used or any(terms.get(name) for name in ("amount", "start", "end")):
        listed.awards.append(award)


def distinct(awards: list[Award], report: Report) -> dict[str, Award]:
    """By `award_key`. A file with a row for each member may repeat an award, whole or by name alone."""
    found: dict[str, Award] = {}
    for award in awards:
        key = award_key(award.name or "")
        first = found.setdefault(key, award)
        is_bare = not award.terms and award.used is None
        if not is_bare and (first.terms, first.used) != (award.terms, award.used):
            report.fault(
                award.row,
                f"row {first.row} has the award {quoted(award.name or '')} too, on other terms;"
                " each award of an account needs a name of its own",
            )
    return found


def _account(text: str) -> str:
    name = _line(text)
    try:
        return checked_name("an account", name)
    except PbslifeError as error:
        raise PbslifeError(f"it cannot name an account;{str(error).rpartition(';')[2]}") from None


def _line(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise PbslifeError(f"it has more than {MAX_TEXT} characters")
    if SHORTENED.fullmatch(text):
        raise PbslifeError("a spreadsheet has shortened it as a number; format the column as text")
    if _CONTROL.search(line := " ".join(text.split())):
        raise PbslifeError("it has a control character")
    return line


def _users(text: str) -> list[str]:
    parts = [words for part in _SEPARATOR.split(text.strip("[]")) if (words := part.split())]
    for words in parts:
        if len(words) > 1 and (len(parts) > 1 or _PERSON.match(" ".join(words))):
            raise PbslifeError(
                f"{quoted(' '.join(words))} may be one person or several;"
                " give login names, with commas between them"
            )
    return [checked_name("a user", word.rstrip(".").strip("'\"")) for words in parts for word in words]


def _pi(text: str) -> str:
    users = _users(text)
    if len(users) != 1:
        raise PbslifeError("an account has one PI, by login name; put the others under deputies")
    return users[0]


def _addresses(text: str) -> list[str]:
    return [checked_address(word) for word in re.split(r"[\s,;|]+", _line(text)) if word]


def _every(text: str) -> str | None:
    if (word := text.casefold().removeprefix("every ")) not in _EVERY:
        raise PbslifeError("write month, quarter or year")
    return _EVERY[word]
