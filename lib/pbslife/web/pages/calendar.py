"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("calendar", __name__)


@blueprint.get("/calendar")
def calendar() -> str:
    return render_template("placeholder.html")
