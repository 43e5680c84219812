"""Runs before every route: limits the request's size, authenticates it, and limits each caller's load."""

import logging
from dataclasses import dataclass, field

from anyio import CapacityLimiter, Semaphore, to_thread
from sqlalchemy.exc import SQLAlchemyError
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pbslife.api import munge
from pbslife.api.callers import Caller, authenticate, request_target
from pbslife.api.client import NO_BANK_STATUS
from pbslife.bank.queries import NoBankError
from pbslife.config.tables import ServeSettings
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import printable
from pbslife.store.database import Store

MAX_TARGET_BYTES = 16_384
MAX_HEAD_BYTES = 65_536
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
        return refusal(503, "the server cannot read its store now", retry_after="5")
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

        if out_of_bounds := _check_bounds(scope):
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
                    await self._app(scope, receive, send)
        finally:
            share.open -= 1
            share.streams -= is_stream
            if not share.open:
                del self._shares[caller.name]


def _check_bounds(scope: Scope) -> Response | None:
    headers = dict(scope["headers"])
    if scope["method"] != "GET":
        return refusal(405, "the API is read-only: it answers GET alone", allow="GET", connection="close")
    if headers.get(b"content-length", b"0") != b"0" or b"transfer-encoding" in headers:
        return refusal(413, "a request has no body", connection="close")
    if len(request_target(scope)) > MAX_TARGET_BYTES:
        return refusal(414, f"the path and query may have at most {MAX_TARGET_BYTES} bytes")
    if sum(len(name) + len(value) for name, value in scope["headers"]) > MAX_HEAD_BYTES:
        return refusal(431, f"the headers may have at most {MAX_HEAD_BYTES} bytes")
    return None
