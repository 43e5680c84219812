"""Keeps a collector from writing to a store that is damaged, or that was put back to an earlier state.

Each commit advances a mark in the store, and the mark is copied into the collector's folder. A store whose
mark is behind that copy has been put back, whatever its engine and however it was done.
"""

import json
import logging
import time
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from pbslife.errors import PbslifeError
from pbslife.events.model import Problem
from pbslife.store import clusters, erasures, integrity, marks, restores, revocations
from pbslife.store.database import Store
from pbslife.store.errors import StoreDamagedError, StoreUnavailableError
from pbslife.store.marks import Mark

PUT_BACK = "store put back by hand"
VERIFY_WAIT_SECONDS = 5
"""If checking the store for damage takes longer, the collector starts work while the check goes on."""
VERIFY_EVERY_SECONDS = 86400

_MARK = "store.mark"
_LOCATION = "store.location"
_FAILURE = "collector.failure"
_ADVICE = (
    "it lacks what the collector last wrote. Jobs, charges and hooks' events are read "
    "again, but what was entered with sbank since the backup must be entered again"
)

log = logging.getLogger(__name__)


class StorePutBackError(PbslifeError):
    """All that the collector knows of the store is out of date, so it must begin anew."""


def has_mark(folder: Path) -> bool:
    """Whether a collector has run here, for whichever cluster and store."""
    return (folder / _MARK).exists()


def kept_mark(folder: Path, cluster: str) -> Mark:
    with suppress(FileNotFoundError, ValueError, TypeError):
        mark = Mark(**json.loads((folder / _MARK).read_bytes()))
        if mark.cluster == cluster:
            return mark
    return Mark(cluster)


def is_put_back_by_hand(connection: Connection, kept: Mark) -> bool:
    """Whether the store is older than the collector's last commit, and `pbslife store restore` has not
    been run since."""
    restore = restores.last_restore(connection)
    is_behind = marks.stored_mark(connection, kept.cluster).is_behind(kept)
    return is_behind and not (restore and restore.seq > kept.seq)


def last_location(folder: Path) -> str | None:
    """The store that the collector here last started on."""
    with suppress(FileNotFoundError):
        return (folder / _LOCATION).read_text()
    return None


def last_failure(folder: Path) -> str | None:
    """The error that last stopped a collector, unless a collector has caught up since."""
    with suppress(FileNotFoundError):
        return (folder / _FAILURE).read_text(errors="replace")
    return None


class Safeguard:
    def __init__(self, store: Store, folder: Path, cluster: str) -> None:
        self._store, self._folder = store, folder
        self._mark = kept_mark(folder, cluster)
        self._has_failed = last_failure(folder) is not None

    def note_failure(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        """An exit callback. It saves for `doctor` any error that will not go away by itself."""
        if isinstance(error, Exception) and not isinstance(error, StoreUnavailableError | StorePutBackError):
            with suppress(OSError):
                text = str(error) if isinstance(error, PbslifeError) else f"{type(error).__name__}: {error}"
                (self._folder / _FAILURE).write_text(text, errors="replace")

    def check_at_start(self, now: int) -> None:
        """Call it before anything else uses the store."""
        with self._store.read() as connection:
            is_put_back = is_put_back_by_hand(connection, self._mark)
        self._begin_verifying()
        wait([self._verifying], None if is_put_back or self._has_failed else VERIFY_WAIT_SECONDS)
        self.poll_verification(is_caught_up=False)
        with self._store.write() as connection:
            self._refuse_mixture(connection)
            marks.renew_stamp(connection)
            if is_put_back_by_hand(connection, self._mark):
                seq = marks.last_marked_seq(connection)
                restore = restores.note_restore(connection, seq, self._mark.seq, now)
                if not self._is_new_elsewhere(connection):
                    problem = Problem(PUT_BACK, f"{self._store.location} (at event {restore.seq})", _ADVICE)
                    clusters.save_problems(connection, self._mark.cluster, [problem], now)
                    log.warning("%s: %s: %s", problem.place, problem.kind, problem.message)
            self._share_revocations(connection)
            erasures.adopt(connection, self._folder)
            self._mark = marks.stored_mark(connection, self._mark.cluster)
        self._store.checkpoint()
        with suppress(OSError):
            (self._folder / _LOCATION).write_text(self._store.location)

    def _is_new_elsewhere(self, connection: Connection) -> bool:
        """Whether an admin has named another store, which this cluster's collector has never written to."""
        is_elsewhere = last_location(self._folder) not in (None, self._store.location)
        return is_elsewhere and not clusters.cluster_status(connection, self._mark.cluster).log_cursor

    def check_at_commit(self, connection: Connection) -> Mark:
        """Call it first in each of the collector's commits, and pass the result to `advance_mark`."""
        mark = marks.stored_mark(connection, self._mark.cluster)
        if mark.is_behind(self._mark):
            raise StorePutBackError(f"{self._store.location} was put back to an earlier state")
        self._refuse_mixture(connection)
        self._share_revocations(connection)
        return mark

    def keep_mark(self, committed: Mark) -> None:
        self._mark = committed
        # A full disk must not stop collection, which frees it. An older mark still shows most restores.
        with suppress(OSError):
            draft = self._folder / f"{_MARK}.new"
            draft.write_text(json.dumps(committed._asdict()))
            draft.replace(self._folder / _MARK)

    def poll_verification(self, *, is_caught_up: bool) -> None:
        """Call it after each step. It raises any damage that has been found."""
        if not self._verifying.done():
            return
        error = self._verifying.exception()
        if error or time.monotonic() - self._verified_at > VERIFY_EVERY_SECONDS:
            if error and not isinstance(error, StoreUnavailableError):
                raise error
            self._begin_verifying()
        elif is_caught_up and self._has_failed:
            (self._folder / _FAILURE).unlink(missing_ok=True)
            self._has_failed = False

    def _refuse_mixture(self, connection: Connection) -> None:
        if marks.is_mixture(connection):
            raise StoreDamagedError(self._store.location, integrity.MIXED)

    def _begin_verifying(self) -> None:
        self._verifying, self._verified_at = integrity.begin_verifying(self._store), time.monotonic()

    def _share_revocations(self, connection: Connection) -> None:
        """Copies revoked tokens, from any host, to a list that outlasts the loss of the store's folder."""
        own = self._folder / revocations.FILE
        revoked = revocations.read_list(own) | revocations.read_list(revocations.list_beside(connection))
        revocations.revoke_again(connection, revoked)
        with suppress(OSError):
            revocations.extend_list(own, revocations.revoked_in_store(connection))
