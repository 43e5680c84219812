"""A calendar of the reservations that `pbslife reservations --occurrences` would list for the reader."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from flask import Blueprint, render_template

from pbslife.errors import PbslifeError
from pbslife.history.queries.model import OccurrenceRow, ReservationQuery, check_choices
from pbslife.web.visit import page_number, text, visit

SHOWN_IN_A_DAY = {"month": 4, "week": 25, "day": 100}
"""For each view. No view shows more than one query can name."""
_YEARS = range(1971, 3000)

blueprint = Blueprint("calendar", __name__)


class Day(NamedTuple):
    date: date
    start: int
    end: int
    shown: list[OccurrenceRow]
    more: int


@blueprint.get("/calendar")
def calendar() -> str:
    here, view, page = visit(), text("view") or "month", page_number()
    check_choices("view", [view], SHOWN_IN_A_DAY)
    today = datetime.fromtimestamp(here.now, here.zone).date()
    chosen = typed_date("date") or today
    first, following = _edges(view, chosen)
    dates = _dates(first, following, whole_weeks=view == "month")
    since, until = midnight(dates[0]), midnight(dates[-1] + timedelta(1))
    found = list(here.history.occurrences(ReservationQuery(cluster=here.cluster, since=since, until=until)))
    size = SHOWN_IN_A_DAY[view]
    days = [_day(one, found, size * (page - 1) if view == "day" else 0, size) for one in dates]
    ids = tuple({one["id"] for day in days for one in day.shown})
    query = ReservationQuery(cluster=here.cluster, since=since, until=until, ids=ids)
    return render_template(
        "calendar.html",
        view=view,
        today=today,
        first=first,
        following=following,
        previous=_edges(view, first - timedelta(1))[0],
        days=days,
        page=page,
        reservations={one["id"]: one for one in here.history.reservations(query)} if ids else {},
    )


def typed_date(parameter: str) -> date | None:
    if not (typed := text(parameter)):
        return None
    try:
        if (found := date.fromisoformat(typed)).year in _YEARS:
            return found
    except ValueError:
        pass
    raise PbslifeError(f"cannot use the date {typed!r}; write one such as 2026-03-31")


def midnight(day: date) -> int:
    return int(datetime.combine(day, time(), visit().zone).timestamp())


def _edges(view: str, day: date) -> tuple[date, date]:
    """The first day of the month, week or day, and that of the next."""
    if view == "month":
        first = day.replace(day=1)
        return first, (first + timedelta(31)).replace(day=1)
    first = day - timedelta(day.weekday()) if view == "week" else day
    return first, first + timedelta(7 if view == "week" else 1)


def _dates(first: date, following: date, *, whole_weeks: bool) -> list[date]:
    if whole_weeks:
        first, following = first - timedelta(first.weekday()), following + timedelta(-following.weekday() % 7)
    return [first + timedelta(count) for count in range((following - first).days)]


def _day(day: date, found: list[OccurrenceRow], skipped: int, size: int) -> Day:
    start, end = midnight(day), midnight(day + timedelta(1))
    its = [one for one in found if one["starts_at"] < end and one["ends_at"] > start][skipped:]
    return Day(day, start, end, its[:size], more=len(its[size:]))
