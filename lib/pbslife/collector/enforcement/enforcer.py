"""Runs the collector's side of the gate after each batch of events."""

from enum import Enum

from pbslife.bank import clusters, model
from pbslife.collector.enforcement.hold_rounds import HoldRounds
from pbslife.collector.enforcement.notices import Notices
from pbslife.collector.enforcement.pending_requests import RequestExpiry, TallyRetirement
from pbslife.collector.enforcement.publisher import Publisher
from pbslife.collector.enforcement.settings_sync import SettingsSync
from pbslife.collector.tasks import Task, TaskContext, TaskSlot
from pbslife.config import Config
from pbslife.events.model import hook_data
from pbslife.history.progress import Progress
from pbslife.hook.gate import UNJUDGED
from pbslife.hook.gate.snapshot import DAMAGED


class Stage(Enum):
    """What this collector has told the hooks. Any stage leads to PUBLISHED and to OFF."""

    STARTING = "starting"
    """Nothing yet. The hooks go by what an earlier collector left."""
    PUBLISHED = "published"
    """The whole snapshot is new. Once the log is read to its end, the bank's mode is switched on."""
    CHARGING = model.CHARGE_ONLY
    ENFORCING = model.ENFORCE
    OFF = model.OFF
    """The hooks ignore the bank. All that is left to do is to release its holds."""


class Enforcer:
    def __init__(self, context: TaskContext, config: Config) -> None:
        self._store, self._cluster = context.store, context.cluster
        self._stage = Stage.STARTING
        self._settings_sync = SettingsSync(context)
        self._publisher = Publisher(context, Notices(context.store, config, context.cluster))
        self._expiry = RequestExpiry(context)
        self.tally = TallyRetirement(context)
        self.holds = HoldRounds(context)
        self.slot = TaskSlot(context.thread)

    def step(self, progress: Progress) -> None:
        """Call it after each commit, and when idle."""
        self._publisher.changes.notice(progress)
        unjudged = (event for event in progress.events if not event.record and UNJUDGED in event.body)
        for cause in filter(None, (hook_data(event).details.get(UNJUDGED) for event in unjudged)):
            self._settings_sync.timer.expire()
            if cause == DAMAGED:
                self._publisher.changes.invalidate_all()
        try:
            self.slot.step(progress)
        finally:
            # The gate must get its figures even while the server does not answer.
            self._advance(progress)

    def _advance(self, progress: Progress) -> None:
        with self._store.read() as connection:
            settings = clusters.settings(connection, self._cluster)
        self.holds.take_survey_results(settings.account_field)
        if self.holds.notice_deployment():
            self._publisher.changes.invalidate_all()
        wanted = Stage(settings.mode)
        is_current = wanted is Stage.OFF or self._refresh_snapshot(settings, progress)
        if self._stage is not wanted and (wanted is Stage.OFF or (is_current and progress.caught_up)):
            self._switch_mode(wanted)
        if not self.slot.task and (task := self._next_task(progress, is_current, wanted is not Stage.OFF)):
            self.slot.start(task)

    def _switch_mode(self, stage: Stage) -> None:
        self._publisher.set_mode(stage.value)
        if stage is Stage.OFF:
            self._publisher.changes.invalidate_all()
            self.holds.stand_down()
            self._expiry.drop_all()
        self._stage = stage

    def _refresh_snapshot(self, settings: model.Settings, progress: Progress) -> bool:
        """Returns whether the snapshot is now up to date."""
        publisher = self._publisher
        if publisher.throttle.is_resting:
            return False
        publisher.check_files()
        is_first = publisher.serial is None
        has_retired = publisher.serial is not None and self.tally.retire_after(publisher.serial, progress)
        if not has_retired and not publisher.changes.has_any(settings, progress.now):
            return True
        # A first snapshot without the server's queues would make the gate hold every job.
        if is_first and self._settings_sync.is_awaited(progress.now, is_task_running=bool(self.slot.task)):
            return False
        if is_first and self.holds.has_early_suspects():
            return False
        with publisher.throttle.working():
            with self._store.read() as connection:
                published = publisher.publish(connection, progress.now)
                self._expiry.reload(connection)
                self.holds.notice_snapshot(connection, published)
            if published.keys is None:
                self._stage = Stage.PUBLISHED
            publisher.finish(published, progress)
        return True

    def _next_task(self, progress: Progress, is_snapshot_current: bool, is_bank_on: bool) -> Task | None:
        task = self._settings_sync.next_task(progress.now) if is_bank_on else None
        if is_bank_on and self._stage is Stage.STARTING:
            task = task or self.holds.verification(progress.now)
        if progress.caught_up and is_bank_on:
            task = task or self._expiry.next_task(progress.now)
        if progress.caught_up and is_snapshot_current:
            task = task or self.holds.next_task(progress)
        return task
