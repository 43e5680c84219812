"""A placeholder."""

from flask import Blueprint, render_template

from pbslife.web import balances

blueprint = Blueprint("accounts", __name__)
for _filter in balances.FILTERS:
    blueprint.add_app_template_filter(_filter)


@blueprint.get("/accounts")
def listing() -> str:
    return render_template("placeholder.html")
