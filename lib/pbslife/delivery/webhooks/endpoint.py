"""Posts one message to a subscriber, and says what its reply means."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from hashlib import blake2b
from typing import NamedTuple

import requests
from urllib3.exceptions import HTTPError

from pbslife.config.tables import Subscriber
from pbslife.delivery.webhooks.signing import signature_headers, signing_keys
from pbslife.events.model import Json
from pbslife.http_client import HttpClient, NoAnswerError, client_tls

MAX_WAIT_SECONDS = 86400
_MAX_REPLY_BYTES = 65536
_GONE = 410
# These statuses are about the address, the credentials or a passing state. If they counted as refusals,
# one wrong setting would set every event aside.
_NOT_ABOUT_THE_EVENT = {401, 402, 403, 404, 405, 407, 408, _GONE, 414, 415, 421, 423, 425, 426, 429, 431}


class ReplyKind(Enum):
    ACCEPTED = auto()
    REFUSED = auto()
    """Permanent: the same event would be refused again."""
    FAILED = auto()


class Outcome(NamedTuple):
    verdict: ReplyKind
    reason: str
    """It never quotes the receiver's reply, which may repeat a secret."""
    wait_seconds: float = 0


class Encoded(NamedTuple):
    """A CloudEvent as it is sent."""

    id: str
    text: bytes

    @classmethod
    def of(cls, cloudevent: Json) -> "Encoded":
        return cls(cloudevent["id"], json.dumps(cloudevent, separators=(",", ":")).encode())


class Endpoint:
    def __init__(self, subscriber: Subscriber) -> None:
        self._is_batched = subscriber.batch_size is not None
        self._keys = signing_keys(subscriber.secret_file)
        kind = "cloudevents-batch" if self._is_batched else "cloudevents"
        headers = {"Content-Type": f"application/{kind}+json; charset=utf-8"}
        if file := subscriber.authorization_file:
            authorization = file.text()
            if not (authorization and authorization.isascii() and authorization.isprintable()):
                raise file.error("must hold one line, such as: Bearer TOKEN")
            headers["Authorization"] = authorization
        self._request = requests.Request("POST", subscriber.url, headers=headers).prepare()
        tls = None
        if subscriber.url.startswith("https:"):
            tls = client_tls(subscriber.ca_file, subscriber.cert_file, subscriber.key_file)
        self.client = HttpClient(tls, subscriber.timeout_seconds, subscriber.proxy)

    def post(self, events: Sequence[Encoded]) -> Outcome:
        """Send the events in one request. Only a subscriber that asked for batches takes more than one."""
        if self._is_batched:
            body = b"[%b]" % b",".join(event.text for event in events)
            message_id = blake2b(" ".join(event.id for event in events).encode(), digest_size=16).hexdigest()
        else:
            [(message_id, body)] = events
        request = self._request.copy()
        request.prepare_body(body, None)
        request.headers.update(signature_headers(self._keys, message_id, int(time.time()), body))
        try:
            with self.client.send(request) as response:
                # Only the status matters. The body is read so that the connection can be used again.
                with suppress(HTTPError):
                    response.raw.read(_MAX_REPLY_BYTES, decode_content=False)
                return _outcome(response.status_code, response.headers.get("Retry-After", ""))
        except NoAnswerError as error:
            return Outcome(ReplyKind.FAILED, str(error))


def _outcome(status: int, retry_after: str) -> Outcome:
    reason = f"HTTP {status}"
    if 200 <= status < 300:
        return Outcome(ReplyKind.ACCEPTED, reason)
    if status == _GONE:
        return Outcome(ReplyKind.FAILED, f"{reason}: the receiver is gone", MAX_WAIT_SECONDS)
    wait = _seconds_to_wait(retry_after.strip())
    if 400 <= status < 500 and status not in _NOT_ABOUT_THE_EVENT and wait is None:
        return Outcome(ReplyKind.REFUSED, reason)
    if 300 <= status < 400:
        reason += ": redirects are not followed"
    return Outcome(ReplyKind.FAILED, reason, min(max(wait or 0, 0), MAX_WAIT_SECONDS))


def _seconds_to_wait(retry_after: str) -> float | None:
    if retry_after.isascii() and retry_after.isdigit():
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
