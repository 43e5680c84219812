"""Keeps the store's copy of what the site's own hooks have done, for `hooks status` and the metrics."""

from datetime import tzinfo

from pbslife.collector.tasks import TaskContext, Timer
from pbslife.events import types
from pbslife.history.progress import Progress
from pbslife.sources.hook_activity import LOG_MARKER, read_activity, with_logged_faults
from pbslife.sources.server_log import ServerLogFollower, recent_start
from pbslife.store import site_hooks

COPY_SECONDS = 2
_READER = "hooks"
_BYTES_A_STEP = 8 << 20


class HookMonitor:
    def __init__(self, context: TaskContext, zone: tzinfo) -> None:
        self._context, self.timer = context, Timer(COPY_SECONDS)
        store, cluster, home = context.store, context.cluster, context.server.home
        with store.read() as connection:
            self._saved = site_hooks.stored_activity(connection, cluster)
            positions = site_hooks.log_positions(connection, cluster, _READER)
        self._saved_days = set(positions or ())
        self.log = ServerLogFollower(home, zone, positions or recent_start(home))
        self._logged = [fault for fault in self._saved.faults if not fault.place]

    def step(self, progress: Progress) -> None:
        has_news = any(event.type.startswith(types.HOOK_PREFIX) for event in progress.events)
        if not (self.timer.is_due(progress.now) or self.log.is_behind or (has_news and progress.caught_up)):
            return
        self.timer.restart(progress.now)
        context = self._context
        lines = self.log.read(LOG_MARKER, progress.now, _BYTES_A_STEP)
        self._logged = with_logged_faults(self._logged, lines)
        activity = read_activity(context.server, context.cluster, self._logged)
        self._logged = [fault for fault in activity.faults if not fault.place]
        # Reading again from an older position finds the same faults, so that needs no write of its own.
        if activity != self._saved or set(self.log.positions) != self._saved_days:
            with context.store.write() as connection:
                site_hooks.save_activity(connection, context.cluster, activity)
                site_hooks.save_log_positions(connection, context.cluster, _READER, self.log.positions)
            self._saved, self._saved_days = activity, set(self.log.positions)
