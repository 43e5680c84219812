"""Serves managers and members from a store."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from hashlib import sha256
from itertools import islice
from typing import cast

from sqlalchemy import ColumnElement, Connection, func, or_

from pbslife.bank import accounts, desk, limits
from pbslife.bank.amounts import hours
from pbslife.bank.balances import read_books
from pbslife.bank.cap_rooms import cap_rooms
from pbslife.bank.changes import PARENT, Change
from pbslife.bank.management import CREATED
from pbslife.bank.managers import managed_by, managers
from pbslife.bank.membership import DEFAULT
from pbslife.bank.model import Act
from pbslife.bank.orders import carry_out
from pbslife.bank.queries import AccountQuery
from pbslife.bank.repeats import Sent, once
from pbslife.bank.selection import chosen_accounts, cluster_of_accounts
from pbslife.bank.transfers import TRANSFERRED
from pbslife.disk_sort import DiskSort
from pbslife.errors import PbslifeError
from pbslife.events.model import Json
from pbslife.store.database import Store, select_fields
from pbslife.store.literals import with_literals
from pbslife.store.tables.bank import bank_changes

PRIVATE = "(another account)"
_ACCOUNT_DETAILS = ("parent", "old", "new", "to")
"""The details of a change that hold another account's key."""


class SqlDesk:
    """A `Desk` for the user `caller`, or with None for an admin. Changes are recorded under `author`."""

    def __init__(
        self, store: Store, caller: str | None, author: str, clock: Callable[[], float] = time.time
    ) -> None:
        self._store, self._caller, self._author, self._clock = store, caller, author, clock

    def carry_out(self, order: desk.Order, key: str | None = None) -> desk.Outcome:
        with self._store.write() as connection:
            act = Act(int(self._clock()), self._author)

            def do() -> Json:
                return dict(carry_out(connection, order, self._caller, act))

            if key is None:
                return cast(desk.Outcome, do())
            sent = Sent(self._author, key, sha256(ascii(order).encode()).hexdigest())
            return cast(desk.Outcome, once(connection, sent, act.time, do, is_limited=bool(self._caller)))

    def projects(self, query: AccountQuery) -> list[desk.ProjectRow]:
        with self._store.read() as connection:
            cluster = cluster_of_accounts(connection, query.cluster, query.account, self._caller)
            keys = chosen_accounts(connection, cluster, self._caller, query.account)
            return list(self._projects(connection, cluster, keys))

    def _projects(
        self, connection: Connection, cluster: str, keys: list[str] | None
    ) -> Iterator[desk.ProjectRow]:
        now = int(self._clock())
        books = read_books(connection, cluster, now, keys)
        chosen = {key for key in (books.tree if keys is None else keys) if not books.tree[key].deleted}
        managed = chosen if self._caller is None else managed_by(connection, cluster, self._caller)
        members, appointed = accounts.members(connection, cluster, keys), managers(connection, cluster, keys)
        caps = limits.caps(connection, cluster, keys)
        own = None if self._caller is None else accounts.accounts_of(connection, cluster, self._caller)
        visible = None if own is None else managed.union(own)
        purses = {*caps, *(purse for key in chosen for purse in books.purses(key, now))}
        balances = {purse: books.own_balance(purse, now) for purse in sorted(purses)}
        cap_rows: defaultdict[str, list[desk.CapRow]] = defaultdict(list)
        credit_rows, children = defaultdict(list), defaultdict(list)
        for purse, rooms in cap_rooms(connection, cluster, now, balances).items():
            cap_rows[purse.account] += [
                desk.CapRow(
                    user=user, unit=purse.unit, hours=hours(caps[purse][user]), left_hours=hours(room)
                )
                for user, room in rooms.items()
                if purse.account in managed or user == self._caller
            ]
        for purse, balance in balances.items():
            if balance.credit:
                credit_rows[purse.account].append(
                    desk.CreditRow(unit=purse.unit, hours=hours(balance.credit))
                )
        for _, one in sorted(books.tree.items()):
            if one.parent in managed and not one.deleted:
                children[one.parent].append(one.name)
        for key in sorted(chosen):
            account, roles = books.tree[key], appointed.get(key, {})
            yield desk.ProjectRow(
                cluster=cluster,
                account=account.name,
                title=account.title,
                cost_centre=account.cost_centre,
                parent=account.parent and books.tree[account.parent].name,
                parent_visible=account.parent is not None and (visible is None or account.parent in visible),
                pi=[user for user, is_pi in roles.items() if is_pi],
                deputies=[user for user, is_pi in roles.items() if not is_pi],
                members=members.get(key, []),
                credit=credit_rows[key],
                managed=key in managed,
                caps=cap_rows[key],
                addresses=(account.addresses or "").split() if key in managed else [],
                sub_accounts=children[key],
            )

    def changes(self, query: desk.ChangeQuery) -> Iterator[desk.ChangeRow]:
        with self._store.read() as connection:
            cluster = cluster_of_accounts(connection, query.cluster, query.account, self._caller)
            managed = None if self._caller is None else managed_by(connection, cluster, self._caller)
            keys = self._asked_about(connection, cluster, query.account, managed)
            if managed is None:
                tree = accounts.accounts(connection, cluster, deleted=True)
            else:
                tree = accounts.with_ancestors(connection, cluster, managed)
            names = {key: one.name for key, one in tree.items()}
            chosen = select_fields(bank_changes, Change).where(*_conditions(cluster, keys, query))
            if managed is not None:
                # That a user's default did or did not change would tell whether they have other accounts.
                chosen = chosen.where(bank_changes.c.action != DEFAULT)
            latest_first = chosen.order_by(bank_changes.c.id.desc()).execution_options(yield_per=1000)
            with connection.execute(latest_first) as found:
                rows = (_change_row(Change._make(one), names) for one in found)
                about = (row for row in rows if not query.user or row["details"].get("user") in query.user)
                return iter(DiskSort(islice(about, query.limit), lambda row: (row["id"],)))

    def _asked_about(
        self, connection: Connection, cluster: str, names: Collection[str], managed: set[str] | None
    ) -> Collection[str] | None:
        if managed is None:
            return chosen_accounts(connection, cluster, None, names, deleted=True)
        for name in names:
            if accounts.account_key(name) not in managed:
                raise PbslifeError(f"{self._caller} manages no account {name!r} on {cluster}")
        return set(map(accounts.account_key, names)) or managed


def _conditions(
    cluster: str, keys: Collection[str] | None, query: desk.ChangeQuery
) -> Iterator[ColumnElement[bool]]:
    columns = bank_changes.c
    yield columns.cluster == cluster
    if keys is not None:
        yield with_literals(columns.account.in_(sorted(keys)))
    if query.author:
        yield with_literals(or_(*(_by(author) for author in query.author)))
    if query.since is not None:
        yield columns.time >= query.since
    if query.until is not None:
        yield columns.time < query.until


def _by(author: str) -> ColumnElement[bool]:
    """What a user did with a token has the token's name after theirs."""
    column = bank_changes.c.author
    return or_(column == author, func.substr(column, 1, len(author) + 2) == f"{author} (")


def _change_row(change: Change, names: dict[str, str]) -> desk.ChangeRow:
    """`names` has the accounts that the reader may know of."""
    details = json.loads(change.details)
    if change.action in (PARENT, CREATED, TRANSFERRED):
        details |= {name: names.get(details[name], PRIVATE) for name in _ACCOUNT_DETAILS if details.get(name)}
    return desk.ChangeRow(
        id=change.id,
        time=change.time,
        cluster=change.cluster,
        account=change.account and names[change.account],
        action=change.action,
        details=details,
        author=change.author,
        reason=change.reason,
    )
