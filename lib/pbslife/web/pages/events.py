"""The event stream, newest first."""

from datetime import timedelta

from flask import Blueprint, render_template

from pbslife.errors import PbslifeError
from pbslife.events import types
from pbslife.events.values import integer
from pbslife.operations.model import LatestQuery
from pbslife.web.pages.calendar import midnight, typed_date
from pbslife.web.visit import require_admin, text, texts, visit

_TYPES = {
    "": "Any",
    **{f"pbs.{kind}": f"All of {kind}s" for kind in ("job", "reservation", "node", "account", "hook")},
    **{name: name.removeprefix("pbs.") for name in types.ALL},
}

blueprint = Blueprint("events", __name__)


@blueprint.get("/events")
def events() -> str:
    require_admin()
    day, kind, typed = typed_date("day"), text("type"), text("before")
    before = integer(typed) if typed else None
    if typed and (before is None or before < 1):
        raise PbslifeError(f"`before` must be an event's number, not {typed!r}")
    query = LatestQuery(
        cluster=visit().cluster,
        ids=texts("id"),
        types=(kind,) if kind else (),
        user=text("user"),
        since=midnight(day) if day else None,
        until=midnight(day + timedelta(1)) if day else None,
        before=before,
    )
    return render_template(
        "events.html",
        latest=visit().operations.latest(query),
        query=query,
        types=_TYPES if not kind or kind in _TYPES else _TYPES | {kind: kind},
    )
