"""What an erasure does with each column that holds text. A test fails if one is missing here."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from pbslife.bank.charge_entries import CARRIED_OVER
from pbslife.bank.charges import AUTHOR
from pbslife.bank.model import CHARGE
from pbslife.events.erasing import Eraser

Row = Mapping[str, Any]
Treatment = Callable[[Eraser, str, Row], str | None]
"""Gives a column's new text, from its old text and the whole old row."""

THEIR_RESERVATION = "is_their_reservation"
"""A row of `alterations` has this besides its columns."""
_OUR_REASON = re.compile(rf"|{CARRIED_OVER}|refund in entry \d+|\w+ by an admin")
_OFFICERS = re.compile(r'("(?:managers|operators)":")([^"]*)')


def kept(_eraser: Eraser, text: str, _row: Row) -> str:
    """It is an id, one of our own words, or a name that the site gave to something other than a user."""
    return text


def in_event(_eraser: Eraser, text: str, _row: Row) -> str:
    """`Eraser.event` treats these columns together."""
    return text


def dropping(_eraser: Eraser, text: str, _row: Row) -> str:
    """If it is the user's, the row goes: see `DROPPED`."""
    return text


def user(eraser: Eraser, text: str, _row: Row) -> str:
    return eraser.users(text)


def group(eraser: Eraser, text: str, _row: Row) -> str:
    return eraser.groups(text)


def account(eraser: Eraser, text: str, _row: Row) -> str:
    return eraser.account(text)


def prose(eraser: Eraser, text: str, _row: Row) -> str:
    return eraser.prose(text)


def author(eraser: Eraser, text: str, _row: Row) -> str:
    """It is a user, a token, or a user with their token in brackets."""
    if text.partition(" (")[0] in eraser.names:
        return eraser.pseudonym
    return eraser.prose(text) if "token:" in text else text


def _is_theirs(eraser: Eraser, row: Row) -> bool:
    """Whether the row is by the user, or about them or their own account."""
    people = row.get("user"), author(eraser, row.get("author") or "", row)
    key = eraser.account(row.get("account") or row.get("key") or "")
    return key == eraser.pseudonym or any(one in eraser.names for one in people)


def free_text(eraser: Eraser, text: str, row: Row) -> str:
    return eraser.pseudonym if text and _is_theirs(eraser, row) else eraser.prose(text)


def job_name(eraser: Eraser, text: str, row: Row) -> str:
    return eraser.field("name", text, row["user"] in eraser.names)


def data(eraser: Eraser, text: str, _row: Row) -> str:
    return eraser.json("", text, False)


def reply(eraser: Eraser, text: str, _row: Row) -> str:
    """It is only shown again. It can have a reason that was given about the user, and users as keys."""
    return eraser.prose(eraser.json("", text, eraser.prose(text) != text))


def record(eraser: Eraser, text: str, _row: Row) -> str:
    return eraser.record(text, False)


def altered_value(eraser: Eraser, text: str, row: Row) -> str:
    return eraser.field(row["attribute"], text, bool(row[THEIR_RESERVATION]))


def entry_reason(eraser: Eraser, text: str, row: Row) -> str:
    """Statements go by some of our own reasons. A charge's says what was charged, before any admin's."""
    if row["author"] == AUTHOR or _OUR_REASON.fullmatch(text):
        return text
    if row["kind"] == CHARGE:
        charged, mark, why = text.partition("; ")
        return charged + mark + free_text(eraser, why, row)
    return free_text(eraser, text, row)


def award(eraser: Eraser, text: str, row: Row) -> str:
    """`sbank sync` knows an award by its name, and would deposit it again under the old one."""
    return eraser.prose(text) if eraser.account(row["account"]) == eraser.pseudonym else text


def change_reason(eraser: Eraser, text: str, row: Row) -> str:
    return free_text(eraser, text, {**row, "user": json.loads(row["details"]).get("user")})


def change_details(eraser: Eraser, text: str, row: Row) -> str:
    details = json.loads(text)
    erased = eraser.value("parent", details, False)  # Its `old` and `new` are parents.
    for name in details.keys() & {"title", "cost_centre", "addresses"}:
        column = INVENTORY["bank_accounts"][name]
        erased[name] = details[name] and column(eraser, details[name], {"key": row["account"]})
    return text if erased == details else json.dumps(erased)


def is_their_address(eraser: Eraser, address: str) -> bool:
    return address.partition("@")[0].partition("+")[0].lower() == eraser.name.lower()


def addresses(eraser: Eraser, text: str, row: Row) -> str | None:
    others = [one for one in text.split() if not is_their_address(eraser, one)]
    return None if _is_theirs(eraser, row) else " ".join(others) or None


def policy_source(eraser: Eraser, text: str, _row: Row) -> str:
    """Only its comments can speak of a user."""
    return re.sub("#.*", lambda comment: eraser.prose(comment[0]), text)


def server_facts(eraser: Eraser, text: str, _row: Row) -> str:
    """Only the server's managers and operators are users."""
    return _OFFICERS.sub(lambda found: found[1] + eraser.users(found[2]), text)


def fact(eraser: Eraser, text: str, _row: Row) -> str:
    kind, *words = text.split(" ")
    return " ".join([kind, *map(eraser.account, words[:1]), *words[1:]])


def token_name(eraser: Eraser, text: str, row: Row) -> str:
    is_theirs = row["user"] in eraser.names or text == eraser.name
    return f"{eraser.pseudonym}-{row['digest'][:4].hex()}" if is_theirs else text


def _columns(keeping: str, **treated: Treatment) -> dict[str, Treatment]:
    return dict.fromkeys(keeping.split(), kept) | treated


_OWNED = {"user": user, "account": account}

INVENTORY: dict[str, dict[str, Treatment]] = {
    "alterations": _columns(
        "cluster reservation_id attribute", requestor=user, old=altered_value, new=altered_value
    ),
    "bank_accounts": _columns(
        "cluster cost_centre", key=account, name=account, parent=account, title=free_text, addresses=addresses
    ),
    "bank_caps": _columns("cluster unit", **_OWNED),
    "bank_changes": _columns(
        "cluster action", account=account, details=change_details, author=author, reason=change_reason
    ),
    "bank_clusters": _columns("name mode account_field", server_facts=server_facts),
    "bank_credits": _columns("cluster unit", account=account),
    "bank_earlier_terms": _columns("cluster subject item", terms=data),
    "bank_entries": _columns(
        "cluster kind every timezone subject item unit",
        **_OWNED,
        author=author,
        reason=entry_reason,
        terms=data,
        award=award,
    ),
    "bank_managers": _columns("cluster", **_OWNED),
    "bank_members": _columns("cluster", **_OWNED),
    "bank_passes": _columns("cluster unit subject", **_OWNED, author=author, reason=free_text),
    "bank_policies": _columns("cluster compiled", author=author, reason=free_text, source=policy_source),
    "bank_rates": _columns("cluster queue resource", set_by=author),
    "bank_requests": _columns("key digest", caller=author, reply=reply),
    "bank_totals": _columns("cluster unit", **_OWNED),
    "clusters": _columns("name server timezone spool_cursor log_cursor"),
    "erased_files": _columns("cluster pseudonym"),
    "erasures": _columns("pseudonym salt digest stage"),
    "events": _columns(
        "id cluster type record",
        subject=in_event,
        body=in_event,
        owner=in_event,
        requestor=in_event,
        context=in_event,
    ),
    "gate_holds": _columns("cluster job_id state", reason=prose, comment=prose),
    "gate_notices": _columns("cluster unit", account=account),
    "gate_requests": _columns("cluster kind job_id subject starts unit", **_OWNED),
    "gate_tallies": _columns("cluster"),
    "hook_faults": _columns("cluster hook event place exception event_id", message=prose),
    "job_statuses": _columns("cluster job_id state", comment=prose),
    "jobs": _columns(
        "cluster id state array_id queue reservation_id depend place exec_vnode trace_fields holds"
        " waiting_for",
        **_OWNED,
        group=group,
        project=account,
        name=job_name,
        select=prose,
        other_resources=data,
    ),
    "log_files": _columns("cluster"),
    "mail_messages": _columns(
        "id cluster kind state", address=dropping, account=account, subject=prose, content=data, error=prose
    ),
    "mail_news": _columns("cluster kind", fact=fact, account=account, details=data),
    "mail_states": _columns("cluster", error=prose),
    "marks": _columns("cluster"),
    "node_spans": _columns("cluster node state host mom", comment=prose, author=user),
    "occurrences": _columns("cluster reservation_id state exec_vnode later_nodes", **_OWNED),
    "problems": _columns("cluster kind", place=prose, message=prose),
    "pruned_jobs": _columns("id cluster numbers", group=group),
    "pruned_records": _columns("subject cluster record", body=record),
    "prunings": _columns("cluster archive first_id"),
    "refolds": _columns("after"),
    "reservations": _columns(
        "cluster id state queue rule timezone job_id place exec_vnode", **_OWNED, name=job_name, select=prose
    ),
    "runs": _columns(
        "cluster job_id outcome queue reservation_id hosts left_queue later_sizes", **_OWNED, project=account
    ),
    "server_log_positions": _columns("cluster reader positions"),
    "set_aside": _columns("subscriber", reason=prose),
    "site_hooks": _columns("cluster hook events"),
    "subscriptions": _columns("name destination types cluster", error=prose),
    "suspect_charges": _columns("cluster subject"),
    "tokens": _columns("role digest", name=token_name, user=user),
}

DROPPED: dict[str, Callable[[Eraser, Row], bool]] = {
    "bank_members": lambda eraser, row: row["user"] == eraser.name,
    "bank_managers": lambda eraser, row: row["user"] == eraser.name,
    "bank_requests": lambda eraser, row: row["caller"] == eraser.name,
    "mail_messages": lambda eraser, row: is_their_address(eraser, row["address"]) or _is_theirs(eraser, row),
}
"""The rows that go altogether, so that nobody inherits a right and no mail is sent to a pseudonym."""

SUMMED = {"bank_totals": "usage"}
"""Where a renamed row can meet one that has the pseudonym already, the column that is then added up."""
