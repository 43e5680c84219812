"""Lays out a statement as slurm-bank's table. Commitments and notes, which it lacks, go below."""

import math
from collections.abc import Iterator, Sequence
from datetime import tzinfo

from pbslife.bank.amounts import amount_of, hours_down
from pbslife.bank.queries import BalanceRow
from pbslife.outputs.listing import Row, printable
from pbslife.times import local_text

USAGE_COLUMNS = ("cluster", "user", "user_usage_hours", "account", "usage_hours", "since")
COLUMNS = (
    *USAGE_COLUMNS,
    *("limit_hours", "committed_hours", "available_hours", "parent", "capped_by"),
    *("earlier_usage_hours", "expired", "expires_at", "expiring_hours", "committed_later_hours"),
    *("unit", "credit_hours", "spendable_hours"),
)
_HEADINGS = ("User", "Usage", "Account", "Usage", "Account Limit", "Available")
_WIDTHS = (10, 9, 14, 9, 13, 9)


def user_rows(balances: Sequence[BalanceRow]) -> Iterator[Row]:
    """A row for each user of each account. An account without users has one row, with no user."""
    for balance in balances:
        for user, used in balance["users"].items() or [(None, 0)]:
            yield {**balance, "user": user, "user_usage_hours": used}


def statement_lines(balances: Sequence[BalanceRow], caller: str, zone: tzinfo) -> Iterator[str]:
    yield from _table(balances, caller, len(_HEADINGS))
    committed = [balance for balance in balances if balance["committed_hours"]]
    if committed:
        yield ""
        yield "Committed to live jobs and reservations, and already taken from Available:"
        for balance in committed:
            yield f"{balance['account'].upper():>37} {_committed(balance):9,}"
    if notes := [
        f"{balance['account'].upper()} {note}." for balance in balances for note in _notes(balance, zone)
    ]:
        yield ""
        yield from notes


def usage_lines(balances: Sequence[BalanceRow], caller: str, since: int, zone: tzinfo) -> Iterator[str]:
    yield f"CPU hours used since {_when(since, zone)}"
    yield from _table(balances, caller, 4)


def _table(balances: Sequence[BalanceRow], caller: str, columns: int) -> Iterator[str]:
    groups = [list(_cells(balance, caller)) for balance in balances]
    widths = [
        max([width, *(len(cells[place]) for group in groups for cells in group)])
        for place, width in enumerate(_WIDTHS[:columns])
    ]
    fields = [f"{{:{'>' if place else '<'}{width}}}" for place, width in enumerate(widths)]
    layout = " | ".join(" ".join(fields[place : place + 2]) for place in range(0, columns, 2))
    yield layout.format(*_HEADINGS) + (" (CPU hrs)" if columns == len(_HEADINGS) else "")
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
    if balance["capped_by"]:
        yield f"is capped by what {balance['capped_by'].upper()} has available"
    if later := math.ceil(balance["committed_later_hours"]):
        yield f"has {later:,} hours of deposits that have not begun committed to reservations"
    if balance["expired"]:
        yield "has expired"
    if balance["since"] is not None and balance["earlier_usage_hours"]:
        yield f"counts usage and limit from {_when(balance['since'], zone)}, when its allocation was renewed"
    if balance["expires_at"] is not None and balance["expiring_hours"] >= 1:
        left = math.floor(balance["expiring_hours"])
        yield f"has {left:,} unspent hours that expire at {_when(balance['expires_at'], zone)}"


def _when(time: int, zone: tzinfo) -> str:
    return local_text(time, zone)[:16]
