"""The list of jobs, and its download."""

import re
from dataclasses import replace

from flask import Blueprint, Response, redirect, render_template, request, url_for
from werkzeug.wrappers import Response as Reply

from pbslife.history.model import JOB_STATES
from pbslife.history.queries.model import JobQuery, JobRow, ReservationQuery
from pbslife.outputs.columns import history_columns, sort_key
from pbslife.web.downloads import csv_download
from pbslife.web.visit import page_number, text, texts, visit

PAGE_SIZE = 50
FILTERS = ("q", "id", "subjobs", "state", "user", "account", "queue", "node", "since", "until")
_USUAL_SINCE, _EVER = "30d", "all"
_PERIODS = {"1d": "1 day", "7d": "7 days", _USUAL_SINCE: "30 days", _EVER: "All time"}
_NEWEST = "-submitted_at"
_COLUMNS = """id name user account queue state holds exit_status subjobs submitted_at cpus gpus runs
    run_seconds cpu_seconds elapsed_so_far_seconds wait_seconds efficiency"""
_STATES = {
    "": "Any",
    "queued,running,suspended": "Not ended",
    "failed,terminated": "Did not finish",
    **{state: state.capitalize() for state in JOB_STATES},
}
_ID = re.compile(r"(?P<letter>[RSM]?)\d+(\[\d*\])?(\.\S+)?", re.ASCII | re.IGNORECASE)

blueprint = Blueprint("jobs", __name__)


@blueprint.get("/jobs")
def listing() -> str | Reply:
    # A search or a sort reads every job of the period.
    since = text("since") or (_EVER if text("until") or text("id") else _USUAL_SINCE)
    query, page = _query(since), page_number()
    if address := _address_of(query.search or ""):
        return redirect(address)
    order = query.sort or (_NEWEST,)
    query = replace(
        query,
        columns=tuple(_COLUMNS.split()),
        # A script submits many jobs in one second.
        sort=(*order, "-id") if order == (_NEWEST,) else order,
        limit=PAGE_SIZE + 1,
        offset=(page - 1) * PAGE_SIZE,
    )
    rows, state = list(visit().history.jobs(query)), ",".join(query.states)
    given = {name: texts(name) for name in FILTERS if texts(name)}
    return render_template(
        "jobs.html",
        jobs=rows[:PAGE_SIZE],
        page=page,
        has_more=len(rows) > PAGE_SIZE,
        query=query,
        given=given,
        since=since,
        periods=_PERIODS,
        states={state: state.replace(",", ", ").capitalize()} | _STATES if state not in _STATES else _STATES,
        state=state,
    )


@blueprint.get("/jobs.csv")
def download() -> Response:
    columns = history_columns(JobRow.__annotations__, visit().zone)
    return csv_download(visit().history.jobs(_query(text("since") or _EVER)), columns, "jobs.csv")


def words(parameter: str) -> tuple[str, ...]:
    """As in the commands, a filter may be repeated, or list its values with commas."""
    return tuple(word for typed in texts(parameter) for word in map(str.strip, typed.split(",")) if word)


def names(parameter: str) -> tuple[str, ...]:
    """Like `words`, but each value is also kept whole, since a name may contain a comma."""
    return tuple(dict.fromkeys((*texts(parameter), *words(parameter))))


def _query(since: str) -> JobQuery:
    here = visit()
    return JobQuery(
        cluster=here.cluster,
        timezone=here.timezone,
        since=None if since == _EVER else here.time("since", since),
        until=here.time("until"),
        users=names("user"),
        accounts=names("account"),
        queues=names("queue"),
        nodes=names("node"),
        ids=words("id"),
        subjobs=text("subjobs") not in (None, "0"),
        states=tuple(dict.fromkeys(word.lower() for word in words("state"))),
        search=text("q"),
        sort=tuple(map(sort_key, words("sort"))),
    )


def _address_of(typed: str) -> str | None:
    """The page of the job or reservation with this id, if the reader may see one."""
    here, found = visit(), _ID.fullmatch(typed)
    if not found or "page" in request.args:
        return None
    if found["letter"]:
        if any(here.history.reservations(ReservationQuery(cluster=here.cluster, ids=(typed,), limit=1))):
            return url_for("reservations.reservation", id=typed)
    elif rows := list(here.history.jobs(JobQuery(cluster=here.cluster, ids=(typed,), columns=("id",)))):
        return url_for("job.job", id=rows[0]["id"] if len(rows) == 1 else typed)
    return None
