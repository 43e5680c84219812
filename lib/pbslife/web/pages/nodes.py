"""A placeholder."""

from flask import Blueprint, render_template

blueprint = Blueprint("nodes", __name__)


@blueprint.get("/nodes")
def listing() -> str:
    return render_template("placeholder.html")


@blueprint.get("/nodes/<name:name>")
def node(name: str) -> str:
    return render_template("placeholder.html")


@blueprint.get("/outages")
def outages() -> str:
    return render_template("placeholder.html")
