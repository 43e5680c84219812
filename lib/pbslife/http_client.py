"""Sends HTTP requests to one configured address, for webhooks and for the API's client.

TLS is always verified. No redirect is followed, and the environment's proxies and .netrc are not read.
A URL's path may be a secret, so no message here quotes it, nor the text of an exception that might.
"""

import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Timer
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from pbslife import __version__
from pbslife.config.tables import ServeSettings
from pbslife.config.values import NamedFile
from pbslife.errors import PbslifeError

# urllib3 logs whole URLs.
logging.getLogger("urllib3").setLevel(logging.CRITICAL)


class NoAnswerError(PbslifeError):
    """The request got no reply, or only part of one."""


def origin(url: str) -> str:
    """The part of a URL that may be shown, spelt as it is sent."""
    parts = parse_url(str(requests.Request("GET", url).prepare().url))
    return f"{parts.scheme}://{parts.netloc}"


def client_tls(
    ca: NamedFile | None, cert: NamedFile | None = None, key: NamedFile | None = None
) -> ssl.SSLContext:
    """Trust `ca` alone, else the system's authorities. Present the certificate if there is one."""
    try:
        context = ssl.create_default_context(cafile=ca.path if ca else None)
    except OSError as error:
        raise (ca.error(f"{ca.path} gives no PEM certificate: {error.strerror}") if ca else error) from None
    _load_certificate(context, cert, key)
    return context


def check_server_certificate(settings: ServeSettings) -> None:
    """uvicorn's error would not name the setting, and it would ask for an encrypted key's password."""
    _load_certificate(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), settings.cert_file, settings.key_file)


def _load_certificate(context: ssl.SSLContext, cert: NamedFile | None, key: NamedFile | None) -> None:
    if cert:
        try:
            context.load_cert_chain(cert.path, key.path if key else None, password="")
        except OSError as error:
            message = f"and key_file must be a PEM certificate and its unencrypted key: {error.strerror}"
            raise cert.error(message) from None


class _Adapter(HTTPAdapter):
    """Uses exactly the given TLS context, and keeps its connection so that another thread can close it."""

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        super().__init__(pool_connections=1, pool_maxsize=1)
        self._tls = tls
        self.connection: HTTPConnection | None = None

    def cert_verify(self, *_: object, **__: object) -> None:
        """The inherited method would add certifi's authorities to a site's own."""

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **kwargs)
        return host, {**pool, "ssl_context": self._tls}

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **kwargs)

        def connect(**settings: object) -> object:
            self.connection = type(pool).ConnectionCls(**settings)
            return self.connection

        pool.ConnectionCls = connect
        return pool


class HttpClient:
    """One kept-alive connection, for one thread. Only `cut` may be called from another."""

    def __init__(self, tls: ssl.SSLContext | None, timeout_seconds: float, proxy: str | None = None) -> None:
        self._adapter = _Adapter(tls)
        self._timeout_seconds = timeout_seconds
        self._proxies = {"all": proxy} if proxy else {}
        self._response: requests.Response | None = None
        self._was_cut = False

    @contextmanager
    def send(self, request: requests.PreparedRequest) -> Iterator[requests.Response]:
        """Yield the reply with its body unread. The time-out covers the whole block."""
        request.headers["User-Agent"] = f"pbslife/{__version__}"
        self._was_cut = False
        # requests' own time-out starts afresh with each byte, so it never stops a peer that sends slowly.
        deadline = Timer(self._timeout_seconds, self.cut)
        deadline.daemon = True
        deadline.start()
        try:
            self._response = self._adapter.send(
                request, stream=True, timeout=self._timeout_seconds, proxies=self._proxies
            )
            with self._response as response:
                yield response
        except (requests.RequestException, HTTPError) as error:
            cause = TimeoutError() if self._was_cut else error
            raise NoAnswerError(connection_fault(cause, self._timeout_seconds)) from None
        finally:
            deadline.cancel()
            self._response = None

    def cut(self) -> None:
        """End the request in flight, if there is one."""
        self._was_cut = True
        connection, response = self._adapter.connection, self._response
        with suppress(OSError, ValueError, RuntimeError):
            if response is not None:
                response.raw.shutdown()
            elif connection and (peer := connection.sock):
                peer.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._adapter.close()


def connection_fault(error: BaseException, timeout_seconds: float) -> str:
    """Why a connection failed, in words that quote neither what was sent nor what came back."""
    while inner := error.__cause__ or error.__context__:
        if isinstance(error, ssl.SSLError):
            break
        error = inner
    if isinstance(error, TimeoutError):
        return f"no answer within {timeout_seconds:g} s"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted: {error.verify_message}"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {error.reason}"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"the connection broke ({type(error).__name__})"
