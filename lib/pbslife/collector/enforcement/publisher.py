"""Writes the snapshot that `hook.gate.snapshot` reads, and the marker of the bank's mode."""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.bank import accounts, clusters, model
from pbslife.bank.balances import read_books
from pbslife.bank.model import Balance, Settings
from pbslife.collector.enforcement.pending import stored_serial
from pbslife.hook import layout
from pbslife.hook.gate import snapshot, tally
from pbslife.store.tables.bank import bank_members

MARKERS = {model.ENFORCE: layout.ENFORCING, model.CHARGE_ONLY: layout.CHARGING}
ATTRIBUTES = {model.BY_ACCOUNT: "Account_Name", model.BY_PROJECT: "project"}

BOOKING_YEARS = 4
"""How far ahead, at least, the gate knows a recurring deposit's periods."""
_YEAR_SECONDS = 366 * 86400

_DEFAULTS = accounts.Lookup(
    select(bank_members.c.account, bank_members.c.user).where(bank_members.c.is_default),
    bank_members.c.cluster,
    bank_members.c.account,
)


class Published(NamedTuple):
    settings: Settings
    serial: int
    balances: dict[str, Balance]
    """The own balance of each account that was worked out."""


class Publisher:
    """Each file is replaced whole, and is right by itself, so the collector may be killed between any two."""

    def __init__(self, folder: Path, cluster: str) -> None:
        self._folder, self._cluster = folder, cluster
        self._bank = folder / "bank"
        self._tally = tally.Tally(str(folder), is_bounded=False)

    @property
    def is_whole(self) -> bool:
        return all((self._bank / name).exists() for name in (snapshot.SITE, snapshot.ACCOUNTS, "tally"))

    def publish(self, connection: Connection, now: int, keys: Collection[str] | None) -> Published:
        """Write these accounts and their ancestors, or everything. `keys` must have all that have changed."""
        cluster = self._cluster
        settings, serial = clusters.settings(connection, cluster), stored_serial(connection, cluster)
        books = read_books(connection, cluster, keys)
        figures = {key: books.outlook(key, now) for key in books.keys}
        # It moves once a year, so that the files do not change by themselves.
        horizon = (now // _YEAR_SECONDS + 1 + BOOKING_YEARS) * _YEAR_SECONDS
        wanted = None if keys is None else figures.keys()
        tree = accounts.accounts(connection, cluster, wanted)
        members = accounts.members(connection, cluster, wanted)
        defaults: dict[str, list[str]] = {}
        for key, user in sorted(map(tuple, _DEFAULTS.rows(connection, cluster, wanted))):
            defaults.setdefault(key, []).append(user)
        if keys is None:
            for name in (snapshot.ACCOUNTS, snapshot.DEFAULTS, "tally"):
                (self._bank / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        self._tally.catch_up()
        users: set[str] = set()
        # A parent is written before the children that name it.
        for key in sorted(figures, key=lambda key: _depth(tree, key)):
            text = None
            if account := tree.get(key):
                periods = [
                    (one.changes_at or snapshot.NEVER, one.own_available, one.expired) for one in figures[key]
                ]
                people = members.get(key, []), defaults.get(key, [])
                forecast = books.forecast(key, now, horizon).text()
                text = snapshot.account_text(serial, account.name, account.parent, periods, *people, forecast)
            users |= self._write_account(key, text) ^ set(defaults.get(key, ()))
        self._publish_defaults(connection, None if keys is None else users)
        if keys is None:
            self._remove_others(snapshot.ACCOUNTS, tree)
            self._publish_site(connection, settings)
        return Published(settings, serial, {key: figures[key][0] for key in tree})

    def _write_account(self, key: str, text: str | None) -> set[str]:
        """Returns the users whose default it was."""
        stored = snapshot.read_text(str(self._folder), snapshot.ACCOUNTS, key) or ""
        try:
            old = snapshot.Account(key, stored)
        except ValueError:
            self._write(snapshot.ACCOUNTS, key, text)
            return set()
        # Most files of a large bank would change only in their serial, and that to no effect.
        is_same = text is not None and text.partition("\n")[2] == stored.partition("\n")[2]
        if (
            not is_same
            or self._tally.since(key, old.serial)
            or self._tally.reservations_since(key, old.serial)
        ):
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
        site = {
            "version": snapshot.VERSION,
            "attribute": ATTRIBUTES[settings.account_field],
            "rates": clusters.rates(connection, self._cluster),
            "facts": clusters.listed_settings(connection, self._cluster),
        }
        self._replace(f"{self._bank}/{snapshot.SITE}", json.dumps(site).encode())

    def _write(self, kind: str, name: str, text: str | None) -> None:
        path = f"{self._bank}/{kind}/{snapshot.file_name(name)}"
        if text is None:
            Path(path).unlink(missing_ok=True)
        else:
            self._replace(path, text.encode())

    def _replace(self, path: str, content: bytes) -> None:
        try:
            with open(path, "rb", buffering=0) as old:
                if old.read() == content:
                    return
        except FileNotFoundError:
            pass
        draft = f"{self._bank}/draft"
        with open(draft, "wb") as new:
            new.write(content)
        os.replace(draft, path)

    def _remove_others(self, kind: str, names: Iterable[str]) -> None:
        for name in set(os.listdir(self._bank / kind)) - set(map(snapshot.file_name, names)):
            (self._bank / kind / name).unlink()

    def discard_tally(self, serial: int) -> None:
        """Remove the files of which the snapshot, written up to `serial`, includes every entry."""
        names = tally.file_names(str(self._folder))
        for name, following in pairwise(names):
            if int(following) <= serial:
                Path(tally.folder_of(str(self._folder)), name).unlink()

    def set_mode(self, mode: str) -> None:
        if mode in MARKERS and not (self._folder / MARKERS[mode]).exists():
            (self._folder / MARKERS[mode]).touch()
        for other in MARKERS.keys() - {mode}:
            (self._folder / MARKERS[other]).unlink(missing_ok=True)


def _depth(tree: Mapping[str, model.Account], key: str | None) -> int:
    depth = 0
    while key is not None and key in tree:
        key, depth = tree[key].parent, depth + 1
    return depth
