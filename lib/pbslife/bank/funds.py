"""Gives hours to an account, and takes them back. Amounts are as in `rules.pricing`."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from sqlalchemy import Connection

from pbslife.bank import ledger
from pbslife.bank.accounts import account_named
from pbslife.bank.allocation import LATEST, MONTHS, Funding
from pbslife.bank.dating import ClosedMonths
from pbslife.bank.model import AMENDMENT, DEDUCTION, DEPOSIT, EXPIRY, VOID, Act, Entry, Purse
from pbslife.bank.policies import price_list
from pbslife.bank.settlement import settle_history
from pbslife.bank.units import unit_named
from pbslife.config import zone_named
from pbslife.errors import PbslifeError

MAX_AWARD = 200

_id = attrgetter("id")


def deposit(
    connection: Connection,
    cluster: str,
    name: str,
    amount: int,
    act: Act,
    *,
    unit: str | None = None,
    start: int | None = None,
    end: int | None = None,
    every: str | None = None,
    timezone: str = "UTC",
    award: str | None = None,
) -> Entry:
    """Deposit `amount`, or that much for `every` month, quarter or year, to be spent from `start` to `end`.

    If it begins before the account's other deposits, the runs of that earlier time are charged now.
    """
    purse = purse_named(connection, cluster, name, unit, max(start or 0, act.time))
    entry = deposit_entry(
        cluster, purse, amount, act, start=start, end=end, every=every, timezone=timezone, award=award
    )
    return post(connection, cluster, [entry], act)[0]


def deposit_entry(
    cluster: str,
    purse: Purse,
    amount: int,
    act: Act,
    *,
    start: int | None = None,
    end: int | None = None,
    every: str | None = None,
    timezone: str = "UTC",
    award: str | None = None,
) -> Entry:
    entry = funding_entry(cluster, purse, DEPOSIT, amount, act)
    zone = zone_named(timezone).key if every else None
    entry = entry._replace(start=start, end=end, every=every, timezone=zone, award=award)
    return _checked(entry._replace(dated=act.time if start is None else start))


def amendment_entry(old: Entry, new: Entry, act: Act) -> Entry:
    """Turns one of `Funding.deposits` into `new`, a copy with another amount, award or dates."""
    entry = funding_entry(old.cluster, old.purse, AMENDMENT, _checked(new).amount - old.amount, act)
    dates = {name: getattr(new, name) for name in ("start", "end", "every", "timezone", "award")}
    return entry._replace(deposit=old.id, **dates)


def void_entry(old: Entry, act: Act) -> Entry:
    entry = funding_entry(old.cluster, old.purse, VOID, -old.amount, act)
    return entry._replace(deposit=old.id, award=old.award)


def deduct(
    connection: Connection,
    cluster: str,
    name: str,
    amount: int,
    act: Act,
    *,
    unit: str | None = None,
    at: int | None = None,
) -> Entry:
    """Take hours back, now or `at` an earlier time, first from the deposit that expires first."""
    purse = purse_named(connection, cluster, name, unit, act.time)
    entry = funding_entry(cluster, purse, DEDUCTION, -_positive(amount), _back_dated(act, at))
    return post(connection, cluster, [entry], act)[0]


def expire_account(
    connection: Connection,
    cluster: str,
    name: str,
    act: Act,
    *,
    only: int | None = None,
    at: int | None = None,
) -> list[Entry]:
    """End all of an account's deposits, or `only` the one with that id. Return those that were ended."""
    key, then = account_named(connection, cluster, name).key, _back_dated(act, at)
    fundings = ledger.fundings(connection, cluster, [key]).values()
    chosen = [one for funding in fundings for one in funding.unended(then.time) if only in (None, one.id)]
    if only is not None and not chosen:
        raise PbslifeError(
            f"{name} has no deposit {only} that is still to end; see `sbank deposits -a {name}`"
        )
    entries = [funding_entry(cluster, one.purse, EXPIRY, 0, then)._replace(deposit=one.id) for one in chosen]
    post(connection, cluster, entries, act)
    return chosen


def purse_named(connection: Connection, cluster: str, name: str, unit: str | None, time: int) -> Purse:
    """With no `unit`, it is the first of the policy at that time."""
    key = account_named(connection, cluster, name).key
    return Purse(key, unit_named(price_list(connection, cluster), unit, time).name)


def funding_entry(cluster: str, purse: Purse, kind: str, amount: int, act: Act) -> Entry:
    entry = Entry(cluster, purse.account, kind, amount, act.time, act.author, "", unit=purse.unit)
    return act._replace(reason=act.reason or f"{kind} by an admin").on(entry)


def post(connection: Connection, cluster: str, entries: Sequence[Entry], act: Act) -> list[Entry]:
    """Append entries about funding, and return them with their ids.

    Where they change the time from which a purse is charged, its charges follow.
    """
    if not entries:
        return []
    keys = {entry.account for entry in entries}
    closed = ClosedMonths(connection, cluster, entries, act)
    before = ledger.fundings(connection, cluster, keys)
    posted = ledger.post_funding(connection, cluster, list(map(closed.dated, entries)))
    after = ledger.fundings(connection, cluster, keys)
    check_awards(after, posted)
    if moved := moved_starts(before, after):
        settle_history(connection, cluster, act.time, keys=moved, since=min(moved.values()), closed=closed)
    return posted


def moved_starts(before: Mapping[Purse, Funding], after: Mapping[Purse, Funding]) -> dict[str, int]:
    """The accounts that are now charged from another time than before, each with the earlier of the two."""
    moved: dict[str, int] = {}
    for purse, funding in after.items():
        times = {before[purse].charged_from, funding.charged_from}
        if len(times) > 1:
            moved[purse.account] = min(
                time for time in (*times, moved.get(purse.account)) if time is not None
            )
    return moved


def award_key(name: str) -> str:
    """Names of awards are the same if they differ only in case or spacing."""
    return " ".join(name.casefold().split())


def check_awards(fundings: Mapping[Purse, Funding], posted: Sequence[Entry]) -> None:
    """Within an account, no two deposits have one award's name. A void deposit frees its name."""
    named = {(entry.account, award_key(entry.award)) for entry in posted if entry.award}
    seen: dict[tuple[str, str], Entry] = {}
    for one in sorted((one for own in fundings.values() for one in own.deposits.values()), key=_id):
        key = one.account, award_key(one.award or "")
        if key in named and (first := seen.setdefault(key, one)) is not one:
            raise PbslifeError(
                f"{one.account} already has the award {first.award!r}, so nothing was changed."
                f" Choose another name, or change that award with `sbank amend --deposit {first.id}`."
            )


def _back_dated(act: Act, at: int | None) -> Act:
    return act if at is None else act._replace(time=at)


def _positive(amount: int) -> int:
    if amount <= 0:
        raise PbslifeError("the time must be more than 0 hours")
    return amount


def _checked(deposit: Entry) -> Entry:
    start, end = deposit.start, deposit.end
    if any(not 0 <= time < LATEST for time in (start, end) if time is not None):
        raise PbslifeError("a deposit's dates must lie between the years 1970 and 2199")
    if end is not None and end <= (deposit.time if start is None else start):
        raise PbslifeError("the deposit would end before it starts; give a later --end or an earlier --start")
    if deposit.every is not None and deposit.every not in MONTHS:
        raise PbslifeError(f"a deposit cannot recur by {deposit.every!r}; choose from {', '.join(MONTHS)}")
    if deposit.award is not None and not 0 < len(deposit.award.strip()) <= MAX_AWARD:
        raise PbslifeError(f"an award's name must have from 1 to {MAX_AWARD} characters")
    _positive(deposit.amount)
    return deposit
