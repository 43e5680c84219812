"""An account's managers: its PI and their deputies. They also manage every account below it."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from pbslife.bank.accounts import PreparedQuery, descendants
from pbslife.store.tables.bank import bank_managers

_ROWS = select(*bank_managers.c["account", "user", "is_pi"])
_BY_ACCOUNT = PreparedQuery(_ROWS, bank_managers.c.cluster, bank_managers.c.account)
_BY_USER = PreparedQuery(_ROWS, bank_managers.c.cluster, bank_managers.c.user)


def managers(connection: Connection, cluster: str, keys: Iterable[str] | None) -> dict[str, dict[str, bool]]:
    """Each account's own managers, and for each whether they are its PI."""
    found: dict[str, dict[str, bool]] = {}
    for key, user, is_pi in sorted(map(tuple, _BY_ACCOUNT.rows(connection, cluster, keys))):
        found.setdefault(key, {})[user] = is_pi
    return found


def managed_by(connection: Connection, cluster: str, user: str) -> set[str]:
    """The keys of the accounts that the user manages."""
    own = {key for key, _, _ in _BY_USER.rows(connection, cluster, [user])}
    return own | descendants(connection, cluster, own).keys()
