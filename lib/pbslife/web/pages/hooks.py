"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("hooks", __name__)


@blueprint.get("/hooks")
def hooks() -> str:
    return render_template("placeholder.html")
