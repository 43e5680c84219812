"""Keeps erased users out of the events that are stored later, as by an import of old logs.

The store has only digests of the names. So the words of a batch are digested too, and one that matches is
the name, for as long as that batch takes.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, select

from pbslife.events import types
from pbslife.events.erasing import Eraser, named_owner, words_in
from pbslife.events.model import Event
from pbslife.history.joins import IS_RUN_KEPT
from pbslife.store.database import batches, select_fields
from pbslife.store.erasures import Erasure, all_erasures, names_among
from pbslife.store.tables.events import events as table
from pbslife.store.tables.history import runs

_CTIME = re.compile(r'(?: ctime=|"ctime":")(\d{1,12})\b')
_RESERVATION = re.compile(r'(?: resvID=|"reservation_id": ?")([^\s"\x02]+)')
_ABOUT_OTHER_THINGS = (types.NODE_CHANGED, types.ACCOUNT_PREFIX)


class Owners:
    """Who owns the jobs and reservations that these events speak of without naming an owner."""

    def __init__(self, connection: Connection, events: Sequence[Event]) -> None:
        self._wanted = {event.id: ids for event in events if (ids := _ids_without_owner(event))}
        subjects = {subject for ids in self._wanted.values() for subject in ids}
        self._known: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
        for some in batches(subjects):
            for cluster, subject, time, owner in _stored_owners(connection, some):
                self._known[cluster, subject].append((time, owner))
        for event in events:
            if event.subject in subjects and (named := named_owner(event)):
                self._known[event.cluster, str(event.subject)].append((event.time, named))
        self.names = {owner for known in self._known.values() for _, owner in known}

    def erased(self, eraser: Eraser, event: Event) -> Event:
        owns = partial(self._is_owner, eraser, event)
        text = _text(event)
        if eraser.is_in(text) or eraser.pseudonym in text or any(map(owns, self._wanted.get(event.id, ()))):
            return eraser.event(event, owns)
        return event

    def _is_owner(self, eraser: Eraser, event: Event, subject: str) -> bool:
        """An id can be used again, so the event that is nearest in time decides."""
        known = self._known.get((event.cluster, subject))
        return bool(known and min(known, key=lambda one: abs(one[0] - event.time))[1] in eraser.names)


def _stored_owners(connection: Connection, subjects: Sequence[str]) -> Iterator[Sequence[Any]]:
    """The cluster, subject, time and owner of all in the store that tells whose these ids are."""
    about = table.c.subject.in_(subjects)
    owned = select(*table.c["cluster", "subject", "time", "owner"]).where(about, table.c.owner.is_not(None))
    yield from connection.execute(owned)
    # The fold passes over a pruned job, so those of its records that are back have been given no owner.
    unfolded = select_fields(table, Event).where(about, table.c.owner.is_(None), table.c.record.is_not(None))
    for event in map(Event._make, connection.execute(unfolded)):
        if named := named_owner(event):
            yield event.cluster, event.subject, event.time, named
    ran = select(*runs.c["cluster", "job_id", "job_ctime", "user"]).where(runs.c.job_id.in_(subjects))
    yield from connection.execute(ran.where(runs.c.user.is_not(None), IS_RUN_KEPT))


def _text(event: Event) -> str:
    return f"{event.body} {event.context or ''} {event.owner or ''}"


def _ids_without_owner(event: Event) -> list[str]:
    ids = _RESERVATION.findall(event.body + (event.context or ""))
    if event.subject and not (
        event.owner or event.type.startswith(_ABOUT_OTHER_THINGS) or named_owner(event)
    ):
        ids.append(event.subject)
    return ids


def filtered(connection: Connection, events: list[Event]) -> list[Event]:
    """The events as they may be stored. The caller holds the write lock."""
    known = all_erasures(connection)
    if not known:
        return events
    erased = without_erased(connection, known, events)
    # A record that names no user is stored as it is, if it comes before those that tell whose job it is.
    subjects = {new.subject for new, old in zip(erased, events, strict=True) if new != old and new.subject}
    unowned = select_fields(table, Event).filter_by(owner=None)
    for some in batches(subjects):
        stored = list(map(Event._make, connection.execute(unowned.where(table.c.subject.in_(some)))))
        if stored:
            telling = [event for event in events if event.subject in subjects]
            for old, new in zip(stored, without_erased(connection, known, stored + telling), strict=False):
                if new.body != old.body:
                    connection.execute(table.update().filter_by(seq=old.seq).values(body=new.body))
    return erased


def without_erased(connection: Connection, known: Sequence[Erasure], events: list[Event]) -> list[Event]:
    """`known` is oldest first, so that each of two people who had one login gets their own pseudonym."""
    old = [event for event in events if _is_before(event, known[-1])]
    if not old:
        return events
    names, owners = names_among(known, words_in(map(_text, old))), Owners(connection, old)
    for erasure in known:
        if erasure.digest in names or erasure.pseudonym in owners.names:
            eraser = erasure.eraser(names.get(erasure.digest))
            events = list(_erased(erasure, eraser, owners, events))
    return events


def _erased(erasure: Erasure, eraser: Eraser, owners: Owners, events: Iterable[Event]) -> Iterable[Event]:
    for event in events:
        is_by_successor = event.time > erasure.erased_at and event.requestor == eraser.name
        yield owners.erased(eraser, event) if _is_before(event, erasure) and not is_by_successor else event


def _is_before(event: Event, erasure: Erasure) -> bool:
    """Whether it happened before the erasure, or is about a job or reservation that was made before."""
    if event.time <= erasure.erased_at:
        return True
    made = _CTIME.findall(event.body)
    return bool(made) and event.type != types.HOOK_FAILED and 0 < max(map(int, made)) <= erasure.erased_at
