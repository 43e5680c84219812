"""The portal as an app of Open OnDemand, which gives each user a web server that only its proxy can reach.

There is no secret here, so nothing is answered unless the request shows that it came that way.
"""

import os
import socket
from collections.abc import Iterable
from functools import cache
from urllib.parse import unquote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.sansio.utils import host_is_trusted
from werkzeug.wrappers import Response

from pbslife.config import load_config
from pbslife.errors import PbslifeError
from pbslife.logins import login_name
from pbslife.web.app import build_app
from pbslife.web.backends import Opener, opener
from pbslife.web.guard import Guard


def build_ondemand_app() -> WSGIApplication:
    hosts, user = _allowed_hosts(), login_name()
    # Read at a request, a mistake in the settings gets a page, and is gone once it is mended.
    configured = cache(_configured_opener)
    portal = build_app(lambda: configured()(), Guard(hosts, secret=None))

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ["HTTP_HOST"] = environ.get("HTTP_HOST", "").lower()
        if refusal := _refusal(environ, user, hosts):
            headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
            return Response(refusal + "\n", 403, headers, mimetype="text/plain")(environ, start_response)
        # Passenger leaves the path escaped, against WSGI's rule.
        environ["PATH_INFO"] = unquote(environ.get("PATH_INFO") or "/", "latin-1")
        if environ.get("HTTP_X_FORWARDED_PROTO") == "https":
            environ["wsgi.url_scheme"] = "https"
        return portal(environ, start_response)

    return application


def _allowed_hosts() -> list[str]:
    """OnDemand lists its `servername`, `server_aliases` and `proxy_server` in this variable."""
    listed = os.environ.get("ALLOWED_HOSTS", "").replace(",", " ").split()
    return [name.lower() for name in listed or (socket.gethostname(), socket.getfqdn())]


def _refusal(environ: WSGIEnvironment, user: str, hosts: list[str]) -> str | None:
    if doubt := _doubt(environ, user):
        return (
            f"This app answers only as the user who has logged in to Open OnDemand, but {doubt}.\n"
            "Anywhere else, each user runs `pbslife web` for a portal of their own."
        )
    if not host_is_trusted(environ["HTTP_HOST"], hosts):
        return (
            "The portal does not answer to this host name. If it is OnDemand's own, ask your admin to"
            " add it to `server_aliases` in ood_portal.yml, or to set ALLOWED_HOSTS under `pun_custom_env`"
            " in nginx_stage.yml."
        )
    return None


def _doubt(environ: WSGIEnvironment, user: str) -> str | None:
    """A caller can send any header, so that alone would not do. The variable is beyond their reach."""
    if "ONDEMAND_PORTAL" not in os.environ or "passenger.hijack" not in environ:
        return "OnDemand's per-user web server did not start it"
    if 0 in (os.getuid(), os.geteuid()):
        return "it runs as root"
    if environ.get("HTTP_X_FORWARDED_USER", "").encode("latin-1") != os.fsencode(user):
        return "OnDemand's proxy did not name the user that it runs as"
    return None


def _configured_opener() -> Opener:
    config = load_config()
    if config.client is None and config.store is None:
        raise PbslifeError(
            f"the portal does not know where to ask: {config.path} needs a [client] table,"
            " with the url of `pbslife serve`"
        )
    return opener(config)
