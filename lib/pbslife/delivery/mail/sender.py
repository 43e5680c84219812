"""Sends one cluster's waiting messages, while this collector holds the lock of its mail.

A message that the server has taken is noted at once, first in the receipts and then in the store. Only a
crash just before that, or a lost reply, repeats it, and then under the same Message-ID.
"""

import logging
import time
from collections.abc import Callable

from pbslife.config.tables import MailSettings
from pbslife.delivery.mail import outbox
from pbslife.delivery.mail.outbox import Message, State
from pbslife.delivery.mail.receipts import Receipts
from pbslife.delivery.mail.recipients import recipients
from pbslife.delivery.mail.smtp import MailServer, MailServerError, MessageRefusedError
from pbslife.delivery.workers import backoff_seconds
from pbslife.store.database import Store, save_row
from pbslife.store.tables.mail import mail_messages

FIRST_BACKOFF_SECONDS = 2.0
MAX_BACKOFF_SECONDS = 300.0
FIRST_DEFERRAL_SECONDS = 120
MAX_DEFERRAL_SECONDS = 3600
MAX_DEFERRALS = 160
"""About five days of them, as mail servers allow. A server that is away defers no message."""

log = logging.getLogger(__name__)


class MailSender:
    def __init__(
        self,
        store: Store,
        cluster: str,
        settings: MailSettings,
        receipts: Receipts,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._cluster, self._domain, self._clock = store, cluster, settings.domain, clock
        self._receipts = receipts
        self._failures, self._resting_until = 0, 0.0
        self._error: str | None = None
        self.server = MailServer(settings)

    def send_next(self) -> bool:
        """Deal with at most one message. False if there is nothing to do for now."""
        if time.monotonic() < self._resting_until:
            return False
        with self._store.read() as connection:
            message = outbox.next_due(connection, self._cluster, int(self._clock()), MAX_DEFERRAL_SECONDS)
            entitled = recipients(connection, self._cluster, message.account, self._domain) if message else []
        if message is None:
            self.server.close()
            return False
        if sent_at := self._receipts.sent_at(message):
            self._save(_sent(message, sent_at))
        elif message.address not in entitled:
            self._save(self._failed(message, "that address no longer gets this account's mail"))
        else:
            return self._send(message)
        return True

    def _send(self, message: Message) -> bool:
        try:
            self.server.send(message)
        except MailServerError as error:
            self._back_off(str(error))
            if error.was_offered:
                # The others go first next time, in case the server chokes on this one.
                self._save(self._deferred(message, str(error)))
            return False
        except MessageRefusedError as error:
            outcome = (self._failed if error.is_final else self._deferred)(message, str(error))
        else:
            outcome = _sent(message, now := int(self._clock()))
            try:
                self._receipts.add(message, now)
            except OSError as error:
                log.warning("mail: %s; a restore may send a message again", error)
        if self._failures:
            log.info("mail: %s answers again", self.server.name)
        self._failures, self._error = 0, None
        with self._store.write() as connection:
            save_row(connection, mail_messages, outcome)
            outbox.change_state(connection, self._cluster, error=None)
        return True

    def _save(self, message: Message) -> None:
        with self._store.write() as connection:
            save_row(connection, mail_messages, message)

    def _failed(self, message: Message, error: str) -> Message:
        log.warning("mail: nothing was sent to %r about %s: %s", message.address, message.account, error)
        return message._replace(state=State.FAILED, error=error, ended_at=int(self._clock()))

    def _deferred(self, message: Message, error: str) -> Message:
        if message.failures >= MAX_DEFERRALS:
            return self._failed(message, error)
        wait = backoff_seconds(message.failures, FIRST_DEFERRAL_SECONDS, MAX_DEFERRAL_SECONDS)
        return message._replace(due_at=int(self._clock() + wait), failures=message.failures + 1, error=error)

    def _back_off(self, error: str) -> None:
        wait = backoff_seconds(self._failures, FIRST_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS)
        self._failures, self._resting_until = self._failures + 1, time.monotonic() + wait
        if error != self._error:
            log.warning("mail: %s; the messages wait, and it will be tried again", error)
            with self._store.write() as connection:
                outbox.change_state(connection, self._cluster, error=error)
        self._error = error


def _sent(message: Message, at: int) -> Message:
    return message._replace(state=State.SENT, content=None, error=None, ended_at=at)
