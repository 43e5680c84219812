"""An account's managers: its PI and their deputies. They also manage every account below it."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, select

from pbslife.bank import changes
from pbslife.bank.accounts import PreparedQuery, descendants
from pbslife.bank.model import Act
from pbslife.bank.names import checked_name
from pbslife.store.database import batches, insert_rows
from pbslife.store.tables.bank import bank_managers

MANAGER = "manager"
"""Its details have the `user`, and their new `role`, which is None when they stop being a manager."""
ROLES = {True: "pi", False: "deputy", None: None}

_ROWS = select(*bank_managers.c["account", "user", "is_pi"])
_BY_ACCOUNT = PreparedQuery(_ROWS, bank_managers.c.cluster, bank_managers.c.account)
_BY_USER = PreparedQuery(_ROWS, bank_managers.c.cluster, bank_managers.c.user)


def managers(connection: Connection, cluster: str, keys: Iterable[str] | None) -> dict[str, dict[str, bool]]:
    """Each account's own managers, and for each whether they are its PI."""
    found: dict[str, dict[str, bool]] = {}
    for key, user, is_pi in sorted(map(tuple, _BY_ACCOUNT.rows(connection, cluster, keys))):
        found.setdefault(key, {})[user] = is_pi
    return found


def appointed_to(connection: Connection, cluster: str, user: str) -> set[str]:
    """The keys of the accounts that have the user among their own managers."""
    return {key for key, _, _ in _BY_USER.rows(connection, cluster, [user])}


def managed_by(connection: Connection, cluster: str, user: str) -> set[str]:
    """The keys of the accounts that the user manages. Deleted ones below a managed one are among them."""
    own = appointed_to(connection, cluster, user)
    return own | descendants(connection, cluster, own).keys()


def set_managers(
    connection: Connection, cluster: str, wanted: Mapping[str, Mapping[str, bool]], act: Act
) -> list[str]:
    """Give each of these accounts exactly those managers, as `managers` has them. Return the changed keys."""
    old = managers(connection, cluster, wanted)
    changed = [key for key, own in wanted.items() if own != old.get(key, {})]
    rows = [
        (cluster, key, checked_name("a user", user), pi)
        for key in changed
        for user, pi in wanted[key].items()
    ]
    for batch in batches(changed):
        connection.execute(
            bank_managers.delete().filter_by(cluster=cluster).where(bank_managers.c.account.in_(batch))
        )
    insert_rows(connection, bank_managers.c["cluster", "account", "user", "is_pi"], rows)
    made = (
        changes.change(cluster, key, MANAGER, act, user=user, role=ROLES[wanted[key].get(user)])
        for key in changed
        for user in sorted({*old.get(key, ()), *wanted[key]})
        if old.get(key, {}).get(user) != wanted[key].get(user)
    )
    changes.record_all(connection, made)
    return changed
