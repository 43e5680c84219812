"""The snapshot: what the collector tells the gate, in files that it replaces whole.

bank/site.json       the server's defaults, queues and node sizes; the rates; -A or -P
bank/accounts/KEY    one `AccountFigures`, so that a request reads only its own and that one's ancestors
bank/defaults/USER   the name of the user's default account
"""

import os
from _json import make_scanner

from pbslife.hook.gate.tally import Tally, UnavailableError
from pbslife.rules.server_settings import ServerSettings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from pbslife.rules.forecast import Forecast
    from pbslife.rules.pricing import RateTable

VERSION = 1
SITE = "site.json"
ACCOUNTS = "accounts"
DEFAULTS = "defaults"
NEVER = 2**62
DAMAGED = "the snapshot is damaged"
OUT_OF_DATE = "the snapshot is out of date"

_PLAIN = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")
_LONGEST_FILE_NAME = 255
_DEEPEST_TREE = 100
_READ_BYTES = 1 << 14
_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


class _JsonRules:
    """Settings for json's own scanner. Importing json would cost 3 ms after each restart of PBS's Python."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_int, parse_float, parse_constant = int, float, float


class AccountFigures:
    """One account's file. Its figures include its descendants, and the tally's entries up to `serial`.

    `periods` lists `until available expired` in order of time, so that deposits begin and expire on time
    while the collector is stopped. `members` and `defaults` are users' names between tabs. `forecast` is the
    text of a `Forecast`, which is parsed only if a reservation is involved.
    """

    def __init__(self, key: str, text: str) -> None:
        lines = text.split("\n")
        serial, self.name, self.parent, self.periods, self.members, self.defaults, self.forecast = lines
        self.key, self.serial = key, int(serial)

    def has_member(self, user: str) -> bool:
        return f"\t{user}\t" in self.members


def account_text(
    serial: int,
    name: str,
    parent: "str | None",
    periods: "Sequence[tuple[int, int, bool]]",
    members: "Sequence[str]",
    defaults: "Sequence[str]",
    forecast: str,
) -> str:
    figures = ",".join(f"{until} {available} {expired:d}" for until, available, expired in periods)
    users = ("\t".join(["", *names, ""]) for names in (members, defaults))
    return "\n".join([str(serial), name, parent or "", figures, *users, forecast])


class Standing:
    """An account at one moment, less what the tally adds. `available` is for a job that starts then."""

    def __init__(self, account: AccountFigures, tally: Tally, now: float) -> None:
        self.account, self._tally = account, tally
        for period in account.periods.split(","):
            until, available, expired = period.split()
            if now < int(until):
                break
        else:
            raise UnavailableError(OUT_OF_DATE)
        self.is_expired = expired == "1"
        self.available = int(available) - tally.since(account.key, account.serial)
        reservations = tally.reservations_since(account.key, account.serial)
        if reservations and account.forecast:
            self.available = self.forecast().available(now, now)
        elif reservations:
            self.available -= sum(entry.amount for entry in reservations)

    def forecast(self) -> "Forecast":
        """Build a new forecast, with the tally's later entries in it. The caller may change it."""
        from pbslife.rules.forecast import Forecast, read_starts

        account = self.account
        try:
            found = Forecast.from_text(account.forecast)
        except ValueError:
            raise UnavailableError(DAMAGED if account.forecast else OUT_OF_DATE) from None
        found.queued += self._tally.since(account.key, account.serial)
        for entry in self._tally.reservations_since(account.key, account.serial):
            found.request(read_starts(entry.starts or ""))
        return found


class Snapshot:
    """Reads the snapshot and the tally. Call `refresh` before each request."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.tally = Tally(folder)
        self.settings = ServerSettings()
        self.rates: RateTable = {}
        self.attribute = "Account_Name"
        """The attribute of a job that names its account."""
        self._version: tuple[int, int] | None = None

    def refresh(self) -> None:
        path = f"{self.folder}/bank/{SITE}"
        try:
            status = os.stat(path)
            if (status.st_ino, status.st_ctime_ns) != self._version:
                found = make_scanner(_JsonRules())(_read(path), 0)[0]  # type: ignore[arg-type]
                if found["version"] != VERSION:
                    raise UnavailableError("the snapshot is of another version of pbslife")
                self.settings = ServerSettings(found["facts"])
                self.rates, self.attribute = found["rates"], found["attribute"]
                self._version = status.st_ino, status.st_ctime_ns
            self.tally.catch_up()
        except FileNotFoundError:
            raise UnavailableError("there is no snapshot") from None
        except (ValueError, StopIteration):
            raise UnavailableError(DAMAGED) from None

    def default_account(self, user: str) -> "str | None":
        name = read_text(self.folder, DEFAULTS, user)
        if name == "":
            raise UnavailableError(DAMAGED)
        return name

    def lineage(self, name: str, now: float) -> "list[Standing]":
        """The named account and then its ancestors. Empty if there is no such account."""
        found: list[Standing] = []
        key = name.translate(_LOWER)
        while key:
            account = self._account(key)
            if account is None and not found:
                break
            # While the collector rewrites moved accounts, a parent can be missing or the tree can loop.
            if account is None or len(found) > _DEEPEST_TREE:
                raise UnavailableError("the snapshot is being rewritten")
            found.append(Standing(account, self.tally, now))
            key = account.parent
        return found

    def _account(self, key: str) -> "AccountFigures | None":
        text = read_text(self.folder, ACCOUNTS, key)
        try:
            return None if text is None else AccountFigures(key, text)
        except ValueError:
            raise UnavailableError(DAMAGED) from None


def file_name(name: str) -> str:
    """A name that is safe in a path, whatever a user has typed."""
    if name and _PLAIN.issuperset(name):
        return name
    return "%" + "".join(one if one in _PLAIN else f"%{ord(one):x}." for one in name)


def read_text(folder: str, kind: str, name: str) -> "str | None":
    name = file_name(name)
    if len(name) > _LONGEST_FILE_NAME:
        return None
    try:
        return _read(f"{folder}/bank/{kind}/{name}")
    except FileNotFoundError:
        if not os.path.isdir(f"{folder}/bank/{kind}"):
            raise UnavailableError("there is no snapshot") from None
        return None


def _read(path: str) -> str:
    """`open` would take twice as long, and each qsub reads a file for the account and for each ancestor."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        parts = [os.read(descriptor, _READ_BYTES)]
        while len(parts[-1]) == _READ_BYTES:
            parts.append(os.read(descriptor, _READ_BYTES))
        return b"".join(parts).decode(errors="replace")
    finally:
        os.close(descriptor)
