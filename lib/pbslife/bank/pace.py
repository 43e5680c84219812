"""How fast purses have been used of late, and when they will run out if that goes on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import tzinfo
from fractions import Fraction
from operator import itemgetter
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from pbslife.bank.accounts import PreparedQuery, lineage
from pbslife.bank.allocation import LATEST
from pbslife.bank.balances import Books
from pbslife.bank.model import Account, Purse
from pbslife.history.queries.periods import Calendar
from pbslife.store.tables.bank import bank_entries

DAY = 86400
DAYS_BACK = 30
_RENEWALS_AHEAD = 366 * DAY

_entry = bank_entries.c
_SUMS = (
    select(_entry.account, _entry.unit, func.sum(_entry.amount))
    .where(_entry.subject.is_not(None), _entry.end >= bindparam("since"))
    .group_by(_entry.account, _entry.unit)
)
_WHOLE = PreparedQuery(_SUMS, _entry.cluster, _entry.account)
_CROSSING = PreparedQuery(
    _SUMS.add_columns(_entry.start, _entry.end)
    .where(_entry.start < bindparam("since"))
    .group_by(_entry.user, _entry.start, _entry.end),
    _entry.cluster,
    _entry.account,
)


class Pace(NamedTuple):
    daily: int = 0
    runs_out_at: int | None = None
    """The start of the day on which its hours, or an ancestor's, will have been used up."""
    expires_first: bool = False
    """Whether its deposits will have ended before that."""


def paces(
    connection: Connection,
    cluster: str,
    books: Books,
    purses: Collection[Purse],
    zone: tzinfo | None,
    now: int,
) -> defaultdict[Purse, Pace]:
    """Usage counts from the start of a day, since any other time would tell a member of others' jobs."""
    days = Calendar("day", zone, None, None)
    earliest = days.period_at(now - DAYS_BACK * DAY).start
    counted: defaultdict[int, dict[Purse, int]] = defaultdict(dict)
    for purse in purses:
        opened_at = books.funding[purse].charged_from
        if opened_at is not None and opened_at <= now:
            since = earliest if opened_at <= earliest else days.period_at(opened_at).start
            counted[since][purse] = max(now - max(opened_at, earliest), DAY)
    rates: dict[Purse, int] = {}
    for since, seconds in counted.items():
        used = _used_since(connection, cluster, books.tree, {one.account for one in seconds}, since)
        rates |= {purse: daily for purse in seconds if (daily := used[purse] * DAY // seconds[purse]) > 0}
    found: defaultdict[Purse, Pace] = defaultdict(Pace)
    lasting: dict[Purse, tuple[int, bool]] = {}

    def end_of(purse: Purse, daily: int) -> tuple[int, bool]:
        """What has outlasted a higher rate outlasts this one too, and an ancestor is asked about many."""
        time, is_expiry = end = lasting.get(purse) or _end(books, purse, daily, now)
        if is_expiry or time >= LATEST:
            lasting[purse] = end
        return end

    for purse, daily in sorted(rates.items(), key=itemgetter(1), reverse=True):
        above = (Purse(key, purse.unit) for key in lineage(books.tree, purse.account))
        time, is_expiry = min(end_of(one, daily) for one in above if books.funding[one].deposits)
        day = None if is_expiry or time >= LATEST else days.period_at(time).start
        found[purse] = Pace(daily, day, is_expiry)
    return found


def _used_since(
    connection: Connection, cluster: str, tree: Mapping[str, Account], keys: Collection[str], since: int
) -> Counter[Purse]:
    """The totals of `ledger.usage_since`. Without their users, the ledger's index has all that they need.

    `tree` has all the descendants of `keys`.
    """
    family = {key for key in tree if any(above in keys for above in lineage(tree, key))}
    own = {
        (key, unit): int(total) for key, unit, total in _WHOLE.rows(connection, cluster, family, since=since)
    }
    for key, unit, total, start, end in _CROSSING.rows(connection, cluster, family, since=since):
        own[key, unit] += round(Fraction(int(total) * (end - since), end - start)) - int(total)
    used: Counter[Purse] = Counter()
    for (source, unit), amount in own.items():
        for key in lineage(tree, source):
            used[Purse(key, unit)] -= amount
    return used


def _end(books: Books, purse: Purse, daily: int, now: int) -> tuple[int, bool]:
    """When there is first nothing left to spend, and whether that is because deposits ended."""
    funding = books.funding[purse]
    is_renewed = any(one.every for one in funding.unended(now))
    horizon = now + _RENEWALS_AHEAD if is_renewed else LATEST
    to_come = sorted(funding.to_come(now, horizon if is_renewed else now), reverse=True)
    in_force = [(grant.end[0], grant.left) for grant in books.grants_left(purse, now)]
    time, is_expiry = now, not in_force
    while time < horizon:
        while to_come and to_come[-1][0] <= time:
            in_force.append(to_come.pop()[1:])
        in_force = sorted((end, left) for end, left in in_force if end > time and left > 0)
        if not in_force:
            return time, is_expiry
        end, left = in_force[0]
        until = min(end, to_come[-1][0] if to_come else end)
        spent = (until - time) * daily // DAY
        is_expiry = spent < left
        in_force[0] = end, left - spent
        time = until if is_expiry else time + left * DAY // daily
    return LATEST, False
