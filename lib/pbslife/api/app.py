"""Puts the API together. Every request passes the guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio import to_thread
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy.exc import SQLAlchemyError

from pbslife import __version__
from pbslife.api import (
    bank_routes,
    desk_routes,
    event_routes,
    history_routes,
    monitoring,
    node_routes,
    operations_routes,
    sync_routes,
)
from pbslife.api.callers import TheCaller
from pbslife.api.guard import Guard, error_reply, refusal
from pbslife.api.pages import Pages
from pbslife.api.parameters import TheConfig, refuse_dropped_parameters
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.store.database import Store

# These, the guard's and those that read pages ahead must be fewer than a store's connections to PostgreSQL.
_QUERY_THREADS = 12
_DESCRIPTION = """Jobs, usage, balances and events. Times are epoch seconds.
A user gets their own jobs and accounts, and an admin all. Repeat an array parameter for several values.
A POST works only where the site has turned writes on."""
_SCHEMES = {
    "token": {"type": "http", "scheme": "bearer", "description": "From `pbslife token create`."},
    "munge": {
        "type": "apiKey",
        "in": "header",
        "name": "Authorization",
        "description": "`MUNGE `, then a credential whose payload is `pbslife GET TARGET`, or"
        " `pbslife POST TARGET KEY SHA256`, with the Idempotency-Key and the body's digest in hex.",
    },
}


class Refusal(BaseModel):
    detail: str


class Identity(BaseModel):
    name: str
    role: str
    restricted_to: str | None
    may_write: bool


def build_app(store: Store, config: Config) -> FastAPI:
    app = FastAPI(
        title="pbslife",
        version=__version__,
        description=_DESCRIPTION,
        # FastAPI's pages for browsers load scripts from other sites.
        docs_url=None,
        redoc_url=None,
        # Served below, as a route like any other.
        openapi_url=None,
        dependencies=[Depends(refuse_dropped_parameters)],
        redirect_slashes=False,
        lifespan=_lifespan,
        generate_unique_id_function=lambda route: route.name,
        responses={"default": {"model": Refusal, "description": "A refusal, and its cause."}},
        exception_handlers={
            PbslifeError: _failed,
            SQLAlchemyError: _failed,
            RequestValidationError: _malformed,
        },
    )
    app.state.store, app.state.config = store, config
    app.state.pages, app.state.stream_end = Pages(), event_routes.StreamEnd(store)
    app.add_middleware(Guard, store=store, settings=config.serve)
    for routes in (
        history_routes,
        node_routes,
        operations_routes,
        bank_routes,
        desk_routes,
        sync_routes,
        event_routes,
        monitoring,
    ):
        app.include_router(routes.router)
    app.get("/v1/pages/{key}/{number}", response_model=dict[str, object])(page)
    app.get("/v1/whoami")(whoami)
    app.get("/openapi.json", include_in_schema=False)(openapi)
    description = app.openapi()
    description["components"]["securitySchemes"] = _SCHEMES
    description["security"] = [{name: []} for name in _SCHEMES]
    return app


def page(request: Request, caller: TheCaller, key: str, number: int) -> Response:
    """A later page of an answer, as its `next` names it. It has the shape of the first."""
    pages: Pages = request.app.state.pages
    return pages.later(caller, key, number)


async def openapi(request: Request) -> Response:
    return JSONResponse(request.app.openapi())


async def whoami(caller: TheCaller, config: TheConfig) -> Identity:
    """Who the server takes the caller for."""
    may_write = caller.may_write and config.serve.writes
    return Identity(
        name=caller.name, role=caller.role, restricted_to=caller.restricted_to, may_write=may_write
    )


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[None]:
    to_thread.current_default_thread_limiter().total_tokens = _QUERY_THREADS
    yield


async def _failed(_: Request, error: Exception) -> Response:
    return error_reply(error)


async def _malformed(_: Request, error: RequestValidationError) -> Response:
    faults = (
        f"{next((part for part in fault['loc'][1:] if isinstance(part, str)), 'body')[:100]}: {fault['msg']}"
        for fault in error.errors()[:5]
    )
    return refusal(400, "; ".join(faults))
