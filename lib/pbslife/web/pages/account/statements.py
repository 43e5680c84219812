"""An account's statements: to read, to print and as CSV."""

from calendar import month_name
from datetime import datetime
from importlib import resources

from flask import Response, abort, render_template, request, url_for
from werkzeug.utils import secure_filename

from pbslife import __version__
from pbslife.bank.queries import DepositQuery, PeriodQuery, PeriodRow
from pbslife.outputs.statement import documents
from pbslife.outputs.statement.sheets import period_text
from pbslife.web.pages.account.common import NOT_FOUND, blueprint, find_project, last_entered, rows_about
from pbslife.web.visit import text, visit

_MOST_MONTHS = 120


@blueprint.get("/accounts/<name:name>/statements")
def statements(name: str) -> str:
    if project := find_project(name):
        deposits = rows_about(name, visit().bank.deposits, DepositQuery, ended=True)
        months = _months(min([visit().now, *(row["start"] for row in deposits)]))
        usual = "last" if len(months) > 1 else None
    else:
        last = min(last_entered(name) or abort(404, NOT_FOUND), visit().now)
        months, usual = _months(0), f"{datetime.fromtimestamp(last, visit().zone):%Y-%m}"
    rows = _rows(name, text("period") or usual)
    period, title = rows[0]["period"], period_text(rows[0], visit().zone)
    periods = {f"{year}-{month:02}": f"{month_name[month]} {year}" for year, month in months}
    periods |= {f"{year}-Q{(month + 2) // 3}": f"Q{(month + 2) // 3} {year}" for year, month in months}
    periods |= {str(year): f"All of {year}" for year, _ in months}
    periods.setdefault(period, title)
    parts = None if documents.is_blank(rows) else documents.as_sections(rows)
    return render_template(
        "account/statements.html",
        project=project,
        name=rows[0]["account"],
        period=period,
        heading=title,
        periods=periods,
        parts=parts,
    )


@blueprint.get("/accounts/<name:name>/statements/<period>.html")
def statement_to_print(name: str, period: str) -> str:
    """The content policy forbids the style that the command's page has within it."""
    styles = [url_for(endpoint, v=__version__) for endpoint in ("report_style", ".statement_static")]
    rows = _rows(name, period)
    return documents.as_html(rows, visit().zone, styles, url_for("static", filename="icon.svg"))


@blueprint.get("/accounts/<name:name>/statements/<period>.csv")
def statement_csv(name: str, period: str) -> Response:
    rows, by_member = _rows(name, period), "members" in request.args
    file = secure_filename(f"{rows[0]['account']}-{rows[0]['period']}{'-members' * by_member}.csv")
    headers = {"Content-Disposition": f'attachment; filename="{file}"'}
    return Response(documents.as_csv(rows, by_member=by_member), mimetype="text/csv", headers=headers)


@blueprint.get("/static/statement.css")
def statement_static() -> Response:
    style = resources.files("pbslife.outputs.statement").joinpath("statement.css").read_bytes()
    return Response(style, mimetype="text/css", headers={"Cache-Control": "max-age=3600"})


def _rows(name: str, period: str | None) -> list[PeriodRow]:
    return rows_about(name, visit().bank.period_statements, PeriodQuery, period=period) or abort(
        404, NOT_FOUND
    )


def _months(since: int) -> list[tuple[int, int]]:
    """Each year and month, from the present one back."""
    first, last = (datetime.fromtimestamp(time, visit().zone) for time in (since, visit().now))
    numbers = range(last.year * 12 + last.month - 1, first.year * 12 + first.month - 2, -1)
    return [(number // 12, number % 12 + 1) for number in numbers[:_MOST_MONTHS]]
