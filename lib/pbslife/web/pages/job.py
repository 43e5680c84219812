"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("job", __name__)


@blueprint.get("/jobs/<name:id>")
def job(id: str) -> str:
    return render_template("placeholder.html")
