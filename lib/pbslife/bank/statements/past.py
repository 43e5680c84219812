"""The tree of accounts, their funding and the prices in money, each as it stood at an earlier time."""

import json
from collections.abc import Collection, Iterator, Mapping
from datetime import tzinfo
from functools import cache

from sqlalchemy import Connection, select

from pbslife.bank import accounts, changes
from pbslife.bank.allocation import Funding
from pbslife.bank.dating import first_month_end
from pbslife.bank.model import DEPOSIT, Entry
from pbslife.bank.policies import stored_policies
from pbslife.bank.rate_tariffs import policy_of
from pbslife.history.queries.periods import Calendar
from pbslife.rules.pricing import PriceList
from pbslife.rules.server_settings import ServerSettings
from pbslife.store.tables.bank import bank_changes

Parents = Mapping[str, str | None]


class Trees:
    """Which account was under which, at any time from `since` on."""

    def __init__(
        self, connection: Connection, cluster: str, keys: Collection[str] | None, since: int
    ) -> None:
        row = bank_changes.c
        query = select(row.account, row.details, row.time).filter_by(cluster=cluster, action=changes.PARENT)
        moves = connection.execute(query.where(row.time >= since).order_by(row.id.desc()))
        self._moves = [(key, json.loads(details)["old"], time) for key, details, time in moves]
        wanted = None if keys is None else {*keys, *(key for key, _, _ in self._moves)}
        self.accounts = accounts.accounts(connection, cluster, wanted, deleted=True)
        """Those with `keys`, all that were ever below them since, and perhaps others."""
        self.accounts |= accounts.descendants(connection, cluster, wanted or ())

    def before(self, time: int) -> Parents:
        parents = {key: account.parent for key, account in self.accounts.items()}
        return parents | {key: old for key, old, moved_at in self._moves if moved_at >= time}


def upwards(parents: Parents, key: str | None) -> Iterator[str]:
    """An account and its ancestors, as far as they are known."""
    # A clock that was set back between two moves can make a circle.
    seen = set()
    while key is not None and key not in seen:
        yield key
        seen.add(key)
        key = parents.get(key)


def fundings_before(present: Funding, times: list[int]) -> list[Funding]:
    """A purse's funding at each of these times, which rise, from the entries dated before it."""
    found: list[Funding] = []
    for time in times:
        known = [entry for entry in present.entries if _known_from(entry) < time]
        found.append(found[-1] if found and len(found[-1].entries) == len(known) else Funding(known))
    return found


def _known_from(entry: Entry) -> int:
    """A deposit made in advance is dated at its start, but an amendment can bring it forward before then."""
    in_advance = entry.kind == DEPOSIT and entry.start == entry.dated > entry.time
    return entry.time if in_advance else entry.dated


class PriceLists:
    """The policies that stood at each month's end. Those of the bank's first month count for its past."""

    def __init__(self, connection: Connection, cluster: str, zone: tzinfo | None) -> None:
        self._month_at = Calendar("month", zone, None, None).period_at
        self._loaded_at = first_month_end(connection, cluster, zone) or 0
        self._stored = sorted(stored_policies(connection, cluster), key=lambda one: one.starts_at)
        times = {time for one in self._stored for time in (one.applied_at, one.replaced_at) if time}
        self.changes = sorted({self._month_at(time).start for time in times})
        """The start of each month in which a policy was applied or withdrawn."""
        self.starts = {one.starts_at for one in self._stored}
        self.of_month = cache(self._of_month)

    def _of_month(self, time: int) -> PriceList:
        end = max(self._month_at(time).end, self._loaded_at)
        stood = (one for one in self._stored if one.applied_at < end <= (one.replaced_at or end))
        listed = (json.loads(one.compiled) | {"start": one.starts_at} for one in stood)
        return PriceList([policy_of({}), *listed], ServerSettings({}))
