"""Brings an array's subjobs into line after an event of the array's own, such as a qalter or its end.

A subjob begins with the fields that its array had at the time. It follows the array only while it is queued,
and may be ended by it. So comparing the array before and after tells which subjobs to fold again. They are
folded a few at a time, and those with no events are changed by one statement.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby
from tempfile import SpooledTemporaryFile
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Select, exists, select

from pbslife.events import placement
from pbslife.events.fields import unshortened
from pbslife.events.values import chunks
from pbslife.history import arrays, model, rows
from pbslife.history.array_rows import COUNTED, ArrayRows
from pbslife.history.jobs import JobFold
from pbslife.history.pruned import in_family
from pbslife.history.tables import JOBS
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.store.database import batches, rows_among
from pbslife.store.tables.events import events
from pbslife.store.tables.history import jobs

SUBJOBS_AT_ONCE = 900
_IN_MEMORY_BYTES = 4 * 2**20
_CTIME = re.compile(r"ctime\D{1,5}(\d{1,20})")
_SELECT = re.compile(r"Resource_List\.select=(\S*)")
_HAS_EVENTS = (
    exists().where(events.c.subject == jobs.c.id, events.c.cluster == jobs.c.cluster).correlate(jobs)
)


@dataclass(kw_only=True)
class Subjobs:
    """The subjobs of the arrays that have had one id."""

    connection: Connection
    cluster: str
    array_id: str
    array_rows: ArrayRows
    folded_later: Set[str]
    """The caller writes the rows with these ids, after this has done its work."""
    refold: Callable[[list[str]], None]

    def follow(self, before: Sequence[JobFold], after: Sequence[JobFold]) -> None:
        if list(map(_foundation, before)) != list(map(_foundation, after)):
            self.remake_all(after)
            return
        for old, new in zip(before, after, strict=True):
            self._change_eventless(old, new)
            kinds = self._heirs, self._followers, self._strays, self._with_stale_totals
            self._refold(chain.from_iterable(kind(old, new) for kind in kinds))

    def remake_all(self, folds: Sequence[JobFold]) -> None:
        self._refold(self._ids(events.c.subject, *self._own_events))
        self.remake_eventless(folds)

    def remake_eventless(self, folds: Sequence[JobFold]) -> None:
        """It trusts no stored row of the array's, nor of a subjob that has no events."""
        self.array_rows.count_anew(self.array_id)
        self.connection.execute(
            jobs.delete().where(*rows.subjobs_of(self.cluster, self.array_id), ~_HAS_EVENTS)
        )
        for array in folds:
            JOBS.insert(self.connection, self._lacking(array))

    def _lacking(self, array: JobFold) -> Iterator[model.Job]:
        """Yield the same object with each index in turn. An array can have a million, too many to copy."""
        shared = arrays.eventless_subjob(array)
        for some in batches(arrays.each_index(array)):
            ids = {arrays.subjob_id(array.id, index): index for index in some}
            for job_id, *which in rows_among(
                self.connection, jobs.c.id, list(ids), *jobs.c["id", "cluster", "ctime"]
            ):
                if which == [self.cluster, array.ctime]:
                    del ids[job_id]
            for shared.id, shared.array_index in ids.items():
                if shared.id not in self.folded_later:
                    yield shared

    def _change_eventless(self, old: JobFold, new: JobFold) -> None:
        was, now = arrays.eventless_subjob(old), arrays.eventless_subjob(new)
        pairs = zip(JOBS.columns, JOBS.values(was), JOBS.values(now), strict=True)
        if changes := {column.name: value for column, earlier, value in pairs if value != earlier}:
            alike = *self._own_rows(old), jobs.c.state == was.state, ~_HAS_EVENTS
            self.connection.execute(jobs.update().where(*alike).values(changes))
            if not changes.keys().isdisjoint(COUNTED):
                self.array_rows.count_anew(self.array_id)

    def _heirs(self, old: JobFold, new: JobFold) -> Iterator[str]:
        """Those that may have begun with other fields than it seemed, as when a qalter is read late."""
        for position in sorted({-1, *old.changed_at, *new.changed_at}):
            if arrays.inherited(old.fields_at(position)) != arrays.inherited(new.fields_at(position)):
                return self._ids(events.c.subject, *self._own_events, events.c.position >= position)
        return iter(())

    def _followers(self, old: JobFold, new: JobFold) -> Iterator[str]:
        """Those that wait in the queue, or whose end may be the array's doing."""
        has_other_end = _ending(old) != _ending(new)
        if not has_other_end and arrays.inherited(old.fields) == arrays.inherited(new.fields):
            return iter(())
        is_open: ColumnElement[bool] = (
            jobs.c.ended_at.is_(None) if has_other_end else jobs.c.state == model.QUEUED
        )
        if old.ended_at is not None:
            is_open |= jobs.c.ended_at == old.ended_at
        return self._ids(jobs.c.id, *self._own_rows(old), is_open, _HAS_EVENTS)

    def _strays(self, old: JobFold, new: JobFold) -> Iterator[str]:
        """Those that may have been made after the array's end, and so belong to another with its id."""
        if old.ended_at != new.ended_at:
            end = min(one.ended_at for one in (old, new) if one.ended_at is not None)
            for subject, time, body in self._texts():
                if time > end or any(int(ctime) > end for ctime in _CTIME.findall(body)):
                    yield subject

    def _with_stale_totals(self, old: JobFold, new: JobFold) -> Iterator[str]:
        """Those whose records may have a total that a qalter has left behind, without asking for it."""
        keys = {key for key, _ in old.stale_totals.items() ^ new.stale_totals.items()}
        names = frozenset(key.removeprefix(RESOURCE_PREFIX) for key in keys)
        for subject, _, body in self._texts() if names else ():
            if any(name in body for name in names):
                selects = _SELECT.findall(unshortened(body))
                if not selects or not all(names <= _asked_for(one) for one in selects):
                    yield subject

    def _texts(self) -> Iterator[Any]:
        return self._streamed(select(*events.c["subject", "time", "body"]).where(*self._own_events))

    @property
    def _own_events(self) -> tuple[ColumnElement[bool], ...]:
        return in_family(events.c.subject, self.array_id), events.c.cluster == self.cluster

    def _own_rows(self, array: JobFold) -> tuple[ColumnElement[bool], ...]:
        return *rows.subjobs_of(self.cluster, self.array_id), jobs.c.ctime == array.ctime

    def _ids(self, key: Column[str], *conditions: ColumnElement[bool]) -> Iterator[str]:
        return (job_id for (job_id,) in self._streamed(select(key).where(*conditions).order_by(key)))

    def _streamed(self, query: Select[Any]) -> Iterator[Any]:
        with self.connection.execute(query.execution_options(yield_per=SUBJOBS_AT_ONCE)) as found:
            yield from found

    def _refold(self, ids: Iterable[str]) -> None:
        """The ids wait in a file. SQLite does not say what a query gives if its table changes meanwhile."""
        with SpooledTemporaryFile(_IN_MEMORY_BYTES, "w+", encoding="utf-8") as waiting:
            for job_id, _ in groupby(ids):
                if job_id not in self.folded_later and (arrays.array_of(job_id) or "?")[0] == self.array_id:
                    waiting.write(json.dumps(job_id) + "\n")
            waiting.seek(0)
            for some in batches(map(json.loads, waiting), SUBJOBS_AT_ONCE):
                self.refold(list(dict.fromkeys(some)))


@lru_cache(maxsize=64)
def _asked_for(select_text: str) -> set[str]:
    return {name for name, total in placement.sums(chunks(select_text)).items() if total}


def _foundation(array: JobFold) -> tuple[object, ...]:
    """What bears on every subjob, even on one that ended long ago."""
    return array.ctime, "ctime" in array.fields, arrays.indices(array)


def _ending(array: JobFold) -> tuple[object, ...] | None:
    return None if array.ended_at is None else (array.ended_at, array.is_deleted, array.state)
