"""Keeps track of which parts of the snapshot are out of date."""

from collections.abc import Iterable

from sqlalchemy import Connection

from pbslife.bank import clusters
from pbslife.bank.accounts import account_key, changed_since, mark_changed
from pbslife.bank.model import OFF, Settings
from pbslife.collector.background import Timer
from pbslife.collector.enforcement.decisions import UNNAMED
from pbslife.collector.enforcement.live import account_of
from pbslife.collector.enforcement.publisher import ATTRIBUTES
from pbslife.events import types
from pbslife.events.model import hook_data
from pbslife.history.model import Folded
from pbslife.history.progress import Progress
from pbslife.hook.gate.snapshot import NEVER

REWRITE_SECONDS = 600
"""All of it is written this often, in case a rebuild has changed the live jobs."""


def mark_accounts(connection: Connection, folded: Folded) -> None:
    """Tell running collectors of the accounts whose jobs another process has changed, as an import does."""
    for settings in clusters.all_settings(connection):
        names = _accounts_of(folded, settings.account_field)
        if settings.mode != OFF and names:
            mark_changed(connection, settings.name, {account_key(name) for name in names if name})


def _accounts_of(folded: Folded, field: str) -> set[str | None]:
    return {account_of(job, field) for job in folded.jobs} | {one.account for one in folded.reservations}


class Changes:
    """Admins' acts and charges show in the bank's revision. Those to live jobs show only in events."""

    def __init__(self) -> None:
        self._written: Settings | None = None
        self._keys: set[str] = set()
        self._leaving: dict[str | None, set[str]] = {}
        self._next_change = NEVER
        self._rewrite = Timer(REWRITE_SECONDS)

    def forget(self) -> None:
        """Take all of it to be out of date."""
        self._written = None

    def notice(self, progress: Progress) -> None:
        if self._written is None:
            return
        field = self._written.account_field
        names = _accounts_of(progress.folded, field)
        attribute = ATTRIBUTES[field]
        for event in progress.events:
            # The record of an alteration does not say which account the job has left, but its request does.
            if (
                event.type == types.JOB_ALTER_REQUESTED
                and attribute in (asked := hook_data(event)).attributes
            ):
                self._leaving.setdefault(event.subject, set()).add(asked.previous.get(attribute, ""))
            elif event.type == types.JOB_ALTERED and attribute + "=" in event.body:
                if event.subject not in self._leaving:
                    self.forget()
                names |= self._leaving.pop(event.subject, set())
            elif event.type == types.JOB_CHANGED:
                names.add(hook_data(event).details.get("changes", {}).get(attribute, {}).get("old"))
        self._keys |= {account_key(name) for name in names if name}
        if any(job.ended_at is None and not account_of(job, field) for job in progress.folded.jobs):
            self._keys.add(UNNAMED)

    def stale_keys(self, connection: Connection, cluster: str, now: int) -> set[str] | None:
        """The accounts to write, or None for everything."""
        if self._written is None or self._is_due(now):
            return None
        if clusters.settings(connection, cluster).settings_revision != self._written.settings_revision:
            return None
        return self._keys | changed_since(connection, cluster, self._written.revision)

    def has_any(self, settings: Settings, now: int) -> bool:
        return settings != self._written or bool(self._keys) or self._is_due(now)

    def _is_due(self, now: int) -> bool:
        return now >= self._next_change or self._rewrite.is_due(now)

    def written(self, settings: Settings, is_whole: bool, now: int, changes_at: Iterable[int]) -> None:
        """`changes_at` are the times at which what was written goes out of date by itself."""
        if is_whole:
            self._next_change, self._leaving = NEVER, {}
            self._rewrite.restart(now)
        self._written, self._keys = settings, set()
        self._next_change = min([self._next_change, *changes_at])
