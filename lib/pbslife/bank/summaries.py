"""Lists accounts with how each stands, so that those in trouble can be found among thousands."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import tzinfo
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection

from pbslife.bank import accounts
from pbslife.bank.amounts import hours
from pbslife.bank.balances import read_books
from pbslife.bank.managers import appointed_to, managed_by
from pbslife.bank.pace import paces
from pbslife.bank.queries import Summaries, SummaryQuery, SummaryRow
from pbslife.bank.selection import chosen_accounts
from pbslife.bank.states import STATES, state_of


def summaries(
    connection: Connection,
    cluster: str,
    member: str | None,
    query: SummaryQuery,
    zone: tzinfo | None,
    now: int,
) -> Summaries:
    """`member` is None for an admin."""
    keys = _keys(connection, cluster, member, query)
    managed = None if member is None else managed_by(connection, cluster, member)
    rows = [] if keys == [] else list(_rows(connection, cluster, keys, managed, zone, now))
    units = {row["unit"]: row["label"] for row in rows}
    rows = [row for row in rows if query.unit in (None, row["unit"])]
    counts = Counter(row["state"] for row in rows)
    rows = _sorted([row for row in rows if not query.state or row["state"] in query.state], query.sort)
    return Summaries(
        items=rows[query.offset :][: query.limit], states={one: counts[one] for one in STATES}, units=units
    )


def _keys(connection: Connection, cluster: str, member: str | None, query: SummaryQuery) -> list[str] | None:
    keys = chosen_accounts(connection, cluster, member, query.account, query.user)
    if query.appointed:
        own = set() if member is None else appointed_to(connection, cluster, member)
        keys = sorted(own.intersection(keys or ()))
    if not (query.parent or query.search):
        return keys
    parents, text = set(map(accounts.account_key, query.parent)), (query.search or "").casefold()
    return [
        key
        for key, one in accounts.accounts(connection, cluster, keys).items()
        if (not parents or one.parent in parents) and (text in key or text in (one.title or "").casefold())
    ]


def _rows(
    connection: Connection,
    cluster: str,
    keys: list[str] | None,
    managed: Collection[str] | None,
    zone: tzinfo | None,
    now: int,
) -> Iterator[SummaryRow]:
    books = read_books(connection, cluster, now, keys)
    balances, purses = books.balances(now), []
    for key in sorted(books.tree if keys is None else keys):
        if not books.tree[key].deleted:
            own = books.purses(key, now)
            funded = [one for one in own if books.funding[one].deposits or balances[one].committed]
            purses += funded or own[:1]
    pace = paces(connection, cluster, books, purses, zone, now)
    labels = {unit: books.prices.unit(unit, now).label for unit in {purse.unit for purse in purses}}
    for purse in purses:
        account, balance = books.tree[purse.account], balances[purse]
        row = SummaryRow(
            cluster=cluster,
            account=account.name,
            title=account.title,
            parent=account.parent and books.tree[account.parent].name,
            managed=managed is None or account.key in managed,
            unit=purse.unit,
            label=labels[purse.unit],
            state="",
            limit_hours=hours(balance.limit),
            usage_hours=hours(balance.usage),
            used_share=round(balance.usage / balance.limit, 4) if balance.limit > 0 else None,
            committed_hours=hours(balance.committed),
            available_hours=hours(balance.available),
            pace_hours=hours(pace[purse].daily),
            runs_out_at=pace[purse].runs_out_at,
            expires_at=balance.expires_at,
        )
        row["state"] = state_of({**row, "expired": balance.expired, "since": balance.since}, now)
        yield row


def _sorted(rows: Sequence[SummaryRow], order: str) -> list[SummaryRow]:
    """Unknown values come last, and ties stay in order of name."""
    column = order.removeprefix("-")

    def value(row: Mapping[str, Any]) -> Any:
        if column == "state":
            return STATES.index(row["state"]), row["runs_out_at"] is None, row["runs_out_at"]
        return row["account"].lower() if column == "account" else row[column]

    values = [(value(row), row) for row in rows]
    known = sorted((one for one in values if one[0] is not None), key=itemgetter(0), reverse=order != column)
    return [row for _, row in known] + [row for one, row in values if one is None]
