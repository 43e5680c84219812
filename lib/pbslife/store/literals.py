"""Keeps a query within the 999 variables that SQLite allows before version 3.32."""

from typing import Any

from sqlalchemy import BindParameter, ColumnElement, bindparam
from sqlalchemy.sql.visitors import replacement_traverse


def with_literals(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """The same condition, with its values quoted into the statement instead of passed as variables."""

    def quoted(element: Any, **_: Any) -> Any:
        if not isinstance(element, BindParameter):
            return None
        # An empty list takes no variable, and SQLAlchemy will not quote a text with its own placeholder.
        if element.value == [] or "__[POSTCOMPILE_" in str(element.value):
            return None
        # It gets a new name, since the statement may use the old one elsewhere as a variable.
        return bindparam(None, element.value, element.type, expanding=element.expanding, literal_execute=True)

    return replacement_traverse(condition, {}, quoted)
