"""Runs before every route: limits the request's size, authenticates it, and limits each caller's load."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field

from anyio import CapacityLimiter, Semaphore, move_on_after, to_thread
from sqlalchemy.exc import SQLAlchemyError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pbslife.api import munge, tokens
from pbslife.api.callers import Caller, authenticate, request_target
from pbslife.api.client import MAX_ADMIN_BODY_BYTES, NO_BANK_STATUS
from pbslife.config.tables import ServeSettings
from pbslife.errors import NoBankError, PbslifeError
from pbslife.outputs.listing import printable
from pbslife.store.database import Store

MAX_TARGET_BYTES = 16_384
MAX_HEAD_BYTES = 65_536
MAX_BODY_BYTES = 65_536
BODY_SECONDS = 60.0
MAX_OPEN_PER_CALLER = 256
MAX_STREAMS_PER_CALLER = 8
RUNNING_PER_CALLER = 3
LIVE_PATH = "/v1/events/live"
_AUTHENTICATING = 4
_EVERY_REPLY = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]

log = logging.getLogger(__name__)


def refusal(status: int, detail: str, **headers: str) -> Response:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return JSONResponse({"detail": detail.encode(errors="backslashreplace").decode()}, status, named)


def error_reply(error: Exception) -> Response:
    """The caller is told what is wrong with a query. The server's own faults go only to its log."""
    if isinstance(error, munge.CredentialError):
        return refusal(401, str(error), www_authenticate=f"{munge.SCHEME}, Bearer")
    if isinstance(error, munge.MungeUnavailableError):
        log.error("%s", error)
        return refusal(503, "the server cannot check MUNGE credentials now", retry_after="5")
    if isinstance(error, SQLAlchemyError) or isinstance(error.__cause__, SQLAlchemyError):
        log.error("%s", printable(str(error)))
        return refusal(503, "the server cannot use its store now", retry_after="5")
    return refusal(NO_BANK_STATUS if isinstance(error, NoBankError) else 400, str(error))


@dataclass
class _Share:
    open: int = 0
    streams: int = 0
    running: Semaphore = field(default_factory=lambda: Semaphore(RUNNING_PER_CALLER))


class Guard:
    def __init__(self, app: ASGIApp, store: Store, settings: ServeSettings) -> None:
        self._app, self._store, self._settings = app, store, settings
        self._shares: dict[str, _Share] = {}
        self._authenticating = CapacityLimiter(_AUTHENTICATING)
        # The store takes one writer at a time. Those that wait must not use up the threads of readers.
        self._writing = Semaphore(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        state = scope.setdefault("state", {})

        async def reply(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_EVERY_REPLY]
                # The query is not logged, since a careless caller may have put a token.
                path, peer = printable(scope["path"][:200]), (scope["client"] or "-")[0]
                log.info("%s %s %s %s", peer, state.get("caller", "-"), path, message["status"])
            await send(message)

        if out_of_bounds := _check_bounds(scope, self._settings):
            return await out_of_bounds(scope, receive, reply)
        try:
            caller = state["caller"] = await to_thread.run_sync(
                authenticate, scope, self._store, self._settings, limiter=self._authenticating
            )
        except (PbslifeError, SQLAlchemyError) as error:
            return await error_reply(error)(scope, receive, reply)
        return await self._serve(caller, scope, receive, reply)

    async def _serve(self, caller: Caller, scope: Scope, receive: Receive, send: Send) -> None:
        share = self._shares.setdefault(caller.name, _Share())
        is_stream = scope["path"] == LIVE_PATH
        share.open += 1
        share.streams += is_stream
        try:
            if share.open > MAX_OPEN_PER_CALLER or (is_stream and share.streams > MAX_STREAMS_PER_CALLER):
                await refusal(429, "you have too many requests open", retry_after="1")(scope, receive, send)
            elif is_stream:
                await self._app(scope, receive, send)
            else:
                async with share.running:
                    if scope["method"] == "GET":
                        await self._app(scope, receive, send)
                    else:
                        await self._write(caller, scope, receive, send)
        finally:
            share.open -= 1
            share.streams -= is_stream
            if not share.open:
                del self._shares[caller.name]

    async def _write(self, caller: Caller, scope: Scope, receive: Receive, send: Send) -> None:
        body = await _checked_body(caller, Request(scope, receive))
        if isinstance(body, Response):
            return await body(scope, receive, send)
        unread = [{"type": "http.request", "body": body}]
        replies: list[Message] = []

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        async def keep(message: Message) -> None:
            replies.append(message)

        # The reply is sent afterwards, so that a caller who does not read it holds up no other writer.
        async with self._writing:
            await self._app(scope, receive_again, keep)
        for message in replies:
            await send(message)
        return None


async def _checked_body(caller: Caller, request: Request) -> bytes | Response:
    """The body of a write, or the refusal. None of it is read for a caller who may not write."""
    if not caller.may_write:
        return refusal(403, "this token only reads; `pbslife token create --write` makes one that writes")
    most = MAX_ADMIN_BODY_BYTES if caller.role == tokens.ADMIN else MAX_BODY_BYTES
    if int(request.headers.get("content-length", 0)) > most:
        return refusal(413, f"the body may have at most {most:,} bytes")
    with move_on_after(BODY_SECONDS), suppress(ClientDisconnect):
        body = await request.body()
        if caller.vouched_body not in (None, munge.body_text(body)):
            return error_reply(munge.CredentialError("the MUNGE credential was made for another body"))
        return body
    return refusal(408, f"the body did not come within {BODY_SECONDS:g} s", connection="close")


def _check_bounds(scope: Scope, settings: ServeSettings) -> Response | None:
    headers = dict(scope["headers"])
    if scope["method"] != "GET" and not settings.writes:
        detail = (
            "the API is read-only here; ask an admin to make the change, or to set writes = true in [serve]"
        )
        return refusal(405, detail, allow="GET")
    if scope["method"] not in ("GET", "POST"):
        return refusal(405, "the API answers GET and POST alone", allow="GET, POST", connection="close")
    if scope["method"] == "GET" and headers.get(b"content-length", b"0") != b"0":
        return refusal(413, "a GET has no body", connection="close")
    if b"transfer-encoding" in headers:
        return refusal(413, "only a POST has a body, and it needs a Content-Length", connection="close")
    if len(request_target(scope)) > MAX_TARGET_BYTES:
        return refusal(414, f"the path and query may have at most {MAX_TARGET_BYTES} bytes")
    if sum(len(name) + len(value) for name, value in scope["headers"]) > MAX_HEAD_BYTES:
        return refusal(431, f"the headers may have at most {MAX_HEAD_BYTES} bytes")
    return None
