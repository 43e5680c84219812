"""Runs the API on uvicorn."""

import asyncio
import socket
from asyncio.sslproto import SSLProtocol
from contextlib import suppress
from types import FrameType

import uvicorn
from sqlalchemy import event
from uvicorn.protocols.http.h11_impl import H11Protocol

from pbslife.api.app import build_app
from pbslife.api.guard import MAX_HEAD_BYTES
from pbslife.config import Config
from pbslife.config.tables import ServeSettings
from pbslife.errors import PbslifeError
from pbslife.http_client import check_server_certificate
from pbslife.store.database import Store

HEAD_SECONDS = 10.0
MAX_CONNECTIONS = 2048
_TLS_RECORD_BYTES = 16 << 10
_CACHE_KILOBYTES = 4000
"""For each of the many connections to SQLite, which may use as much again to sort."""


class _Protocol(H11Protocol):
    """Does not wait for a client that is slow to send a request, or is idle when the server stops."""

    _deadline: asyncio.TimerHandle | None = None
    _is_stopping = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._socket: socket.socket = transport.get_extra_info("socket")
        self._expect_request()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._expect_request()
        self._stop_reading_if_done()

    def shutdown(self) -> None:
        super().shutdown()
        self._is_stopping = True
        self._stop_reading_if_done()

    def _stop_reading_if_done(self) -> None:
        """asyncio waits for the client to end TLS too, which an idle one never does. Writing goes on."""
        if self._is_stopping and self.transport.is_closing():
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RD)

    def _expect_request(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(HEAD_SECONDS, self._close_unless_busy)

    def _close_unless_busy(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


class Server(uvicorn.Server):
    """It listens from the moment it is made, and answers from `serve_forever` on."""

    def __init__(self, store: Store, config: Config) -> None:
        cert, key = config.serve.cert_file, config.serve.key_file
        check_server_certificate(config.serve)
        _keep_caches_small(store)
        self.app = build_app(store, config)
        super().__init__(
            uvicorn.Config(
                self.app,
                http=_Protocol,
                ws="none",
                ssl_certfile=cert.path if cert else None,
                ssl_keyfile=key.path if key else None,
                h11_max_incomplete_event_size=MAX_HEAD_BYTES,
                limit_concurrency=MAX_CONNECTIONS,
                timeout_graceful_shutdown=5,
                proxy_headers=False,
                server_header=False,
                access_log=False,
                log_config=None,
                log_level="warning",
            )
        )
        self.config.load()
        if self.config.ssl:
            # Each command is a new process, so it could never resume a TLS session.
            self.config.ssl.num_tickets = 0
            # asyncio fills a buffer of 256 kB for each connection, and keeps it until garbage is collected.
            SSLProtocol.max_size = _TLS_RECORD_BYTES
        self._listener = _listen(config.serve)
        host, port = self._listener.getsockname()[:2]
        self.url = f"{'https' if cert else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"

    def serve_forever(self) -> None:
        with self._listener:
            self.run([self._listener])

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.stop()

    def stop(self) -> None:
        self.app.state.stream_end.is_closing = self.should_exit = True


def _keep_caches_small(store: Store) -> None:
    if store.is_sqlite:
        pragma = f"PRAGMA cache_size = -{_CACHE_KILOBYTES}"
        event.listen(store.engine, "connect", lambda connection, _: connection.execute(pragma))
        store.engine.dispose()


def _listen(settings: ServeSettings) -> socket.socket:
    try:
        host = settings.host.strip("[]")
        family, *_, address = socket.getaddrinfo(host, settings.port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(
            address, family=family, backlog=MAX_CONNECTIONS, dualstack_ipv6=host == "::"
        )
    except (OSError, UnicodeError) as error:
        raise PbslifeError(f"cannot listen on {settings.host} port {settings.port}: {error}") from None
    # Accepted connections inherit this option. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
