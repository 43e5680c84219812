"""Tells from the header which column is which."""

import re
from difflib import get_close_matches

from pbslife.bank.sync.report import Report, quoted

_SYNONYMS = {
    "account": "account name, account id, account code, project, project id, project code",
    "parent": "parent account, parent project",
    "title": "project title, account title",
    "cost centre": "cost center, cost code",
    "addresses": "address, email, mail, email address, email addresses, contact email, pi email",
    "pi": "principal investigator, pi user, pi username, pi login",
    "deputies": "deputy",
    "members": "user, username, login, member list, user list",
    "award": "award name, award id, award number, grant, grant id, grant number",
    "was": "formerly, old name",
    "amount": "hours, award amount, awarded",
    "unit": "",
    "start": "start date, starts on, from, valid from, begin",
    "end": "end date, ends on, until, to, valid until, valid to, expires, expiry, expiry date, last day",
    "every": "recurs, repeats, renews",
    "used-so-far": "used, usage, spent, already used, hours used, used hours",
}
_HINTS = {
    "amount": {"amount", "amt", "hour", "hr", "allocation", "allocated", "budget", "quota", "limit", "su"},
    "used-so-far": {"used", "usage", "spent", "consumed", "charged"},
    "start": {"start", "starting", "begin", "beginning"},
    "end": {"end", "ending", "expire", "expiry", "expiration", "finish", "final", "deadline", "duration"},
    "members": {"member", "user", "team", "people", "participant"},
    "deputies": {"deputy", "deputie", "delegate", "co"},
    "cost centre": {"centre", "center"},
    "pi": {"pi", "owner", "leader", "manager"},
    "award": {"award", "grant"},
    "unit": {"unit", "resource"},
    "every": {"recurring", "recurrence", "frequency", "renewal"},
    "parent": {"parent"},
}
"""Words which suggest that an unknown heading stands for that column."""
_MISPLACED = {
    r"(member|user)\d+": "put all members in one cell, or one to a row",
    r"(cpu|core|gpu|node)(h|hr|hour)": "give each award a row, with an amount and a unit",
    r"cluster": "sync a file for each cluster with -c",
}
"""Plain headings that matter whatever other columns there are, and what to do instead."""
NOTES = re.compile(r"^#|\b(notes?|comments?|remarks?)\b", re.IGNORECASE)
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]\W*$")


def _plain(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold()).removesuffix("s")


_COLUMNS = {
    _plain(spelling): column
    for column, others in _SYNONYMS.items()
    for spelling in (column, *others.split(","))
    if spelling
}


def column_of(heading: str) -> str | None:
    """A remark in brackets is passed over, unless it may be the unit or the scale of an amount."""
    if len(heading) > 100 or heading.startswith("#"):
        return None
    column = _COLUMNS.get(_plain(_BRACKETS.sub("", heading)))
    remark = _BRACKETS.search(heading)
    if remark and column in ("amount", "used-so-far") and _plain(remark[1]) not in ("", "h", "hr", "hour"):
        return None
    return column


def places(headings: list[str], row: int, report: Report) -> dict[str, int]:
    """Where each column is. Of two with one meaning, that with the column's own name counts."""
    found: dict[str, int] = {}
    named = [(place, text, column_of(text)) for place, text in enumerate(headings) if text]
    for place, text, column in sorted(named, key=lambda one: _plain(one[1]) != _plain(one[2] or "")):
        if column is None or found.setdefault(column, place) == place:
            continue
        other = headings[found[column]]
        if _plain(other) != _plain(column) or _plain(text) == _plain(column):
            report.fault(row, f"{quoted(other)} and {quoted(text)} both mean {column}; {_ignoring('one')}")
    ignored = [text for place, text, _ in named if place not in found.values() and not NOTES.search(text)]
    for text in ignored:
        if problem := next(
            (why for pattern, why in _MISPLACED.items() if re.fullmatch(pattern, _plain(text))), None
        ):
            report.fault(row, f"the column {quoted(text)} cannot be read; {problem}, or {_ignoring('it')}")
        elif meant := _meant(text[:100], found):
            report.fault(
                row,
                f"the column {quoted(text)} is unknown; if it is {meant}, name it so, or {_ignoring('it')}",
            )
    if ignored:
        report.note(row, f"these columns are not read: {', '.join(map(quoted, ignored))}")
    return found


def _ignoring(what: str) -> str:
    return f"put # before {what} to have it ignored"


def _meant(heading: str, found: dict[str, int]) -> str | None:
    """The missing column that this heading looks like."""
    if _plain(heading) in ("statu", "state"):
        return None
    length = len(_plain(heading))
    missing = [one for one, column in _COLUMNS.items() if column not in found and abs(len(one) - length) <= 2]
    shuffled = [spelling for spelling in missing if sorted(spelling) == sorted(_plain(heading))]
    for spelling in shuffled or get_close_matches(_plain(heading), missing, n=1, cutoff=0.75):
        return _COLUMNS[spelling]
    words = set(map(_plain, re.split(r"[\W_]+", heading)))
    return next((column for column, hints in _HINTS.items() if column not in found and words & hints), None)
