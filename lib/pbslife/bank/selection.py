"""Decides which cluster a command is about."""

from collections.abc import Collection

from sqlalchemy import Connection

from pbslife.bank import accounts, clusters
from pbslife.bank.model import Settings
from pbslife.bank.queries import NoBankError
from pbslife.errors import PbslifeError
from pbslife.store.clusters import all_clusters


def known_clusters(connection: Connection) -> list[Settings]:
    """Those that have a bank or a history, unless their bank was deleted."""
    names = {one.name for one in clusters.all_settings(connection)}
    names |= {status.name for status in all_clusters(connection)}
    return [one for name in sorted(names) if not (one := clusters.settings(connection, name)).deleted]


def chosen_cluster(
    connection: Connection, name: str | None, account: str | None = None, member: str | None = None
) -> Settings:
    """The one named; else the only one that has a bank, that has the account, or that there is."""
    choices = [one for one in clusters.all_settings(connection) if name in (None, one.name)]
    if len(choices) > 1 and account is not None:
        key = accounts.account_key(account)
        choices = [one for one in choices if _has(connection, one.name, key, member)] or choices
    choices = choices or [one for one in known_clusters(connection) if name in (None, one.name)]
    if len(choices) == 1:
        return choices[0]
    names = ", ".join(one.name for one in choices or known_clusters(connection))
    if not names:
        raise NoBankError(
            f"the bank has no cluster; an admin starts it with `sbank cluster create -c {name or 'NAME'}`"
        )
    if choices:
        raise PbslifeError(f"the bank has several clusters; choose one of {names} with -c")
    raise PbslifeError(
        f"the bank has no cluster {name!r}; it has {names}, and `sbank cluster create` adds one"
    )


def cluster_of_accounts(
    connection: Connection, name: str | None, named: Collection[str], member: str | None
) -> str:
    """As `chosen_cluster`, for any number of accounts."""
    if not named:
        return chosen_cluster(connection, name).name
    found = sorted({chosen_cluster(connection, name, account, member).name for account in named})
    if len(found) > 1:
        raise PbslifeError(
            f"those accounts are on several clusters; ask for one of {', '.join(found)} with -c"
        )
    return found[0]


def _has(connection: Connection, cluster: str, key: str, member: str | None) -> bool:
    """A member learns nothing of the accounts that are not theirs."""
    if member is None:
        return key in accounts.accounts(connection, cluster, [key])
    return key in accounts.accounts_of(connection, cluster, member)
