"""A scripted webhook receiver on loopback, and events and settings to try it with."""

import json
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from pbslife.config import parse_config
from pbslife.events.model import Event, event_id
from pbslife.store.database import insert_rows
from pbslife.store.stream import last_seq
from pbslife.store.tables.events import events

SECRET = "whsec_" + "dGVzdCBzZWNyZXQg" * 3
SECRET_PATH = "/hooks/T0PS3CRET"


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes
    time: float

    @property
    def events(self):
        sent = json.loads(self.body)
        return sent if isinstance(sent, list) else [sent]

    @property
    def numbers(self):
        return [int(event["sequence"]) for event in self.events]


class Receiver:
    """`answer(post)` gives a status, (status, headers), or a function that is handed the socket's file."""

    def __init__(self, tls=None):
        self.answer = lambda post: 204
        self.posts, self.accepted = [], []
        self.closing = threading.Event()
        self._tls, self._port, self._peers = tls, 0, set()
        self.start()

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self._port}{SECRET_PATH}"

    @property
    def numbers(self):
        return [number for post in list(self.accepted) for number in post.numbers]

    def script(self, *answers):
        """Give these answers, then accept everything."""
        remaining = iter(answers)
        self.answer = lambda post: next(remaining, 204)

    def start(self):
        self._server = _Server(("127.0.0.1", self._port), _Handler)
        self._server.receiver = self
        self._port = self._server.server_port
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        while self._peers:
            with suppress(OSError):
                self._peers.pop().shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.stop()


class _Server(ThreadingHTTPServer):
    def handle_error(self, *_):
        """Senders hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        receiver = self.server.receiver
        receiver._peers.add(self.connection)
        length = int(self.headers["Content-Length"])
        post = Post(self.path, dict(self.headers), self.rfile.read(length), time.time())
        if len(post.body) < length:
            return
        receiver.posts.append(post)
        answer = receiver.answer(post)
        if callable(answer):
            self.close_connection = True
            answer(self.wfile)
            return
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        if status < 300:
            receiver.accepted.append(post)
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": 0}.items():
            self.send_header(name, value)
        self.end_headers()


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


def store_events(store, count, *, type="pbs.job.queued", cluster="mars", live=True, at=None, padding=""):
    """Append events about new jobs, and return their numbers."""
    at = at or int(time.time())
    with store.write() as connection:
        first = last_seq(connection) + 1
        numbers = list(range(first, first + count))
        body = f"user=alice group=staff jobname=first{padding} queue=workq ctime={at} Resource_List.ncpus=2"
        rows = [
            Event(event_id(at, cluster, b"%d" % seq), cluster, at, seq, type, f"{seq}.{cluster}", "Q", body)
            for seq in numbers
        ]
        insert_rows(
            connection, events.c, [e._replace(owner="alice", live=live, seq=e.position) for e in rows]
        )
    return numbers


def webhook_config(folder, **subscribers):
    """Settings for subscribers, each given as a dict of its keys. They all share SECRET."""
    secret_file = folder / "webhook.secret"
    secret_file.write_text(SECRET + "\n")
    tables = {name: {"secret_file": str(secret_file), **keys} for name, keys in subscribers.items()}
    config = parse_config({"webhooks": tables}, "pbslife.toml")
    config.require("webhooks")
    return config


def webhook_toml(config):
    """The text of a file that has the subscribers of `config`."""
    text = ""
    for name, subscriber in config.webhooks.items():
        text += f"[webhooks.{name}]\n"
        for key, value in vars(subscriber).items():
            if value and key != "name":
                text += f"{key} = {json.dumps(getattr(value, 'path', value))}\n"
    return text


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
