"""What the collector does for the gate after each batch of events. While the bank is off, nothing."""

from collections import deque
from collections.abc import Mapping
from functools import partial

from sqlalchemy import Connection

from pbslife.bank import clusters
from pbslife.bank.model import ENFORCE, OFF, Settings
from pbslife.collector.background import Background, Chore, Chores, Conclusion, Pace, Timer
from pbslife.collector.enforcement import decisions, held, pending
from pbslife.collector.enforcement.changes import Changes
from pbslife.collector.enforcement.holding import Holder
from pbslife.collector.enforcement.notices import Notices
from pbslife.collector.enforcement.publisher import Publisher
from pbslife.collector.enforcement.uninstall import UNINSTALLED
from pbslife.config import Config
from pbslife.events.model import hook_data
from pbslife.history.model import Folded, Job
from pbslife.history.progress import Progress
from pbslife.hook.gate import UNJUDGED
from pbslife.hook.gate.snapshot import DAMAGED
from pbslife.server import settings_reader
from pbslife.server.pbs_server import PbsServer
from pbslife.server.session import Session
from pbslife.store.database import Store

SETTINGS_SECONDS = 10
NODES_SECONDS = 300
REVIEW_SECONDS = 60
RETRY_SECONDS = 2
_BEING_ALTERED = "11"


class Enforcer:
    def __init__(
        self, store: Store, config: Config, server: PbsServer, session: Session, background: Background
    ) -> None:
        self._store, self._server, self._session, self._background = store, server, session, background
        self._cluster = config.cluster or server.cluster
        self._publisher = Publisher(server.folder, self._cluster)
        self._holder = Holder(store, self._cluster, server.folder, session)
        self._notices = Notices(store, config, self._cluster)
        self._tally = pending.Backlog(server.folder)
        self._chores, self._changes = Chores(background), Changes()
        self._settings, self._nodes = Timer(SETTINGS_SECONDS), Timer(NODES_SECONDS)
        self._review, self._round_retry = Timer(REVIEW_SECONDS), Timer(RETRY_SECONDS)
        self._publishing, self._holding = Pace(), Pace()
        self._serial: int | None = None
        self._pending: list[pending.Request] = []
        self._asked_at: dict[int, int] = {}
        self._mode: str | None = None
        self._short: set[str] = set()
        self._wants_round = False
        self._swept: deque[Job] = deque()
        self._is_uninstalled = False

    @property
    def is_busy(self) -> bool:
        """Whether another step has work to do, even if nothing new happens."""
        return self._chores.is_busy

    def take_holds(self, holds: Mapping[str, str]) -> None:
        """The watcher calls it, in the background, with the Hold_Types of all jobs."""
        self._swept.extend(self._holder.book.sweep(holds))

    def retire(self, connection: Connection, progress: Progress) -> None:
        """Call it in the transaction that stores `progress.events`."""
        mode = clusters.settings(connection, self._cluster).mode
        if mode != OFF:
            entries = self._tally.after(pending.stored_serial(connection, self._cluster), progress)
            unmatched = pending.retire(connection, self._cluster, entries, progress)
            if mode == ENFORCE and held.suspect(connection, self._cluster, unmatched):
                clusters.next_revision(connection, self._cluster)

    def step(self, progress: Progress) -> None:
        """Call it after each commit, and when idle."""
        self._changes.notice(progress)
        for event in progress.events:
            if (
                not event.record
                and UNJUDGED in event.body
                and (why := hook_data(event).details.get(UNJUDGED))
            ):
                self._settings.hasten()
                if why == DAMAGED:
                    self._changes.forget()
        try:
            self._chores.step(progress)
        finally:
            # The gate must get its figures even while the server does not answer.
            self._work(progress)

    def _work(self, progress: Progress) -> None:
        with self._store.read() as connection:
            settings = clusters.settings(connection, self._cluster)
        while self._swept:
            self._short.add(decisions.key_of(self._swept.popleft(), settings.account_field))
            self._wants_round = True
        if (is_uninstalled := (self._server.folder / UNINSTALLED).exists()) != self._is_uninstalled:
            self._is_uninstalled, self._wants_round = is_uninstalled, True
            self._changes.forget()
        if settings.mode == OFF:
            self._stand_down()
            chore = self._round_chore(progress)
        else:
            is_current = self._refresh(settings, progress)
            if is_current and progress.caught_up and settings.mode != self._mode:
                self._publisher.set_mode(settings.mode)
                self._mode = settings.mode
            chore = self._next_chore(progress, is_current)
        if chore:
            self._chores.start(chore)

    def _stand_down(self) -> None:
        if self._mode == OFF:
            return
        self._publisher.set_mode(OFF)
        self._changes.forget()
        with self._store.read() as connection:
            self._wants_round = held.has_holds(connection, self._cluster)
            requests = pending.requests(connection, self._cluster)
        if requests:
            with self._store.write() as connection:
                pending.drop(connection, self._cluster, requests)
        self._mode = OFF

    def _refresh(self, settings: Settings, progress: Progress) -> bool:
        """Returns whether the snapshot is now up to date."""
        if self._is_resting(self._publishing):
            return False
        if not self._publisher.is_whole:
            self._changes.forget()
        if self._serial is not None and self._tally.after(self._serial, progress):
            with self._store.write() as connection:
                self.retire(connection, progress._replace(events=[], folded=Folded()))
        elif not self._changes.has_any(settings, progress.now):
            return True
        if self._serial is None and self._awaits_facts(progress.now):
            return False
        with self._publishing.working():
            self._publish(progress)
        return True

    def _awaits_facts(self, now: int) -> bool:
        """A first snapshot without the server's queues would have every job held."""
        with self._store.read() as connection:
            has_facts = clusters.listed_settings(connection, self._cluster)
        return not has_facts and (self._settings.is_due(now) or not self._chores.is_free)

    def _publish(self, progress: Progress) -> None:
        now = progress.now
        with self._store.read() as connection:
            keys = self._changes.stale_keys(connection, self._cluster, now)
            self._changes.forget()
            settings, self._serial, balances = self._publisher.publish(connection, now, keys)
            self._pending = pending.requests(connection, self._cluster)
            has_holds = held.has_holds(connection, self._cluster)
            if settings.mode == ENFORCE:
                doubts = decisions.doubtful(connection, self._cluster, keys)
                doubted = (doubts.strangers | doubts.reordered).values()
                self._short |= {decisions.key_of(job, settings.account_field) for job in doubted}
        if settings.mode == ENFORCE:
            self._short |= {key for key, one in balances.items() if one.own_available < 0 or one.expired}
        if has_holds or self._short:
            self._wants_round = True
        if keys is None:
            self._mode = None
        self._publisher.discard_tally(self._serial)
        self._notices.tell(balances, progress)
        changes_at = (self._notices.next_change(one, now) for one in balances.values())
        self._changes.written(settings, keys is None, now, filter(None, changes_at))

    def _is_resting(self, pace: Pace) -> bool:
        return self._background.is_running and pace.is_resting

    def _next_chore(self, progress: Progress, is_current: bool) -> Chore | None:
        now = progress.now
        if not self._chores.is_free:
            return None
        if self._settings.is_due(now):
            self._settings.restart(now)
            return partial(self._read_facts, now)
        if not progress.caught_up:
            return None
        if asked := self._unanswered(now):
            return partial(self._await_answers, asked)
        if self._pending and self._review.is_due(now):
            self._review.restart(now)
            with self._store.write() as connection:
                pending.review(connection, self._cluster)
        return self._round_chore(progress) if is_current else None

    def _read_facts(self, now: int) -> None:
        with self._store.read() as connection:
            stored = clusters.listed_settings(connection, self._cluster)
        found = settings_reader.read_settings(self._session, self._server.name) | {
            "nodes": stored.get("nodes")
        }
        if self._nodes.is_due(now) or not found["nodes"]:
            found["nodes"] = settings_reader.read_nodes(self._session)
            self._nodes.restart(now)
        if found != stored:
            with self._store.write() as connection:
                clusters.save_listed_settings(connection, self._cluster, found)

    def _unanswered(self, now: int) -> list[pending.Request]:
        """The requests that PBS must have dealt with by now, but of which no record has told."""
        due = [one for one in self._pending if one.is_due(now)]
        found = [one for one in due if abs(now - self._asked_at.get(one.serial, 0)) >= RETRY_SECONDS]
        self._asked_at = {one.serial: self._asked_at.get(one.serial, 0) for one in due}
        self._asked_at |= {one.serial: now for one in found}
        return found

    def _await_answers(self, asked: list[pending.Request]) -> Conclusion:
        # Any reply shows that the server has finished the requests before it. This one has the states too.
        shown = self._session.status("reservation", ["reserve_state"])
        undecided = {key for key, one in shown.items() if one.get("reserve_state") == _BEING_ALTERED}
        return partial(self._drop, [one for one in asked if one.subject not in undecided])

    def _drop(self, over: list[pending.Request], _: Progress) -> None:
        with self._store.write() as connection:
            pending.drop(connection, self._cluster, over)

    def _round_chore(self, progress: Progress) -> Chore | None:
        is_ready = self._chores.is_free and progress.caught_up and self._round_retry.is_due(progress.now)
        is_wanted = is_ready and (self._wants_round or self._holder.retries.any_due(progress.now))
        if not is_wanted or self._is_resting(self._holding):
            return None
        short, self._short, self._wants_round = self._short, set(), False
        return partial(self._round, progress, short)

    def _round(self, progress: Progress, short: set[str]) -> None:
        has_more = True
        try:
            with self._holding.working():
                has_more = self._holder.round(progress, short)
        except BaseException:
            self._round_retry.restart(progress.now)
            raise
        finally:
            if has_more:
                self._short |= short
                self._wants_round = True
