"""The machine now and over time, below whatever needs an admin's attention."""

from collections.abc import Mapping, Sequence
from typing import Any

from flask import Blueprint, render_template
from markupsafe import Markup

from pbslife.events.reasons import NEVER
from pbslife.history.queries.model import CapacityQuery, Query
from pbslife.history.queries.periods import Calendar, Period, Unit
from pbslife.outputs.report.time_axis import PARTS, TimeAxis
from pbslife.web.looking_back import look_back
from pbslife.web.visit import require_admin, visit

_RECENT_FAULT_SECONDS = 7 * 86400
_STEPS: tuple[tuple[int, str, Unit | int], ...] = (
    (8, "hour", 3600),
    (100, "day", "day"),
    (1500, "week", "week"),
)
"""For a period of up to so many days: the query's step, and the calendar's."""

blueprint = Blueprint("machine", __name__)


class OverTime:
    """The rows of `pbslife nodes --capacity`, as plots and totals. A unit is cpu or gpu."""

    def __init__(self, rows: Sequence[Mapping[str, Any]], step: Unit | int) -> None:
        self.rows = rows
        periods = [Period(row["started_at"], row["ended_at"]) for row in rows]
        self.axis = TimeAxis(Calendar(step, visit().zone, periods[0].start, periods[-1].end), periods)

    def seconds(self, part: str, unit: str) -> list[int]:
        return [row[f"{part}_{unit}_seconds"] for row in self.rows]

    def plot(self, unit: str) -> Markup:
        parts = {part: self.seconds(part, unit) for part in PARTS}
        return self.axis.capacity_plot(unit + "s", parts, self.axis.calendar.whole)


@blueprint.get("/machine")
def machine() -> str:
    require_admin()
    here, period = visit(), look_back("7d")
    operations, query = here.operations, Query(cluster=here.cluster)
    _, by, step = next((one for one in _STEPS if period.days <= one[0]), (0, "month", "month"))
    asked = CapacityQuery(cluster=here.cluster, timezone=here.timezone, since=period.since, by=by)
    rows = list(here.history.capacity(asked))
    recently = here.now - _RECENT_FAULT_SECONDS
    return render_template(
        "machine.html",
        findings=operations.health(query)["findings"],
        faulty_hooks=[
            one for one in operations.hooks(query) if one["places"] and one["places"][0]["last_at"] > recently
        ],
        hopeless=[one for one in operations.reasons(query) if one["waiting_for"] == NEVER],
        now=next(iter(operations.machine(query)), None),
        queues=operations.queues(query),
        period=period,
        over_time=OverTime(rows, step) if rows else None,
        parts=PARTS,
    )
