"""Events that tell when an account passes a threshold, runs out, is about to expire or has expired.

Each is sent once, or again after a deposit or a new period has taken the account back below the threshold.
"""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from pbslife.bank import accounts
from pbslife.bank.amounts import hours
from pbslife.bank.model import Balance, Purse
from pbslife.config import Config
from pbslife.events import types
from pbslife.events.model import Event, HookData, Json, event_id, hook_event
from pbslife.history.progress import Progress
from pbslife.history.updates import add_events
from pbslife.store.database import Store
from pbslife.store.tables.enforcement import gate_notices
from pbslife.store.tables.events import events as events_table

_ALL_USED = 100


class Notified(NamedTuple):
    """A row of gate_notices: the highest threshold passed, and the expiry that was warned of."""

    percent: int = 0
    expires_at: int | None = None
    expired: bool = False


_NOTIFIED = accounts.PreparedQuery(
    select(gate_notices.c.account, gate_notices.c.unit, *(gate_notices.c[name] for name in Notified._fields)),
    gate_notices.c.cluster,
    gate_notices.c.account,
)
_FORGET = gate_notices.delete().filter_by(**{name: bindparam(name) for name in ("cluster", *Purse._fields)})


def own_event(cluster: str, kind: str, subject: str, data: HookData, progress: Progress) -> Event:
    """An event that the collector itself has found."""
    unique = repr((kind, subject, data)).encode()
    event = hook_event(
        cluster=cluster,
        type=kind,
        subject=subject,
        time=progress.now,
        position=max(progress.position, 0),  # The position is negative until there is a log.
        data=data,
        unique=unique,
    )
    return event._replace(live=True)


class Notices:
    def __init__(self, store: Store, config: Config, cluster: str) -> None:
        self._store, self._cluster = store, cluster
        self._thresholds = sorted({*config.bank.thresholds, _ALL_USED})
        self._warning_seconds = config.bank.expiry_warning_days * 86400

    def next_change(self, balance: Balance, now: int) -> int | None:
        """When time alone will next change the balance, or make a notice due."""
        warning = balance.expires_at and balance.expires_at - self._warning_seconds
        return min((time for time in (balance.changes_at, warning) if time and time > now), default=None)

    def tell(self, balances: Mapping[Purse, Balance], progress: Progress) -> None:
        due = {purse: self._due(balance, progress.now) for purse, balance in balances.items()}
        with self._store.read() as connection:
            rows = _NOTIFIED.rows(connection, self._cluster, {purse.account for purse in due})
            notified = {Purse(key, unit): Notified(*rest) for key, unit, *rest in rows}
        changed = {purse: state for purse, state in due.items() if state != notified.get(purse, Notified())}
        if not changed:
            return
        with self._store.write() as connection:
            tree = accounts.accounts(connection, self._cluster, {purse.account for purse in changed})
            members = accounts.members(connection, self._cluster, tree)
            events = []
            for purse in sorted(one for one in changed if one.account in tree):
                name, balance = tree[purse.account].name, balances[purse]
                about = {"account": name, "members": members.get(purse.account, []), **_figures(balance)}
                for kind, details in self._news(notified.get(purse, Notified()), changed[purse], balance):
                    event = own_event(self._cluster, kind, name, HookData(details=about | details), progress)
                    events.append(event._replace(id=self._new_id(connection, kind, details, balance)))
            add_events(connection, events)
            keys = [{"cluster": self._cluster, **purse._asdict()} for purse in changed]
            connection.execute(_FORGET, keys)
            states = changed.values()
            connection.execute(
                gate_notices.insert(), [key | one._asdict() for key, one in zip(keys, states, strict=True)]
            )

    def _new_id(self, connection: Connection, kind: str, details: Json, balance: Balance) -> bytes:
        """The id comes from the notice and how often it was sent before, so a restored store repeats it."""
        is_about_usage = kind in (types.ACCOUNT_EXHAUSTED, types.ACCOUNT_THRESHOLD_PASSED)
        figures = (details.get("threshold_percent"), balance.limit) if is_about_usage else balance.expires_at
        fact = kind, *balance.purse, balance.since, figures
        ids = (event_id(0, self._cluster, repr((*fact, times)).encode()) for times in count())
        return next(one for one in ids if not connection.scalar(select(events_table.c.seq).filter_by(id=one)))

    def _due(self, balance: Balance, now: int) -> Notified:
        if balance.since is None or balance.expired:
            return Notified(expired=balance.expired)
        passed = (one for one in self._thresholds if balance.usage * _ALL_USED >= one * balance.limit)
        is_near = balance.expires_at is not None and balance.expires_at - now <= self._warning_seconds
        return Notified(max(passed, default=0), balance.expires_at if is_near else None)

    def _news(self, before: Notified, after: Notified, balance: Balance) -> Iterator[tuple[str, Json]]:
        for percent in self._thresholds:
            if before.percent < percent == after.percent == _ALL_USED:
                yield types.ACCOUNT_EXHAUSTED, {}
            elif before.percent < percent <= after.percent and balance.usage:
                yield types.ACCOUNT_THRESHOLD_PASSED, {"threshold_percent": percent}
        if after.expires_at not in (None, before.expires_at):
            yield (
                types.ACCOUNT_EXPIRING,
                {"expires_at": after.expires_at, "expiring_hours": hours(balance.expiring)},
            )
        if after.expired and not before.expired:
            yield types.ACCOUNT_EXPIRED, {}


def _figures(balance: Balance) -> Json:
    names = ("limit", "usage", "committed", "available")
    return {"unit": balance.unit} | {f"{name}_hours": hours(getattr(balance, name)) for name in names}
