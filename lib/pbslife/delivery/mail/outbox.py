"""What the store keeps of mail: each message to each address, and how each cluster's mail is doing."""

import json
from collections.abc import Iterable, Sequence
from enum import StrEnum
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.store.database import insert_rows, rows_among, select_fields
from pbslife.store.tables.mail import mail_messages, mail_states

KEPT_SECONDS = 90 * 86400
"""How long all that is known of a message is kept, once it has been sent or has failed."""


class State(StrEnum):
    WAITING = "waiting"
    SENT = "sent"
    FAILED = "failed"


class MailState(NamedTuple):
    cluster: str
    since: int
    """When mail was turned on. Nothing earlier is told."""
    position: int
    """The events up to this number have been searched for news."""
    error: str | None = None
    """Why the mail server took nothing at the last try."""


class Attachment(NamedTuple):
    name: str
    subtype: str
    """Of the type `text`."""
    text: str


class Letter(NamedTuple):
    subject: str
    text: str
    facts: Sequence[str] = ()
    """Names what it tells, in words that a restored store would repeat. Nobody is sent only old facts."""
    attachments: Sequence[Attachment] = ()


class Message(NamedTuple):
    """A letter to one address. So no recipient learns of another, or is held up by another."""

    id: str
    """It derives from the facts and the address, and is the first part of the Message-ID."""
    cluster: str
    account: str
    kind: str
    address: str
    subject: str
    content: str | None
    """The rest of the letter as JSON, until it has been sent."""
    written_at: int
    state: str = State.WAITING
    due_at: int = 0
    failures: int = 0
    error: str | None = None
    ended_at: int | None = None

    @property
    def letter(self) -> Letter:
        text, facts, attachments = json.loads(self.content or "")
        return Letter(self.subject, text, facts, list(map(Attachment._make, attachments)))


_COLUMNS = mail_messages.c


def digest(*parts: str) -> str:
    return blake2b(json.dumps(parts).encode(), digest_size=12).hexdigest()


def addressed(letter: Letter, address: str, *, cluster: str, account: str, kind: str, now: int) -> Message:
    return Message(
        id=digest(cluster, address, *sorted(letter.facts)),
        cluster=cluster,
        account=account,
        kind=kind,
        address=address,
        subject=letter.subject,
        content=json.dumps([letter.text, letter.facts, letter.attachments]),
        written_at=now,
    )


def mail_state(connection: Connection, cluster: str) -> MailState | None:
    row = connection.execute(select_fields(mail_states, MailState).filter_by(cluster=cluster)).first()
    return MailState._make(row) if row else None


def change_state(connection: Connection, cluster: str, **changes: object) -> None:
    connection.execute(mail_states.update().filter_by(cluster=cluster).values(changes))


def add_messages(connection: Connection, messages: Iterable[Message]) -> None:
    new = {message.id: message for message in messages}
    known = {one for (one,) in rows_among(connection, _COLUMNS.id, new, _COLUMNS.id)}
    insert_rows(connection, _COLUMNS[Message._fields], (new[one] for one in new.keys() - known))


def next_due(connection: Connection, cluster: str, now: int, longest_wait: float) -> Message | None:
    """A message that seems to have longer to wait is due too, since the clock must have been set back."""
    waiting = select_fields(mail_messages, Message).filter_by(cluster=cluster, state=State.WAITING)
    for is_due in (_COLUMNS.due_at <= now, _COLUMNS.due_at > now + int(longest_wait)):
        query = waiting.where(is_due).order_by(_COLUMNS.due_at, _COLUMNS.written_at).limit(1)
        if row := connection.execute(query).first():
            return Message._make(row)
    return None


def listed_messages(
    connection: Connection, cluster: str, state: State | None = None, account: str | None = None
) -> list[Message]:
    """The oldest first, without their content."""
    columns = (func.nullif("", "") if name == "content" else _COLUMNS[name] for name in Message._fields)
    query = select(*columns).filter_by(cluster=cluster, **_given(state=state, account=account))
    order = _COLUMNS["written_at", "account", "kind", "address"]
    return list(map(Message._make, connection.execute(query.order_by(*order))))


def send_again(connection: Connection, cluster: str, account: str | None = None) -> int:
    """Let the failed messages wait anew, and count them."""
    failed = mail_messages.update().filter_by(cluster=cluster, state=State.FAILED, **_given(account=account))
    anew = failed.values(state=State.WAITING, due_at=0, failures=0, error=None, ended_at=None)
    return connection.execute(anew).rowcount


def fail_waiting(connection: Connection, cluster: str, error: str, now: int) -> None:
    waiting = mail_messages.update().filter_by(cluster=cluster, state=State.WAITING)
    connection.execute(waiting.values(state=State.FAILED, error=error, ended_at=now))


def prune_messages(connection: Connection, cluster: str, now: int) -> None:
    old = _COLUMNS.ended_at < now - KEPT_SECONDS
    connection.execute(mail_messages.delete().filter_by(cluster=cluster).where(old))


def _given(**values: str | None) -> dict[str, str]:
    return {name: value for name, value in values.items() if value is not None}
