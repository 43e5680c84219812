"""Finds a job's or reservation's account by the bank's rules, so that history and statements agree.

Account names are not case-sensitive. If a cluster's bank takes the account from qsub's -P, a job's project
is its account, and so the project is not case-sensitive either.
"""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    and_,
    case,
    false,
    func,
    literal_column,
    or_,
    select,
    tuple_,
)

from pbslife.rules.values import NO_PROJECT
from pbslife.store.literals import with_literals
from pbslife.store.tables.bank import bank_accounts, bank_clusters, bank_members
from pbslife.store.tables.history import jobs

Pairs = Collection[tuple[str, str]]
"""Accounts, each as its cluster and its key."""

_BANKS = select(bank_clusters.c.name).where(~bank_clusters.c.deleted)
_BANKS_BY_PROJECT = _BANKS.where(bank_clusters.c.account_field == "project")


def folded(name: str) -> str:
    """Put only the ASCII letters in lower case, as SQL's lower() does on both engines."""
    return name.encode().lower().decode()


def account_of(table: FromClause) -> ColumnElement[Any]:
    """A job with no project keeps its -A account. It may have run before the site changed to -P."""
    if "project" not in table.c:
        return func.coalesce(table.c.account, _account_of_its_job(table))
    by_project = and_(table.c.cluster.in_(_BANKS_BY_PROJECT), table.c.project != NO_PROJECT)
    return case((by_project, table.c.project), else_=table.c.account)


def _account_of_its_job(reservations: FromClause) -> ColumnElement[Any]:
    """A reservation that was made from a job, and names no account, is charged to the job's."""
    its_job = (
        jobs.c.id == reservations.c.job_id,
        jobs.c.cluster == reservations.c.cluster,
        jobs.c.ctime <= reservations.c.ctime,
    )
    latest = select(account_of(jobs)).where(*its_job).order_by(jobs.c.ctime.desc()).limit(1)
    return latest.correlate(reservations).scalar_subquery()


def in_accounts(table: FromClause, names: Iterable[str]) -> ColumnElement[bool]:
    keys = list(map(folded, names))
    return and_(func.lower(account_of(table)).in_(keys), *_by_index(table, keys))


def names_one_of(table: FromClause, field: str, keys: Collection[str]) -> ColumnElement[bool]:
    """Whether a job's or run's `account` or `project` has one of these keys, put so that its index serves."""
    named = func.lower(table.c[field]).in_(sorted(keys))
    if field == "project" and NO_PROJECT not in keys:
        return and_(named, table.c.project != literal_column(f"'{NO_PROJECT}'"))
    return named


def _by_index(table: FromClause, keys: Collection[str]) -> list[ColumnElement[bool]]:
    """A condition that follows from `account_of` being one of the keys. No index has that expression."""
    if "project" not in table.c:
        return []
    projects = set(keys) - {NO_PROJECT}
    return [or_(names_one_of(table, "account", keys), names_one_of(table, "project", projects))]


def in_projects(table: FromClause, names: tuple[str, ...]) -> ColumnElement[bool]:
    """PBS gives a reservation no project. Where projects are accounts, its account serves as one."""
    has_project = "project" in table.c
    column = table.c.project if has_project else account_of(table)
    as_account = and_(
        table.c.cluster.in_(_BANKS_BY_PROJECT), func.lower(column).in_(list(map(folded, names)))
    )
    if not has_project:
        return as_account
    return and_(or_(column.in_(names), as_account), names_one_of(table, "project", set(map(folded, names))))


def accounts_of_member(connection: Connection, member: str) -> set[tuple[str, str]]:
    own = select(*bank_members.c["cluster", "account"]).where(*_is_member(member))
    return {(cluster, key) for cluster, key in connection.execute(own)}


def in_pairs(table: FromClause, pairs: Pairs) -> ColumnElement[bool]:
    indexed = map(with_literals, _by_index(table, {key for _, key in pairs}))
    return and_(_is_among(table.c.cluster, func.lower(account_of(table)), pairs), *indexed)


def clusters_by_project(connection: Connection) -> set[str]:
    return set(connection.scalars(_BANKS_BY_PROJECT))


def bank_names(
    connection: Connection, cluster: str | None, member: str | None, also: Pairs = ()
) -> list[tuple[str, str]]:
    """The cluster and the name of each of the bank's accounts, or of the member's and those `also`."""
    statement = select(*bank_accounts.c["cluster", "name"]).order_by(*bank_accounts.c["cluster", "key"])
    if cluster is not None:
        statement = statement.where(bank_accounts.c.cluster == cluster)
    if member is not None:
        own = select(*bank_members.c["cluster", "account"]).where(*_is_member(member))
        key = bank_accounts.c["cluster", "key"]
        statement = statement.where(or_(tuple_(*key).in_(own), _is_among(key[0], key[1], also)))
    return [(cluster, name) for cluster, name in connection.execute(statement)]


def _is_among(cluster: ColumnElement[str], key: ColumnElement[str], pairs: Pairs) -> ColumnElement[bool]:
    each = (
        and_(cluster == name, with_literals(key.in_([one for its, one in pairs if its == name])))
        for name in sorted({name for name, _ in pairs})
    )
    return or_(false(), *each)


def _is_member(member: str) -> tuple[ColumnElement[bool], ...]:
    return bank_members.c.user == member, bank_members.c.cluster.in_(_BANKS)
