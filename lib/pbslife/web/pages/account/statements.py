"""An account's statements: to read, to print and as CSV."""

from calendar import month_name
from datetime import datetime
from importlib import resources

from flask import Response, request, url_for
from werkzeug.utils import secure_filename

from pbslife import __version__
from pbslife.bank.desk import ProjectRow
from pbslife.bank.queries import DepositQuery, PeriodQuery, PeriodRow
from pbslife.outputs.statement import documents
from pbslife.outputs.statement.sheets import period_text
from pbslife.web.pages.account.common import blueprint, project_named, render
from pbslife.web.visit import text, visit

_MOST_MONTHS = 120


@blueprint.get("/accounts/<name:name>/statements")
def statements(name: str) -> str:
    project = project_named(name)
    months = _months(project)
    rows = _rows(project, text("period") or ("last" if len(months) > 1 else None))
    period, title = rows[0]["period"], period_text(rows[0], visit().zone)
    periods = {f"{year}-{month:02}": f"{month_name[month]} {year}" for year, month in months}
    periods |= {f"{year}-Q{(month + 2) // 3}": f"Q{(month + 2) // 3} {year}" for year, month in months}
    periods |= {str(year): f"All of {year}" for year, _ in months}
    periods.setdefault(period, title)
    parts = None if documents.is_blank(rows) else documents.as_sections(rows)
    return render("statements", project, period=period, heading=title, periods=periods, parts=parts)


@blueprint.get("/accounts/<name:name>/statements/<period>.html")
def statement_to_print(name: str, period: str) -> str:
    """The content policy forbids the style that the command's page has within it."""
    styles = [url_for(endpoint, v=__version__) for endpoint in ("report_style", ".statement_static")]
    rows = _rows(project_named(name), period)
    return documents.as_html(rows, visit().zone, styles, url_for("static", filename="icon.svg"))


@blueprint.get("/accounts/<name:name>/statements/<period>.csv")
def statement_csv(name: str, period: str) -> Response:
    rows, by_member = _rows(project_named(name), period), "members" in request.args
    file = secure_filename(f"{rows[0]['account']}-{rows[0]['period']}{'-members' * by_member}.csv")
    headers = {"Content-Disposition": f'attachment; filename="{file}"'}
    return Response(documents.as_csv(rows, by_member=by_member), mimetype="text/csv", headers=headers)


@blueprint.get("/static/statement.css")
def statement_static() -> Response:
    style = resources.files("pbslife.outputs.statement").joinpath("statement.css").read_bytes()
    return Response(style, mimetype="text/css", headers={"Cache-Control": "max-age=3600"})


def _rows(project: ProjectRow, period: str | None) -> list[PeriodRow]:
    query = PeriodQuery(cluster=project["cluster"], account=(project["account"],), period=period)
    return visit().bank.period_statements(query)


def _months(project: ProjectRow) -> list[tuple[int, int]]:
    """Each year and month, from the present one back to that of the first deposit."""
    query = DepositQuery(cluster=project["cluster"], account=(project["account"],), ended=True)
    since = min([visit().now, *(row["start"] for row in visit().bank.deposits(query))])
    first, last = (datetime.fromtimestamp(time, visit().zone) for time in (since, visit().now))
    numbers = range(last.year * 12 + last.month - 1, first.year * 12 + first.month - 2, -1)
    return [(number // 12, number % 12 + 1) for number in numbers[:_MOST_MONTHS]]
