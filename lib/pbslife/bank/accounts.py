"""Reads accounts, their tree and their members."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, Result, Select, bindparam, select

from pbslife.bank.clusters import next_revision
from pbslife.bank.model import Account
from pbslife.errors import PbslifeError
from pbslife.store.database import batches, select_fields
from pbslife.store.tables.bank import bank_accounts, bank_members

_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


class PreparedQuery:
    """A query for one cluster's rows: all of them, or those with given values in one column.

    It is built once, since SQLAlchemy takes longer to build a query than the database does to answer it.
    """

    def __init__(self, query: Select[Any], cluster: ColumnElement[str], column: ColumnElement[str]) -> None:
        self._all = query.where(cluster == bindparam("cluster"))
        self._some = self._all.where(column.in_(bindparam("keys", expanding=True)))
        is_streamed = "yield_per" in query.get_execution_options()
        self._fetch: Callable[[Result[Any]], Iterable[Any]] = iter if is_streamed else Result.all

    def rows(
        self, connection: Connection, cluster: str, keys: Iterable[str] | None, **values: object
    ) -> Iterator[Any]:
        if keys is None:
            yield from self._fetch(connection.execute(self._all, {"cluster": cluster, **values}))
        for batch in batches(keys or ()):
            given = {"cluster": cluster, "keys": batch, **values}
            yield from self._fetch(connection.execute(self._some, given))


_ACCOUNTS = select_fields(bank_accounts, Account)
_BY_KEY = PreparedQuery(_ACCOUNTS, bank_accounts.c.cluster, bank_accounts.c.key)
_BY_PARENT = PreparedQuery(_ACCOUNTS, bank_accounts.c.cluster, bank_accounts.c.parent)
_MEMBERSHIPS = select(bank_members.c.account, bank_members.c.user, bank_members.c.is_default)
_BY_ACCOUNT = PreparedQuery(_MEMBERSHIPS, bank_members.c.cluster, bank_members.c.account)
_BY_USER = PreparedQuery(_MEMBERSHIPS, bank_members.c.cluster, bank_members.c.user)


def account_key(name: str) -> str:
    """Lower only ASCII letters, as both databases do, so that no other letter can pass for one of them."""
    return name.lower() if name.isascii() else name.translate(_LOWER)


def accounts(
    connection: Connection, cluster: str, keys: Iterable[str] | None = None, *, deleted: bool = False
) -> dict[str, Account]:
    """The accounts with these keys, or all if `keys` is None. Deleted ones are included only on request."""
    found = map(Account._make, _BY_KEY.rows(connection, cluster, keys))
    return {account.key: account for account in found if deleted or not account.deleted}


def unknown_account(cluster: str, name: str) -> PbslifeError:
    return PbslifeError(f"{cluster} has no account {name!r}; `sbank project list` shows those it has")


def account_named(connection: Connection, cluster: str, name: str) -> Account:
    for account in accounts(connection, cluster, [account_key(name)]).values():
        return account
    raise unknown_account(cluster, name)


def with_ancestors(connection: Connection, cluster: str, keys: Iterable[str]) -> dict[str, Account]:
    found: dict[str, Account] = {}
    wanted = set(keys)
    while wanted:
        level = accounts(connection, cluster, wanted, deleted=True)
        found |= level
        wanted = {account.parent for account in level.values() if account.parent} - found.keys()
    return found


def descendants(connection: Connection, cluster: str, keys: Collection[str]) -> dict[str, Account]:
    found: dict[str, Account] = {}
    while keys:
        level = map(Account._make, _BY_PARENT.rows(connection, cluster, keys))
        new = {account.key: account for account in level if account.key not in found}
        found |= new
        keys = new.keys()
    return found


def lineage(tree: Mapping[str, Account], key: str | None) -> Iterator[str]:
    """The keys of an account, its parent, and so on to the top of the tree."""
    while key is not None:
        yield key
        key = tree[key].parent


def members(connection: Connection, cluster: str, keys: Iterable[str] | None = None) -> dict[str, list[str]]:
    """The sorted members of each account that has any."""
    found: dict[str, list[str]] = {}
    for account, user, _ in sorted(map(tuple, _BY_ACCOUNT.rows(connection, cluster, keys))):
        found.setdefault(account, []).append(user)
    return found


def memberships(connection: Connection, cluster: str, users: Iterable[str]) -> dict[str, list[str]]:
    """The sorted keys of each user's accounts. A user with no account is left out."""
    found: dict[str, list[str]] = {}
    for key, user, _ in sorted(map(tuple, _BY_USER.rows(connection, cluster, users))):
        found.setdefault(user, []).append(key)
    return found


def accounts_of(connection: Connection, cluster: str, user: str) -> list[str]:
    return memberships(connection, cluster, [user]).get(user, [])


def default_accounts(
    connection: Connection, cluster: str, users: Iterable[str] | None = None
) -> dict[str, str]:
    """The key of each user's default account. Whoever is a member of any account has one."""
    return {user: key for key, user, is_default in _BY_USER.rows(connection, cluster, users) if is_default}


def changed_since(connection: Connection, cluster: str, revision: int) -> set[str]:
    """The accounts whose entries, members or parent changed after that revision, deleted ones included."""
    changed = bank_accounts.c.cluster == cluster, bank_accounts.c.revision > revision
    return set(connection.scalars(select(bank_accounts.c.key).where(*changed)))


def mark_changed(connection: Connection, cluster: str, keys: Iterable[str]) -> None:
    update = bank_accounts.update().values(revision=next_revision(connection, cluster))
    for batch in batches(keys):
        connection.execute(update.where(bank_accounts.c.cluster == cluster, bank_accounts.c.key.in_(batch)))
