"""Asks a `pbslife serve` what a command would otherwise ask the store: the [client] table."""

import json
import pwd
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, Self, cast
from urllib.parse import urlencode

import requests

from pbslife.api import munge
from pbslife.config import Config
from pbslife.errors import NoBankError, PbslifeError, TemporaryError
from pbslife.events.model import Json
from pbslife.http_client import HttpClient, NoAnswerError, client_tls, origin

TIMEOUT_SECONDS = 300
MAX_ADMIN_BODY_BYTES = 16 << 20
RETRY_SECONDS = (0.5, 2.0)
"""The pauses before a write that got no answer is sent again."""
_BUSY_OR_AWAY = (429, 502, 503, 504)
SERVER_USER = "pbslife"
NO_BANK_STATUS = 409
"""The server's reply when the store has no cluster yet. Estimates then use the default rates."""


class Client:
    def __init__(
        self, config: Config, on_note: Callable[[str], object], timeout_seconds: float | None = None
    ) -> None:
        """`on_note` is called with the server's note, if it says that an answer is incomplete."""
        assert config.client
        self._on_note, self._settings, self._config_path = on_note, config.client, config.path
        self.url = origin(config.client.url)
        self._token = None
        if file := config.client.token_file:
            self._token = file.text()
            if not (self._token.isascii() and self._token.isprintable()):
                raise file.error("must hold one token, as `pbslife token create` printed it")
        tls = client_tls(config.client.ca_file) if self.url.startswith("https:") else None
        self._http = HttpClient(tls, timeout_seconds or TIMEOUT_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def rows(self, path: str, query: object) -> Iterator[Any]:
        """The rows of a listing. A refusal of the query is raised at once.

        Later pages are fetched as they are needed. The server keeps them for only a few minutes.
        """
        pages = self._pages(path, query)
        return chain(next(pages)["items"], chain.from_iterable(page["items"] for page in pages))

    def whole(self, path: str, query: object) -> Json:
        """An answer with the lists of its pages joined."""
        answer, *rest = self._pages(path, query)
        for page in rest:
            for name, part in page.items():
                if isinstance(part, list):
                    answer[name] += part
        del answer["next"]
        answer.pop("note", None)
        return answer

    def one(self, path: str) -> Json:
        """An answer that has no pages."""
        try:
            return cast(Json, json.loads(self._get(path)))
        except ValueError:
            raise PbslifeError(f"{self.url} does not answer like `pbslife serve`") from None

    def post(self, path: str, fields: Json, key: str | None = None) -> Json:
        """Make a change. Each try has the same key, so it is made once even if a reply is lost."""
        body, key = json.dumps(fields).encode(), key or secrets.token_hex(16)
        if len(body) > MAX_ADMIN_BODY_BYTES:
            raise PbslifeError(f"{self.url} takes at most {MAX_ADMIN_BODY_BYTES:,} bytes in one request")
        headers = {"Content-Type": "application/json", "Idempotency-Key": key}
        request = requests.Request("POST", self.url + path, headers, data=body).prepare()
        payload = munge.request_text("POST", request.path_url.encode(), key.encode()) + munge.body_text(body)
        pauses = list(RETRY_SECONDS)
        while True:
            try:
                return cast(Json, json.loads(self._send(request, payload)))
            except ValueError:
                raise PbslifeError(f"{self.url} does not answer like `pbslife serve`") from None
            except TemporaryError as error:
                if not pauses:
                    raise TemporaryError(
                        f"{error}\n`sbank changes` shows whether the change was made."
                    ) from None
                time.sleep(pauses.pop(0))

    def _pages(self, path: str, query: object) -> Iterator[Json]:
        given = {name: value for name, value in vars(query).items() if value is not None}
        page = self._page(f"{path}?{urlencode(given, doseq=True, errors='replace')}")
        if note := page.get("note"):
            self._on_note(str(note))
        yield page
        while page["next"]:
            yield (page := self._page(page["next"]))

    def _page(self, target: str) -> Json:
        body = self._get(target)
        with suppress(ValueError, KeyError, TypeError):
            page = json.loads(body)
            if page["next"] is None or str(page["next"]).startswith("/v1/pages/"):
                return cast(Json, page)
        raise PbslifeError(f"{self.url} does not answer like `pbslife serve`")

    def _get(self, target: str) -> bytes:
        request = requests.Request("GET", self.url + target).prepare()
        return self._send(request, munge.request_text("GET", request.path_url.encode()))

    def _send(self, request: requests.PreparedRequest, payload: bytes) -> bytes:
        request.headers["Authorization"] = self._authorization(payload)
        try:
            with self._http.send(request) as response:
                status, body = response.status_code, response.content
        except NoAnswerError as error:
            raise TemporaryError(f"cannot reach `pbslife serve` at {self.url}: {error}") from None
        if status == 200:
            return body
        try:
            detail = str(json.loads(body)["detail"])
        except (ValueError, KeyError, TypeError):
            detail = f"HTTP {status}"
        if status == NO_BANK_STATUS:
            raise NoBankError(detail)
        if status in _BUSY_OR_AWAY:
            raise TemporaryError(f"{self.url}: {detail}")
        # A mistake in the query gets the same message as on the server's own host.
        raise PbslifeError(detail if status == 400 else f"{self.url}: {detail}")

    def _authorization(self, payload: bytes) -> str:
        if self._token is not None:
            return f"Bearer {self._token}"
        return f"{munge.SCHEME} {munge.encode(payload, self._server_uid(), self._settings.munge_socket)}"

    def _server_uid(self) -> int:
        user = self._settings.server_user
        try:
            return (
                user if isinstance(user, int) else pwd.getpwnam(SERVER_USER if user is None else user).pw_uid
            )
        except (KeyError, ValueError):
            if user is None:
                return 0
            raise PbslifeError(
                f"{self._config_path} [client]: server_user must be a uid, or the name of a user here"
            ) from None
