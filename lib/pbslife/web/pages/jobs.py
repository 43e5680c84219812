"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("jobs", __name__)


@blueprint.get("/jobs")
def listing() -> str:
    return render_template("placeholder.html")
