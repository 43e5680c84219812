"""Lays out a statement as slurm-bank's table. Commitments and notes, which it lacks, go below."""

import math
from collections.abc import Iterator, Sequence
from datetime import tzinfo

from pbslife.bank.amounts import amount_of, hours, hours_down
from pbslife.bank.queries import BalanceRow
from pbslife.outputs import words
from pbslife.outputs.listing import Row, printable
from pbslife.times import local_text

_USAGE = ("cluster", "user", "user_usage_hours", "account", "usage_hours", "since")
USAGE_COLUMNS = (*_USAGE, "unit")
COLUMNS = (
    *_USAGE,
    *("limit_hours", "committed_hours", "available_hours", "parent", "capped_by"),
    *("earlier_usage_hours", "expired", "expires_at", "expiring_hours", "committed_later_hours"),
    *("unit", "credit_hours", "spendable_hours", "pace_hours", "runs_out_at", "expires_first"),
    *("future_hours", "future_start", "user_cap_hours", "user_cap_left_hours"),
)
_CPU_HOURS = "CPU hours"
_HEADINGS = ("User", "Usage", "Account", "Usage", "Account Limit", "Available")
_WIDTHS = (10, 9, 14, 9, 13, 9)


def user_rows(balances: Sequence[BalanceRow]) -> Iterator[Row]:
    """A row for each user of each account. An account without users has one row, with no user."""
    for balance in balances:
        to_come = balance["future_deposits"]
        future = {
            "future_hours": hours(sum(amount_of(one["hours"]) for one in to_come)),
            "future_start": to_come[0]["start"] if to_come else None,
        }
        caps = {
            cap["user"]: {"user_cap_hours": cap["hours"], "user_cap_left_hours": cap["left_hours"]}
            for cap in balance["caps"]
        }
        for user, used in balance["users"].items() or [(None, 0)]:
            yield {**balance, **future, **caps.get(user or "", {}), "user": user, "user_usage_hours": used}


def statement_lines(balances: Sequence[BalanceRow], caller: str, zone: tzinfo) -> Iterator[str]:
    units = _by_unit(balances)
    for place, own in enumerate(units):
        if place:
            yield from ("", "")
        if len(units) > 1:
            yield _label(own)
        yield from _unit_lines(own, caller, zone)


def usage_lines(balances: Sequence[BalanceRow], caller: str, since: int, zone: tzinfo) -> Iterator[str]:
    for place, own in enumerate(_by_unit(balances)):
        if place:
            yield ""
        yield f"{_label(own)} used since {_when(since, zone)}"
        yield from _table(own, caller, 4)


def _by_unit(balances: Sequence[BalanceRow]) -> list[list[BalanceRow]]:
    """With no balances there is still one table, of headings."""
    found: dict[str, list[BalanceRow]] = {}
    for balance in balances:
        found.setdefault(balance["unit"], []).append(balance)
    return list(found.values()) or [[]]


def _label(balances: Sequence[BalanceRow]) -> str:
    label = printable(balances[0]["label"]) if balances else _CPU_HOURS
    return label[:1].upper() + label[1:]


def _unit_lines(balances: Sequence[BalanceRow], caller: str, zone: tzinfo) -> Iterator[str]:
    yield from _table(balances, caller, len(_HEADINGS))
    committed = [balance for balance in balances if balance["committed_hours"]]
    if committed:
        yield ""
        yield "Committed to live jobs and reservations, and already taken from Available:"
        for balance in committed:
            yield f"{balance['account'].upper():>37} {_committed(balance):9,}"
    if notes := [
        printable(f"{balance['account'].upper()} {note}.")
        for balance in balances
        for note in _notes(balance, zone)
    ]:
        yield ""
        yield from notes


def _table(balances: Sequence[BalanceRow], caller: str, columns: int) -> Iterator[str]:
    groups = [list(_cells(balance, caller)) for balance in balances]
    widths = [
        max([width, *(len(cells[place]) for group in groups for cells in group)])
        for place, width in enumerate(_WIDTHS[:columns])
    ]
    fields = [f"{{:{'>' if place else '<'}{width}}}" for place, width in enumerate(widths)]
    layout = " | ".join(" ".join(fields[place : place + 2]) for place in range(0, columns, 2))
    unit = printable(balances[0]["short_label"]) if balances else "CPU hrs"
    yield layout.format(*_HEADINGS) + (f" ({unit})" if columns == len(_HEADINGS) else "")
    yield layout.replace("|", "+").format(*("-" * width for width in widths))
    for place, group in enumerate(groups):
        if place:
            yield ""
        yield from (layout.format(*cells) for cells in group)


def _cells(balance: BalanceRow, caller: str) -> Iterator[tuple[str, ...]]:
    # Rounded so that a job of the hours shown as available is never refused.
    account = (
        balance["account"].upper(),
        f"{math.ceil(balance['usage_hours']):,}",
        f"{math.floor(balance['limit_hours']):,}",
        f"{math.floor(balance['available_hours']):,}",
    )
    for user, used in balance["users"].items() or [("-", 0)]:
        yield printable(user) + (" *" if user == caller else ""), f"{math.ceil(used):,}", *account


def _committed(balance: BalanceRow) -> int:
    """The committed hours, rounded up or down so that the statement's whole hours add up."""
    limit, usage = balance["limit_hours"], balance["usage_hours"]
    left = hours_down(amount_of(limit) - amount_of(usage) - amount_of(balance["committed_hours"]))
    return max(math.floor(limit) - math.ceil(usage) - left, 1)


def _notes(balance: BalanceRow, zone: tzinfo) -> Iterator[str]:
    unit = "hours" if balance["label"] == _CPU_HOURS else balance["label"]
    if balance["capped_by"]:
        yield f"is capped by what {balance['capped_by'].upper()} has available"
    if later := math.ceil(balance["committed_later_hours"]):
        yield f"has {later:,} {unit} of deposits that have not begun committed to reservations"
    if balance["expired"]:
        yield "has expired"
    if balance["since"] is not None and balance["earlier_usage_hours"]:
        yield f"counts usage and limit from {_when(balance['since'], zone)}, when its allocation was renewed"
    if balance["expires_at"] is not None and balance["expiring_hours"] >= 1:
        left = math.floor(balance["expiring_hours"])
        yield f"has {left:,} unspent {unit} that expire at {_when(balance['expires_at'], zone)}"
    if balance["credit_hours"]:
        credit, most = math.floor(balance["credit_hours"]), max(math.floor(balance["spendable_hours"]), 0)
        yield f"has a credit limit of {credit:,} {unit}, with which it can still spend {most:,}"
    if balance["pace_hours"] and not balance["expired"]:
        yield f"uses {words.amount(balance['pace_hours'])} {unit} a day{_outlook(balance, zone)}"
    for one in balance["future_deposits"]:
        every = f" every {one['every']}" if one["every"] else ""
        award = f" ({one['award']})" if one["award"] else ""
        yield f"gets {words.amount(one['hours'])} {unit}{every} from {_when(one['start'], zone)}{award}"
    for cap in balance["caps"]:
        left = max(math.floor(cap["left_hours"]), 0)
        yield f"caps {cap['user']} at {words.amount(cap['hours'])} {unit}, with {left:,} left"


def _outlook(balance: BalanceRow, zone: tzinfo) -> str:
    if balance["limit_hours"] <= balance["usage_hours"]:
        return ", and has run out"
    if balance["runs_out_at"] is not None:
        # Its siblings may use up a parent's hours sooner.
        by = "by" if balance["parent"] else "on"
        return f", and at that pace will run out {by} {local_text(balance['runs_out_at'], zone)[:10]}"
    if balance["expires_first"]:
        return ", and at that pace will expire before it runs out"
    return ", and at that pace has enough"


def _when(time: int, zone: tzinfo) -> str:
    return local_text(time, zone)[:16]
