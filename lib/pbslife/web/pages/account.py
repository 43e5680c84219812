"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("account", __name__)


@blueprint.get("/accounts/<name:name>")
def account(name: str) -> str:
    return render_template("placeholder.html")
