"""Creates, changes and deletes clusters, accounts and members. Deleting never removes a ledger entry."""

import re

from sqlalchemy import Connection

from pbslife.bank import accounts, clusters, ledger
from pbslife.bank.commitments import committed
from pbslife.bank.funds import expire_account
from pbslife.bank.model import CHARGE_ONLY, OFF, Account, Act, Settings
from pbslife.bank.settlement import settle_history
from pbslife.errors import PbslifeError
from pbslife.store.database import save_row
from pbslife.store.tables.bank import bank_accounts, bank_members

_NAME = re.compile(r"\w[\w.+@:/=$-]{0,99}", re.ASCII)


def checked_name(kind: str, name: str) -> str:
    if not _NAME.fullmatch(name):
        raise PbslifeError(
            f"{name[:110]!r} cannot name {kind}; use up to 100 ASCII letters, digits and _.+@:/=$-,"
            " starting with a letter or digit"
        )
    return name


def set_up_cluster(
    connection: Connection, name: str, act: Act, *, mode: str | None = None, account_field: str | None = None
) -> Settings:
    """Create a cluster's bank or change its settings. A new bank charges, but refuses nothing."""
    old = clusters.settings(connection, checked_name("a cluster", name))
    usual = CHARGE_ONLY if old.deleted or not old.revision else old.mode
    new = old._replace(mode=mode or usual, account_field=account_field or old.account_field, deleted=False)
    if new != old:
        clusters.save_settings(connection, new)
        if old.mode == OFF or old.account_field != new.account_field:
            settle_history(connection, name, act.time)
    return clusters.settings(connection, name)


def delete_cluster(connection: Connection, name: str) -> None:
    """Turn its bank off and hide it. Creating it again brings back its accounts."""
    clusters.save_settings(connection, clusters.settings(connection, name)._replace(mode=OFF, deleted=True))


def create_account(connection: Connection, cluster: str, name: str, parent: str | None = None) -> Account:
    """Create an account. If a deleted one had that name, it comes back with its entries and any debt."""
    key = accounts.account_key(checked_name("an account", name))
    old = accounts.accounts(connection, cluster, [key], deleted=True).get(key)
    if old is None:
        save_row(connection, bank_accounts, Account(cluster=cluster, key=key, name=name))
    elif old.deleted:
        _save(connection, old._replace(name=name, deleted=False))
    else:
        raise PbslifeError(f"{cluster} already has the account {old.name}")
    set_parent(connection, cluster, name, parent)
    return accounts.account_named(connection, cluster, name)


def set_parent(connection: Connection, cluster: str, name: str, parent: str | None) -> None:
    account = accounts.account_named(connection, cluster, name)
    key = None if parent is None else accounts.account_named(connection, cluster, parent).key
    if key is not None and account.key in accounts.with_ancestors(connection, cluster, [key]):
        raise PbslifeError(f"{parent} cannot be the parent of {name}, which would be its own ancestor")
    ledger.move_account(connection, account, key)


def delete_account(connection: Connection, cluster: str, name: str, act: Act, *, force: bool = False) -> None:
    account = accounts.account_named(connection, cluster, name)
    below = accounts.descendants(connection, cluster, [account.key]).values()
    if children := sorted(child.name for child in below if not child.deleted):
        raise PbslifeError(
            f"{name} still has {children[0]} under it; delete that first, or give it another parent"
        )
    if not force and committed(connection, cluster, act.time, [account.key]):
        raise PbslifeError(
            f"{name} has live jobs or reservations, which `sbank committed -a {name}` lists."
            " Let them end, or add --force."
        )
    expire_account(connection, cluster, name, act._replace(reason=act.reason or "the account was deleted"))
    for user in accounts.members(connection, cluster, [account.key]).get(account.key, []):
        remove_member(connection, cluster, name, user)
    _save(connection, account._replace(deleted=True))


def add_member(connection: Connection, cluster: str, name: str, user: str, *, default: bool = False) -> None:
    """Add a user to an account. A user's first account always becomes their default."""
    key = accounts.account_named(connection, cluster, name).key
    own = accounts.accounts_of(connection, cluster, checked_name("a user", user))
    if key not in own:
        insert = bank_members.insert().values(cluster=cluster, account=key, user=user, is_default=False)
        connection.execute(insert)
    if default or not own:
        _set_default(connection, cluster, user, key)
    accounts.mark_changed(connection, cluster, [key, *own])


def remove_member(connection: Connection, cluster: str, name: str, user: str) -> None:
    """Remove a user. If this was their default account, the first of their others by name replaces it."""
    key = accounts.account_named(connection, cluster, name).key
    own = accounts.accounts_of(connection, cluster, user)
    if key not in own:
        raise PbslifeError(f"{user} is not a member of {name}; `sbank user list -a {name}` shows who is")
    connection.execute(bank_members.delete().filter_by(cluster=cluster, account=key, user=user))
    if len(own) > 1 and not accounts.default_accounts(connection, cluster, [user]):
        _set_default(connection, cluster, user, min(set(own) - {key}))
    accounts.mark_changed(connection, cluster, own)


def _set_default(connection: Connection, cluster: str, user: str, key: str) -> None:
    update = bank_members.update().filter_by(cluster=cluster, user=user)
    connection.execute(update.values(is_default=bank_members.c.account == key))


def _save(connection: Connection, account: Account) -> None:
    save_row(connection, bank_accounts, account)
    accounts.mark_changed(connection, account.cluster, [account.key])
