"""Who holds cpus without using them. As in `pbslife usage`, a user sees only what is theirs to see."""

from typing import NamedTuple

from flask import Blueprint, render_template

from pbslife.history.queries.model import ReservationQuery, UsageQuery, UsageRow, check_choices
from pbslife.web.looking_back import look_back
from pbslife.web.visit import page_number, text, visit

PAGE_SIZE = 15
_RESERVATIONS_SHOWN = 10

blueprint = Blueprint("waste", __name__)


class Waster(NamedTuple):
    wasted_cpu_seconds: int
    usage: UsageRow


@blueprint.get("/waste")
def waste() -> str:
    here, period, by, page = visit(), look_back("7d"), text("by") or "user", page_number()
    check_choices("grouping", [by], ("user", "account"))
    rows = list(here.history.usage(UsageQuery(cluster=here.cluster, since=period.since, by=(by,))))
    everyone = (
        Waster((row["idle_cpu_seconds"] or 0) + row["idle_reserved_cpu_seconds"], row) for row in rows
    )
    wasters = sorted(
        (one for one in everyone if one.wasted_cpu_seconds), key=lambda one: -one.wasted_cpu_seconds
    )
    reservations = here.history.reservations(
        ReservationQuery(cluster=here.cluster, since=period.since, until=here.now)
    )
    idle = sorted(
        (one for one in reservations if one["idle_cpu_seconds"]), key=lambda one: -one["idle_cpu_seconds"]
    )
    return render_template(
        "waste.html",
        period=period,
        by=by,
        usage=rows,
        most=wasters[0].wasted_cpu_seconds if wasters else 0,
        wasters=wasters[(page - 1) * PAGE_SIZE : page * PAGE_SIZE],
        page=page,
        has_more=len(wasters) > page * PAGE_SIZE,
        reservations=idle[:_RESERVATIONS_SHOWN],
        idle_count=len(idle),
    )
