"""Lets the collector and the servers work out balances without reading every live job each time.

An account can spend no more than its ancestors have, so under one root each balance depends on all the live
jobs of the site. A process that has called `keep_claims` remembers their prices. Before each use, in the
same transaction, it prices again the jobs that have since had an event, or that the bank has held or let go.
It starts afresh when anything else changes. So it gives what a full reading would, and nothing is stored.
"""

from collections.abc import Collection, Iterable
from threading import Lock
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine, bindparam, select

from pbslife.bank import accounts, clusters
from pbslife.bank.claims import ClaimsByAccount
from pbslife.bank.commitments import of_jobs
from pbslife.bank.model import Account, Commitment
from pbslife.bank.policies import price_list
from pbslife.history.arrays import array_of
from pbslife.store.database import Store, is_writing
from pbslife.store.restores import last_restore
from pbslife.store.tables.enforcement import gate_holds
from pbslife.store.tables.events import events

MOST_EVENTS = 20_000
"""After more than these, it is quicker to start afresh."""
MOST_SECONDS = 600
"""It also starts afresh this often, so that no mistake in what it remembers can last."""

_LAST_EVENT = select(events.c.seq, events.c.id).order_by(events.c.seq.desc()).limit(1)
_EVENTS_FROM = (
    select(events.c.id, events.c.subject).where(events.c.seq >= bindparam("seq")).order_by(events.c.seq)
)
_NOT_COUNTED = select(*gate_holds.c["job_id", "job_ctime"]).where(
    gate_holds.c.cluster == bindparam("cluster"), ~gate_holds.c.counted
)


class _Kept:
    """One cluster's live jobs, as of one event and one revision of its bank."""

    def __init__(self, cluster: str) -> None:
        self._cluster, self._lock = cluster, Lock()
        self._basis: tuple[object, ...] | None = None
        self._seq, self._event_id, self._revision = 0, b"", 0
        self._held: set[tuple[str, int]] = set()
        self._tree: dict[str, Account] = {}
        self._jobs: dict[str, list[Commitment]] = {}
        self._claims = ClaimsByAccount()

    def claims(self, connection: Connection, now: int, keys: Iterable[str]) -> ClaimsByAccount | None:
        cluster = self._cluster
        settings, policy = clusters.settings(connection, cluster), price_list(connection, cluster).at(now)
        # A restore takes the revisions back, so that the same number can come to mean something else.
        basis = last_restore(connection), settings.settings_revision, policy.start, now // MOST_SECONDS
        seq, event_id = connection.execute(_LAST_EVENT).first() or (0, b"")
        held = {(job, ctime) for job, ctime in connection.execute(_NOT_COUNTED, {"cluster": cluster})}
        with self._lock:
            is_valid = basis == self._basis
            if is_valid and (seq < self._seq or settings.revision < self._revision):
                return None  # Another thread has seen a later moment of the store than this transaction does.
            self._basis = None  # A failure from here on leaves nothing to be trusted.
            stale = self._subjects_since(connection, seq) if is_valid else None
            if stale is None or self._has_new_tree(connection):
                self._start(connection, now)
            else:
                self._price(connection, now, stale | {job for job, _ in held ^ self._held})
            self._seq, self._event_id, self._revision, self._held = seq, event_id, settings.revision, held
            self._basis = basis
            return self._claims.part(keys)

    def _subjects_since(self, connection: Connection, seq: int) -> set[str] | None:
        """None if they are too many, if some have been pruned, or if this is another store."""
        if seq - self._seq > MOST_EVENTS:
            return None
        rows = connection.execute(_EVENTS_FROM, {"seq": self._seq}).all()
        if len(rows) != seq - self._seq + 1 or rows[0].id != self._event_id:
            return None
        subjects = {row.subject for row in rows[1:] if row.subject}
        return subjects | {found[0] for found in map(array_of, subjects) if found}

    def _has_new_tree(self, connection: Connection) -> bool:
        keys = accounts.changed_since(connection, self._cluster, self._revision)
        changed = accounts.accounts(connection, self._cluster, keys, deleted=True)
        return any(key not in self._tree or self._tree[key].parent != changed[key].parent for key in keys)

    def _start(self, connection: Connection, now: int) -> None:
        self._tree = accounts.accounts(connection, self._cluster, deleted=True)
        self._jobs, self._claims = {}, ClaimsByAccount()
        self._price(connection, now, None)

    def _price(self, connection: Connection, now: int, subjects: Collection[str] | None) -> None:
        for subject in subjects or ():
            self._claims.add(self._tree, self._jobs.pop(subject, ()), -1)
        found = of_jobs(connection, self._cluster, now, subjects) if subjects is None or subjects else []
        # Each balance sorts a root's start times, which is quick if they are nearly in order.
        self._claims.add(self._tree, sorted(found, key=lambda one: one.starts))
        for one in found:
            self._jobs.setdefault(one.subject, []).append(one)


_KEPT: WeakKeyDictionary[Engine, dict[str, _Kept]] = WeakKeyDictionary()


def keep_claims(store: Store) -> None:
    """For a process that will be asked for many balances. It makes the first one slower."""
    _KEPT.setdefault(store.engine, {})


def kept_claims(
    connection: Connection, cluster: str, now: int, keys: Iterable[str]
) -> ClaimsByAccount | None:
    """What live jobs claim of these accounts, or None if the caller must read them.

    A transaction that writes always must, since what it sees may yet be rolled back.
    """
    kept = _KEPT.get(connection.engine)
    if kept is None or is_writing(connection):
        return None
    return kept.setdefault(cluster, _Kept(cluster)).claims(connection, now, keys)
