"""What an account's pages share."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from flask import Blueprint, abort, render_template

from pbslife.bank.desk import ProjectRow
from pbslife.bank.queries import AccountQuery, BalanceRow, LedgerQuery, StatementQuery
from pbslife.bank.states import worth_showing
from pbslife.errors import PbslifeError, TemporaryError
from pbslife.web.balances import unit_options
from pbslife.web.visit import visit

PAGE_ROWS = 50
NOT_FOUND = "There is no such account, or it is not one of yours. Its PI can make you a member."

Q = TypeVar("Q", bound=AccountQuery)
R = TypeVar("R")

blueprint = Blueprint("account", __name__)


def rows_about(name: str, ask: Callable[[Q], Iterable[R]], kind: type[Q], **more: Any) -> list[R]:
    """Empty if the bank has no such account that the reader may see."""
    if not visit().has_bank:
        return []
    try:
        return list(ask(kind(cluster=visit().cluster, account=(name,), **more)))
    except PbslifeError as error:
        if isinstance(error, TemporaryError) or f"no account {name!r}" not in str(error):
            raise
        return []


def find_project(name: str) -> ProjectRow | None:
    return next(iter(rows_about(name, visit().desk.projects, AccountQuery)), None)


def last_entered(name: str) -> int | None:
    """The date of the last entry in its ledger, which a deleted account keeps."""
    return next(
        (row["dated"] for row in rows_about(name, visit().bank.transactions, LedgerQuery, limit=1)), None
    )


def project_named(name: str) -> ProjectRow:
    return find_project(name) or abort(404, NOT_FOUND)


def managed_project(name: str) -> ProjectRow:
    project = project_named(name)
    if not project["managed"]:
        abort(403, "This page is for the account's PI and deputies.")
    return project


def balances_of(project: ProjectRow) -> list[BalanceRow]:
    query = StatementQuery(cluster=project["cluster"], account=(project["account"],))
    return worth_showing(visit().bank.statement(query))


def unit_labels(project: ProjectRow) -> dict[str, str]:
    query = StatementQuery(cluster=project["cluster"], account=(project["account"],))
    return unit_options(visit().bank.statement(query))


def render(view: str, project: ProjectRow, **values: Any) -> str:
    return render_template(f"account/{view}.html", project=project, name=project["account"], **values)
