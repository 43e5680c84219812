"""Answers the bank's queries from a store."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import tzinfo

from sqlalchemy import ColumnElement, Connection, func, or_, select

from pbslife.bank import accounts, clusters, ledger, limits, queries, query_rows
from pbslife.bank.accounts import account_key
from pbslife.bank.amounts import hours
from pbslife.bank.balances import read_books
from pbslife.bank.cap_rooms import cap_rooms
from pbslife.bank.commitments import merged, not_of_jobs, unmerged
from pbslife.bank.daily import daily_balances
from pbslife.bank.managers import managed_by
from pbslife.bank.model import Account, Balance, Commitment, Entry, Purse
from pbslife.bank.pace import paces
from pbslife.bank.policies import listed_policies
from pbslife.bank.rates import rates
from pbslife.bank.selection import chosen_accounts, cluster_of_accounts, known_clusters
from pbslife.bank.statements.rows import period_statements
from pbslife.bank.summaries import summaries
from pbslife.disk_sort import DiskSort, Key
from pbslife.errors import PbslifeError
from pbslife.history.queries.periods import zone_or_local
from pbslife.store.clusters import all_clusters, cluster_status
from pbslife.store.database import Store, select_fields
from pbslife.store.literals import with_literals
from pbslife.store.stream import id_matches
from pbslife.store.tables.bank import bank_entries
from pbslife.store.tables.enforcement import gate_requests
from pbslife.store.tables.history import jobs, reservations


class SqlBank:
    """A `Bank`. Given a `member`, it shows only that user's accounts.

    Of others' jobs it then shows only sums, unless the member manages their account.
    """

    def __init__(
        self,
        store: Store,
        member: str | None = None,
        clock: Callable[[], float] = time.time,
        timezone: str | None = None,
    ) -> None:
        """`timezone` is the site's setting. Without one, days and months are those of each cluster."""
        self._store, self._member, self._clock, self._timezone = store, member, clock, timezone

    def caller(self) -> str | None:
        return self._member

    def clusters(self) -> list[queries.ClusterRow]:
        with self._store.read() as connection:
            zones = {status.name: status.timezone for status in all_clusters(connection)}
            return [query_rows.cluster_row(one, zones.get(one.name)) for one in known_clusters(connection)]

    def accounts(self, query: queries.MemberQuery) -> list[queries.AccountRow]:
        rows = []
        with self._store.read() as connection:
            for cluster in self._each_cluster(connection, query):
                keys = chosen_accounts(connection, cluster, self._member, query.account, query.user)
                tree = _tree(connection, cluster, keys)
                members = accounts.members(connection, cluster, keys)
                rows += [query_rows.account_row(one, tree, members) for one in _listed(tree, keys)]
        return rows

    def users(self, query: queries.MemberQuery) -> list[queries.UserRow]:
        rows = []
        with self._store.read() as connection:
            for cluster in self._each_cluster(connection, query):
                keys = chosen_accounts(connection, cluster, self._member, query.account, query.user)
                members = accounts.members(connection, cluster, keys).values()
                # A member sees only their own row, since another user's could name accounts that are private.
                users = {user for own in members for user in own if self._member in (None, user)}
                users &= set(query.user or users)
                rows += query_rows.user_rows(connection, cluster, users)
        return rows

    def statement(self, query: queries.StatementQuery) -> list[queries.BalanceRow]:
        now = int(self._clock())
        with self._store.read() as connection:
            cluster = self._cluster(connection, query)
            # A caller's own accounts include those that they only manage.
            users = () if query.user == (self._member,) else query.user
            keys = chosen_accounts(connection, cluster, self._member, query.account, users)
            books = read_books(connection, cluster, now, keys)
            members = accounts.members(connection, cluster, keys)
            found = books.balances(now)
            shown = [purse for one in _listed(books.tree, keys) for purse in books.purses(one.key, now)]
            pace = paces(connection, cluster, books, shown, self._zone(connection, cluster), now)
            caps = self._caps(connection, cluster, now, {purse: found[purse] for purse in shown})
            if query.since is None:
                used = _present_usage(connection, cluster, keys, found)
            else:
                used = ledger.usage_since(connection, cluster, books.tree, keys, query.since)
                found = {
                    purse: one._replace(usage=used[purse].total(), since=query.since)
                    for purse, one in found.items()
                }
        return [
            query_rows.balance_row(
                books,
                found[purse],
                now,
                members=members.get(purse.account, []),
                used=used[purse],
                pace=pace[purse],
                caps=caps.get(purse, []),
            )
            for purse in shown
        ]

    def summaries(self, query: queries.SummaryQuery) -> queries.Summaries:
        with self._store.read() as connection:
            cluster = self._cluster(connection, query)
            zone, now = self._zone(connection, cluster), int(self._clock())
            return summaries(connection, cluster, self._member, query, zone, now)

    def daily_balances(self, query: queries.DailyQuery) -> list[queries.DayRow]:
        with self._store.read() as connection:
            cluster = cluster_of_accounts(connection, query.cluster, [query.account], self._member)
            chosen_accounts(connection, cluster, self._member, [query.account])  # It refuses a foreign one.
            zone, now = self._zone(connection, cluster), int(self._clock())
            return daily_balances(connection, cluster, account_key(query.account), query, zone, now)

    def period_statements(self, query: queries.PeriodQuery) -> list[queries.PeriodRow]:
        with self._store.read() as connection:
            cluster = self._cluster(connection, query)
            keys = chosen_accounts(connection, cluster, self._member, query.account, query.user, deleted=True)
            visible = chosen_accounts(connection, cluster, self._member, (), deleted=True)
            zone, now = self._zone(connection, cluster), int(self._clock())
            return period_statements(
                connection, cluster, keys, query.period, zone, now, visible=visible and set(visible)
            )

    def deposits(self, query: queries.MemberQuery) -> list[queries.DepositRow]:
        now = int(self._clock())
        with self._store.read() as connection:
            cluster = self._cluster(connection, query)
            keys = chosen_accounts(connection, cluster, self._member, query.account, query.user)
            books = read_books(connection, cluster, now, keys)
        ended = isinstance(query, queries.DepositQuery) and query.ended
        listed = _listed(books.tree, keys)
        return [row for one in listed for row in query_rows.deposit_rows(books, one, now, ended)]

    def transactions(self, query: queries.LedgerQuery) -> Iterator[queries.TransactionRow]:
        if query.limit is not None and query.limit < 1:
            raise PbslifeError("the limit must be at least 1")
        with self._store.read() as connection:
            cluster = self._cluster(connection, query)
            # A deleted account keeps its entries.
            keys = chosen_accounts(connection, cluster, self._member, query.account, deleted=True)
            conditions = list(self._conditions(cluster, keys, self._managed(connection, cluster), query))
        return self._transactions(cluster, keys, conditions, query.limit)

    def commitments(self, query: queries.CommitmentQuery) -> Iterator[queries.CommitmentRow]:
        with self._store.read() as connection:
            cluster = self._cluster(connection, query)
            keys = chosen_accounts(connection, cluster, self._member, query.account)
            tree = accounts.accounts(connection, cluster, keys)
            managed = self._managed(connection, cluster)
            if keys is not None:
                seen_whole = keys if self._member is None else managed.intersection(keys)
                tree |= accounts.descendants(connection, cluster, seen_whole)
            named = _subjects(connection, cluster, query.job)
            payers = _payers(connection, cluster, named) if query.job else None
            wanted = (None if keys is None else tree.keys()) if payers is None else payers & tree.keys()
            found: Iterable[Commitment]
            if named and all(subject.startswith(("R", "S", "M")) for subject in named):
                found = not_of_jobs(connection, cluster, wanted)  # They are all reservations.
            else:
                found = unmerged(connection, cluster, int(self._clock()), wanted)
            # Other users' job ids are hidden before filtering, so that the filter cannot find them.
            found = (
                one
                for one in (one if one.account in managed else self._as_shown(one) for one in found)
                if one.account in tree
                and (not query.user or one.user in query.user)
                and (not query.job or one.subject in named)
            )
            rows = (query_rows.commitment_row(one, tree[one.account]) for one in merged(found))
            return iter(DiskSort(rows, _largest_first))

    def tariff(self, query: queries.AccountQuery) -> queries.Tariff:
        with self._store.read() as connection:
            cluster = self._cluster(connection, query)
            return queries.Tariff(
                cluster=cluster,
                account_field=clusters.settings(connection, cluster).account_field,
                rates=rates(connection, cluster),
                policies=listed_policies(connection, cluster),
                facts=clusters.listed_settings(connection, cluster),
            )

    def _cluster(self, connection: Connection, query: queries.AccountQuery) -> str:
        return cluster_of_accounts(connection, query.cluster, query.account, self._member)

    def _zone(self, connection: Connection, cluster: str) -> tzinfo | None:
        return zone_or_local(self._timezone or cluster_status(connection, cluster).timezone)

    def _managed(self, connection: Connection, cluster: str) -> set[str]:
        return set() if self._member is None else managed_by(connection, cluster, self._member)

    def _caps(
        self, connection: Connection, cluster: str, now: int, found: Mapping[Purse, Balance]
    ) -> dict[Purse, list[queries.CapRow]]:
        rooms = cap_rooms(connection, cluster, now, found)
        if not rooms:
            return {}
        caps = limits.caps(connection, cluster, {purse.account for purse in rooms})
        managed = self._managed(connection, cluster)
        return {
            purse: [
                queries.CapRow(user=user, hours=hours(caps[purse][user]), left_hours=hours(room))
                for user, room in own.items()
                if self._member in (None, user) or purse.account in managed
            ]
            for purse, own in rooms.items()
        }

    def _as_shown(self, commitment: Commitment) -> Commitment:
        if self._member in (None, commitment.user):
            return commitment
        return commitment._replace(subject="", state="-", amount=commitment.amount or 0)

    def _each_cluster(self, connection: Connection, query: queries.AccountQuery) -> list[str]:
        if query.cluster is None and not query.account:
            return [one.name for one in clusters.all_settings(connection)]
        return [self._cluster(connection, query)]

    def _transactions(
        self, cluster: str, keys: list[str] | None, conditions: list[ColumnElement[bool]], limit: int | None
    ) -> Iterator[queries.TransactionRow]:
        if limit is not None:
            latest = select(bank_entries.c.id).where(*conditions).order_by(bank_entries.c.id.desc())
            conditions = [bank_entries.c.id.in_(latest.limit(limit).correlate(None))]
        chosen = select_fields(bank_entries, Entry).where(*conditions)
        with self._store.read() as connection:
            names = accounts.accounts(connection, cluster, keys, deleted=True)
            rows = connection.execute(
                chosen.order_by(chosen.selected_columns.id).execution_options(yield_per=1000)
            )
            for entry in map(Entry._make, rows):
                yield query_rows.transaction_row(entry, names[entry.account])

    def _conditions(
        self, cluster: str, keys: list[str] | None, managed: set[str], query: queries.LedgerQuery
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
            is_managed = with_literals(columns.account.in_(sorted(managed)))
            yield or_(columns.subject.is_(None), columns.user == self._member, is_managed)
        if query.since is not None:
            yield columns.dated >= query.since
        if query.until is not None:
            yield columns.dated < query.until
        if query.before is not None:
            yield columns.id < query.before


def _largest_first(row: queries.CommitmentRow) -> Key:
    return account_key(row["account"]), -(row["hours"] or 0), row["job"] or ""


def _any_id(column: ColumnElement[str], ids: Collection[str]) -> ColumnElement[bool]:
    return with_literals(or_(*(id_matches(column, typed) for typed in ids)))


def _subjects(connection: Connection, cluster: str, ids: Collection[str]) -> set[str]:
    """The full ids under which these jobs and reservations commit hours. A subjob's is its array's."""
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


def _payers(connection: Connection, cluster: str, subjects: Collection[str]) -> set[str] | None:
    """The keys of the accounts in which these jobs can commit hours. For a reservation it is not known."""
    if not all(subject[:1].isdigit() for subject in subjects):
        return None
    account = func.lower(jobs.c[clusters.settings(connection, cluster).account_field])
    # For an array, this is the range of its subjobs' ids.
    bounds = ((one.replace("[]", "[0"), one.replace("[]", "[:")) for one in subjects)
    ranges = ((jobs.c.id >= first) & (jobs.c.id <= last) for first, last in bounds)
    recorded = select(account).where(jobs.c.cluster == cluster, or_(jobs.c.id.in_(subjects), *ranges))
    requested = select(gate_requests.c.account).filter_by(cluster=cluster)
    return set(connection.scalars(recorded.union(requested.where(gate_requests.c.subject.in_(subjects)))))


def _tree(connection: Connection, cluster: str, keys: list[str] | None) -> dict[str, Account]:
    if keys is None:
        return accounts.accounts(connection, cluster, deleted=True)
    return accounts.with_ancestors(connection, cluster, keys)


def _listed(tree: Mapping[str, Account], keys: list[str] | None) -> list[Account]:
    return [tree[key] for key in sorted(tree if keys is None else keys) if not tree[key].deleted]


def _present_usage(
    connection: Connection, cluster: str, keys: list[str] | None, found: dict[Purse, Balance]
) -> defaultdict[Purse, Counter[str]]:
    used: defaultdict[Purse, Counter[str]] = defaultdict(Counter)
    since = min((balance.since for balance in found.values() if balance.since is not None), default=0)
    for (purse, period, user), amount in ledger.stored_totals(connection, cluster, keys, since).items():
        if amount and period >= (found[purse].since or 0):
            used[purse][user] += amount
    return used
