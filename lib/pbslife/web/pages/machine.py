"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("machine", __name__)


@blueprint.get("/machine")
def machine() -> str:
    return render_template("placeholder.html")
