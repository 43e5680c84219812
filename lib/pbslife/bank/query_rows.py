"""Turns the bank's accounts, balances and entries into the rows that `bank.queries` describes."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from operator import attrgetter

from sqlalchemy import Connection

from pbslife.bank import accounts, ledger, queries
from pbslife.bank.amounts import hours
from pbslife.bank.balances import Books
from pbslife.bank.model import Account, Balance, Commitment, Entry, Settings
from pbslife.bank.pace import Pace


def cluster_row(one: Settings, timezone: str | None) -> queries.ClusterRow:
    return {"cluster": one.name, "mode": one.mode, "account_from": one.account_field, "timezone": timezone}


def account_row(
    one: Account, tree: Mapping[str, Account], members: Mapping[str, list[str]]
) -> queries.AccountRow:
    parent = one.parent and tree[one.parent].name
    return {
        "cluster": one.cluster,
        "account": one.name,
        "parent": parent,
        "members": members.get(one.key, []),
    }


def user_rows(connection: Connection, cluster: str, users: Collection[str]) -> list[queries.UserRow]:
    own = accounts.memberships(connection, cluster, users)
    names = accounts.accounts(connection, cluster, {key for keys in own.values() for key in keys})
    return [
        queries.UserRow(
            cluster=cluster,
            user=user,
            default_account=names[default].name,
            accounts=[names[key].name for key in own[user]],
        )
        for user, default in sorted(accounts.default_accounts(connection, cluster, users).items())
    ]


def balance_row(
    books: Books,
    balance: Balance,
    now: int,
    *,
    members: list[str],
    used: Counter[str],
    pace: Pace,
    caps: list[queries.CapRow],
) -> queries.BalanceRow:
    account, unit = books.tree[balance.account], books.prices.unit(balance.unit, now)
    to_come = (one for one in books.funding[balance.purse].unended(now) if (one.start or 0) > now)
    return queries.BalanceRow(
        cluster=account.cluster,
        account=account.name,
        unit=balance.unit,
        label=unit.label,
        short_label=unit.short or unit.label,
        parent=account.parent and books.tree[account.parent].name,
        limit_hours=hours(balance.limit),
        usage_hours=hours(balance.usage),
        committed_hours=hours(balance.committed),
        committed_later_hours=hours(balance.committed_later),
        available_hours=hours(balance.available),
        credit_hours=hours(balance.credit),
        spendable_hours=hours(balance.spendable),
        capped_by=balance.capped_by and books.tree[balance.capped_by].name,
        since=balance.since,
        earlier_usage_hours=hours(books.lifetime_usage(balance.purse) - balance.usage),
        expired=balance.expired,
        expires_at=balance.expires_at,
        expiring_hours=hours(balance.expiring),
        users={user: hours(used[user]) for user in sorted({*members, *used}) if user != ledger.DESCENDANTS},
        pace_hours=hours(pace.daily),
        runs_out_at=pace.runs_out_at,
        expires_first=pace.expires_first,
        future_deposits=[
            queries.FutureDepositRow(
                hours=hours(one.amount), award=one.award, start=one.start or 0, end=one.end, every=one.every
            )
            for one in sorted(to_come, key=attrgetter("start"))
        ],
        caps=caps,
    )


def deposit_rows(books: Books, account: Account, now: int, ended: bool) -> Iterator[queries.DepositRow]:
    purses = books.purses(account.key, now)
    left = {
        number: amount for purse in purses for number, amount in books.left_of_deposits(purse, now).items()
    }
    fundings = [books.funding[purse] for purse in purses]
    unended = {one.id for funding in fundings for one in funding.unended(now)}
    for entry in (one for funding in fundings for one in funding.deposits.values()):
        if entry.id not in unended:
            if not ended:
                continue
            left[entry.id] = 0
        yield queries.DepositRow(
            id=entry.id,
            account=account.name,
            hours=hours(entry.amount),
            unit=entry.unit,
            award=entry.award,
            left_hours=hours(left[entry.id]) if entry.id in left else None,
            start=entry.time if entry.start is None else entry.start,
            end=entry.end,
            every=entry.every,
            author=entry.author,
            reason=entry.reason,
        )


def transaction_row(entry: Entry, account: Account) -> queries.TransactionRow:
    return queries.TransactionRow(
        id=entry.id,
        time=entry.time,
        dated=entry.dated,
        cluster=account.cluster,
        account=account.name,
        kind=entry.kind,
        hours=hours(entry.amount),
        unit=entry.unit,
        award=entry.award,
        user=entry.user,
        job=entry.subject,
        start=entry.start,
        end=entry.end,
        every=entry.every,
        author=entry.author,
        reason=entry.reason,
    )


def commitment_row(one: Commitment, account: Account) -> queries.CommitmentRow:
    return queries.CommitmentRow(
        cluster=account.cluster,
        account=account.name,
        job=one.subject or None,
        user=one.user,
        state=one.state,
        count=one.number,
        hours=None if one.amount is None else hours(one.amount),
        unit=one.unit,
    )
