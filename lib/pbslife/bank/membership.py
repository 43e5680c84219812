"""Changes who is a member of which account, and each user's default account."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, bindparam

from pbslife.bank import accounts, changes, passes
from pbslife.bank.model import Act, Purse
from pbslife.bank.names import checked_name
from pbslife.store.database import insert_rows
from pbslife.store.tables.bank import bank_members

MEMBER_ADDED = "member-added"
MEMBER_REMOVED = "member-removed"
DEFAULT = "default"
"""The account became a user's default. It does not name their earlier one, which may be private."""

_member = bank_members.c
_OF_USER = _member.cluster == bindparam("of_cluster"), _member.user == bindparam("of_user")
_REMOVE = bank_members.delete().where(*_OF_USER, _member.account == bindparam("key"))
_SET_DEFAULT = bank_members.update().where(*_OF_USER).values(is_default=_member.account == bindparam("key"))


class Membership(NamedTuple):
    account: str
    """Its key."""
    user: str


def change_members(
    connection: Connection,
    cluster: str,
    act: Act,
    *,
    add: Iterable[tuple[str, str]] = (),
    remove: Iterable[tuple[str, str]] = (),
    defaults: Mapping[str, str] | None = None,
) -> None:
    """Add and remove any number of members, each an account's key and a user. What is already so is skipped.

    `defaults` gives users one of their accounts as their default. Anyone else who is left without a default
    gets the first by name of the accounts that they had, or else the first that they are added to.
    Those who leave lose their unused passes. Their caps stay, so that coming back is no way round one.
    """
    added, removed = (dict.fromkeys(map(Membership._make, pairs)) for pairs in (add, remove))
    users = {checked_name("a user", one.user) for one in added} | {one.user for one in removed}
    users.update(defaults or ())
    had = accounts.memberships(connection, cluster, users)
    joining = [one for one in added if one.account not in had.get(one.user, ())]
    leaving = [one for one in removed if one.account in had.get(one.user, ()) and one not in added]
    own = {user: list(keys) for user, keys in had.items()}
    for key, user in joining:
        own.setdefault(user, []).append(key)
    for key, user in leaving:
        own[user].remove(key)
    old = accounts.default_accounts(connection, cluster, users)
    chosen = {user: old[user] if old.get(user) in keys else keys[0] for user, keys in own.items() if keys}
    chosen |= defaults or {}
    moved = [Membership(key, user) for user, key in chosen.items() if key != old.get(user)]

    rows = ((cluster, key, user, chosen[user] == key) for key, user in joining)
    insert_rows(connection, _member["cluster", "account", "user", "is_default"], rows)
    for statement, some in ((_REMOVE, leaving), (_SET_DEFAULT, [one for one in moved if one.user in had])):
        if some:
            values = [{"of_cluster": cluster, "of_user": user, "key": key} for key, user in some]
            connection.execute(statement, values)
    _end_passes(connection, cluster, set(leaving), act.time)

    made = [changes.change(cluster, key, MEMBER_ADDED, act, user=user) for key, user in joining]
    made += [changes.change(cluster, key, MEMBER_REMOVED, act, user=user) for key, user in leaving]
    # The reason was given for one account, and the new default may be another, with other managers.
    made += [changes.change(cluster, key, DEFAULT, act._replace(reason=""), user=user) for key, user in moved]
    if made:
        changes.record_all(connection, made)
        touched = {one.user for one in (*joining, *leaving, *moved)}
        keys = {key for user in touched for key in (*had.get(user, ()), *own[user])}
        accounts.mark_changed(connection, cluster, keys)


def _end_passes(connection: Connection, cluster: str, leaving: set[Membership], now: int) -> None:
    for one in passes.passes(connection, cluster, {key for key, _ in leaving}):
        if (one.account, one.user) in leaving and one.used_at is None:
            passes.end_passes(connection, cluster, Purse(one.account, one.unit), one.user, now)
