"""The SQL that the queries share."""

import re
from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, and_, case, literal_column, or_

from pbslife.errors import PbslifeError
from pbslife.history.queries.accounts import in_accounts
from pbslife.history.queries.model import Selection
from pbslife.history.queries.viewers import Viewer, readable
from pbslife.store.clusters import cluster_status
from pbslife.store.literals import with_literals
from pbslife.store.prunings import logged_until
from pbslife.store.tables.history import LONG_RUN_SECONDS, runs

Condition = ColumnElement[bool]

_MAX_STARS = 4


def any_of(column: ColumnElement[Any], values: tuple[object, ...]) -> list[Condition]:
    return [with_literals(column.in_(values))] if values else []


def visible(table: FromClause, cluster: str | None, owner: str | None) -> list[Condition]:
    """Only the owner's own, even if they are a manager."""
    found = [] if cluster is None else [table.c.cluster == cluster]
    return found if owner is None else [*found, table.c.user == owner]


def selected(table: FromClause, query: Selection, viewer: Viewer | None) -> list[Condition]:
    """The conditions for a selection. Its period is left out, since each table has its own times."""
    return [
        *readable(table, query.cluster, viewer),
        *any_of(table.c.user, query.users),
        *([with_literals(in_accounts(table, query.accounts))] if query.accounts else []),
        *any_of(table.c.queue, query.queues),
    ]


def unindexed(conditions: list[Condition]) -> list[Condition]:
    """For rows that are looked up by id. SQLite would rather go through all of their user's or account's."""
    return [case((and_(*conditions), True), else_=False)] if conditions else []


def matches(column: ColumnElement[str], patterns: Iterable[str], *, words: bool = False) -> Condition:
    """Whether the text, or with `words` one of its words, fits a pattern made with `*` and `?`."""
    found = []
    for pattern in patterns:
        if pattern.count("*") > _MAX_STARS:
            raise PbslifeError(f"a pattern may have at most {_MAX_STARS} stars")
        # LIKE discards most rows quickly. The regular expression is needed too, because SQLite's LIKE
        # ignores case, and no LIKE can stop at the end of a word.
        like = re.sub(r"[/%_]", r"/\g<0>", pattern).replace("*", "%").replace("?", "_")
        one = "[^ ]" if words else "."
        exact = "".join({"*": one + "*", "?": one}.get(char) or re.escape(char) for char in pattern)
        like, exact = (f"%{like}%", f"(^| ){exact}( |$)") if words else (like, f"^{exact}$")
        found.append(and_(column.like(like, escape="/"), column.regexp_match(exact)))
    return with_literals(or_(*found))


def ran_across(moment: ColumnElement[int]) -> Condition:
    """The runs that began before that time, and ended at it or later.

    All but the long ones, which have an index of their own, ended soon after. So later years are not read.
    """
    long: ColumnElement[int] = literal_column(str(LONG_RUN_SECONDS))
    start, end = runs.c.started_at, runs.c.ended_at
    return or_(
        and_(start < moment, end >= moment, end <= moment + long),
        and_(start < moment, end - start > long, end - long > moment),
    )


def known_until(connection: Connection, cluster: str) -> int:
    """The time up to which a cluster's history is complete. A running job has run at least until then."""
    return max(logged_until(connection, cluster), cluster_status(connection, cluster).caught_up_at or 0)


def ratio(part: int | None, whole: int | None) -> float | None:
    return round(part / whole, 4) if part is not None and whole else None
