"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("health", __name__)


@blueprint.get("/health")
def health() -> str:
    return render_template("placeholder.html")
