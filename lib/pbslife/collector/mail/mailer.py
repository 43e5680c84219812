"""Runs a cluster's mail in a thread of its own, so that the collector never waits for it.

News becomes messages in one transaction, so the collector can be killed at any moment.
"""

import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Self

from sqlalchemy import Connection

from pbslife.bank import accounts
from pbslife.collector.mail import news
from pbslife.collector.mail.letters import LetterWriter
from pbslife.collector.mail.news import News, Topic
from pbslife.config import Config
from pbslife.config.tables import MailSettings
from pbslife.delivery.mail import outbox
from pbslife.delivery.mail.outbox import MailState, Message
from pbslife.delivery.mail.receipts import Receipts
from pbslife.delivery.mail.recipients import recipients
from pbslife.delivery.mail.sender import MailSender
from pbslife.delivery.sender_lock import Confirm
from pbslife.delivery.workers import Worker, Workers
from pbslife.store.clusters import cluster_status
from pbslife.store.database import Store, save_row
from pbslife.store.stream import last_seq
from pbslife.store.tables.mail import mail_news, mail_states

LOOK_SECONDS = 5.0
PRUNE_SECONDS = 86400
TOPICS_AT_ONCE = 20


class Mailer(Workers):
    """What happens from this context manager's first entry on is mailed, until one has no `[mail]`."""

    def __init__(
        self, store: Store, config: Config, cluster: str, folder: Path, clock: Callable[[], float]
    ) -> None:
        self._store, self._config, self._cluster, self._clock = store, config, cluster, clock
        super().__init__([_Post(store, config, config.mail, cluster, folder, clock)] if config.mail else [])

    def __enter__(self) -> Self:
        with self._store.read() as connection:
            is_on = outbox.mail_state(connection, self._cluster) is not None
        if is_on != bool(self._config.mail) and "mail" not in self._config.mistakes:
            with self._store.write() as connection:
                (_turn_off if is_on else _turn_on)(connection, self._cluster, int(self._clock()))
        return super().__enter__()


def _turn_on(connection: Connection, cluster: str, now: int) -> None:
    save_row(connection, mail_states, MailState(cluster, since=now, position=last_seq(connection)))
    # As if told long ago, so that the next job to be held is told of at once.
    news.add_news(
        connection, cluster, (one._replace(told_at=0) for one in news.new_holds(connection, cluster, now))
    )


def _turn_off(connection: Connection, cluster: str, now: int) -> None:
    connection.execute(mail_states.delete().filter_by(cluster=cluster))
    connection.execute(mail_news.delete().filter_by(cluster=cluster))
    outbox.fail_waiting(connection, cluster, "mail was turned off", now)


class _Post(Worker):
    _confirm: Confirm
    _receipts: Receipts

    def __init__(
        self,
        store: Store,
        config: Config,
        settings: MailSettings,
        cluster: str,
        folder: Path,
        clock: Callable[[], float],
    ) -> None:
        # No subscriber has a dot in its name, and a cluster's name may not suit a file.
        super().__init__(store, "mail", f"mail.{outbox.digest(cluster)}")
        self._settings, self._zone = settings, config.zone
        self._cluster, self._folder, self._clock = cluster, folder, clock
        self._sender: MailSender | None = None
        self._due: deque[Topic] = deque()
        self._next_look = 0.0
        self._is_busy = False
        self._pruned_at = 0

    def begin(self, confirm: Confirm) -> Self:
        self.close()
        self._confirm, self._receipts = confirm, Receipts(self._folder)
        self._sender = MailSender(self._store, self._cluster, self._settings, self._receipts, self._clock)
        return self

    def step(self) -> bool:
        must_look = time.monotonic() >= self._next_look or (self.is_awaited and not self._is_busy)
        if self._sender is None or not (must_look or self._is_busy):
            return False
        self._confirm()
        if must_look:
            self._next_look = time.monotonic() + LOOK_SECONDS
            if self._look():
                self._next_look = 0
                return True
        # Letters are written no faster than they are sent, unless the server is away.
        self._is_busy = self._sender.send_next() or self._write_next()
        return self._is_busy or (self.is_awaited and not must_look)

    def _look(self) -> bool:
        """Store the news, and see which letters are due. Returns whether there are more events to search."""
        cluster, now = self._cluster, int(self._clock())
        with self._store.read() as connection:
            state = outbox.mail_state(connection, cluster)
            # A restored store has the balances of the past until it has caught up.
            if state is None or cluster_status(connection, cluster).caught_up_at is None:
                return False
            found, position = news.news_in_events(connection, state, now)
            has_more = position < last_seq(connection)
            found += news.new_holds(connection, cluster, now)
            found += news.ended_months(connection, state, self._zone, now)
        if found or position != state.position:
            with self._store.write() as connection:
                news.add_news(connection, cluster, found)
                outbox.change_state(connection, cluster, position=position)
        if not has_more:
            with self._store.read() as connection:
                self._due = deque(news.due_topics(connection, cluster, now))
            if abs(now - self._pruned_at) >= PRUNE_SECONDS:
                self._prune(now)
        return has_more

    def _prune(self, now: int) -> None:
        self._pruned_at = now
        with self._store.write() as connection:
            news.prune_news(connection, self._cluster, now)
            outbox.prune_messages(connection, self._cluster, now)
        self._receipts.prune(now)

    def _write_next(self) -> bool:
        """Returns whether any letter was due."""
        topics = [self._due.popleft() for _ in range(min(len(self._due), TOPICS_AT_ONCE))]
        if not topics:
            return False
        now, untold, told, messages = int(self._clock()), set[str](), set[str](), list[Message]()
        with self._store.read() as connection:
            for topic in topics:
                found = news.untold_news(connection, self._cluster, topic)
                untold.update(one.fact for one in found)
                covered, written = self._messages(connection, topic, found, now)
                told.update(one.fact for one in covered)
                messages += written
        with self._store.write() as connection:
            outbox.add_messages(connection, messages)
            news.settle_news(connection, self._cluster, told, untold - told, now)
        return True

    def _messages(
        self, connection: Connection, topic: Topic, found: list[News], now: int
    ) -> tuple[list[News], list[Message]]:
        """The news that is dealt with, and the messages that tell it."""
        cluster, settings = self._cluster, self._settings
        addresses = recipients(connection, cluster, topic.account, settings.domain)
        if not addresses or topic.kind not in settings.kinds:
            return found, []
        account = accounts.accounts(connection, cluster, [topic.account], deleted=True)[topic.account]
        writer = LetterWriter(connection, account, self._zone, settings.reply_to or settings.sender, now)
        letters = list(writer.letters(topic.kind, found))
        return [one for written in letters for one in written.covered], [
            outbox.addressed(written.letter, address, cluster=cluster, **topic._asdict(), now=now)
            for written in letters
            for address in addresses
        ]

    def save(self) -> None:
        """Each step saves its own work."""

    def cut(self) -> None:
        if self._sender:
            self._sender.server.cut()

    def close(self) -> None:
        if self._sender:
            self._sender.server.close()
