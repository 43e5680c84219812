"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("accounts", __name__)


@blueprint.get("/accounts")
def listing() -> str:
    return render_template("placeholder.html")
