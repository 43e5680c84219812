"""Stores events, and in the same transaction folds again the jobs and reservations that they are about."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from pbslife.events import types
from pbslife.events.model import Event, id_prefix, is_outcome
from pbslife.history import arrays, erased_users, nodes, pruned, rows
from pbslife.history.fold import Fold, fold
from pbslife.history.fold_ahead import FoldedAhead
from pbslife.history.model import Folded
from pbslife.history.parsed_events import Derived
from pbslife.store.database import Store, batches, insert_rows, rows_among, select_fields
from pbslife.store.restores import count_events
from pbslife.store.stream import last_seq, starts_with
from pbslife.store.tables.bank import bank_clusters
from pbslife.store.tables.events import events as table

_SUBMISSION_SECONDS = 120
_REQUESTED = frozenset("DKkU")


class Added(NamedTuple):
    events: list[Event]
    """The events that were new to the store, as they were stored."""
    folded: Folded
    """All rows of the jobs and reservations that those events touched, except subjobs with no events."""
    anomalies: dict[bytes, str]
    """What was odd about any event of those jobs, by its id."""
    refolded: Set[bytes]
    """The ids of all events of those jobs and reservations, old and new."""
    is_about_pruned: bool = False


def add_events(connection: Connection, events: Iterable[Event], ahead: FoldedAhead | None = None) -> Added:
    """Store and fold the new events. The caller holds the write lock. `ahead` only saves time."""
    if (erased := erased_users.filtered(connection, events := list(events))) != events:
        events, ahead = erased, None
    unique = {event.id: event for event in nodes.only_changes(connection, events)}
    for stored_id in _stored_ids(connection, list(unique)):
        if unique.pop(stored_id, None):
            ahead = None
    returned = pruned.take_back(connection, list(unique.values()))
    for event in returned.events:
        del unique[event.id]
    # Collected events are numbered first, since the fold uses the numbers where stamps leave doubt.
    first = last_seq(connection) + 1
    new = [
        event._replace(seq=seq) if event.live or event.record is None else event
        for seq, event in enumerate(unique.values(), first)
    ]
    unstored, ahead = new + returned.events, None if returned.is_about_pruned else ahead
    result = _refold(connection, unstored + returned.completed, unstored, ahead)
    completed = [_completed(event, result.derived.get(event.id), seq) for seq, event in enumerate(new, first)]
    completed += [_completed(event, result.derived.get(event.id), event.seq) for event in returned.events]
    insert_rows(connection, table.c[Event._fields], completed)
    return Added(completed, result.rows, result.anomalies, result.derived.keys(), returned.is_about_pruned)


def _completed(event: Event, note: Derived | None, seq: int) -> Event:
    kind, owner, context = note or (event.type, event.owner, event.context)
    requestor = event.requestor
    if event.record in _REQUESTED and event.body.startswith("requestor="):
        requestor = event.body.removeprefix("requestor=").partition("@")[0] or None
    return Event(
        id=event.id,
        cluster=event.cluster,
        time=event.time,
        position=event.position,
        type=kind,
        subject=event.subject,
        record=event.record,
        body=event.body,
        owner=owner,
        requestor=requestor,
        context=context,
        live=event.live,
        seq=seq,
    )


def _stored_ids(connection: Connection, ids: list[bytes]) -> list[bytes]:
    """Return the stored ids among `ids`, and perhaps others. Ids sort by time, so a range mostly suffices."""
    if not ids:
        return []
    nearby = select(table.c.id).where(table.c.id.between(min(ids), max(ids))).limit(len(ids))
    found = list(connection.scalars(nearby))
    if len(found) < len(ids):
        return found
    return [row.id for row in rows_among(connection, table.c.id, ids, table.c.id)]


def rebuild(
    store: Store, batch_size: int = 2000, on_progress: Callable[[int, int], None] | None = None
) -> int:
    """Fold every subject again, in one transaction per batch, so that readers and collectors can go on."""
    after, total = "", 0
    with store.read() as connection:
        most = count_events(connection)
    while True:
        with store.write() as connection:
            subjects, count = refold_after(connection, after, batch_size)
            if not subjects:
                # Live jobs may have changed with no event to tell of it, so their prices must be read anew.
                later = bank_clusters.c.revision + 1
                connection.execute(bank_clusters.update().values(revision=later, settings_revision=later))
                return total
        after, total = subjects[-1], total + count
        if on_progress:
            on_progress(total, most)


def refold_after(connection: Connection, after: str, batch_size: int = 2000) -> tuple[list[str], int]:
    """Fold the next subjects again. Returns them, or none at the end, and how many events they have."""
    query = select(table.c.subject).where(table.c.subject > after).distinct().order_by(table.c.subject)
    subjects = [str(subject) for subject in connection.scalars(query.limit(batch_size))]
    rows.delete_orphans(connection, after, subjects[-1] if subjects else None)
    touching = _events_about(connection, subjects)
    _refold(connection, touching, [])
    return subjects, len(touching)


def _refold(
    connection: Connection,
    touching: Sequence[Event],
    unstored: Sequence[Event],
    ahead: FoldedAhead | None = None,
) -> Fold:
    """Fold again each subject that an event in `touching` is about, and replace its rows."""
    total = Fold()
    by_cluster: dict[str, list[Event]] = defaultdict(list)
    for event in touching:
        if event.type != types.NODE_CHANGED:
            by_cluster[event.cluster].append(event)
    earlier, total.derived = nodes.refold(connection, touching, unstored)
    _revise(connection, earlier, total.derived)
    for cluster, events in by_cluster.items():
        subjects = {event.subject for event in events if event.subject}
        array_ids = {subject for subject in subjects if "[]" in subject}
        whole = {str(event.subject) for event in events if event.subject in array_ids and is_outcome(event)}
        parents = {found[0] for subject in subjects if (found := arrays.array_of(subject))}
        earlier = _stored_events(connection, cluster, subjects | parents, whole)
        stale = {event.subject for event in earlier if event.subject}
        done = ahead.job_ids(cluster) - stale if ahead else set()
        given = [event for event in unstored if event.subject not in done and event.cluster == cluster]
        to_fold = pruned.foldable(connection, earlier + given)
        result = fold(to_fold + _submissions(connection, to_fold))
        # A subject with no earlier events has no rows, unless it is a subjob.
        stale |= {job.id for job in result.rows.jobs if job.array_id}
        rows.write(connection, cluster, result, stale, whole, parents | array_ids)
        if ahead and done:
            ahead.write(connection, done, result)
        result.rows.runs[:0] = pruned.kept_runs(connection, cluster, result.rows.runs)
        _revise(connection, earlier, result.derived)
        total.add(result)
    return total


def _events_about(connection: Connection, subjects: Iterable[str]) -> list[Event]:
    return list(map(Event._make, rows_among(connection, table.c.subject, subjects, *table.c[Event._fields])))


def _stored_events(
    connection: Connection, cluster: str, subjects: Collection[str], whole_arrays: Iterable[str]
) -> list[Event]:
    found = _events_about(connection, subjects)
    for array_id in whole_arrays:
        family = select_fields(table, Event).where(starts_with(table.c.subject, array_id.partition("]")[0]))
        for event in map(Event._make, connection.execute(family)):
            if event.subject not in subjects and (arrays.array_of(event.subject or "") or "?")[0] == array_id:
                found.append(event)
    return [event for event in found if event.cluster == cluster]


def _submissions(connection: Connection, events: Iterable[Event]) -> list[Event]:
    """Read the stored pbs_rsub requests that came just before the U records among these events."""
    found: list[Event] = []
    for event in events:
        if event.record == "U":
            query = select_fields(table, Event).where(
                table.c.id >= id_prefix(event.time - _SUBMISSION_SECONDS),
                table.c.id < id_prefix(event.time + _SUBMISSION_SECONDS),
                table.c.type == types.RESERVATION_SUBMIT_REQUESTED,
                table.c.cluster == event.cluster,
                table.c.position == event.position - 1,
            )
            found += map(Event._make, connection.execute(query))
    return found


def _revise(connection: Connection, earlier: Iterable[Event], derived: dict[bytes, Derived]) -> None:
    """Update the stored events about which the fold now knows more, as when logs come out of order."""
    changed = [
        dict(zip(("number", "type", "owner", "context"), (event.seq, *note), strict=True))
        for event in earlier
        if (note := derived.get(event.id)) and note != (event.type, event.owner, event.context)
    ]
    for batch in batches(changed):
        connection.execute(table.update().where(table.c.seq == bindparam("number")), batch)
