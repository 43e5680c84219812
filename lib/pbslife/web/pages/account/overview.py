"""How an account stands, and how it got there."""

from dataclasses import replace

from flask import abort, redirect, render_template, url_for
from werkzeug import Response

from pbslife.bank.desk import ProjectRow
from pbslife.bank.queries import BalanceRow, DailyQuery, DepositQuery, SummaryQuery
from pbslife.bank.states import TROUBLES
from pbslife.history.queries.model import JobQuery, JobRow, ReservationQuery, UsageQuery, check_choices
from pbslife.web.balances import unit_options
from pbslife.web.pages.account.common import (
    NOT_FOUND,
    balances_of,
    blueprint,
    find_project,
    last_entered,
    render,
)
from pbslife.web.pages.account.plot import Plot, balance_plot
from pbslife.web.visit import text, visit

_YEAR = 365 * 86400
_SPANS = {"": "This allocation", "year": "Past year"}
_MOST = 10
"""Of each list. The rest is a link away."""
_JOB_COLUMNS = ("id", "name", "user", "state", "submitted_at", "cpus")


@blueprint.get("/accounts/<name:name>")
def account(name: str) -> str | Response:
    project = find_project(name)
    if project is None:
        return redirect(url_for(".statements", name=name)) if last_entered(name) else _from_history(name)
    span = text("span") or ""
    check_choices("span", filter(None, [span]), ["year"])
    cluster, own, balances = project["cluster"], (project["account"],), balances_of(project)
    below = visit().bank.summaries(SummaryQuery(cluster=cluster, parent=own, sort="state", limit=_MOST))
    return render(
        "overview",
        project,
        balances=balances,
        plots=_plots(project, balances, span),
        spans=_SPANS if any(_has_a_past(row) for row in balances) or span else None,
        span=span,
        labels=unit_options(balances),
        below=below,
        troubled=list(dict.fromkeys(row["account"] for row in below["items"] if row["state"] in TROUBLES)),
        has_more_troubled=sum(below["states"][state] for state in TROUBLES) > _MOST,
        deposits=visit().bank.deposits(DepositQuery(cluster=cluster, account=own)),
        jobs=_recent_jobs(name),
        most=_MOST,
    )


def _has_a_past(row: BalanceRow) -> bool:
    return bool(row["earlier_usage_hours"]) or (row["since"] or visit().now) < visit().now - _YEAR


def _plots(project: ProjectRow, balances: list[BalanceRow], span: str) -> dict[str, Plot | None]:
    now = visit().now
    starts = {
        row["unit"]: now - _YEAR if span else max(row["since"] or now, now - 3 * _YEAR) for row in balances
    }
    query = DailyQuery(
        cluster=project["cluster"], account=project["account"], since=min(starts.values()), ahead=True
    )
    days = visit().bank.daily_balances(query)
    return {
        row["unit"]: balance_plot(
            row, [day for day in days if day["unit"] == row["unit"] and day["time"] >= starts[row["unit"]]]
        )
        for row in balances
    }


def _recent_jobs(name: str) -> list[JobRow]:
    query = JobQuery(
        cluster=visit().cluster,
        timezone=visit().timezone,
        accounts=(name,),
        columns=_JOB_COLUMNS,
        sort=("-submitted_at",),
        limit=_MOST,
    )
    return list(visit().history.jobs(query))


def _from_history(name: str) -> str:
    """Jobs can name an account that the bank does not have, and a site need have no bank."""
    here, jobs = visit(), _recent_jobs(name)
    query = UsageQuery(
        cluster=here.cluster, timezone=here.timezone, accounts=(name,), since=here.time("since", "365d")
    )
    booked = ReservationQuery(cluster=here.cluster, accounts=(name,), limit=1)
    # Jobs that have been pruned still have their use.
    if not (
        jobs or any(here.history.reservations(booked)) or any(here.history.usage(replace(query, since=None)))
    ):
        abort(404, NOT_FOUND)
    usage = {key: list(here.history.usage(replace(query, by=(key,)))) for key in ("user", "month")}
    return render_template("account/history.html", name=name, jobs=jobs, usage=usage, most=25)
