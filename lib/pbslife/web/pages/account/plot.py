"""The plot of a balance over time."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from markupsafe import Markup

from pbslife.bank.queries import BalanceRow, DayRow
from pbslife.history.queries.periods import Calendar
from pbslife.outputs import words
from pbslife.outputs.report.lines import Line, Tip, line_plot
from pbslife.outputs.report.time_axis import TimeAxis
from pbslife.web import spellings
from pbslife.web.visit import visit

_DAY = 86400
_FIGURES = {"balance_hours": "Balance", "projected_hours": "At the present pace", "even_hours": "Even pace"}


class Plot(NamedTuple):
    svg: Markup
    today: DayRow
    has_even: bool
    has_projection: bool


def balance_plot(balance: BalanceRow, days: Sequence[DayRow]) -> Plot | None:
    """None if there are too few days to draw."""
    past = [day for day in days if day["balance_hours"] is not None]
    if balance["since"] is None or not past or len(days) < 2:
        return None
    today, runs_out_at = past[-1], balance["runs_out_at"]
    start = days[0]["time"]
    axis = TimeAxis(Calendar("day", visit().zone, start, max(days[-1]["time"], start + 7 * _DAY)), ())

    def points(rows: Sequence[Mapping[str, Any]], figure: str) -> list[tuple[float, float | None]]:
        return [(axis.fraction(row["time"]), row[figure]) for row in rows]

    is_left = (today["balance_hours"] or 0) > 0
    ahead = days[len(past) :] if balance["pace_hours"] and is_left else []
    moments = [(axis.fraction(today["time"]), "Today")]
    if is_left and runs_out_at is not None and runs_out_at <= days[-1]["time"]:
        ahead = [day for day in ahead if day["time"] < runs_out_at + 1.5 * _DAY]
        if ahead:
            moments.append((axis.fraction(ahead[-1]["time"]), f"Runs out {_date(runs_out_at)}"))
    elif (end := balance["expires_at"]) is not None and end - 1 <= days[-1]["time"]:
        moments.append((axis.fraction(end - 1), f"Deposit ends {_date(end - 1)}"))
    lines = [
        Line("area", points(past, "balance_hours")),
        Line("line even", points(days, "even_hours")),
        Line("line projected", points([today], "balance_hours") + points(ahead, "projected_hours")),
        Line("line actual", points(past, "balance_hours")),
    ]
    tips = [
        Tip(axis.fraction(before["time"]), axis.fraction(day["time"]), _tip(axis, day))
        for before, day in pairwise(days)
    ]
    title = f"The balance of {words.name(balance['label'])} over time"
    has_even = any(day["even_hours"] is not None for day in days)
    return Plot(line_plot(title, lines, axis.ticks(), moments, tips), today, has_even, bool(ahead))


def _date(moment: int) -> str:
    return spellings.day(moment).striptags()


def _tip(axis: TimeAxis, day: Mapping[str, Any]) -> str:
    known = ((label, day[name]) for name, label in _FIGURES.items() if day[name] is not None)
    figures = (f"{label}: {'-' * (value < 0)}{words.amount(abs(value))}" for label, value in known)
    return "\n".join([axis.when(day["time"], "%a %-d %b %Y"), *figures])
