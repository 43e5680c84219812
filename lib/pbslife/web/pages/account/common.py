"""What an account's pages share."""

from typing import Any

from flask import Blueprint, abort, render_template

from pbslife.bank.desk import ProjectRow
from pbslife.bank.queries import AccountQuery, BalanceRow, StatementQuery
from pbslife.bank.states import worth_showing
from pbslife.errors import PbslifeError, TemporaryError
from pbslife.web.balances import unit_options
from pbslife.web.visit import visit

PAGE_ROWS = 50
NOT_FOUND = "There is no such account, or it is not one of yours. Its PI can make you a member."

blueprint = Blueprint("account", __name__)


def find_project(name: str) -> ProjectRow | None:
    """None if the bank has no such account that the reader may see."""
    if not visit().has_bank:
        return None
    try:
        return visit().desk.projects(AccountQuery(cluster=visit().cluster, account=(name,)))[0]
    except PbslifeError as error:
        if isinstance(error, TemporaryError) or f"no account {name!r}" not in str(error):
            raise
        return None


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
