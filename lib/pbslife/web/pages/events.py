"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("events", __name__)


@blueprint.get("/events")
def events() -> str:
    return render_template("placeholder.html")
