"""Carries out the orders of `bank.desk`, for the store's admins and for the API alike.

Every check of who may do what is here. A refusal depends on nothing that its caller may not see.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from sqlalchemy import Connection

from pbslife.bank import accounts, clusters, desk, limits, management, transfers
from pbslife.bank.amounts import MAX_HOURS, amount_text
from pbslife.bank.balances import balances, read_books
from pbslife.bank.cap_rooms import cap_rooms
from pbslife.bank.managers import appointed_to, managed_by, managers
from pbslife.bank.membership import change_members
from pbslife.bank.model import ENFORCE, Account, Act, Purse
from pbslife.bank.names import checked_name, checked_text
from pbslife.bank.policies import price_list
from pbslife.bank.selection import chosen_cluster
from pbslife.bank.units import unit_named
from pbslife.errors import PbslifeError
from pbslife.rules.pricing import UNITS_PER_HOUR, Unit

MAX_MEMBERS = 10_000
"""The most that a manager can give one account. Each is in the gate's snapshot."""


@dataclass
class _Clerk:
    connection: Connection
    cluster: str
    caller: str | None
    """None for an admin."""
    act: Act

    @cached_property
    def _managed(self) -> set[str]:
        return managed_by(self.connection, self.cluster, self.caller or "")

    def managed_account(self, name: str) -> Account:
        if self.caller is None:
            return accounts.account_named(self.connection, self.cluster, name)
        key = accounts.account_key(name)
        for account in accounts.accounts(self.connection, self.cluster, {key} & self._managed).values():
            return account
        raise PbslifeError(f"{self.caller} manages no account {name!r} on {self.cluster}")

    def members(self, account: Account) -> set[str]:
        return set(accounts.members(self.connection, self.cluster, [account.key]).get(account.key, ()))

    def unit(self, typed: str | None) -> Unit:
        return unit_named(price_list(self.connection, self.cluster), typed, self.act.time)

    def default_note(self, user: str) -> str:
        """Another user's default may be an account that is private."""
        if self.caller not in (None, user):
            return ""
        default = accounts.default_accounts(self.connection, self.cluster, [user]).get(user)
        return f" Their default account is {default}." if default else " They have no account left."


def carry_out(connection: Connection, order: desk.Order, caller: str | None, act: Act) -> desk.Outcome:
    """`caller` is None for an admin. The transaction must be rolled back if this raises."""
    cluster = chosen_cluster(connection, order.cluster, order.account, caller).name
    clerk = _Clerk(
        connection, cluster, caller, act._replace(reason=checked_text("reason", order.reason).strip())
    )
    lines: list[str] = []
    try:
        lines.extend(_HANDLERS[type(order)](clerk, order))
    except PbslifeError as error:
        if lines:
            raise PbslifeError(
                f"{error}\nNothing was changed: a command does all of its work or none."
            ) from None
        raise
    return desk.Outcome(cluster=cluster, lines=lines)


def _add_members(clerk: _Clerk, order: desk.AddMembers) -> Iterator[str]:
    account, users = clerk.managed_account(order.account), _users(order.users)
    if clerk.caller is not None:
        # Otherwise a manager could draw anyone's jobs into their account, and so see them.
        if order.default and users != [clerk.caller]:
            raise PbslifeError("users choose their own default account, with `sbank user default`")
        had = clerk.members(account)
        if len(had.union(users)) > max(MAX_MEMBERS, len(had)):
            raise PbslifeError(f"only an admin can give an account more than {MAX_MEMBERS:,} members")
    is_default = clerk.caller is None if order.default is None else order.default
    defaults = dict.fromkeys(users, account.key) if is_default else None
    added = [(account.key, user) for user in users]
    change_members(clerk.connection, clerk.cluster, clerk.act, add=added, defaults=defaults)
    capped = limits.caps(clerk.connection, clerk.cluster, [account.key]).values()
    for user in users:
        cap_note = " Their cap holds." if any(user in own for own in capped) else ""
        yield f"{user} is a member of {order.account}.{clerk.default_note(user)}{cap_note}"


def _remove_members(clerk: _Clerk, order: desk.RemoveMembers) -> Iterator[str]:
    account = clerk.managed_account(order.account)
    appointed = managers(clerk.connection, clerk.cluster, [account.key]).get(account.key, {})
    for user in _users(order.users):
        if user in appointed and clerk.caller is not None:
            raise PbslifeError(f"{user} is a manager of {account.name}, so only an admin can remove them")
        management.remove_member(clerk.connection, clerk.cluster, order.account, user, act=clerk.act)
        also = ", and from its managers" if user in appointed else ""
        yield f"Removed {user} from {order.account}{also}.{clerk.default_note(user)}"


def _set_caps(clerk: _Clerk, order: desk.SetCaps) -> Iterator[str]:
    connection, cluster, now = clerk.connection, clerk.cluster, clerk.act.time
    account, users, unit = clerk.managed_account(order.account), _users(order.users), clerk.unit(order.unit)
    purse, amount = Purse(account.key, unit.name), None if order.hours is None else _amount(order.hours)
    known = clerk.members(account).union(*limits.caps(connection, cluster, [account.key]).values())
    for user in users:
        if user not in known:
            raise PbslifeError(
                f"{user} is not a member of {account.name}; `sbank project show` lists its members"
            )
        limits.set_cap(connection, cluster, purse, user, amount, clerk.act)
    if amount is None:
        yield from (f"{user} has no cap on the {unit.label} of {account.name}." for user in users)
        return
    own = {purse: read_books(connection, cluster, now, [account.key]).own_balance(purse, now)}
    rooms = cap_rooms(connection, cluster, now, own)[purse]
    for user in users:
        yield (
            f"{user} may use {amount_text(amount, unit)} of {account.name},"
            f" and has {amount_text(max(rooms[user], 0), unit)} left."
        )
    if clusters.settings(connection, cluster).mode != ENFORCE:
        yield f"The bank on {cluster} refuses nothing at present, so the cap stops no job yet."


def _transfer(clerk: _Clerk, order: desk.Transfer) -> Iterator[str]:
    connection, cluster, now = clerk.connection, clerk.cluster, clerk.act.time
    source, target = clerk.managed_account(order.account), clerk.managed_account(order.to)
    tree = accounts.with_ancestors(connection, cluster, [source.key, target.key])
    above_source, above_target = (set(accounts.lineage(tree, one.parent)) for one in (source, target))
    # An account above both limits all that they spend, whatever is moved between them.
    if clerk.caller and not above_source & above_target & appointed_to(connection, cluster, clerk.caller):
        raise PbslifeError(
            "a manager can move hours only between sub-accounts of one account that they manage;"
            f" ask an admin to move them from {source.name} to {target.name}"
        )
    amount, unit = _amount(order.hours), clerk.unit(order.unit)
    transfers.transfer(connection, source, target, amount, unit, clerk.act, is_limited=bool(clerk.caller))
    yield f"Moved {amount_text(amount, unit)} from {source.name} to {target.name}."
    after = balances(connection, cluster, now, [source.key, target.key])
    for one in (source, target):
        balance = after[Purse(one.key, unit.name)]
        limit = f", which is what {tree[balance.capped_by].name} has" if balance.capped_by else ""
        yield f"{one.name} has {amount_text(balance.available, unit)} available{limit}."


def _choose_default(clerk: _Clerk, order: desk.ChooseDefault) -> Iterator[str]:
    user, key = checked_name("a user", order.user), accounts.account_key(order.account)
    if clerk.caller not in (None, user):
        raise PbslifeError(f"only {user} and admins may choose {user}'s default account")
    if key not in accounts.accounts_of(clerk.connection, clerk.cluster, user):
        raise PbslifeError(f"{user} is a member of no account {order.account!r} on {clerk.cluster}")
    change_members(clerk.connection, clerk.cluster, clerk.act, defaults={user: key})
    name = accounts.account_named(clerk.connection, clerk.cluster, key).name
    yield f"The default account of {user} is {name}."


def _users(given: list[str]) -> list[str]:
    if not given:
        raise PbslifeError("name at least one user")
    return [checked_name("a user", user) for user in dict.fromkeys(given)]


def _amount(hours: float) -> int:
    if not 0 <= hours <= MAX_HOURS:
        raise PbslifeError(f"the time in hours must be from 0 to {MAX_HOURS:,}")
    return round(Fraction(str(hours)) * UNITS_PER_HOUR)


_HANDLERS: dict[type[desk.Order], Callable[[_Clerk, Any], Iterator[str]]] = {
    desk.AddMembers: _add_members,
    desk.RemoveMembers: _remove_members,
    desk.SetCaps: _set_caps,
    desk.Transfer: _transfer,
    desk.ChooseDefault: _choose_default,
}
