"""Answers the bank's queries from a store."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

from sqlalchemy import ColumnElement, Connection, func, or_, select

from pbslife.bank import accounts, clusters, ledger
from pbslife.bank.accounts import account_key
from pbslife.bank.amounts import hours
from pbslife.bank.balances import Books, read_books
from pbslife.bank.commitments import commitments, merged
from pbslife.bank.model import Account, Balance, Commitment, Entry
from pbslife.bank.queries import (
    AccountQuery,
    AccountRow,
    BalanceRow,
    ClusterRow,
    CommitmentQuery,
    CommitmentRow,
    DepositRow,
    LedgerQuery,
    MemberQuery,
    StatementQuery,
    Tariff,
    TransactionRow,
    UserRow,
)
from pbslife.bank.selection import cluster_of_accounts, known_clusters
from pbslife.errors import PbslifeError
from pbslife.store.clusters import all_clusters
from pbslife.store.database import Store
from pbslife.store.literals import with_literals
from pbslife.store.stream import id_matches
from pbslife.store.tables.bank import bank_entries
from pbslife.store.tables.history import jobs, reservations


class SqlBank:
    """A `Bank`. Given a `member`, it shows that user's accounts alone, and of others' jobs only the sums."""

    def __init__(
        self, store: Store, member: str | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        self._store, self._member, self._clock = store, member, clock

    def caller(self) -> str | None:
        return self._member

    def clusters(self) -> list[ClusterRow]:
        with self._store.read() as connection:
            zones = {status.name: status.timezone for status in all_clusters(connection)}
            return [
                ClusterRow(
                    cluster=one.name,
                    mode=one.mode,
                    account_from=one.account_field,
                    timezone=zones.get(one.name),
                )
                for one in known_clusters(connection)
            ]

    def accounts(self, query: MemberQuery) -> list[AccountRow]:
        rows = []
        with self._store.read() as connection:
            for cluster in self._each_cluster(connection, query):
                keys = self._keys(connection, cluster, query.account, query.user)
                tree = _tree(connection, cluster, keys)
                members = accounts.members(connection, cluster, keys)
                rows += [
                    AccountRow(
                        cluster=cluster,
                        account=one.name,
                        parent=one.parent and tree[one.parent].name,
                        members=members.get(one.key, []),
                    )
                    for one in _listed(tree, keys)
                ]
        return rows

    def users(self, query: MemberQuery) -> list[UserRow]:
        rows = []
        with self._store.read() as connection:
            for cluster in self._each_cluster(connection, query):
                keys = self._keys(connection, cluster, query.account, query.user)
                members = accounts.members(connection, cluster, keys).values()
                # Another user's default, or other accounts, may be ones that a member must not see.
                users = {user for own in members for user in own if self._member in (None, user)}
                users &= set(query.user or users)
                rows += _user_rows(connection, cluster, users)
        return rows

    def statement(self, query: StatementQuery) -> list[BalanceRow]:
        now = int(self._clock())
        with self._store.read() as connection:
            cluster = self._cluster(connection, query)
            keys = self._keys(connection, cluster, query.account, query.user)
            books = read_books(connection, cluster, keys)
            members = accounts.members(connection, cluster, keys)
            found = books.balances(now)
            if query.since is None:
                used = _present_usage(connection, cluster, keys, found)
            else:
                used = ledger.usage_since(connection, cluster, books.tree, keys, query.since)
                found = {
                    key: one._replace(usage=used[key].total(), since=query.since)
                    for key, one in found.items()
                }
        return [
            _balance_row(books, found[one.key], dict.fromkeys(members.get(one.key, ()), 0) | used[one.key])
            for one in _listed(books.tree, keys)
        ]

    def deposits(self, query: MemberQuery) -> list[DepositRow]:
        now = int(self._clock())
        with self._store.read() as connection:
            cluster = self._cluster(connection, query)
            keys = self._keys(connection, cluster, query.account, query.user)
            books = read_books(connection, cluster, keys)
        rows = []
        for account in _listed(books.tree, keys):
            left = books.left_of_deposits(account.key, now)
            rows += [
                DepositRow(
                    id=entry.id,
                    account=account.name,
                    hours=hours(entry.amount),
                    left_hours=hours(left[entry.id]) if entry.id in left else None,
                    start=entry.time if entry.start is None else entry.start,
                    end=entry.end,
                    every=entry.every,
                    author=entry.author,
                    reason=entry.reason,
                )
                for entry in books.funding[account.key].unended(now)
            ]
        return rows

    def transactions(self, query: LedgerQuery) -> Iterator[TransactionRow]:
        if query.limit is not None and query.limit < 1:
            raise PbslifeError("the limit must be at least 1")
        with self._store.read() as connection:
            cluster = self._cluster(connection, query)
            # A deleted account keeps its entries.
            keys = self._keys(connection, cluster, query.account, deleted=True)
        return self._transactions(cluster, keys, query)

    def commitments(self, query: CommitmentQuery) -> list[CommitmentRow]:
        with self._store.read() as connection:
            cluster = self._cluster(connection, query)
            keys = self._keys(connection, cluster, query.account)
            tree = accounts.accounts(connection, cluster, keys)
            if keys is not None and self._member is None:
                tree |= accounts.descendants(connection, cluster, keys)
            found = commitments(connection, cluster, None if keys is None else tree)
            named = _subjects(connection, cluster, query.job)
        # Another user's job has lost its id before the filter sees it, which so cannot find it.
        found = [
            one
            for one in map(self._as_shown, found)
            if one.account in tree
            and (not query.user or one.user in query.user)
            and (not query.job or one.subject in named)
        ]
        rows = [
            CommitmentRow(
                cluster=cluster,
                account=tree[one.account].name,
                job=one.subject or None,
                user=one.user,
                state=one.state,
                count=one.number,
                hours=None if one.amount is None else hours(one.amount),
            )
            for one in merged(found)
        ]
        return sorted(
            rows, key=lambda row: (account_key(row["account"]), -(row["hours"] or 0), row["job"] or "")
        )

    def tariff(self, query: AccountQuery) -> Tariff:
        with self._store.read() as connection:
            cluster = self._cluster(connection, query)
            return Tariff(
                cluster=cluster,
                account_field=clusters.settings(connection, cluster).account_field,
                rates=clusters.rates(connection, cluster),
                facts=clusters.listed_settings(connection, cluster),
            )

    def _cluster(self, connection: Connection, query: AccountQuery) -> str:
        return cluster_of_accounts(connection, query.cluster, query.account, self._member)

    def _as_shown(self, commitment: Commitment) -> Commitment:
        if self._member in (None, commitment.user):
            return commitment
        return commitment._replace(subject="", state="-", amount=commitment.amount or 0)

    def _each_cluster(self, connection: Connection, query: AccountQuery) -> list[str]:
        if query.cluster is None and not query.account:
            return [one.name for one in clusters.all_settings(connection)]
        return [self._cluster(connection, query)]

    def _keys(
        self,
        connection: Connection,
        cluster: str,
        names: Collection[str],
        users: Collection[str] = (),
        *,
        deleted: bool = False,
    ) -> list[str] | None:
        """The accounts that have one of the names and one of the users, and may be shown. None is all."""
        keys = None if self._member is None else accounts.accounts_of(connection, cluster, self._member)
        if names:
            named = list(dict.fromkeys(map(account_key, names)))
            known = accounts.accounts(connection, cluster, named, deleted=deleted) if keys is None else keys
            for name in names:
                if account_key(name) in known:
                    continue
                if self._member is None:
                    raise accounts.unknown_account(cluster, name)
                raise PbslifeError(f"{self._member} is a member of no account {name!r} on {cluster}")
            keys = named
        if not users or set(users) == {self._member}:
            return keys
        theirs = {key for own in accounts.memberships(connection, cluster, users).values() for key in own}
        return sorted(theirs if keys is None else theirs.intersection(keys))

    def _transactions(
        self, cluster: str, keys: list[str] | None, query: LedgerQuery
    ) -> Iterator[TransactionRow]:
        chosen = select(bank_entries).where(*self._conditions(cluster, keys, query))
        if query.limit is not None:
            chosen = select(chosen.order_by(bank_entries.c.id.desc()).limit(query.limit).subquery())
        with self._store.read() as connection:
            names = accounts.accounts(connection, cluster, keys, deleted=True)
            rows = connection.execute(
                chosen.order_by(chosen.selected_columns.id).execution_options(yield_per=1000)
            )
            for entry in map(Entry._make, rows):
                yield TransactionRow(
                    id=entry.id,
                    time=entry.time,
                    cluster=cluster,
                    account=names[entry.account].name,
                    kind=entry.kind,
                    hours=hours(entry.amount),
                    user=entry.user,
                    job=entry.subject,
                    start=entry.start,
                    end=entry.end,
                    every=entry.every,
                    author=entry.author,
                    reason=entry.reason,
                )

    def _conditions(
        self, cluster: str, keys: list[str] | None, query: LedgerQuery
    ) -> Iterator[ColumnElement[bool]]:
        columns = bank_entries.c
        yield columns.cluster == cluster
        if keys is not None:
            yield with_literals(columns.account.in_(keys))
        if query.user:
            yield columns.user.in_(query.user)
        if query.job:
            yield _any_id(columns.subject, query.job)
        if self._member is not None:
            yield or_(columns.subject.is_(None), columns.user == self._member)
        if query.since is not None:
            yield columns.time >= query.since
        if query.until is not None:
            yield columns.time < query.until


def _any_id(column: ColumnElement[str], ids: Collection[str]) -> ColumnElement[bool]:
    return with_literals(or_(*(id_matches(column, typed) for typed in ids)))


def _subjects(connection: Connection, cluster: str, ids: Collection[str]) -> set[str]:
    """The whole ids under which these commit. A subjob commits as part of its array."""
    if not ids:
        return set()
    subjects = {jobs: func.coalesce(jobs.c.array_id, jobs.c.id), reservations: reservations.c.id}
    return {
        found
        for table, subject in subjects.items()
        for found in connection.scalars(
            select(subject).where(table.c.cluster == cluster, _any_id(table.c.id, ids))
        )
    }


def _tree(connection: Connection, cluster: str, keys: list[str] | None) -> dict[str, Account]:
    if keys is None:
        return accounts.accounts(connection, cluster, deleted=True)
    return accounts.with_ancestors(connection, cluster, keys)


def _listed(tree: Mapping[str, Account], keys: list[str] | None) -> list[Account]:
    return [tree[key] for key in sorted(tree if keys is None else keys) if not tree[key].deleted]


def _user_rows(connection: Connection, cluster: str, users: Collection[str]) -> list[UserRow]:
    own = accounts.memberships(connection, cluster, users)
    names = accounts.accounts(connection, cluster, {key for keys in own.values() for key in keys})
    return [
        UserRow(
            cluster=cluster,
            user=user,
            default_account=names[default].name,
            accounts=[names[key].name for key in own[user]],
        )
        for user, default in sorted(accounts.default_accounts(connection, cluster, users).items())
    ]


def _present_usage(
    connection: Connection, cluster: str, keys: list[str] | None, found: dict[str, Balance]
) -> defaultdict[str, Counter[str]]:
    used: defaultdict[str, Counter[str]] = defaultdict(Counter)
    since = min((balance.since for balance in found.values() if balance.since is not None), default=0)
    for (key, period, user), amount in ledger.stored_totals(connection, cluster, keys, since).items():
        if amount and period >= (found[key].since or 0):
            used[key][user] += amount
    return used


def _balance_row(books: Books, balance: Balance, used: dict[str, int]) -> BalanceRow:
    account = books.tree[balance.account]
    return BalanceRow(
        cluster=account.cluster,
        account=account.name,
        parent=account.parent and books.tree[account.parent].name,
        limit_hours=hours(balance.limit),
        usage_hours=hours(balance.usage),
        committed_hours=hours(balance.committed),
        committed_later_hours=hours(balance.committed_later),
        available_hours=hours(balance.available),
        capped_by=balance.capped_by and books.tree[balance.capped_by].name,
        since=balance.since,
        earlier_usage_hours=hours(books.lifetime_usage(account.key) - balance.usage),
        expired=balance.expired,
        expires_at=balance.expires_at,
        expiring_hours=hours(balance.expiring),
        users={user: hours(used[user]) for user in sorted(used) if user != ledger.DESCENDANTS},
    )
