"""The centre's webhook subscriber: it listens on loopback, checks each signature, and keeps nothing."""

import hmac
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pbslife.config.values import NamedFile
from pbslife.delivery.webhooks.sender import MAX_BATCH_BYTES
from pbslife.delivery.webhooks.signing import signature_headers, signing_keys, write_new_secret


class _Receiver(ThreadingHTTPServer):
    keys: list[bytes]

    def handle_error(self, request: object, client_address: object) -> None:
        """A caller that hangs up is no news for the demo's visitor."""


class _Handler(BaseHTTPRequestHandler):
    server: _Receiver
    timeout = 10

    def do_POST(self) -> None:
        self.send_response_only(HTTPStatus.NO_CONTENT if self._is_signed() else HTTPStatus.UNAUTHORIZED)
        self.end_headers()

    def _is_signed(self) -> bool:
        length, sent_at = (self.headers.get(name, "") for name in ("Content-Length", "webhook-timestamp"))
        if not (length.isdecimal() and sent_at.isdecimal()) or int(length) > 2 * MAX_BATCH_BYTES:
            return False
        body = self.rfile.read(int(length))
        right = signature_headers(self.server.keys, self.headers.get("webhook-id", ""), int(sent_at), body)
        given = self.headers.get("webhook-signature", "")
        return hmac.compare_digest(given.encode(), right["webhook-signature"].encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def subscriber(secret_file: Path) -> Iterator[str]:
    """Write a new secret to that file, and yield the URL."""
    write_new_secret(secret_file)
    with _Receiver(("127.0.0.1", 0), _Handler) as receiver:
        receiver.keys = signing_keys(NamedFile(str(secret_file), "secret_file"))
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{receiver.server_port}/"
        finally:
            receiver.shutdown()
