"""Imports logs. Event ids come from the records, so files can be read again and in any order."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from pbslife.bank.clusters import all_settings
from pbslife.bank.model import OFF
from pbslife.collector.enforcement.snapshot_changes import mark_accounts
from pbslife.collector.ingest import ingest
from pbslife.collector.read_ahead import rare_garbage_collection, read_ahead
from pbslife.collector.uncollected import uncollected
from pbslife.config import Config
from pbslife.events import types
from pbslife.events.model import Event
from pbslife.history.fold_ahead import FoldedAhead, fold_ahead
from pbslife.history.pruned import count_incomplete, pruned_among
from pbslife.history.updates import Added
from pbslife.server.pbs_server import PbsServer
from pbslife.sources.accounting import ARRAY_TOO_LARGE, record_ids
from pbslife.sources.files import REFUSED, FileBatch, FileFormat, ImportPlan
from pbslife.sources.origins import origins
from pbslife.sources.records import TOO_LONG, Record
from pbslife.store import clusters
from pbslife.store.database import Store, rows_among
from pbslife.store.erasures import refuse_unfinished
from pbslife.store.tables.events import events

_ALIVE_SECONDS = 60


@dataclass
class Report:
    files: int = 0
    new_events: int = 0
    known_events: int = 0
    clusters: dict[Path, str] = field(default_factory=dict)
    """The cluster that was chosen for each accounting log or folder of day files."""
    left_to_collectors: Counter[str] = field(default_factory=Counter)
    """How many records were not stored because their cluster's collector is still to read them."""
    anomalies: Counter[str] = field(default_factory=Counter)
    odd_subjects: list[tuple[str, str]] = field(default_factory=list)
    """The id and the anomaly of each record that was stored, but is odd."""
    still_pruned: int = 0
    """How many pruned jobs have only some of their events back. Counted only if the import met any."""

    @property
    def has_refusals(self) -> bool:
        """Whether a file could not be read to its end, or input was past a limit."""
        return any(self.anomalies[kind] for kind in (REFUSED, TOO_LONG, ARRAY_TOO_LARGE))


def import_files(
    store: Store,
    config: Config,
    files: Sequence[Path],
    kind: FileFormat = FileFormat.PBS,
    on_batch: Callable[[FileBatch], None] = lambda _: None,
    server: PbsServer | None = None,
) -> Report:
    """`server` is the one on this machine, if there is one."""
    with store.read() as connection:
        servers = {status.name: status.server for status in clusters.all_clusters(connection)}
        found = (
            origins(files, partial(_cluster_having, connection, servers)) if kind is FileFormat.PBS else {}
        )
    if server:
        # The first jobs in this server's own log may have come from a peer, and so name that.
        folders = server.accounting.resolve(), (server.home / "server_logs").resolve()
        own = (path for path in found if path.resolve().parent in folders)
        found |= {path: found[path]._replace(server=server.cluster) for path in own}
    report = Report()
    # A job is folded again whenever more of it is read, so its anomalies are counted by event.
    odd: dict[bytes, str] = {}
    has_met_pruned, is_news = False, True
    with rare_garbage_collection():
        for batch, ahead in read_ahead(ImportPlan(files, kind, config.zone, config.cluster, servers, found)):
            if ahead and is_news:
                fold_ahead(batch.events, ahead)
            added, left = _store_batch(store, config, batch, ahead, server)
            # Folding ahead is wasted on a log that the store has already.
            is_news = len(added.events) == len(batch.events)
            has_met_pruned |= added.is_about_pruned
            report.files += batch.files_read
            report.new_events += len(added.events)
            report.known_events += len(batch.events) - len(added.events) - len(left)
            report.clusters |= batch.clusters
            report.left_to_collectors.update(event.cluster for event in left)
            report.anomalies.update(problem.kind for problem in batch.problems)
            for explained in odd.keys() & added.refolded:
                del odd[explained]
            odd |= added.anomalies
            odd |= {
                event.id: "unknown record" for event in batch.events if event.type == types.UNKNOWN_RECORD
            }
            on_batch(batch)
            del batch, ahead, added, left  # Or two batches would be in memory while the next is received.
    report.anomalies.update(odd.values())
    with store.read() as connection:
        report.still_pruned = count_incomplete(connection) if has_met_pruned else 0
        about = {
            row.id: row.subject
            for row in rows_among(connection, events.c.id, odd, events.c.id, events.c.subject)
        }
    report.odd_subjects = [(about[key], odd[key]) for key in sorted(about) if about[key]]
    return report


def _cluster_having(connection: Connection, names: Iterable[str], records: Sequence[Record]) -> str | None:
    for name in names:
        ids = record_ids(records, name)
        known = {row.id for row in rows_among(connection, events.c.id, ids, events.c.id)}
        known |= pruned_among(connection, ids, {record.subject for record in records})
        if ids and known.issuperset(ids):
            return name
    return None


def _store_batch(
    store: Store, config: Config, batch: FileBatch, ahead: FoldedAhead | None, server: PbsServer | None
) -> tuple[Added, list[Event]]:
    """Also returns the events that were left to a collector."""
    with store.write() as connection:
        # Committed first, so that a cluster can be retired although the batch is refused.
        _note_clusters(connection, batch, config.timezone)
    with store.write() as connection:
        refuse_unfinished(connection)
        statuses = clusters.all_clusters(connection)
        own = batch.events
        left = uncollected(connection, config, statuses, own, server, int(time.time()))
        if left_ids := {event.id for event in left}:
            own, ahead = [event for event in own if event.id not in left_ids], None
        if ahead:
            ahead.has_readers = any(settings.mode != OFF for settings in all_settings(connection))
        added = ingest(connection, config, own, None, ahead)
        mark_accounts(connection, added.folded)
    is_collecting = any(time.time() - (status.seen_at or 0) < _ALIVE_SECONDS for status in statuses)
    if store.is_sqlite and is_collecting:
        # SQLite has no queue for its lock: a waiting collector tries again every 0.1 s.
        time.sleep(0.12)
    return added, left


def _note_clusters(connection: Connection, batch: FileBatch, timezone: str | None) -> None:
    for name, server in batch.servers.items():
        status = clusters.cluster_status(connection, name)
        status = status._replace(server=status.server or server, timezone=status.timezone or timezone)
        clusters.save_cluster(connection, status)
