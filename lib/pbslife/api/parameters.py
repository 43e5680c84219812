"""Makes a route's parameters and the description of its answer from the types that the commands use."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import MISSING, fields
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, Field, create_model

from pbslife.api.callers import Caller, TheCaller
from pbslife.api.pages import MAX_PAGE_SIZE, Pages
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.store.database import Store

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Q = TypeVar("Q", bound="DataclassInstance")


async def refuse_dropped_parameters(request: Request) -> None:
    """Refuse a parameter that is unknown, or repeated but not a list. FastAPI would silently drop it."""
    methods = request.app.openapi()["paths"].get(request.scope["route"].path, {})
    route = methods.get(request.method.lower(), {})
    schemas = {one["name"]: one["schema"] for one in route.get("parameters", ()) if one["in"] == "query"}
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if name not in schemas:
            raise PbslifeError(
                f"{name[:100]}: no such parameter; this route takes {', '.join(schemas) or 'none'}"
            )
        if count > 1 and schemas[name].get("type") != "array":
            raise PbslifeError(f"{name} is given {count} times, but takes one value")


class Parameters(BaseModel):
    page_size: int = Field(MAX_PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE, description="Rows in each list of a page.")


def query_of(kind: type[Q]) -> Callable[..., Awaitable[Q]]:
    """A dependency that reads the dataclass from the query string. A tuple is a repeated parameter."""
    hints = get_type_hints(kind)
    declared: dict[str, Any] = {
        field.name: (hints[field.name], ... if field.default is MISSING else field.default)
        for field in fields(kind)
    }
    model = create_model(kind.__name__, __base__=Parameters, **declared)

    async def read(request: Request, given: Parameters) -> Q:
        request.state.page_size = given.page_size
        return kind(**{name: getattr(given, name) for name in declared})

    read.__annotations__["given"] = Annotated[model, Query()]
    return read


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


async def _config(request: Request) -> Config:
    config: Config = request.app.state.config
    return config


class Pager(NamedTuple):
    request: Request
    caller: Caller

    def __call__(self, note: str | None = None, **answer: object) -> Response:
        pages: Pages = self.request.app.state.pages
        return pages.first(self.caller, answer | {"note": note}, self.request.state.page_size)


async def _pager(request: Request, caller: TheCaller) -> Pager:
    return Pager(request, caller)


TheConfig = Annotated[Config, Depends(_config)]
TheStore = Annotated[Store, Depends(_store)]
Paged = Annotated[Pager, Depends(_pager)]


def page_model(name: str, **parts: object) -> type[BaseModel]:
    """The OpenAPI description of a page with these keys."""
    declared: dict[str, Any] = {key: (described(hint), ...) for key, hint in parts.items()}
    link = Field(description="The path of the next page, if there is one.")
    note = Field(description="What the answer leaves out because the caller may not read it, if anything.")
    return create_model(name, note=(str | None, note), next=(str | None, link), **declared)


@cache
def described(hint: Any) -> Any:
    """Turn each TypedDict into a model, because Pydantic refuses `typing.TypedDict` before Python 3.12."""
    if isinstance(hint, type) and hasattr(hint, "__required_keys__"):
        optional = Field(default_factory=object)
        declared: dict[str, Any] = {
            key: (described(part), ... if key in hint.__required_keys__ else optional)
            for key, part in get_type_hints(hint).items()
        }
        return create_model(hint.__name__, __doc__=hint.__doc__, **declared)
    parts = [described(part) for part in get_args(hint)]
    if get_origin(hint) is list:
        return list.__class_getitem__(parts[0])
    return parts[0] | None if parts[1:] == [type(None)] else hint
