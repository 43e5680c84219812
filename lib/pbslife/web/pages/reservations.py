"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("reservations", __name__)


@blueprint.get("/reservations")
def listing() -> str:
    return render_template("placeholder.html")


@blueprint.get("/reservations/<name:id>")
def reservation(id: str) -> str:
    return render_template("placeholder.html")
