"""Keeps track of which parts of the snapshot are out of date."""

from collections.abc import Iterable

from sqlalchemy import Connection

from pbslife.bank import clusters
from pbslife.bank.accounts import account_key, changed_since, mark_changed
from pbslife.bank.model import BY_ACCOUNT, BY_PROJECT, OFF, Settings
from pbslife.collector.enforcement.live_jobs import UNNAMED, account_of
from pbslife.collector.tasks import Timer
from pbslife.events import types
from pbslife.events.model import hook_data
from pbslife.history.model import Folded
from pbslife.history.progress import Progress
from pbslife.hook.gate.snapshot import NEVER

ATTRIBUTES = {BY_ACCOUNT: "Account_Name", BY_PROJECT: "project"}
REWRITE_SECONDS = 600
"""The whole snapshot is written this often, in case a change has escaped notice."""


def mark_accounts(connection: Connection, folded: Folded) -> None:
    """Tells running collectors of the accounts whose jobs another process has changed, as an import does."""
    for settings in clusters.all_settings(connection):
        names = _accounts_of(folded, settings.account_field)
        if settings.mode != OFF and names:
            mark_changed(connection, settings.name, {account_key(name) for name in names if name})


def _accounts_of(folded: Folded, field: str) -> set[str | None]:
    return {account_of(job, field) for job in folded.jobs} | {one.account for one in folded.reservations}


class SnapshotChanges:
    """The bank's revision shows charges and what admins do. Only events show the changes of live jobs."""

    def __init__(self) -> None:
        self._written: Settings | None = None
        self._stale: set[str] = set()
        self._former_accounts: dict[str | None, set[str]] = {}
        self._next_change = NEVER
        self._rewrite_timer = Timer(REWRITE_SECONDS)

    def invalidate_all(self) -> None:
        self._written = None

    def notice(self, progress: Progress) -> None:
        if self._written is None:
            return
        field = self._written.account_field
        names = _accounts_of(progress.folded, field)
        attribute = ATTRIBUTES[field]
        for event in progress.events:
            # The record of an alteration does not say which account the job has left, but its request does.
            if event.type == types.JOB_ALTER_REQUESTED and attribute in (hook := hook_data(event)).attributes:
                self._former_accounts.setdefault(event.subject, set()).add(hook.previous.get(attribute, ""))
            elif event.type == types.JOB_ALTERED and attribute + "=" in event.body:
                if event.subject not in self._former_accounts:
                    self.invalidate_all()
                names |= self._former_accounts.pop(event.subject, set())
            elif event.type == types.JOB_CHANGED:
                names.add(hook_data(event).details.get("changes", {}).get(attribute, {}).get("old"))
        self._stale |= {account_key(name) for name in names if name}
        if any(job.ended_at is None and not account_of(job, field) for job in progress.folded.jobs):
            self._stale.add(UNNAMED)

    def stale_keys(self, connection: Connection, cluster: str, now: int) -> set[str] | None:
        """The accounts to write, or None for everything."""
        if self._written is None or self._is_due(now):
            return None
        if clusters.settings(connection, cluster).settings_revision != self._written.settings_revision:
            return None
        return self._stale | changed_since(connection, cluster, self._written.revision)

    def has_any(self, settings: Settings, now: int) -> bool:
        return settings != self._written or bool(self._stale) or self._is_due(now)

    def _is_due(self, now: int) -> bool:
        return now >= self._next_change or self._rewrite_timer.is_due(now)

    def written(self, settings: Settings, is_whole: bool, now: int, changes_at: Iterable[int]) -> None:
        """`changes_at` are the moments at which the mere passing of time outdates what was written."""
        if is_whole:
            self._next_change, self._former_accounts = NEVER, {}
            self._rewrite_timer.restart(now)
        self._written, self._stale = settings, set()
        self._next_change = min([self._next_change, *changes_at])
