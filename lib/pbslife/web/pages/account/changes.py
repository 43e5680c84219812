"""The record of who changed an account, and those directly below it."""

from pbslife.bank.desk import ChangeQuery
from pbslife.history.queries.model import MAX_VALUES
from pbslife.web.pages.account.common import PAGE_ROWS, blueprint, managed_project, render, unit_labels
from pbslife.web.visit import page_number, visit


@blueprint.get("/accounts/<name:name>/changes")
def changes(name: str) -> str:
    project, page = managed_project(name), page_number()
    below = project["sub_accounts"] if len(project["sub_accounts"]) < MAX_VALUES else []
    query = ChangeQuery(
        cluster=project["cluster"], account=(project["account"], *below), limit=page * PAGE_ROWS + 1
    )
    rows = list(visit().desk.changes(query))[::-1][(page - 1) * PAGE_ROWS :]
    return render(
        "changes",
        project,
        rows=rows[:PAGE_ROWS],
        page=page,
        has_more=len(rows) > PAGE_ROWS,
        has_below=bool(below),
        labels=unit_labels(project),
    )
