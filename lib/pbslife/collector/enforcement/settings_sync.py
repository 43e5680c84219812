"""Keeps the store's copy of the server's settings and nodes up to date. The gate prices jobs by it."""

from functools import partial

from pbslife.bank import clusters
from pbslife.collector.tasks import Task, TaskContext, Timer
from pbslife.events.model import Json
from pbslife.server.settings_reader import read_nodes, read_settings

SETTINGS_SECONDS = 10
NODES_SECONDS = 300


class SettingsSync:
    def __init__(self, context: TaskContext) -> None:
        self._context = context
        self.timer, self._nodes_timer = Timer(SETTINGS_SECONDS), Timer(NODES_SECONDS)

    def is_awaited(self, now: int, *, is_task_running: bool) -> bool:
        """Whether the store has no copy yet, and one may be on its way."""
        return not self._saved() and (self.timer.is_due(now) or is_task_running)

    def next_task(self, now: int) -> Task | None:
        if not self.timer.is_due(now):
            return None
        self.timer.restart(now)
        return partial(self._copy, now)

    def _saved(self) -> Json:
        with self._context.store.read() as connection:
            return clusters.listed_settings(connection, self._context.cluster)

    def _copy(self, now: int) -> None:
        context, saved = self._context, self._saved()
        found = read_settings(context.session, context.server.name) | {"nodes": saved.get("nodes")}
        if self._nodes_timer.is_due(now) or not found["nodes"]:
            found["nodes"] = read_nodes(context.session)
            self._nodes_timer.restart(now)
        if found != saved:
            with context.store.write() as connection:
                clusters.save_listed_settings(connection, context.cluster, found)
