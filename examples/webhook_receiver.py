"""A small webhook receiver: it checks each signature and prints each event as a line of JSON.

    pip install standardwebhooks
    python webhook_receiver.py /etc/pbslife/portal.secret --port 8080

An event can arrive more than once. A real receiver must make a repeated `id` harmless, for instance with a
unique key in its database. It must also answer 2xx only after it has saved the events.
"""

import argparse
import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

MAX_BODY_BYTES = 16_000_000


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 60
    webhook: Webhook

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            return
        try:
            sent = self.webhook.verify(self.rfile.read(int(length)), dict(self.headers))
        except WebhookVerificationError:
            # The collector tries again after a 401, so no event is lost. After a 400 it would move on.
            self.send_error(HTTPStatus.UNAUTHORIZED)
            return
        for event in sent if isinstance(sent, list) else [sent]:
            print(json.dumps(event), flush=True)
        self.send_response_only(HTTPStatus.NO_CONTENT)
        self.end_headers()


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the events that pbslife sends.")
    parser.add_argument("secret_file", type=Path)
    parser.add_argument("--port", type=int, default=8080)
    options = parser.parse_args()
    Handler.webhook = Webhook(options.secret_file.read_text().split()[0])
    ThreadingHTTPServer(("127.0.0.1", options.port), Handler).serve_forever()


if __name__ == "__main__":
    main()
