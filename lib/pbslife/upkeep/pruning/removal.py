"""Moves what was chosen from the store to the archive, in short transactions.

Each transaction chooses, archives and deletes whole jobs, and commits only once the archive is on the disk.
So a prune can be killed at any moment, and nothing can change between a choice and its deletion.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from pbslife.events.model import Event
from pbslife.history.kept_records import KeptRecord, to_keep
from pbslife.history.pruned import PrunedJob, head_of, in_family, numbers_of
from pbslife.sources.archive import ArchiveWriter
from pbslife.store.database import Store, batches, insert_rows, rows_among, save_row, select_fields
from pbslife.store.erasures import refuse_unfinished
from pbslife.store.prunings import Pruning, all_prunings, first_event, logged_from, logged_until
from pbslife.store.stream import last_seq
from pbslife.store.tables.events import events
from pbslife.store.tables.history import job_statuses, jobs
from pbslife.store.tables.pruning import pruned_jobs, pruned_records, prunings
from pbslife.upkeep.pruning.choice import (
    IS_LASTING,
    Family,
    Reason,
    Scope,
    Stretch,
    Verdict,
    choose,
    next_stretch,
    reason_to_spare,
)

BATCH_EVENTS = 2000
LONGEST_TURN_SECONDS = 0.3
_PAUSE_SECONDS = 0.12
"""SQLite has no queue for its lock: a waiting writer tries again every 0.1 s."""


@dataclass
class Outcome:
    events: int = 0
    jobs: int = 0
    """An array counts as one."""
    spared: Counter[Reason] = field(default_factory=Counter)
    """The events from before the date that stay."""


def prune(
    store: Store, scope: Scope, archive: ArchiveWriter | None, on_progress: Callable[[int, int], None]
) -> Outcome:
    """With no archive it is a dry run, which only reads."""
    with store.read() as connection:
        total = connection.scalar(select(func.count()).select_from(events)) or 0
    pruner = _Pruner(store, scope, archive)
    for steps in (pruner.prune_subjects(), pruner.prune_the_rest()):
        for _ in steps:
            on_progress(min(pruner.examined, total), total)
    pruner.outcome.spared = +pruner.outcome.spared
    return pruner.outcome


class _Pruner:
    def __init__(self, store: Store, scope: Scope, archive: ArchiveWriter | None) -> None:
        self._store, self._scope, self._archive = store, scope, archive
        self._pruning: Pruning | None = None
        self._held_seconds = 0.0
        self.outcome, self.examined = Outcome(), 0

    def prune_subjects(self) -> Iterator[None]:
        after = ""
        while True:
            # Most of a store is recent, and looking at that needs no lock.
            with self._store.read() as connection:
                if not (stretch := next_stretch(connection, after, BATCH_EVENTS)):
                    return
                choice = choose(connection, self._scope, stretch)
            if choice.going and self._archive:
                with self._turn() as connection:
                    choice = choose(connection, self._scope, stretch)
                    self._remove_jobs(connection, stretch, choice.going)
            going = sum(verdict.events for verdict in choice.going.values())
            self.outcome.events += going
            self.outcome.jobs += sum(verdict.jobs for verdict in choice.going.values())
            self.outcome.spared.update(choice.spared)
            after, self.examined = stretch.last, self.examined + max(going, BATCH_EVENTS)
            yield

    def prune_the_rest(self) -> Iterator[None]:
        """The events that are about no id, such as requests to submit."""
        after = 0
        unnamed = select(events.c.seq).where(events.c.subject.is_(None)).order_by(events.c.seq)
        early = unnamed.where(events.c.time < self._scope.before, *self._scope.conditions(events.c.cluster))
        while True:
            with self._store.read() as connection:
                page = connection.scalars(early.where(events.c.seq > after).limit(BATCH_EVENTS)).all()
            if not page:
                return
            with self._turn() as connection:
                query = early.with_only_columns(*events.c[Event._fields], reason_to_spare(connection))
                rows = connection.execute(query.where(events.c.seq.between(page[0], page[-1]))).all()
                going = [Event._make(row[:-1]) for row in rows if not row[-1]]
                self._remove_events(connection, going)
            self.outcome.events += len(going)
            self.outcome.spared.update(Reason(row[-1]) for row in rows if row[-1])
            after, self.examined = page[-1], self.examined + len(page)
            yield

    @contextmanager
    def _turn(self) -> Iterator[Connection]:
        with self._store.write() if self._archive else self._store.read() as connection:
            began = time.monotonic()
            refuse_unfinished(connection)  # Or the archive would get jobs that are half erased.
            yield connection
        self._held_seconds += time.monotonic() - began
        if self._archive and self._store.is_sqlite and self._held_seconds >= LONGEST_TURN_SECONDS:
            time.sleep(_PAUSE_SECONDS)
            self._held_seconds = 0

    def _remove_jobs(self, connection: Connection, stretch: Stretch, going: Mapping[Family, Verdict]) -> None:
        def is_going(cluster: str, subject: str, at: int) -> bool:
            verdict = going.get((cluster, head_of(subject)))
            return verdict is not None and at <= verdict.until

        for part in _parts(connection, stretch):
            query = select_fields(events, Event).where(part.has(events.c.subject), ~IS_LASTING)
            found = map(Event._make, connection.execute(query.order_by(events.c.subject, events.c.seq)))
            old = [one for one in found if is_going(one.cluster, str(one.subject), one.time)]
            ids = {str(one.subject) for one in old}
            _note_jobs(connection, ids, old, going)
            self._remove_events(connection, old)
        arrays = {family: verdict for family, verdict in going.items() if "[]" in family[1]}
        # In TORQUE's logs an array has no events of its own.
        _note_jobs(connection, {head for _, head in arrays}, [], going)
        for (cluster, head), verdict in arrays.items():
            own = jobs.c.cluster == cluster, in_family(jobs.c.id, head), jobs.c.ctime <= verdict.until
            connection.execute(jobs.delete().where(*own))

    def _remove_events(self, connection: Connection, going: Sequence[Event]) -> None:
        if not (going and self._archive):
            return
        self._archive.add(going)
        pruning = self._pruning or self._new_pruning(connection, str(self._archive.path))
        self._pruning = pruning._replace(events=pruning.events + len(going), last_seq=last_seq(connection))
        save_row(connection, prunings, self._pruning)
        for numbers in batches(event.seq for event in going):
            connection.execute(events.delete().where(events.c.seq.in_(numbers)))

    def _new_pruning(self, connection: Connection, archive: str) -> Pruning:
        first_seq, first_id = first_event(connection) or (0, b"")
        cluster = self._scope.cluster or ""
        return Pruning(
            number=len(all_prunings(connection)) + 1,
            cluster=self._scope.cluster,
            before=self._scope.before,
            archive=archive,
            events=0,
            last_seq=0,
            first_seq=first_seq,
            first_id=first_id,
            logged_from=logged_from(connection, [cluster]),
            logged_until=logged_until(connection, cluster),
        )


def _parts(connection: Connection, stretch: Stretch) -> Iterator[Stretch]:
    """Divide it between subjects, so that a large array need not be in memory."""
    after = stretch.after
    while after < stretch.last:
        later = select(events.c.subject).where(Stretch(after, stretch.last).has(events.c.subject))
        last = connection.scalar(later.order_by(events.c.subject).offset(2 * BATCH_EVENTS).limit(1))
        yield Stretch(after, last or stretch.last)
        after = last or stretch.last


def _note_jobs(
    connection: Connection, ids: set[str], old: Sequence[Event], going: Mapping[Family, Verdict]
) -> None:
    """Replace the rows of these ids' old jobs with what must be kept of them."""
    own = defaultdict(list)
    for event in old:
        own[event.cluster, event.subject].append(event)
    pruned, ran = [], {}
    columns = jobs.c["id", "cluster", "ctime", "group", "runs", "subjobs"]
    for job in rows_among(connection, jobs.c.id, ids, *columns):
        verdict, key = going.get((job.cluster, head_of(job.id))), (job.cluster, job.id)
        if verdict and job.ctime <= verdict.until:
            pruned.append(
                PrunedJob(job.id, job.cluster, job.ctime, verdict.until, job.group, numbers_of(own[key]))
            )
            if job.runs and job.subjobs is None:
                ran[key] = verdict.until
    insert_rows(connection, pruned_jobs.c[PrunedJob._fields], pruned)
    kept = [(*record, until) for key, until in ran.items() for record in to_keep(own[key])]
    insert_rows(connection, pruned_records.c[(*KeptRecord._fields, "until")], kept)
    for some in batches({job.id for job in pruned}):
        for id_column, ctime in (
            (jobs.c.id, jobs.c.ctime),
            (job_statuses.c.job_id, job_statuses.c.job_ctime),
        ):
            same = pruned_jobs.c.id == id_column, pruned_jobs.c.cluster == id_column.table.c.cluster
            is_pruned = select(pruned_jobs.c.id).where(*same, pruned_jobs.c.ctime == ctime).exists()
            connection.execute(id_column.table.delete().where(id_column.in_(some), is_pruned))
