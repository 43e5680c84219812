"""One job, subjob or array."""

from dataclasses import replace

from flask import Blueprint, abort, redirect, render_template, url_for
from werkzeug.wrappers import Response

from pbslife.history.queries.model import JobRow, LifeQuery, Trace, TraceQuery
from pbslife.outputs import brief
from pbslife.outputs.answers import ABOUT_USE
from pbslife.web.lives import MOST_ROWS, asked_for, cost_of, phases_of
from pbslife.web.visit import text, visit

MOST_SINGLES = 1000
_LARGE_ARRAY = 20_000
_LARGE_ARRAY_REFRESH_SECONDS = 120

blueprint = Blueprint("job", __name__)
for helper in (brief.brief_hosts, brief.indices, brief.shortened, brief.tally):
    blueprint.add_app_template_filter(helper)


@blueprint.get("/jobs/<name:id>")
def job(id: str) -> str | Response:
    query = asked_for(id)
    first, last = brief.read_indices(text("indices"))
    part = LifeQuery(**vars(query), limit=MOST_ROWS, first_index=first, last_index=last)
    trace = visit().history.trace(replace(part, singles=MOST_SINGLES, members=False))
    if one := trace["reservation"]:
        return redirect(url_for("reservations.reservation", id=one["id"], submitted_at=one["submitted_at"]))
    if not trace["candidates"]:
        abort(
            404, "There is no such job among those that you may see. A new one takes a few seconds to appear."
        )
    if not (row := trace["job"]):
        return render_template("candidates.html", typed=id, candidates=trace["candidates"])
    if row["subjobs"] is not None and first is not None:
        return render_template(
            "array_part.html", job=row, trace=trace, first=first, last=last, live=_refresh_seconds(row)
        )
    return _whole(query, row, trace)


def _whole(query: TraceQuery, row: JobRow, trace: Trace) -> str:
    answers = visit().history.why(query)["answers"]
    return render_template(
        "job.html",
        job=row,
        trace=trace,
        live=_refresh_seconds(row),
        stands=next((one for one in answers if one["cause"] == "state"), None),
        causes=[one for one in answers if one["cause"] not in ("state", *ABOUT_USE)],
        uses=[one for one in answers if one["cause"] == "use"],
        advice=[one for one in answers if one["cause"] == "advice"],
        phases=phases_of(row, trace),
        cost=cost_of(row["id"], row["submitted_at"], row["ended_at"], is_live=row["ended_at"] is None),
    )


def _refresh_seconds(row: JobRow) -> int | bool:
    """Each refresh counts an array's subjobs afresh."""
    if row["ended_at"] is not None:
        return False
    return _LARGE_ARRAY_REFRESH_SECONDS if (row["subjobs"] or 0) > _LARGE_ARRAY else True
