"""Runs the portal on loopback, for the one user who knows its link."""

import logging
import secrets
import signal
import socket
from collections.abc import Iterable
from contextlib import suppress

from flask import Blueprint
from waitress.server import create_server

from pbslife.errors import PbslifeError
from pbslife.web.app import build_app
from pbslife.web.backends import Opener
from pbslife.web.guard import LOOPBACK, Guard

_THREADS = 6


class Server:
    """It listens from the moment it is made, and answers from `serve_forever` on."""

    def __init__(self, opener: Opener, port: int = 0, extra: Iterable[Blueprint] = ()) -> None:
        secret = secrets.token_urlsafe(32)
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise PbslifeError(
                f"cannot listen on port {port}: {error.strerror}. Without --port, a free one is taken."
            ) from None
        self.port: int = listener.getsockname()[1]
        self.link = f"http://127.0.0.1:{self.port}/?token={secret}"
        app = build_app(opener, Guard(LOOPBACK, secret), extra)
        # Anyone on this host can send a request, and waitress stores its body before the guard sees it.
        self._server = create_server(
            app, sockets=[listener], threads=_THREADS, ident=None, max_request_body_size=1 << 17
        )
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)

    def serve_forever(self) -> None:
        """Print the link, and answer until Ctrl-C or SIGTERM. Call it from the main thread."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        forward = f"ssh -L {self.port}:127.0.0.1:{self.port} {socket.gethostname()}"
        with suppress(KeyboardInterrupt):
            print(f"Open this link. Keep it to yourself: whoever has it can act as you.\n\n  {self.link}\n")
            print(f"If your browser is on another machine, first run this there:\n\n  {forward}\n")
            print("Ctrl-C stops the portal.", flush=True)
            self._server.run()
