"""The three ways to read the stream from outside. Each reader keeps all that it is sent, repeats too."""

import json
import threading
from contextlib import ExitStack, suppress

import requests

from pbslife.store.database import Store
from tests.support.receiver import Receiver, wait_for
from tests.support.serving import serving


class Webhook(Receiver):
    name = "the webhook"
    may_get_repeats = True

    @property
    def events(self):
        return [event for post in list(self.accepted) for event in post.events]


class Pager:
    """Follows /v1/events by its `after`."""

    name = "/v1/events"
    may_get_repeats = False

    def __init__(self):
        self.events, self._after = [], 0

    def poll(self, get):
        while True:
            page = get(f"/v1/events?after={self._after}&page_size=100").json()
            self.events += page["items"]
            self._after = page["after"]
            if not page["items"]:
                return


class LiveStream:
    """Follows /v1/events/live, and connects again with Last-Event-ID, as a browser does."""

    name = "/v1/events/live"
    may_get_repeats = False

    def __init__(self):
        self.events, self._last_id = [], "0"

    def connect(self, get):
        reply = get("/v1/events/live", headers={"Last-Event-ID": self._last_id}, stream=True)
        self._thread = threading.Thread(target=self._read, args=[reply], daemon=True)
        self._thread.start()

    def _read(self, reply):
        # A server that is killed does not end its reply.
        with reply, suppress(requests.exceptions.ChunkedEncodingError):
            for line in reply.iter_lines(chunk_size=None):
                field, _, value = line.decode().partition(": ")
                if field == "id":
                    self._last_id = value
                elif field == "data":
                    self.events.append(json.loads(value))

    def wait_for_end(self):
        wait_for(lambda: not self._thread.is_alive())


class ApiReaders:
    """`pbslife serve`, and its two readers, who outlive it."""

    def __init__(self, token):
        self.pager, self.live = Pager(), LiveStream()
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.headers["Authorization"] = f"Bearer {token}"
        self._running = ExitStack()

    def serve(self, store_location):
        with ExitStack() as stack:
            api = stack.enter_context(serving(stack.enter_context(Store(store_location))))
            self.connect(api.url)
            self._running = stack.pop_all()

    def connect(self, url):
        self.url = url
        self.live.connect(self.get)

    def stop(self):
        self._running.close()
        self.live.wait_for_end()
        self._session.close()

    def get(self, target, **options):
        reply = self._session.get(self.url + target, timeout=60, **options)
        assert reply.ok, f"GET {target}: {reply.status_code} {reply.text}"
        return reply

    def poll(self):
        self.pager.poll(self.get)
