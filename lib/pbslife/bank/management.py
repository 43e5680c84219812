"""Creates, changes and deletes clusters, accounts and members. Deleting never removes a ledger entry."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from sqlalchemy import Connection, bindparam

from pbslife.bank import accounts, changes, clusters, ledger, limits
from pbslife.bank.commitments import committed
from pbslife.bank.funds import expire_account
from pbslife.bank.managers import managers, set_managers
from pbslife.bank.membership import change_members
from pbslife.bank.model import CHARGE_ONLY, OFF, Account, Act, Settings
from pbslife.bank.names import checked_address, checked_text
from pbslife.bank.names import checked_name as checked_name
from pbslife.bank.settlement import settle_history
from pbslife.errors import PbslifeError
from pbslife.store.database import insert_rows, save_row
from pbslife.store.tables.bank import bank_accounts

CLUSTER_SET = "cluster-set"
CLUSTER_DELETED = "cluster-deleted"
CREATED = "created"
DELETED = "deleted"
DETAILS = "details"
DETAIL_FIELDS = ("title", "cost_centre", "addresses")

SET_UP = Act(0, "pbslife")
"""The act of a program that builds a bank, as if it had always been so. No command uses it."""

_SET_DETAILS = bank_accounts.update().filter_by(cluster=bindparam("of_cluster"), key=bindparam("of_key"))


def set_up_cluster(
    connection: Connection, name: str, act: Act, *, mode: str | None = None, account_field: str | None = None
) -> Settings:
    """Create a cluster's bank or change its settings. A new bank charges, but refuses nothing."""
    old = clusters.settings(connection, checked_name("a cluster", name))
    usual = CHARGE_ONLY if old.deleted or not old.revision else old.mode
    new = old._replace(mode=mode or usual, account_field=account_field or old.account_field, deleted=False)
    if new != old:
        clusters.save_settings(connection, new)
        changes.record(
            connection, name, None, CLUSTER_SET, act, mode=new.mode, account_from=new.account_field
        )
        if old.mode == OFF or old.account_field != new.account_field:
            settle_history(connection, name, act.time)
    return clusters.settings(connection, name)


def delete_cluster(connection: Connection, name: str, *, act: Act = SET_UP) -> None:
    """Turn its bank off and hide it. Creating it again brings back its accounts."""
    clusters.save_settings(connection, clusters.settings(connection, name)._replace(mode=OFF, deleted=True))
    changes.record(connection, name, None, CLUSTER_DELETED, act)


def create_account(
    connection: Connection, cluster: str, name: str, parent: str | None = None, *, act: Act = SET_UP
) -> Account:
    create_accounts(connection, cluster, {name: parent}, act)
    return accounts.account_named(connection, cluster, name)


def create_accounts(
    connection: Connection, cluster: str, parents: Mapping[str, str | None], act: Act
) -> None:
    """Create accounts, given each one's name and its parent's, in any order.

    If a deleted one had such a name, it comes back with its entries and any debt.
    """
    new: dict[str, Account] = {}
    for name, parent in parents.items():
        key = accounts.account_key(checked_name("an account", name))
        if key in new:
            raise PbslifeError(f"{new[key].name} and {name} are the same account")
        new[key] = Account(cluster, key, name, None if parent is None else accounts.account_key(parent))
    wanted = {*new, *(one.parent for one in new.values() if one.parent)}
    old = accounts.accounts(connection, cluster, wanted, deleted=True)
    live = {key for key, one in old.items() if not one.deleted}
    for one in new.values():
        if one.key in live:
            raise PbslifeError(f"{cluster} already has the account {old[one.key].name}")
        if one.parent is not None and one.parent not in new and one.parent not in live:
            raise accounts.unknown_account(cluster, parents[one.name] or "")
    ordered = _parents_first(new)
    insert_rows(connection, bank_accounts.c[Account._fields], (one for one in ordered if one.key not in old))
    changes.record_all(
        connection, (changes.change(cluster, one.key, CREATED, act, parent=one.parent) for one in ordered)
    )
    for one in ordered:
        if one.key in old:
            save_row(connection, bank_accounts, old[one.key]._replace(name=one.name, deleted=False))
            set_parent(connection, cluster, one.name, one.parent, act=act)
    if new:
        accounts.mark_changed(connection, cluster, accounts.with_ancestors(connection, cluster, new))


def _parents_first(new: Mapping[str, Account]) -> list[Account]:
    sorter = TopologicalSorter({key: [one.parent] if one.parent else [] for key, one in new.items()})
    try:
        return [new[key] for key in sorter.static_order() if key in new]
    except CycleError as error:
        raise PbslifeError(f"{new[error.args[1][0]].name} would be its own ancestor") from None


def set_parent(
    connection: Connection, cluster: str, name: str, parent: str | None, *, act: Act = SET_UP
) -> None:
    account = accounts.account_named(connection, cluster, name)
    key = None if parent is None else accounts.account_named(connection, cluster, parent).key
    if key is not None and account.key in accounts.with_ancestors(connection, cluster, [key]):
        raise PbslifeError(f"{parent} cannot be the parent of {name}, which would be its own ancestor")
    if key != account.parent:
        ledger.move_account(connection, account, key)
        changes.record(connection, cluster, account.key, changes.PARENT, act, old=account.parent, new=key)


def checked_details(given: Mapping[str, str | None]) -> dict[str, str | None]:
    """Some of `DETAIL_FIELDS` as they are stored: each on one line, and None if it is empty."""
    found = {}
    for name, text in given.items():
        words = checked_text(name.replace("_", " "), text or "").split()
        if name == "addresses":
            words = list(dict.fromkeys(map(checked_address, words)))
        found[name] = " ".join(words) or None
    return found


def set_details(
    connection: Connection, cluster: str, wanted: Mapping[str, Mapping[str, str | None]], act: Act
) -> list[str]:
    """Set some of `DETAIL_FIELDS` for each account, by its key. Return the keys of those that changed."""
    old = accounts.accounts(connection, cluster, wanted)
    changed, rows = {}, []
    for key, given in wanted.items():
        had = {name: getattr(old[key], name) for name in DETAIL_FIELDS}
        if new := {name: text for name, text in checked_details(given).items() if text != had[name]}:
            changed[key] = changes.change(cluster, key, DETAILS, act, **new)
            rows.append({"of_cluster": cluster, "of_key": key, **had, **new})
    if rows:
        connection.execute(_SET_DETAILS, rows)
        changes.record_all(connection, changed.values())
    return list(changed)


def delete_account(connection: Connection, cluster: str, name: str, act: Act, *, force: bool = False) -> None:
    """Nobody keeps a right to it, in case its name is used again. Caps stay, as its usage does."""
    account = accounts.account_named(connection, cluster, name)
    key = account.key
    below = accounts.descendants(connection, cluster, [key]).values()
    if children := sorted(child.name for child in below if not child.deleted):
        raise PbslifeError(
            f"{name} still has {children[0]} under it; delete that first, or give it another parent"
        )
    if not force and committed(connection, cluster, act.time, [key]):
        raise PbslifeError(
            f"{name} has live jobs or reservations, which `sbank committed -a {name}` lists."
            " Let them end, or add --force."
        )
    expire_account(connection, cluster, name, act._replace(reason=act.reason or "the account was deleted"))
    users = accounts.members(connection, cluster, [key]).get(key, [])
    change_members(connection, cluster, act, remove=[(key, user) for user in users])
    set_managers(connection, cluster, {key: {}}, act)
    set_details(connection, cluster, {key: {"addresses": None}}, act)
    for purse in limits.credit_limits(connection, cluster, [key]):
        limits.set_credit(connection, cluster, purse, None, act)
    connection.execute(bank_accounts.update().filter_by(cluster=cluster, key=key).values(deleted=True))
    accounts.mark_changed(connection, cluster, [key])
    changes.record(connection, cluster, key, DELETED, act)


def add_member(
    connection: Connection, cluster: str, name: str, user: str, *, default: bool = False, act: Act = SET_UP
) -> None:
    """Add a user to an account. A user's first account always becomes their default."""
    key = accounts.account_named(connection, cluster, name).key
    change_members(connection, cluster, act, add=[(key, user)], defaults={user: key} if default else None)


def remove_member(connection: Connection, cluster: str, name: str, user: str, *, act: Act = SET_UP) -> None:
    """Take a user out of an account, as a member and as one of its own managers."""
    key = accounts.account_named(connection, cluster, name).key
    own = managers(connection, cluster, [key]).get(key, {})
    if user not in own and key not in accounts.accounts_of(connection, cluster, user):
        raise PbslifeError(f"{user} is not a member of {name}; `sbank project show -a {name}` shows who is")
    change_members(connection, cluster, act, remove=[(key, user)])
    set_managers(connection, cluster, {key: {one: pi for one, pi in own.items() if one != user}}, act)
