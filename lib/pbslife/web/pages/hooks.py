"""The site's hooks: their faults, and the time that they take."""

from flask import Blueprint, render_template

from pbslife.history.queries.model import Query
from pbslife.web.visit import require_admin, visit

FAULTS_SHOWN = 10
"""For each hook."""

blueprint = Blueprint("hooks", __name__)


@blueprint.get("/hooks")
def hooks() -> str:
    require_admin()
    rows = visit().operations.hooks(Query(cluster=visit().cluster))
    return render_template("hooks.html", hooks=rows, shown=FAULTS_SHOWN)
