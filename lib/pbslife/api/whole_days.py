"""Widens a member's queries about other users' use to whole days in the site's time zone.

A caller who could choose any period could find each job's start, end and size, by halving it repeatedly.
"""

from dataclasses import replace

from pbslife.bank.queries import StatementQuery
from pbslife.history.queries.model import UsageQuery
from pbslife.history.queries.periods import Calendar, Period, zone_or_local
from pbslife.history.queries.usage import CALENDAR_KEYS, counts_whole_accounts

_YEAR_6000 = 2**37


def usage_in_whole_days(query: UsageQuery, owner: str | None, site_zone: str | None) -> UsageQuery:
    """Grouping by a period uses the site's zone too, since another zone's days would split its days."""
    if owner is None or set(query.users) == {owner} or not counts_whole_accounts(query):
        return query
    has_days = not set(query.by).isdisjoint(CALENDAR_KEYS)
    return replace(
        query,
        since=None if query.since is None else _day_of(query.since, site_zone).start,
        until=None if query.until is None else _day_of(query.until - 1, site_zone).end,
        timezone=site_zone if has_days else query.timezone,
    )


def statement_in_whole_days(
    query: StatementQuery, owner: str | None, site_zone: str | None
) -> StatementQuery:
    if owner is None or query.since is None:
        return query
    return replace(query, since=_day_of(query.since, site_zone).start)


def _day_of(moment: int, zone: str | None) -> Period:
    if not 0 <= moment < _YEAR_6000:
        return Period(moment, moment + 1)  # It may have no date, and no job ran then.
    return Calendar("day", zone_or_local(zone), None, None).period_at(moment)
