"""The snapshot: what the collector tells the gate, in files that it replaces whole.

bank/site.json       the server's defaults, queues and node sizes; the policies; -A or -P
bank/accounts/KEY    one `AccountFigures`, so that a request reads only its own and that one's ancestors
bank/defaults/USER   the name of the user's default account
"""

import os
from _json import make_scanner

from pbslife.hook.gate.tally import Tally, UnavailableError
from pbslife.rules.pricing import PriceList
from pbslife.rules.server_settings import ServerSettings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from pbslife.rules.forecast import Forecast

VERSION = 2
SITE = "site.json"
ACCOUNTS = "accounts"
DEFAULTS = "defaults"
NEVER = 2**62
DAMAGED = "the snapshot is damaged"
OUT_OF_DATE = "the snapshot is out of date"

IN_FORCE, EXPIRED, UNFUNDED = "in-force", "expired", "unfunded"
"""Whether a purse has a deposit in force, has had one, or has never had one."""
_END = "."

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

    `members` and `defaults` are users' names between tabs. `passes` has the unused ones between tabs, each as
    `number user unit most end`. A line follows for each unit that the account has had: see `purse_text`.
    """

    def __init__(self, key: str, text: str) -> None:
        lines = text.split("\n")
        serial, self.name, self.parent, self.members, self.defaults, self.passes, *self._purses, end = lines
        self.key, self.serial = key, int(serial)
        if end != _END:
            raise ValueError(DAMAGED)

    def has_member(self, user: str) -> bool:
        return f"\t{user}\t" in self.members

    def purse(self, unit: str) -> "list[str]":
        """The periods, the forecast and the caps."""
        for line in self._purses:
            name, *parts = line.split("|")
            if name == unit:
                return parts
        return [f"{NEVER} 0 0 {UNFUNDED}", ";;;0;", ""]


def account_text(
    serial: int,
    name: str,
    parent: "str | None",
    *,
    members: "Sequence[str]",
    defaults: "Sequence[str]",
    passes: "Iterable[tuple[int, str, str, int, int]]",
    purses: "Iterable[str]",
) -> str:
    lists = (members, defaults, [" ".join(map(str, one)) for one in passes])
    return "\n".join(
        [str(serial), name, parent or "", *("\t".join(["", *one, ""]) for one in lists), *purses, _END]
    )


def purse_text(
    unit: str, periods: "Iterable[tuple[int, int, int, str]]", forecast: str, caps: "Mapping[str, int]"
) -> str:
    """Each period has its end, what may be spent in it, the credit in that, and the purse's state.

    So deposits begin and expire on time while the collector is stopped. `forecast` is the text of a
    `Forecast`, which is parsed only if a reservation is involved. `caps` has what is left of each.
    """
    figures = ",".join(" ".join(map(str, period)) for period in periods)
    return "|".join([unit, figures, forecast, "".join(f"\t{user} {left}" for user, left in caps.items())])


class Standing:
    """A purse at one moment, less what the tally adds. `available` is for a job that starts then."""

    def __init__(self, account: AccountFigures, unit: str, tally: Tally, now: float) -> None:
        self.account, self._unit, self._tally = account, unit, tally
        periods, self._forecast, self._caps = account.purse(unit)
        for period in periods.split(","):
            until, available, credit, self.state = period.split()
            if now < int(until):
                break
        else:
            raise UnavailableError(OUT_OF_DATE)
        self.has_credit = credit != "0"
        self.available = int(available) - tally.since(account.key, unit, account.serial)
        if tally.reservations_since(account.key, unit, account.serial):
            self.available = self.forecast().available(now, now)

    def forecast(self) -> "Forecast":
        """Build a new forecast, with the tally's later entries in it. The caller may change it."""
        from pbslife.rules.forecast import Forecast, read_starts

        key, serial = self.account.key, self.account.serial
        try:
            found = Forecast.from_text(self._forecast)
        except ValueError:
            raise UnavailableError(DAMAGED) from None
        found.queued += self._tally.since(key, self._unit, serial)
        for entry in self._tally.reservations_since(key, self._unit, serial):
            found.request(read_starts(entry.starts or ""))
        return found

    def left_of_cap(self, user: str) -> "int | None":
        """None if the member has no cap."""
        _, is_capped, rest = self._caps.partition(f"\t{user} ")
        if not is_capped:
            return None
        account = self.account
        return int(rest.partition("\t")[0]) - self._tally.of_member_since(
            account.key, self._unit, user, account.serial
        )

    def usable_pass(self, user: str, amount: int, now: float) -> "int | None":
        """The number of a pass of the member's that lets them spend the amount."""
        for one in filter(None, self.account.passes.split("\t")):
            number, holder, unit, most, end = one.split()
            is_good = (holder, unit) == (user, self._unit) and amount <= int(most) and now < int(end)
            if is_good and not self._tally.is_used_since(int(number), self.account.serial):
                return int(number)
        return None


class Snapshot:
    """Reads the snapshot and the tally. Call `refresh` before each request."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.tally = Tally(folder)
        self.settings = ServerSettings()
        self.prices = PriceList((), self.settings)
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
                self.prices, self.attribute = PriceList(found["policies"], self.settings), found["attribute"]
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

    def lineage(self, name: str) -> "list[AccountFigures]":
        """The named account and then its ancestors. Empty if there is no such account."""
        found: list[AccountFigures] = []
        key = name.translate(_LOWER)
        while key:
            account = self._account(key)
            if account is None and not found:
                break
            # While the collector rewrites moved accounts, a parent can be missing or the tree can loop.
            if account is None or len(found) > _DEEPEST_TREE:
                raise UnavailableError("the snapshot is being rewritten")
            found.append(account)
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
