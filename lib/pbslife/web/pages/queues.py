"""The queues now, why jobs wait in them, and how long jobs have waited."""

from datetime import datetime, time
from typing import NamedTuple

from flask import Blueprint, render_template
from markupsafe import Markup

from pbslife.events import reasons
from pbslife.history.queries.model import Query, UsageQuery, UsageRow
from pbslife.history.queries.periods import Calendar, Unit
from pbslife.outputs.report.plots import Series
from pbslife.outputs.report.time_axis import TimeAxis
from pbslife.web.looking_back import look_back
from pbslife.web.visit import require_admin, texts, visit

ROWS = 50
_MOST_DAYS = 100
_REASONS = {
    "resources": "Too few resources are free",
    "limit": "A limit is reached",
    "license": "No licence is free",
    "time_window": "Prime or dedicated time is in the way",
    "queue": "The queue is not started",
    reasons.HOLD: "They have a hold",
    reasons.DEPENDENCY: "They depend on another job",
    reasons.START_TIME: "Their start time has not come",
    reasons.STAGE_IN: "Their files are being staged in",
    reasons.ROUTING: "They are being routed",
    reasons.NEVER: "They can never run",
    reasons.OTHER: "Another reason",
    None: "They wait their turn, or PBS has not said",
}

blueprint = Blueprint("queues", __name__)


class WaitPlot(NamedTuple):
    unit: str
    drawing: Markup


@blueprint.get("/queues")
def queues() -> str:
    require_admin()
    here, period = visit(), look_back("7d", shortest="7d")
    step: Unit = "day" if period.days <= _MOST_DAYS else "month"

    def waits(by: str, chosen: tuple[str, ...] = ()) -> list[UsageRow]:
        query = UsageQuery(
            cluster=here.cluster, timezone=here.timezone, since=period.since, queues=chosen, by=(by,)
        )
        return [row for row in here.history.usage(query) if row["mean_wait_seconds"] is not None]

    steps = waits(step, texts("queue"))
    return render_template(
        "queues.html",
        queues=here.operations.queues(Query(cluster=here.cluster)),
        reasons=here.operations.reasons(Query(cluster=here.cluster)),
        reason_names=_REASONS,
        rows=ROWS,
        period=period,
        step=step,
        steps=steps,
        chosen=texts("queue"),
        plot=_plot(steps, step, period.since) if steps else None,
        by_queue=waits("queue"),
    )


def _plot(rows: list[UsageRow], step: Unit, since: int) -> WaitPlot:
    here = visit()
    means = {
        (row["day"] if step == "day" else row["month"] + "-01"): row["mean_wait_seconds"] or 0 for row in rows
    }
    first = datetime.combine(datetime.fromisoformat(min(means)), time(), here.zone)
    calendar = Calendar(step, here.zone, max(since, min(int(first.timestamp()), here.now - 1)), here.now)
    periods = list(calendar.periods(*calendar.whole))
    days = (calendar.first_day(one) for one in periods)
    seconds = [means.get((day if step == "day" else day.replace(day=1)).isoformat(), 0) for day in days]
    unit, size = ("hours", 3600) if max(seconds) >= 7200 else ("minutes", 60)
    layer = Series(f"Mean wait in {unit}", "used", [one / size for one in seconds])
    return WaitPlot(unit, TimeAxis(calendar, periods).plot("The mean wait over time", [layer]))
