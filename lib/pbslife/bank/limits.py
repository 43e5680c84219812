"""A member's cap, which is the most that they may use of an account, and an account's own credit limit."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from pbslife.bank import changes
from pbslife.bank.accounts import PreparedQuery, mark_changed
from pbslife.bank.amounts import hours
from pbslife.bank.model import Act, Purse
from pbslife.store.tables.bank import bank_caps, bank_credits

_CAPS = PreparedQuery(
    select(*bank_caps.c["account", "unit", "user", "amount"]), bank_caps.c.cluster, bank_caps.c.account
)
_CREDITS = PreparedQuery(
    select(*bank_credits.c["account", "unit", "amount"]), bank_credits.c.cluster, bank_credits.c.account
)


def caps(connection: Connection, cluster: str, keys: Iterable[str] | None) -> dict[Purse, dict[str, int]]:
    """The caps by user, for each purse of these accounts that has any."""
    found: dict[Purse, dict[str, int]] = {}
    for key, unit, user, amount in sorted(map(tuple, _CAPS.rows(connection, cluster, keys))):
        found.setdefault(Purse(key, unit), {})[user] = amount
    return found


def credit_limits(connection: Connection, cluster: str, keys: Iterable[str] | None) -> dict[Purse, int]:
    """The limits that were set for single accounts. Each takes the place of the policy's."""
    return {Purse(key, unit): amount for key, unit, amount in _CREDITS.rows(connection, cluster, keys)}


def set_cap(
    connection: Connection, cluster: str, purse: Purse, user: str, amount: int | None, act: Act
) -> bool:
    """None removes the cap. Return whether that changed anything."""
    if caps(connection, cluster, [purse.account]).get(purse, {}).get(user) == amount:
        return False
    key = {"cluster": cluster, **purse._asdict(), "user": user}
    connection.execute(bank_caps.delete().filter_by(**key))
    if amount is not None:
        connection.execute(bank_caps.insert().values(**key, amount=amount))
    _changed(connection, cluster, purse, changes.CAP, amount, act, user=user)
    return True


def set_credit(connection: Connection, cluster: str, purse: Purse, amount: int | None, act: Act) -> bool:
    """None lets the policy's limit apply again. Return whether that changed anything."""
    if credit_limits(connection, cluster, [purse.account]).get(purse) == amount:
        return False
    key = {"cluster": cluster, **purse._asdict()}
    connection.execute(bank_credits.delete().filter_by(**key))
    if amount is not None:
        connection.execute(bank_credits.insert().values(**key, amount=amount))
    _changed(connection, cluster, purse, changes.CREDIT, amount, act)
    return True


def _changed(
    connection: Connection, cluster: str, purse: Purse, action: str, amount: int | None, act: Act, **more: str
) -> None:
    mark_changed(connection, cluster, [purse.account])
    shown = None if amount is None else hours(amount)
    changes.record(connection, cluster, purse.account, action, act, **more, unit=purse.unit, hours=shown)
