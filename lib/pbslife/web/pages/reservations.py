"""The list of reservations, and one reservation."""

from flask import Blueprint, abort, redirect, render_template, url_for
from werkzeug.wrappers import Response

from pbslife.history.model import DELETED, DENIED, ENDED, LIVE_RESERVATION_STATES
from pbslife.history.queries.model import LifeQuery, ReservationQuery
from pbslife.web.lives import MOST_ROWS, asked_for, cost_of
from pbslife.web.pages.jobs import names
from pbslife.web.visit import page_number, visit

PAGE_SIZE = 50

blueprint = Blueprint("reservations", __name__)


@blueprint.get("/reservations")
def listing() -> str:
    here = visit()

    def latest(*states: str) -> ReservationQuery:
        return ReservationQuery(
            cluster=here.cluster,
            since=here.time("since"),
            until=here.time("until"),
            users=names("user"),
            accounts=names("account"),
            states=states,
            limit=MOST_ROWS + 1,
        )

    live = list(here.history.reservations(latest(*LIVE_RESERVATION_STATES)))
    past = list(here.history.reservations(latest(ENDED, DELETED, DENIED)))
    return render_template(
        "reservations.html",
        coming=sorted(live[-MOST_ROWS:], key=lambda one: one["starts_at"] or one["submitted_at"]),
        past=past[-MOST_ROWS:][::-1],
        is_cut=max(len(live), len(past)) > MOST_ROWS,
        most=MOST_ROWS,
    )


@blueprint.get("/reservations/<name:id>")
def reservation(id: str) -> str | Response:
    trace = visit().history.trace(LifeQuery(**vars(asked_for(id)), limit=MOST_ROWS))
    if job := trace["job"]:
        return redirect(url_for("job.job", id=job["id"], submitted_at=job["submitted_at"]))
    if not trace["candidates"]:
        abort(404, "There is no such reservation among those that you may see.")
    if not (row := trace["reservation"]):
        return render_template("candidates.html", typed=id, candidates=trace["candidates"])
    page, is_live = page_number(), row["state"] in LIVE_RESERVATION_STATES
    return render_template(
        "reservation.html",
        reservation=row,
        trace=trace,
        live=is_live,
        upcoming=next((one for one in trace["occurrences"] if one["state"] in LIVE_RESERVATION_STATES), None),
        occurrences=trace["occurrences"][(page - 1) * PAGE_SIZE : page * PAGE_SIZE],
        page=page,
        has_more=len(trace["occurrences"]) > page * PAGE_SIZE,
        cost=cost_of(row["id"], row["submitted_at"], None if is_live else row["ends_at"], is_live=is_live),
    )
