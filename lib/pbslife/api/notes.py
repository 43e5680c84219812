"""Tells a user what an answer leaves out, so that they do not mistake their own part for the whole."""

from collections.abc import Collection

from pbslife.history.queries.accounts import bank_names, folded
from pbslife.history.queries.model import UsageQuery
from pbslife.history.queries.usage import counts_whole_accounts
from pbslife.history.queries.viewers import Viewer
from pbslife.store.clusters import all_clusters
from pbslife.store.database import Store


def only_own(
    owner: str | None, what: str, users: Collection[str] = (), *, manages: bool = False
) -> str | None:
    """There is no note for an admin, or for a user who asked only about themselves."""
    if owner is None or set(users) == {owner}:
        return None
    if manages:
        return f"this shows only {owner}'s own {what}, and those of the accounts that {owner} manages"
    return f"this shows only {owner}'s own {what}; other users' are private"


def only_own_accounts(
    owner: str | None, accounts: Collection[str], users: Collection[str] = ()
) -> str | None:
    """A query that names accounts needs no note: it is refused unless the caller is in all of them."""
    if owner is None or accounts or set(users) == {owner}:
        return None
    return f"this shows only the accounts of which {owner} is a member or a manager"


def only_managed(owner: str | None, accounts: Collection[str]) -> str | None:
    return None if owner is None or accounts else f"this shows only the accounts that {owner} manages"


def whole_days_note(site_zone: str | None) -> str:
    return (
        f"this counts whole days in {site_zone or 'the time zone of the server'},"
        " since other periods would tell of other users' jobs"
    )


def joined(*notes: str | None) -> str | None:
    return "; ".join(filter(None, notes)) or None


def only_readable(viewer: Viewer | None, what: str, query: object = None) -> str | None:
    """`only_own`, for the history's answers in which a manager also sees their accounts."""
    if viewer is None or _manages_all(viewer, getattr(query, "accounts", ())):
        return None
    return only_own(viewer.user, what, getattr(query, "users", ()), manages=bool(viewer.managed))


def _manages_all(viewer: Viewer, accounts: Collection[str]) -> bool:
    return bool(accounts) and set(map(folded, accounts)) <= {key for _, key in viewer.pairs}


def reads_only_totals(store: Store, viewer: Viewer | None, query: UsageQuery) -> bool:
    """Whether the answer may count use of which the caller can read only the totals."""
    if viewer is None or not viewer.managed:
        return viewer is not None
    with store.read() as connection:
        own = bank_names(connection, query.cluster, viewer.user)
    asked = set(map(folded, query.accounts))
    return any(
        not viewer.manages(cluster, name) for cluster, name in own if not asked or folded(name) in asked
    )


def usage_note(store: Store, viewer: Viewer | None, query: UsageQuery) -> str | None:
    note = only_own(viewer and viewer.user, "use", query.users)
    if viewer is None or note is None:
        return None
    owner = viewer.user
    if not counts_whole_accounts(query):
        if viewer.managed:
            return only_readable(viewer, "runs", query)
        return (
            f"{note}. An account's whole use needs --account or --by account,"
            " and no queue, project, group or node"
        )
    with store.read() as connection:
        own = bank_names(connection, query.cluster, owner, viewer.pairs)
        clusters = {one.name for one in all_clusters(connection) if query.cluster in (None, one.name)}
    clusters |= {cluster for cluster, _ in own}
    asked = set(map(folded, query.accounts))
    whole = [(cluster, name) for cluster, name in own if not asked or folded(name) in asked]
    if not whole:
        return f"this shows only the use of {owner}, who is a member of no such account"
    if len(whole) == len(asked) * len(clusters):
        return None
    listed = ", ".join(name if len(clusters) == 1 else f"{name} on {cluster}" for cluster, name in whole)
    return f"this counts everyone's use of {listed}, and otherwise only {owner}'s own"
