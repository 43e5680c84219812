"""The collector: stores what the server writes, each event once and in order.

A batch of events, all that follows from it and the positions after it commit together. So the collector
can be killed at any moment, and a batch that could not be stored is simply tried again.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Self, TypeVar

from pbslife.bank.kept_claims import keep_claims
from pbslife.collector.enforcement.enforcer import Enforcer
from pbslife.collector.erased_files import ErasedFiles
from pbslife.collector.hook_monitor import HookMonitor
from pbslife.collector.ingest import ingest
from pbslife.collector.lock import collector_lock
from pbslife.collector.log_pipe import LogPipe
from pbslife.collector.log_start import log_start
from pbslife.collector.mail.mailer import Mailer
from pbslife.collector.safeguard import Safeguard
from pbslife.collector.tasks import TaskContext, TaskThread
from pbslife.collector.watcher.node_differences import NodeWatcher
from pbslife.collector.watcher.watcher import Watcher
from pbslife.config import Config
from pbslife.delivery.webhooks.dispatcher import Dispatcher
from pbslife.errors import PbslifeError
from pbslife.events.model import Problem
from pbslife.history.model import Folded
from pbslife.history.progress import Progress
from pbslife.server.pbs_server import PbsServer
from pbslife.sources.follower import LogFollower, cursor_position
from pbslife.sources.merge import MergedBatch, Merger
from pbslife.sources.spool import NOT_KEPT, SpoolReader
from pbslife.store import clusters, log_files, marks
from pbslife.store.database import Store
from pbslife.store.errors import StoreFailedError, StoreUnavailableError
from pbslife.store.heartbeats import HEARTBEAT_SECONDS

BATCH_SIZE = 1000
POLL_SECONDS = 0.1
RETRY_SECONDS = 2
REPEAT_WARNING_SECONDS = 60

T = TypeVar("T")

log = logging.getLogger(__name__)


class Collector(ExitStack):
    def __init__(
        self, store: Store, config: Config, server: PbsServer, clock: Callable[[], float] = time.time
    ):
        super().__init__()
        self._store, self._config, self._server, self._clock = store, config, server, clock
        self.cluster = config.cluster or server.cluster
        self._uncommitted: tuple[int, MergedBatch] | None = None
        self._written_at = 0
        self._warnings: dict[str, tuple[str, float]] = {}
        self._thread = TaskThread()

    def __enter__(self) -> Self:
        server = self._server
        with ExitStack() as stack:
            if not server.accounting.is_dir():
                raise PbslifeError(f"there is no {server.accounting}; run this on the PBS server's host")
            server.folder.mkdir(mode=0o700, exist_ok=True)
            refusal = f"another collector is already reading {server.spool}, or the store is being restored"
            stack.enter_context(collector_lock(server.folder, refusal))
            self._safeguard = Safeguard(self._store, self._server.folder, self.cluster)
            stack.push(self._safeguard.note_failure)
            self._safeguard.check_at_start(int(self._clock()))
            self._open_sources()
            keep_claims(self._store)
            self._session = stack.enter_context(closing(self._server.session()))
            context = TaskContext(self._store, self.cluster, self._server, self._session, self._thread)
            self._enforcer = Enforcer(context, self._config)
            self._watcher = Watcher(context, self._config.zone, self._clock, self._enforcer.holds.on_survey)
            self._node_watcher = NodeWatcher(context, self._config.zone, self._clock)
            self._hook_monitor = HookMonitor(context, self._config.zone)
            self._erased_files = ErasedFiles(context, self._spool, self._hook_monitor.timer)
            self._log_pipe = LogPipe(context, self._config.zone)
            self._dispatcher = stack.enter_context(Dispatcher(self._store, self._config))
            mailer = Mailer(self._store, self._config, self.cluster, server.folder, self._clock)
            self._mailer = stack.enter_context(mailer)
            self.push(stack.pop_all())
        return self

    def _open_sources(self) -> None:
        server = self._server
        with self._store.read() as connection:
            status = clusters.cluster_status(connection, self.cluster)
        if status.log_cursor and status.server != server.cluster:
            raise PbslifeError(
                f"the store's cluster {self.cluster} is collected from server {status.server}, not "
                f"{server.cluster}. Give this cluster a name of its own with --cluster."
            )
        self._status = status._replace(
            server=server.cluster, timezone=self._config.timezone or status.timezone
        )
        self._spool = SpoolReader(server.spool, self.cluster, status.spool_cursor)
        if status.caught_up_at is None and self._spool.is_place_gone:
            self._report_gap()
        self._merger = Merger(self._spool, status.spool_cursor, self._follower())

    def _report_gap(self) -> None:
        """A missing spool file is a loss only after a restore. Otherwise its events were all stored."""
        place = f"{self._server.spool} (at {self._status.spool_cursor})"
        message = "the backup is older than the spool's files, so hooks' events between the two are missing"
        with self._store.write() as connection:
            problems = [Problem(NOT_KEPT, place, message)]
            clusters.save_problems(connection, self.cluster, problems, int(self._clock()))
        log.warning("%s: %s: %s", place, NOT_KEPT, message)

    def _follower(self) -> LogFollower:
        status, zone = self._status, self._config.zone
        with self._store.write() as connection:
            bytes_read = log_files.bytes_read(connection, self.cluster)
            if status.log_cursor and bytes_read:
                day = int(status.log_cursor.partition(":")[0])
            else:
                day, bytes_read = log_start(connection, self._server, status, zone, int(self._clock()))
                log_files.save_bytes_read(connection, self.cluster, bytes_read)
                self._status = status._replace(log_cursor=f"{day}:{bytes_read.get(day, 0)}")
                clusters.save_cluster(connection, self._status)
        return LogFollower(self._server.accounting, self.cluster, zone, bytes_read, day)

    def step(self) -> Progress:
        """Store the next batch, if there is one."""
        if self._uncommitted is None:
            now = int(self._clock())
            self._attempt("server's log", self._log_pipe.step, now)
            batch = self._merger.take(BATCH_SIZE, now)
            is_caught_up = batch.is_caught_up and not self._log_pipe.log.is_behind
            self._uncommitted = now, batch._replace(is_caught_up=is_caught_up)
        now, batch = self._uncommitted
        progress = Progress(now, [], Folded(), cursor_position(batch.log_cursor), batch.is_caught_up)
        has_news = batch.events or batch.problems or batch.bytes_read
        is_first_to_catch_up = batch.is_caught_up and self._status.caught_up_at is None
        if has_news or is_first_to_catch_up or abs(now - self._written_at) >= HEARTBEAT_SECONDS:
            progress = self._commit(batch, progress)
        self._uncommitted = None
        # Until a restored store has caught up, its balances are older than the snapshot that the gate has.
        if self._status.caught_up_at is not None:
            self._attempt("watcher", self._watcher.step, progress)
            self._attempt("nodes", self._node_watcher.step, progress)
            self._attempt("bank", self._enforcer.step, progress)
            self._attempt("erasure", self._erased_files.step, progress)
            self._attempt("site's hooks", self._hook_monitor.step, progress)
        self._safeguard.poll_verification(is_caught_up=progress.caught_up)
        return progress

    def _attempt(self, part: str, step: Callable[[T], None], given: T) -> None:
        """Only logs a failure, so that events are still stored while the server does not answer."""
        try:
            step(given)
        except StoreFailedError:
            raise
        except (PbslifeError, OSError) as error:
            self._warn(part, str(error))

    def _commit(self, batch: MergedBatch, progress: Progress) -> Progress:
        now = progress.now
        status = self._status._replace(
            spool_cursor=batch.spool_cursor,
            log_cursor=batch.log_cursor,
            seen_at=now,
            caught_up_at=now if batch.is_caught_up else self._status.caught_up_at,
        )
        # The bank charges reservations as time passes, so its clock must not run ahead of what is stored.
        known_until = now if batch.is_caught_up else min((event.time for event in batch.events), default=0)
        with self._store.write() as connection:
            mark = self._safeguard.check_at_commit(connection)
            added = ingest(connection, self._config, batch.events, known_until)
            progress = progress._replace(events=added.events, folded=added.folded)
            if batch.events:
                self._enforcer.tally.retire(connection, progress)
            clusters.save_problems(connection, self.cluster, batch.problems, now)
            clusters.save_cluster(connection, status)
            log_files.save_bytes_read(connection, self.cluster, batch.bytes_read)
            mark = marks.advance_mark(connection, mark)
        self._safeguard.keep_mark(mark)
        self._status, self._written_at = status, now
        for problem in batch.problems:
            log.warning("%s: %s: %s", problem.place, problem.kind, problem.message)
        if added.events:
            self._dispatcher.wake()
        if batch.spool_cursor:
            self._spool.discard(batch.spool_cursor, now)
        return progress

    def drain(self) -> int:
        """Store all there is now, and do what follows from it. Returns the number of new events."""
        count = self._written_at = 0
        self._watcher.timer.expire()
        self._node_watcher.timer.expire()
        self._hook_monitor.timer.expire()
        self._erased_files.timer.expire()
        while True:
            progress = self.step()
            count += len(progress.events)
            parts = self._watcher, self._node_watcher, self._enforcer
            is_busy = (
                progress.events or self._erased_files.is_busy or any(part.slot.is_busy for part in parts)
            )
            if progress.caught_up and not (is_busy or self._hook_monitor.log.is_behind):
                self._dispatcher.drain()
                self._mailer.drain()
                return count

    def run(self, stop: threading.Event) -> None:
        """Collect until told to stop. While the store or a source is unavailable, wait for it."""
        # Closing the session first keeps a server that does not answer from delaying the stop.
        with self._thread.running(), closing(self._session):
            while not stop.is_set():
                try:
                    is_idle = self.step().caught_up
                except (StoreUnavailableError, OSError) as error:
                    self._warn("collector", f"{error}; waiting")
                    stop.wait(RETRY_SECONDS)
                else:
                    stop.wait(POLL_SECONDS if is_idle else 0)

    def _warn(self, part: str, message: str) -> None:
        last, logged_at = self._warnings.get(part, (None, 0.0))
        if message != last or time.monotonic() - logged_at >= REPEAT_WARNING_SECONDS:
            log.warning("%s: %s", part, message)
            self._warnings[part] = message, time.monotonic()
