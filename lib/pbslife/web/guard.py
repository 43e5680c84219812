"""Decides which requests the portal answers, and tells browsers what its pages may do."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from flask import Flask, Response, abort, g, redirect, request
from werkzeug.wrappers import Response as AnyResponse

from pbslife.web.addresses import this_address

LOOPBACK = ("127.0.0.1", "localhost")
FORM_FIELD = "form_token"
_FORM_COOKIE = "pbslife-form"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    hosts: Collection[str]
    """The names by which a browser may call the portal, with any port. `.example.org` covers all below it."""
    secret: str | None
    """None only behind a server that has already made sure that the reader is this process's user."""

    def protect(self, app: Flask) -> None:
        if not self.hosts:
            raise ValueError("Flask would take an empty list to allow every host")
        app.config.update(TRUSTED_HOSTS=list(self.hosts), MAX_CONTENT_LENGTH=64 << 10)
        app.before_request(self._admit)
        app.before_request(_check_form)
        app.after_request(_add_headers)

    def _admit(self) -> AnyResponse | None:
        if getattr(request.routing_exception, "code", None) == 400:
            return _plain(403, "The portal does not answer to this host name. Open it by its own link.")
        if self.secret is None:
            return None
        # A browser does not keep apart the cookies of two ports, and a user may have several portals.
        cookie = f"pbslife-{request.environ['SERVER_PORT']}"
        if request.method in ("GET", "HEAD") and _same(request.args.get("token"), self.secret):
            reply = redirect(this_address(token=None), 303)
            reply.set_cookie(cookie, self.secret, httponly=True, samesite="Lax")
            return reply
        if not _same(request.cookies.get(cookie), self.secret):
            return _plain(403, "Open the whole link that the portal printed. Each start makes a new one.")
        return None


def form_token() -> str:
    """What a form must send back. Another site's page can neither read it nor set its cookie."""
    if "form_token" not in g:
        g.form_token = request.cookies.get(_FORM_COOKIE) or secrets.token_urlsafe()
    return str(g.form_token)


def _check_form() -> None:
    if request.method != "POST":
        return
    # Another user's server on this host could set the cookie, so the browser's word is needed too.
    if site := request.headers.get("Sec-Fetch-Site"):
        is_own = site == "same-origin"
    else:
        is_own = request.origin is None or urlsplit(request.origin).netloc == request.host
    token = request.cookies.get(_FORM_COOKIE)
    if not (is_own and token and _same(request.form.get(FORM_FIELD), token)):
        abort(403, "This form did not come from the portal, so nothing was changed. Open its page again.")


def _add_headers(reply: Response) -> Response:
    reply.headers.update(_HEADERS)
    reply.headers.setdefault("Cache-Control", "no-store")
    if "form_token" in g:
        path = request.script_root or "/"
        reply.set_cookie(
            _FORM_COOKIE, g.form_token, path=path, secure=request.is_secure, httponly=True, samesite="Lax"
        )
    return reply


def _same(given: str | None, expected: str) -> bool:
    return given is not None and secrets.compare_digest(given.encode(), expected.encode())


def _plain(status: int, message: str) -> Response:
    return Response(message + "\n", status, mimetype="text/plain")
