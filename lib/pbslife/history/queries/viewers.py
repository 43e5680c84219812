"""Decides whose jobs a user may read: their own, and those of the accounts that they manage.

A job's row sums all its runs, and an array's sums its subjobs. So a manager gets such a row only if every
part of it is in their accounts. They can still list the runs and subjobs that are.
"""

from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    and_,
    bindparam,
    exists,
    false,
    func,
    or_,
    select,
)

from pbslife.history.queries.accounts import folded, in_accounts, names_one_of
from pbslife.store.literals import with_literals
from pbslife.store.tables.bank import bank_accounts, bank_clusters, bank_managers
from pbslife.store.tables.events import events
from pbslife.store.tables.history import jobs, runs

_OWN = select(*bank_managers.c["cluster", "account"]).where(
    bank_managers.c.cluster.in_(select(bank_clusters.c.name)), bank_managers.c.user == bindparam("user")
)
_TOP = _OWN.cte("managed", recursive=True)
_TREE = _TOP.union(
    select(*bank_accounts.c["cluster", "key"]).where(
        bank_accounts.c.cluster == _TOP.c.cluster, bank_accounts.c.parent == _TOP.c.account
    )
)
_MANAGED = select(_TREE.c.cluster, bank_clusters.c.account_field, _TREE.c.account).where(
    bank_clusters.c.name == _TREE.c.cluster, ~bank_clusters.c.deleted
)


class Managed(NamedTuple):
    """The accounts that a user manages on one cluster."""

    field: str
    """Which of a job's columns names its account there."""
    keys: set[str]


class Viewer(NamedTuple):
    """A reader who is not an admin."""

    user: str
    managed: dict[str, Managed]
    """By cluster."""

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The cluster and the key of each managed account."""
        return [(cluster, key) for cluster, one in self.managed.items() for key in sorted(one.keys)]

    def manages(self, cluster: str, account: str | None) -> bool:
        return cluster in self.managed and folded(account or "") in self.managed[cluster].keys


def viewer_of(connection: Connection, user: str | None) -> Viewer | None:
    """None stands for an admin."""
    if user is None:
        return None
    managed: dict[str, Managed] = {}
    for cluster, field, key in connection.execute(_MANAGED, {"user": user}):
        managed.setdefault(cluster, Managed(field, set())).keys.add(key)
    return Viewer(user, managed)


def readable(table: FromClause, cluster: str | None, viewer: Viewer | None) -> list[ColumnElement[bool]]:
    """The conditions for the jobs, runs or reservations that the viewer may read."""
    found = [] if cluster is None else [table.c.cluster == cluster]
    if viewer is None:
        return found
    own = table.c.user == viewer.user
    if not viewer.managed:
        return [*found, own]
    whole = _has_no_foreign_part(viewer) if table is jobs else ()
    return [*found, or_(own, and_(in_managed_accounts(table, viewer), *whole))]


def in_managed_accounts(table: FromClause, viewer: Viewer) -> ColumnElement[bool]:
    def is_named(field: str, keys: set[str]) -> ColumnElement[bool]:
        return names_one_of(table, field, keys) if "project" in table.c else in_accounts(table, sorted(keys))

    each = (
        and_(table.c.cluster == cluster, with_literals(is_named(*managed)))
        for cluster, managed in viewer.managed.items()
    )
    return or_(false(), *each)


def _has_no_foreign_part(viewer: Viewer) -> tuple[ColumnElement[bool], ...]:
    # For an array, this is the range of its subjobs' ids. For any other job, it is the job's own id.
    ids = func.replace(jobs.c.id, "[]", "[0"), func.replace(jobs.c.id, "[]", "[:")

    def has_foreign(part: FromClause, job_id: str, ctime: str) -> ColumnElement[bool]:
        its = part.c[job_id].between(*ids), part.c.cluster == jobs.c.cluster, part.c[ctime] == jobs.c.ctime
        return exists().where(*its, in_managed_accounts(part, viewer).is_not(True)).correlate(jobs)

    return (
        or_(jobs.c.runs == 0, ~has_foreign(runs.alias(), "job_id", "job_ctime")),
        or_(jobs.c.subjobs.is_(None), ~has_foreign(jobs.alias(), "id", "ctime")),
    )


def may_tell_of_another_account(viewer: Viewer) -> ColumnElement[bool]:
    """Another user's job that has been given a new account. What the bank said of it may be about the old."""
    names_one = or_(events.c.body.contains("Account_Name="), events.c.body.contains("project="))
    moved = exists().where(
        events.c.subject.in_([jobs.c.id, jobs.c.array_id]),
        events.c.cluster == jobs.c.cluster,
        events.c.record == "a",
        events.c.time >= jobs.c.ctime,
        names_one,
    )
    return and_(jobs.c.user.is_distinct_from(viewer.user), moved.correlate(jobs))
