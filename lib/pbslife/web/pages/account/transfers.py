"""Moves hours between accounts."""

from pbslife.bank.desk import ProjectRow, Transfer
from pbslife.bank.queries import SummaryQuery, SummaryRow
from pbslife.errors import PbslifeError
from pbslife.web.orders import take_order, typed, typed_hours
from pbslife.web.pages.account.common import PAGE_ROWS, blueprint, managed_project, render
from pbslife.web.visit import visit


@blueprint.route("/accounts/<name:name>/transfer", methods=["GET", "POST"])
def transfer(name: str) -> tuple[str, int]:
    project = managed_project(name)
    result = take_order(_order, confirm=True)
    if isinstance(order := result.to_confirm, Transfer):
        query = SummaryQuery(cluster=order.cluster, account=(order.account, order.to))
        found = [] if result.status == 503 else _summaries(query)
        return render("transfer_check", project, result=result, rows=found), result.status
    rows = _family(project)
    return render(
        "transfer", project, result=result, rows=rows[:PAGE_ROWS], has_more=len(rows) > PAGE_ROWS
    ), result.status


def _order() -> Transfer:
    """What is plainly wrong is refused before the reader is asked to confirm it."""
    source, target, hours = typed("from"), typed("to"), typed_hours("hours")
    if not (source and target) or source.lower() == target.lower():
        raise PbslifeError("a transfer needs two different accounts")
    if not hours:
        raise PbslifeError("the amount must be more than 0")
    if not typed("confirmed"):
        _summaries(SummaryQuery(cluster=visit().cluster, account=(source, target)))
    return Transfer(
        account=source, to=target, hours=hours, unit=typed("unit") or None, reason=typed("reason")
    )


def _family(project: ProjectRow) -> list[SummaryRow]:
    """The accounts to offer: those below this one, or else it and those beside it."""
    cluster, name, parent = project["cluster"], project["account"], project["parent"]
    if len(project["sub_accounts"]) > 1:
        return _summaries(SummaryQuery(cluster=cluster, parent=(name,), limit=PAGE_ROWS + 1))
    beside = (
        _summaries(SummaryQuery(cluster=cluster, parent=(parent,), limit=PAGE_ROWS + 1)) if parent else []
    )
    if not any(row["account"] == name for row in beside):
        beside = _summaries(SummaryQuery(cluster=cluster, account=(name,))) + beside
    return [row for row in beside if row["managed"]]


def _summaries(query: SummaryQuery) -> list[SummaryRow]:
    return visit().bank.summaries(query)["items"]
