"""Stores events, and in the same transaction folds again the jobs and reservations that they are about."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from pbslife.events import types
from pbslife.events.model import Event, id_prefix
from pbslife.history import arrays, erased_users, nodes, pruned, rows
from pbslife.history.array_changes import Subjobs
from pbslife.history.array_rows import ArrayRows
from pbslife.history.fold import Fold, fold
from pbslife.history.fold_ahead import FoldedAhead
from pbslife.history.model import Folded
from pbslife.history.parsed_events import Derived
from pbslife.history.tables import RUNS
from pbslife.store.database import Store, batches, insert_rows, rows_among, select_fields
from pbslife.store.restores import count_events
from pbslife.store.stream import events_about, last_seq
from pbslife.store.tables.bank import bank_clusters
from pbslife.store.tables.events import events as table

_SUBMISSION_SECONDS = 120
_REQUESTED = frozenset("DKkU")


class Added(NamedTuple):
    events: list[Event]
    """The events that were new to the store, as they were stored."""
    folded: Folded
    """All rows of the jobs and reservations that those events name, of their arrays, and of any other subjob
    whose runs they changed."""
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
    result = _refold(connection, unstored + returned.completed, unstored, ahead, returned.arrays)
    completed = [_completed(event, result.derived.get(event.id), seq) for seq, event in enumerate(new, first)]
    completed += [_completed(event, result.derived.get(event.id), event.seq) for event in returned.events]
    insert_rows(connection, table.c[Event._fields], completed)
    return Added(completed, result.rows, result.anomalies, result.derived.keys(), returned.is_about_pruned)


def _completed(event: Event, note: Derived | None, seq: int) -> Event:
    kind, owner, context = note or (event.type, event.owner, event.context)
    requestor = event.requestor
    if event.record in _REQUESTED and event.body.startswith("requestor="):
        requestor = event.body.removeprefix("requestor=").partition("@")[0] or None
    identity, cluster, time, position, _, subject, record, body, _, _, _, live, _ = event
    return Event._make(
        (identity, cluster, time, position, kind, subject, record, body, owner, requestor, context, live, seq)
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
            return total
        after, total = subjects[-1], total + count
        if on_progress:
            on_progress(total, most)


def refold_after(connection: Connection, after: str, batch_size: int = 2000) -> tuple[list[str], int]:
    """Fold the next subjects again. Returns them, or none at the end, and how many events they have."""
    query = select(table.c.subject).where(table.c.subject > after).distinct().order_by(table.c.subject)
    subjects = [str(subject) for subject in connection.scalars(query.limit(batch_size))]
    last = subjects[-1] if subjects else None
    had_live_jobs = last is not None and rows.has_live_jobs(connection, after, last)
    rows.delete_orphans(connection, after, last)
    touching = events_about(connection, subjects)
    folded = _refold(connection, touching, []).rows
    if last is None or had_live_jobs or any(job.ended_at is None for job in folded.jobs):
        # Commitments may have changed with no event to tell of it, so they must be priced anew.
        later = bank_clusters.c.revision + 1
        connection.execute(bank_clusters.update().values(revision=later, settings_revision=later))
    return subjects, len(touching)


def _refold(
    connection: Connection,
    touching: Sequence[Event],
    unstored: Sequence[Event],
    ahead: FoldedAhead | None = None,
    whole_arrays: Set[tuple[str, str]] = frozenset(),
) -> Fold:
    """Fold again each subject that an event in `touching` is about, and replace its rows.

    Of those arrays that are in `whole_arrays`, by cluster and id, it folds every subjob.
    """
    total = Fold()
    by_cluster: dict[str, list[Event]] = defaultdict(list)
    for event in touching:
        if event.type != types.NODE_CHANGED:
            by_cluster[event.cluster].append(event)
    earlier, total.derived = nodes.refold(connection, touching, unstored)
    _revise(connection, earlier, total.derived)
    for cluster, events in by_cluster.items():
        total.add(_refold_cluster(connection, cluster, events, unstored, ahead, whole_arrays))
    return total


def _refold_cluster(
    connection: Connection,
    cluster: str,
    touching: Sequence[Event],
    unstored: Sequence[Event],
    ahead: FoldedAhead | None,
    whole_arrays: Set[tuple[str, str]],
) -> Fold:
    subjects = {event.subject for event in touching if event.subject}
    parents = {one: found[0] for one in subjects if "[" in one and (found := arrays.array_of(one))}
    array_ids = {subject for subject in subjects if "[]" in subject}.union(parents.values())
    earlier = _stored_events(connection, cluster, subjects | array_ids)
    stale = {event.subject for event in earlier if event.subject}
    done = ahead.take_jobs(cluster, earlier, unstored) if ahead else set()
    given = [event for event in unstored if event.subject not in done and event.cluster == cluster]
    to_fold = pruned.foldable(connection, [event for event in earlier if event.subject not in done] + given)
    result = fold(to_fold + _submissions(connection, to_fold), parents)
    array_rows, others = ArrayRows(connection, cluster, array_ids), Fold()
    if array_ids:
        old, new, asked = (_by_subject(events, array_ids) for events in (earlier, given, touching))
        for array_id in sorted(array_ids):
            after, own = result.arrays.get(array_id, []), old[array_id] + new[array_id]
            subjobs = Subjobs(
                connection=connection,
                cluster=cluster,
                array_id=array_id,
                array_rows=array_rows,
                folded_later=parents.keys(),
                refold=partial(_refold_subjobs, connection, cluster, own, array_rows, others),
            )
            if (cluster, array_id) in whole_arrays:
                subjobs.remake_all(after)
            elif len(asked[array_id]) > len(new[array_id]) or not (after or unstored):
                subjobs.remake_eventless(after)  # A rebuild names each subjob that has events by itself.
            elif new[array_id]:
                before = fold(pruned.foldable(connection, old[array_id])).arrays.get(array_id, [])
                subjobs.follow(before, after)
    array_rows.notice(parents, result.rows.jobs if parents else ())
    # A subject with no earlier events has no rows, unless it is a subjob.
    rows.write(connection, cluster, result.rows, stale.union(parents))
    array_rows.write(result)
    if ahead and done:
        ahead.write(connection, done, result)
    _revise(connection, earlier, result.derived)
    result.add(others)
    result.rows.runs[:0] = pruned.kept_runs(connection, cluster, result.rows.runs)
    return result


def _refold_subjobs(
    connection: Connection,
    cluster: str,
    of_array: list[Event],
    array_rows: ArrayRows,
    total: Fold,
    ids: list[str],
) -> None:
    """Add to `total` only the subjobs whose runs change. An array has too many to keep them all."""
    own = _stored_events(connection, cluster, ids)
    result = fold(pruned.foldable(connection, of_array + own), ids)
    stored = [run for run in RUNS.among(connection, "job_id", ids) if run.cluster == cluster]
    differing = {*map(RUNS.values, stored)} ^ {*map(RUNS.values, result.rows.runs)}
    changed = {RUNS.read(values).job_id for values in differing}
    array_rows.notice(ids, result.rows.jobs)
    rows.write(connection, cluster, result.rows, ids)
    _revise(connection, own, result.derived)
    total.rows.jobs += (job for job in result.rows.jobs if job.id in changed)
    total.rows.runs += (run for run in result.rows.runs if run.job_id in changed)
    told = [event.id for event in own if event.subject in changed]
    total.derived |= {key: result.derived[key] for key in told if key in result.derived}
    total.anomalies |= {key: result.anomalies[key] for key in told if key in result.anomalies}


def _by_subject(events: Iterable[Event], subjects: Set[str]) -> dict[str, list[Event]]:
    found: dict[str, list[Event]] = {subject: [] for subject in subjects}
    for event in events:
        if event.subject in found:
            found[event.subject].append(event)
    return found


def _stored_events(connection: Connection, cluster: str, subjects: Iterable[str]) -> list[Event]:
    return [event for event in events_about(connection, subjects) if event.cluster == cluster]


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
