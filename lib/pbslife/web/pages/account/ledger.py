"""An account's ledger, the latest first, and its deposits."""

from pbslife.bank.queries import DepositQuery, LedgerQuery
from pbslife.errors import PbslifeError
from pbslife.web.pages.account.common import PAGE_ROWS, blueprint, project_named, render, unit_labels
from pbslife.web.visit import page_number, text, texts, visit


@blueprint.get("/accounts/<name:name>/ledger")
def ledger(name: str) -> str:
    project, before = project_named(name), text("before")
    if before is not None and not (before.isdecimal() and len(before) < 18):
        raise PbslifeError("`before` must be the number of an entry")
    query = LedgerQuery(
        cluster=project["cluster"],
        account=(project["account"],),
        user=texts("user"),
        job=texts("job"),
        since=visit().time("since"),
        until=visit().time("until"),
        before=None if before is None else int(before),
        limit=PAGE_ROWS + 1,
    )
    rows = list(visit().bank.transactions(query))[::-1]
    return render(
        "ledger", project, rows=rows[:PAGE_ROWS], has_more=len(rows) > PAGE_ROWS, labels=unit_labels(project)
    )


@blueprint.get("/accounts/<name:name>/deposits")
def deposits(name: str) -> str:
    project, page = project_named(name), page_number()
    query = DepositQuery(cluster=project["cluster"], account=(project["account"],), ended=True)
    rows = sorted(visit().bank.deposits(query), key=lambda row: (-row["start"], row["id"]))
    return render(
        "deposits",
        project,
        rows=rows[(page - 1) * PAGE_ROWS :][:PAGE_ROWS],
        page=page,
        has_more=len(rows) > page * PAGE_ROWS,
        labels=unit_labels(project),
    )
