"""Sends one subscriber its events, while this collector holds the subscriber's lock.

An event is sent only when all before it have been accepted or set aside. The position is stored afterwards,
about once a second, so a crash repeats some events and loses none.
"""

import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pbslife.delivery.sender_lock import Confirm
from pbslife.delivery.webhooks import subscriptions
from pbslife.delivery.webhooks.endpoint import MAX_WAIT_SECONDS, Encoded, Endpoint, Outcome, ReplyKind
from pbslife.delivery.webhooks.subscriptions import Subscription
from pbslife.delivery.workers import backoff_seconds
from pbslife.events.cloudevent import cloudevent
from pbslife.store.database import Store
from pbslife.store.stream import last_seq

SAVE_SECONDS = 1.0
FIRST_BACKOFF_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 60.0
MAX_BATCH_BYTES = 1_000_000
_PAGE_SIZE = 200

log = logging.getLogger(__name__)


class _Outgoing(NamedTuple):
    seq: int
    encoded: Encoded
    is_aside: bool
    is_resend: bool


class Sender:
    _state: Subscription
    _saved: Subscription
    _resting_until: float

    def __init__(
        self, store: Store, configured: Subscription, endpoint: Endpoint, batch_size: int, confirm: Confirm
    ) -> None:
        self._store, self._endpoint, self._batch_size, self._confirm = store, endpoint, batch_size, confirm
        self._configured = configured
        self._name = configured.name
        self._messages: deque[list[_Outgoing]] = deque()
        self._refused: dict[int, str] = {}
        self._cleared: list[int] = []
        self._saved_at = self._read_at = 0.0
        self._adopt()

    def step(self) -> bool:
        """Send at most one message. False if there is nothing to do for now."""
        if time.monotonic() - self._saved_at >= SAVE_SECONDS:
            self.save()
        if not self._messages or time.monotonic() - self._read_at >= SAVE_SECONDS:
            self._read()
        if not self._messages or time.monotonic() < self._resting_until:
            return False
        message = self._messages[0]
        outcome = self._endpoint.post([event.encoded for event in message])
        if outcome.verdict is ReplyKind.FAILED:
            self._back_off(outcome)
            return False
        self._messages.popleft()
        if self._state.failures:
            log.info("webhook %s answers again", self._name)
        self._state = self._state._replace(failures=0, error=None, retry_at=0)
        if outcome.verdict is ReplyKind.REFUSED and len(message) > 1:
            # Halving the batch finds the events that are refused, and lets the others through in order.
            half = len(message) // 2
            self._messages.extendleft([message[half:], message[:half]])
        else:
            self._finish(message, outcome)
        return True

    def save(self) -> None:
        if self._state == self._saved and not self._refused and not self._cleared:
            return
        with self._store.write() as connection:
            if subscriptions.save_subscription(connection, self._state, self._state.revision):
                subscriptions.clear_aside(connection, self._name, self._cleared)
                subscriptions.put_aside(connection, self._name, self._refused, int(time.time()))
        self._saved, self._saved_at = self._state, time.monotonic()
        self._refused, self._cleared = {}, []

    def _adopt(self) -> None:
        """Start from the position in the store, with the configured filter."""
        configured = self._configured
        with self._store.write() as connection:
            current = subscriptions.subscribe(connection, configured)
            state = current._replace(
                destination=configured.destination, types=configured.types, cluster=configured.cluster
            )
            if state.destination != current.destination:
                state = state._replace(failures=0, error=None, retry_at=0)
            subscriptions.save_subscription(connection, state, state.revision)
        self._state = self._saved = state
        # No wait is longer than the limit, unless the clock has been set back since it began.
        wait = state.retry_at - time.time()
        self._resting_until = time.monotonic() + (wait if wait <= MAX_WAIT_SECONDS else 0)
        self._messages.clear()
        self._refused, self._cleared = {}, []

    def _read(self) -> None:
        """Notice an admin's change, and take the next page if the last is done."""
        self._confirm()
        if self._refused or self._cleared:
            self.save()
        with self._store.read() as connection:
            current = subscriptions.find_subscription(connection, self._name)
        if current is None or current.revision != self._state.revision:
            self._adopt()
        if not self._messages:
            self._messages.extend(self._grouped(self._next_page()))
        self._read_at = time.monotonic()

    def _next_page(self) -> list[_Outgoing]:
        size = max(self._batch_size, _PAGE_SIZE)
        with self._store.read() as connection:
            again = subscriptions.events_to_resend(connection, self._name, size)
            found = again or subscriptions.due_events(connection, self._state, size)
            if not found:
                self._state = self._state._replace(position=max(self._state.position, last_seq(connection)))
                return []
            aside = subscriptions.numbers_aside(connection, self._name, found[0].seq, found[-1].seq)
        return [
            _Outgoing(one.seq, Encoded.of(cloudevent(one)), one.seq in aside, bool(again)) for one in found
        ]

    def _grouped(self, page: Sequence[_Outgoing]) -> Iterator[list[_Outgoing]]:
        message: list[_Outgoing] = []
        size = 1
        for event in page:
            length = len(event.encoded.text) + 1
            if message and (len(message) == self._batch_size or size + length > MAX_BATCH_BYTES):
                yield message
                message, size = [], 1
            message.append(event)
            size += length
        if message:
            yield message

    def _finish(self, message: list[_Outgoing], outcome: Outcome) -> None:
        last = message[-1]
        if outcome.verdict is ReplyKind.ACCEPTED:
            self._cleared += [event.seq for event in message if event.is_aside]
            self._state = self._state._replace(delivered_at=int(time.time()))
        else:
            log.warning(
                "webhook %s refused event %d (%s); it is set aside", self._name, last.seq, outcome.reason
            )
            self._refused[last.seq] = outcome.reason
        if not last.is_resend:
            self._state = self._state._replace(position=last.seq)

    def _back_off(self, outcome: Outcome) -> None:
        failures = self._state.failures
        wait = max(
            backoff_seconds(failures, FIRST_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS), outcome.wait_seconds
        )
        if outcome.reason != self._state.error:
            log.warning(
                "webhook %s: %s; its events wait, and it will be tried again", self._name, outcome.reason
            )
        self._state = self._state._replace(
            failures=failures + 1, error=outcome.reason, retry_at=time.time() + wait
        )
        self._resting_until = time.monotonic() + wait
        self.save()
