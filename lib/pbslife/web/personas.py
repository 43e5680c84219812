"""Lets the demo's visitor choose as whom to look. No other portal has this."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from flask import Blueprint, abort, redirect, request, url_for
from werkzeug.wrappers import Response

from pbslife.config import Config
from pbslife.web.backends import Backend, on_store

if TYPE_CHECKING:
    from pbslife.store.database import Store


class Persona(NamedTuple):
    label: str
    user: str | None
    """None for the admin."""
    first_page: str
    """An endpoint, which takes `values`."""
    values: Mapping[str, str] = {}


class Personas:
    """A new visitor is the first of them."""

    def __init__(self, personas: Mapping[str, Persona]) -> None:
        self._personas = personas
        self.blueprint = Blueprint("personas", __name__)
        self.blueprint.post("/look-as")(self.switch)
        self.blueprint.app_context_processor(
            lambda: {"banner": "personas.html", "personas": personas, "persona": self._chosen()}
        )

    @contextmanager
    def backend(self, store: "Store", config: Config) -> Iterator[Backend]:
        yield on_store(store, config, self._personas[self._chosen()].user)

    def switch(self) -> Response:
        name = request.form.get("persona", "")
        if name not in self._personas:
            abort(400, "Choose one of the readers at the top of the page.")
        persona = self._personas[name]
        reply = redirect(url_for(persona.first_page, **persona.values), 303)  # type: ignore[arg-type]
        reply.set_cookie(_cookie(), name, httponly=True, samesite="Lax")
        return reply

    def _chosen(self) -> str:
        name = request.cookies.get(_cookie(), "")
        return name if name in self._personas else next(iter(self._personas))


def _cookie() -> str:
    """A browser does not keep apart the cookies of two ports."""
    return f"pbslife-persona-{request.environ['SERVER_PORT']}"
