"""Whether the collectors and the subscribers keep up. Like /health, it covers every cluster in the store."""

from flask import Blueprint, render_template

from pbslife.history.queries.model import Query
from pbslife.operations.model import LATEST_LOSSES
from pbslife.web.visit import require_admin, visit

blueprint = Blueprint("health", __name__)


@blueprint.get("/health")
def health() -> str:
    require_admin()
    operations, everywhere = visit().operations, Query()
    return render_template(
        "health.html",
        verdict=operations.health(everywhere),
        collectors=operations.collectors(everywhere),
        subscribers=operations.subscribers(everywhere),
        losses=operations.losses(everywhere),
        most_losses=LATEST_LOSSES,
    )
