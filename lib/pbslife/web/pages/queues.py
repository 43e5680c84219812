"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("queues", __name__)


@blueprint.get("/queues")
def queues() -> str:
    return render_template("placeholder.html")
