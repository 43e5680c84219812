"""Puts the portal together, as a WSGI application."""

import logging
from collections.abc import Iterable
from importlib import import_module, resources

from flask import Blueprint, Flask, Response, g, render_template, request
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException, InternalServerError, NotFound

from pbslife import __version__
from pbslife.errors import PbslifeError, TemporaryError
from pbslife.outputs import words
from pbslife.outputs.report import plots
from pbslife.store.errors import StoreFailedError
from pbslife.web import addresses, spellings
from pbslife.web.backends import Opener
from pbslife.web.guard import FORM_FIELD, Guard, form_token
from pbslife.web.visit import begin_visit, end_visit

# Each module of pages/ that is named here has a `blueprint`.
PAGES = (
    *("home", "jobs", "job", "reservations"),
    *("accounts", "account"),
    *("machine", "queues", "nodes", "calendar", "waste", "hooks", "events", "health"),
)
_STATIC_SECONDS = 3600
_TITLES = {400: "That did not work", 403: "Not allowed", 404: "Not found", 503: "No answer just now"}

log = logging.getLogger(__name__)


def build_app(opener: Opener, guard: Guard, extra: Iterable[Blueprint] = ()) -> Flask:
    """A blueprint in `extra` can put a template above every page, by giving its name as `banner`."""
    app = Flask(__package__)
    app.config["SEND_FILE_MAX_AGE_DEFAULT"] = _STATIC_SECONDS
    app.url_map.converters["name"] = addresses.Name
    app.url_defaults(addresses.keep_cluster)
    _set_up_templates(app)
    guard.protect(app)

    @app.before_request
    def begin() -> None:
        if request.endpoint not in ("static", "report_style"):
            begin_visit(opener)

    app.teardown_request(end_visit)
    app.get("/static/report.css")(report_style)
    for blueprint in (*(import_module(f"{__package__}.pages.{name}").blueprint for name in PAGES), *extra):
        app.register_blueprint(blueprint)
    app.register_error_handler(HTTPException, _refused)
    app.register_error_handler(PbslifeError, _failed)
    return app


def report_style() -> Response:
    style = resources.files("pbslife.outputs.report").joinpath("report.css").read_bytes()
    return Response(style, mimetype="text/css", headers={"Cache-Control": f"max-age={_STATIC_SECONDS}"})


def _set_up_templates(app: Flask) -> None:
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    environment = app.jinja_env
    for spell in (*spellings.FILTERS, *addresses.LINKS, words.counted):
        environment.filters[spell.__name__] = spell
    environment.globals |= {
        "bar": plots.bar,
        "form_field": FORM_FIELD,
        "form_token": form_token,
        "this_address": addresses.this_address,
        "version": __version__,
    }
    app.context_processor(lambda: {"visit": g.get("visit")})


def _refused(error: HTTPException) -> tuple[str, int]:
    message = error.description or ""
    if isinstance(error, InternalServerError):
        message = "The portal has a fault. Please tell your admin which address gave this page."
    elif message == NotFound.description:
        message = "There is no page at this address."
    return _error_page(error.code or 500, message)


def _failed(error: PbslifeError) -> tuple[str, int]:
    """A fault before the visit has begun cannot lie in what the reader asked for."""
    if isinstance(error, TemporaryError | StoreFailedError) or "visit" not in g:
        log.warning("%s", words.name(str(error)))
        g.pop("visit", None)
        return _error_page(503, str(error))
    return _error_page(400, str(error))


def _error_page(status: int, message: str) -> tuple[str, int]:
    title = _TITLES.get(status, "Something went wrong")
    return render_template("error.html", status=status, title=title, message=message), status
