"""How fast purses have been used of late, and when they will run out if that goes on."""

from collections import defaultdict
from collections.abc import Collection
from datetime import tzinfo
from typing import NamedTuple

from sqlalchemy import Connection

from pbslife.bank import ledger
from pbslife.bank.accounts import lineage
from pbslife.bank.allocation import LATEST
from pbslife.bank.balances import Books
from pbslife.bank.model import Purse
from pbslife.history.queries.periods import Calendar

DAY = 86400
DAYS_BACK = 30
_RENEWALS_AHEAD = 366 * DAY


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
    found: defaultdict[Purse, Pace] = defaultdict(Pace)
    for since, seconds in counted.items():
        used = ledger.usage_since(connection, cluster, books.tree, {one.account for one in seconds}, since)
        for purse in seconds:
            if (daily := used[purse].total() * DAY // seconds[purse]) > 0:
                above = (Purse(key, purse.unit) for key in lineage(books.tree, purse.account))
                funded = (one for one in above if books.funding[one].deposits)
                time, is_expiry = min(_end(books, one, daily, now) for one in funded)
                day = None if is_expiry or time >= LATEST else days.period_at(time).start
                found[purse] = Pace(daily, day, is_expiry)
    return found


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
