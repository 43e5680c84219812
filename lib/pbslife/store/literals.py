"""Keeps a query within the 999 variables that SQLite allows before version 3.32."""

from typing import Any

from sqlalchemy import BindParameter, ColumnElement
from sqlalchemy.sql.visitors import replacement_traverse


def with_literals(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """The same condition, whose values SQLAlchemy quotes into the statement. They take no variable."""

    def quoted(element: Any, **_: Any) -> Any:
        return element.render_literal_execute() if isinstance(element, BindParameter) else None

    return replacement_traverse(condition, {}, quoted)
