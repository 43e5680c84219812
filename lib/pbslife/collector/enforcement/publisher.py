"""Writes the snapshot that `hook.gate.snapshot` reads, and the marker of the bank's mode."""

import json
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.bank import accounts, clusters, model
from pbslife.bank.balances import Books, read_books
from pbslife.bank.cap_rooms import cap_rooms
from pbslife.bank.model import Balance, Purse, Settings
from pbslife.bank.passes import passes
from pbslife.bank.policies import listed_policies
from pbslife.collector.enforcement.notices import Notices
from pbslife.collector.enforcement.pending_requests import retired_serial
from pbslife.collector.enforcement.snapshot_changes import ATTRIBUTES, SnapshotChanges
from pbslife.collector.tasks import TaskContext, Throttle
from pbslife.history.progress import Progress
from pbslife.hook import layout
from pbslife.hook.gate import snapshot, tally
from pbslife.store.tables.bank import bank_members

MARKERS = {model.ENFORCE: layout.ENFORCING, model.CHARGE_ONLY: layout.CHARGING}
BOOKING_YEARS = 4
"""How far ahead, at least, the gate knows a recurring deposit's periods."""
_YEAR_SECONDS = 366 * 86400

_DEFAULTS = accounts.PreparedQuery(
    select(bank_members.c.account, bank_members.c.user).where(bank_members.c.is_default),
    bank_members.c.cluster,
    bank_members.c.account,
)


class Published(NamedTuple):
    settings: Settings
    keys: Collection[str] | None
    """The accounts that were out of date, or None if the whole snapshot was."""
    balances: dict[Purse, Balance]
    """The balances of those accounts and their ancestors, each before any ancestor's limit is applied."""
    over_cap: set[str]
    """Those of them in which a member has passed their cap."""
    next_policy_at: int | None


class Publisher:
    """Each file is replaced whole, and is right by itself, so the collector may be killed between any two."""

    def __init__(self, context: TaskContext, notices: Notices) -> None:
        self._folder, self._cluster, self._notices = context.server.folder, context.cluster, notices
        self._bank = self._folder / "bank"
        self._tally = tally.Tally(str(self._folder), is_bounded=False)
        self.changes, self.throttle = SnapshotChanges(), Throttle(context.thread)
        self.serial: int | None = None
        """The last entry of the tally that the snapshot includes. None until this collector has published."""

    def check_files(self) -> None:
        if not all((self._bank / name).exists() for name in (snapshot.SITE, snapshot.ACCOUNTS, "tally")):
            self.changes.invalidate_all()

    def publish(self, connection: Connection, now: int) -> Published:
        """Writes what is out of date. Unless `finish` follows, the next call writes everything."""
        cluster, keys = self._cluster, self.changes.stale_keys(connection, self._cluster, now)
        self.changes.invalidate_all()
        settings, serial = clusters.settings(connection, cluster), retired_serial(connection, cluster)
        books = read_books(connection, cluster, now, keys)
        figures = {purse: books.outlook(purse, now) for key in books.keys for purse in books.purses(key, now)}
        balances = {purse: outlook[0] for purse, outlook in figures.items()}
        caps = cap_rooms(connection, cluster, now, balances)
        wanted = None if keys is None else books.keys
        tree = accounts.accounts(connection, cluster, wanted)
        members = accounts.members(connection, cluster, wanted)
        defaults: dict[str, list[str]] = {}
        for key, user in sorted(map(tuple, _DEFAULTS.rows(connection, cluster, wanted))):
            defaults.setdefault(key, []).append(user)
        unused = _unused_passes(connection, cluster, wanted, now)
        if keys is None:
            for name in (snapshot.ACCOUNTS, snapshot.DEFAULTS, "tally"):
                (self._bank / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        self._tally.catch_up()
        users: set[str] = set()
        # A parent is written before the children that name it.
        depths = {key: len(list(accounts.lineage(books.tree, key))) for key in tree}
        for key in sorted(books.keys, key=lambda key: depths.get(key, 0)):
            text = None
            if account := tree.get(key):
                text = snapshot.account_text(
                    serial,
                    account.name,
                    account.parent,
                    members=members.get(key, []),
                    defaults=defaults.get(key, []),
                    passes=unused.get(key, []),
                    purses=[
                        _purse_text(books, figures[one], caps.get(one, {}), now)
                        for one in books.purses(key, now)
                    ],
                )
            users |= self._write_account(key, text) ^ set(defaults.get(key, ()))
        self._publish_defaults(connection, None if keys is None else users)
        if keys is None:
            self._remove_others(snapshot.ACCOUNTS, tree)
            self._publish_site(connection, settings)
        self.serial = serial
        return Published(
            settings,
            keys,
            balances={purse: one for purse, one in balances.items() if purse.account in tree},
            over_cap={purse.account for purse, rooms in caps.items() if min(rooms.values()) < 0},
            next_policy_at=min((one.start for one in books.prices.policies if one.start > now), default=None),
        )

    def finish(self, published: Published, progress: Progress) -> None:
        """Removes the tally's files that the snapshot now includes in full, and announces the balances."""
        for name, following in pairwise(tally.file_names(str(self._folder))):
            if int(following) <= (self.serial or 0):
                Path(tally.folder_of(str(self._folder)), name).unlink()
        self._notices.tell(published.balances, progress)
        times = [self._notices.next_change(one, progress.now) for one in published.balances.values()]
        times.append(published.next_policy_at)
        self.changes.written(published.settings, published.keys is None, progress.now, filter(None, times))

    def _write_account(self, key: str, text: str | None) -> set[str]:
        """Returns the users whose default account it was until now."""
        old_text = snapshot.read_text(str(self._folder), snapshot.ACCOUNTS, key) or ""
        try:
            old = snapshot.AccountFigures(key, old_text)
        except ValueError:
            self._write(snapshot.ACCOUNTS, key, text)
            return set()
        # In a large bank most files would get only a new serial, which matters only if the tally has moved.
        is_same = text is not None and text.partition("\n")[2] == old_text.partition("\n")[2]
        if not is_same or self._tally.has_any_since(key, old.serial):
            self._write(snapshot.ACCOUNTS, key, text)
        return set(filter(None, old.defaults.split("\t")))

    def _publish_defaults(self, connection: Connection, users: set[str] | None) -> None:
        keys = accounts.default_accounts(connection, self._cluster, users)
        tree = accounts.accounts(connection, self._cluster, None if users is None else set(keys.values()))
        for user in keys if users is None else users:
            account = tree.get(keys.get(user, ""))
            self._write(snapshot.DEFAULTS, user, account.name if account else None)
        if users is None:
            self._remove_others(snapshot.DEFAULTS, keys)

    def _publish_site(self, connection: Connection, settings: Settings) -> None:
        content = {
            "version": snapshot.VERSION,
            "attribute": ATTRIBUTES[settings.account_field],
            "policies": listed_policies(connection, self._cluster),
            "facts": clusters.listed_settings(connection, self._cluster),
        }
        self._replace(f"{self._bank}/{snapshot.SITE}", json.dumps(content).encode())

    def _write(self, kind: str, name: str, text: str | None) -> None:
        path = f"{self._bank}/{kind}/{snapshot.file_name(name)}"
        if text is None:
            Path(path).unlink(missing_ok=True)
        else:
            self._replace(path, text.encode())

    def _replace(self, path: str, content: bytes) -> None:
        with suppress(FileNotFoundError), open(path, "rb", buffering=0) as old:
            if old.read() == content:
                return
        draft = f"{self._bank}/draft"
        with open(draft, "wb") as new:
            new.write(content)
        os.replace(draft, path)

    def _remove_others(self, kind: str, names: Iterable[str]) -> None:
        for name in set(os.listdir(self._bank / kind)) - set(map(snapshot.file_name, names)):
            (self._bank / kind / name).unlink()

    def set_mode(self, mode: str) -> None:
        if mode in MARKERS and not (self._folder / MARKERS[mode]).exists():
            (self._folder / MARKERS[mode]).touch()
        for other in MARKERS.keys() - {mode}:
            (self._folder / MARKERS[other]).unlink(missing_ok=True)


def _purse_text(books: Books, outlook: list[Balance], caps: dict[str, int], now: int) -> str:
    # The horizon moves only once a year, so that an idle account's file stays the same.
    horizon = (now // _YEAR_SECONDS + 1 + BOOKING_YEARS) * _YEAR_SECONDS
    periods = [
        (one.changes_at or snapshot.NEVER, one.own_spendable, one.credit, _state(one)) for one in outlook
    ]
    return snapshot.purse_text(
        outlook[0].unit, periods, books.forecast(outlook[0].purse, now, horizon).text(), caps
    )


def _state(balance: Balance) -> str:
    if balance.since is None:
        return snapshot.UNFUNDED
    return snapshot.EXPIRED if balance.expired else snapshot.IN_FORCE


def _unused_passes(
    connection: Connection, cluster: str, keys: Iterable[str] | None, now: int
) -> dict[str, list[tuple[int, str, str, int, int]]]:
    found: dict[str, list[tuple[int, str, str, int, int]]] = {}
    for one in passes(connection, cluster, keys):
        if one.used_at is None and now < one.ends_at:
            listed = one.number, one.user, one.unit, one.most or snapshot.NEVER, one.ends_at
            found.setdefault(one.account, []).append(listed)
    return found
