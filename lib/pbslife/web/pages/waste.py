"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("waste", __name__)


@blueprint.get("/waste")
def waste() -> str:
    return render_template("placeholder.html")
