"""Decides which cluster and which accounts a command or query is about."""

from collections.abc import Collection

from sqlalchemy import Connection

from pbslife.bank import accounts, clusters
from pbslife.bank.managers import appointed_to, managed_by
from pbslife.bank.model import Settings
from pbslife.errors import NoBankError, PbslifeError
from pbslife.store.clusters import all_clusters


def known_clusters(connection: Connection) -> list[Settings]:
    """The clusters that have a bank or a history, unless their bank was deleted."""
    names = {one.name for one in clusters.all_settings(connection)}
    names |= {status.name for status in all_clusters(connection)}
    return [one for name in sorted(names) if not (one := clusters.settings(connection, name)).deleted]


def chosen_cluster(
    connection: Connection, name: str | None, account: str | None = None, member: str | None = None
) -> Settings:
    """The named cluster. Without a name, the only one with a bank, with the account, or in the store."""
    choices = [one for one in clusters.all_settings(connection) if name in (None, one.name)]
    if len(choices) > 1 and account is not None:
        # For a member, only their own accounts count, so that they cannot learn which others exist.
        key = accounts.account_key(account)
        choices = [one for one in choices if _visible_among(connection, one.name, member, [key])] or choices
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
    """Like `chosen_cluster`, for any number of accounts."""
    if not named:
        return chosen_cluster(connection, name).name
    found = sorted({chosen_cluster(connection, name, account, member).name for account in named})
    if len(found) > 1:
        raise PbslifeError(
            f"those accounts are on several clusters; ask for one of {', '.join(found)} with -c"
        )
    return found[0]


def chosen_accounts(
    connection: Connection,
    cluster: str,
    member: str | None,
    names: Collection[str],
    users: Collection[str] = (),
    *,
    deleted: bool = False,
) -> list[str] | None:
    """The keys of the accounts that match the names and users, and that `member` may see. None means all."""
    keys: list[str] | None
    if names:
        keys = list(dict.fromkeys(map(accounts.account_key, names)))
        known = _visible_among(connection, cluster, member, keys, deleted=deleted)
        for name in names:
            if accounts.account_key(name) in known:
                continue
            if member is None:
                raise accounts.unknown_account(cluster, name)
            raise PbslifeError(f"{member} is a member of no account {name!r} on {cluster}")
    else:
        keys = None if member is None else visible_accounts(connection, cluster, member, deleted=deleted)
    if not users:
        return keys
    theirs = {key for own in accounts.memberships(connection, cluster, users).values() for key in own}
    return sorted(theirs if keys is None else theirs.intersection(keys))


def visible_accounts(connection: Connection, cluster: str, user: str, *, deleted: bool = False) -> list[str]:
    """The sorted keys of the accounts that the user is a member of or manages."""
    managed = accounts.accounts(connection, cluster, managed_by(connection, cluster, user), deleted=deleted)
    return sorted({*accounts.accounts_of(connection, cluster, user), *managed})


def _visible_among(
    connection: Connection, cluster: str, member: str | None, keys: Collection[str], *, deleted: bool = False
) -> set[str]:
    """It looks up the tree from these few, since a manager may have thousands of accounts below theirs."""
    tree = accounts.with_ancestors(connection, cluster, keys)
    known = {key for key in keys if key in tree and (deleted or not tree[key].deleted)}
    if member is None:
        return known
    own = accounts.accounts_of(connection, cluster, member)
    appointed = appointed_to(connection, cluster, member)
    return {key for key in known if key in own or appointed.intersection(accounts.lineage(tree, key))}
