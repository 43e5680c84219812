"""Gives time to an account, and takes it back. Amounts are in the unit of `rules.pricing`."""

from sqlalchemy import Connection

from pbslife.bank import ledger
from pbslife.bank.accounts import account_named
from pbslife.bank.allocation import LATEST, MONTHS
from pbslife.bank.model import DEDUCTION, DEPOSIT, EXPIRY, Act, Entry
from pbslife.bank.settlement import settle_history
from pbslife.config import zone_named
from pbslife.errors import PbslifeError


def deposit(
    connection: Connection,
    cluster: str,
    name: str,
    amount: int,
    act: Act,
    *,
    start: int | None = None,
    end: int | None = None,
    every: str | None = None,
    timezone: str = "UTC",
) -> Entry:
    """Deposit `amount`, or that much for `every` month, quarter or year, to be spent from `start` to `end`.

    If it begins before the account's other deposits, the runs of that earlier time are charged now.
    """
    if any(not 0 <= time < LATEST for time in (start, end) if time is not None):
        raise PbslifeError("a deposit's dates must lie between the years 1970 and 2199")
    if end is not None and end <= (act.time if start is None else start):
        raise PbslifeError("the deposit would end before it starts; give a later --end or an earlier --start")
    if every is not None and every not in MONTHS:
        raise PbslifeError(f"a deposit cannot recur by {every!r}; choose from {', '.join(MONTHS)}")
    zone = zone_named(timezone).key if every else None
    entry = _entry(connection, cluster, name, DEPOSIT, _positive(amount), act)
    return _post(connection, entry._replace(start=start, end=end, every=every, timezone=zone))


def deduct(connection: Connection, cluster: str, name: str, amount: int, act: Act) -> Entry:
    """Take time back, first from the deposit that expires first. The account may go negative."""
    return _post(connection, _entry(connection, cluster, name, DEDUCTION, -_positive(amount), act))


def expire_account(
    connection: Connection, cluster: str, name: str, act: Act, *, only: int | None = None
) -> list[Entry]:
    """End all of an account's deposits now, or `only` the one with that id. Return those that were ended."""
    entry = _entry(connection, cluster, name, EXPIRY, 0, act)
    unended = ledger.fundings(connection, cluster, [entry.account])[entry.account].unended(act.time)
    chosen = [found for found in unended if only in (None, found.id)]
    if only is not None and not chosen:
        raise PbslifeError(
            f"{name} has no deposit {only} that is still to end; see `sbank deposits -a {name}`"
        )
    for found in chosen:
        _post(connection, entry._replace(deposit=found.id))
    return chosen


def _positive(amount: int) -> int:
    if amount <= 0:
        raise PbslifeError("the time must be more than 0 hours")
    return amount


def _entry(connection: Connection, cluster: str, name: str, kind: str, amount: int, act: Act) -> Entry:
    key = account_named(connection, cluster, name).key
    act = act._replace(reason=act.reason or f"{kind} by an admin")
    return Entry(cluster=cluster, account=key, kind=kind, amount=amount, **act._asdict())


def _post(connection: Connection, entry: Entry) -> Entry:
    cluster, key = entry.cluster, entry.account
    was_opened_at = ledger.fundings(connection, cluster, [key])[key].opened_at
    posted = ledger.post_funding(connection, entry)
    opened_at = ledger.fundings(connection, cluster, [key])[key].opened_at
    if opened_at != was_opened_at:
        since = min(time for time in (opened_at, was_opened_at) if time is not None)
        settle_history(connection, cluster, entry.time, account=key, since=since)
    return posted
