"""Works out from a purse's funding entries which deposit pays for what. Nothing here is stored.

A grant is an amount that can be spent between two dates. A deposit gives one, or one for each period if it
recurs. Spending is paid from the grants in force at its time, the earliest to expire first. What they cannot
pay is a debt, which the next grant pays.
"""

from bisect import bisect_right, insort
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import count
from operator import attrgetter, itemgetter
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from pbslife.bank.model import AMENDMENT, CARRIED, DEDUCTION, DEPOSIT, EXPIRY, TRANSFER, VOID, Entry
from pbslife.config import zone_named

MONTHS = {"month": 1, "quarter": 3, "year": 12}
LATEST = 7258118400
"""The year 2200. No deposit is dated or renewed from then on."""
_NEVER = 2**62

Moment = tuple[int, int]
"""A time and an entry's id, so that what admins do within one second keeps its order.

A date that was set in advance has the id 0, so it comes first in its second.
"""


@dataclass(slots=True)
class Grant:
    deposit: int
    end: Moment
    amount: int
    """Less what was transferred away, so that moving hours to and fro earns no credit."""
    left: int


class _Payment(NamedTuple):
    amount: int
    deposit: int | None = None
    """The deposit that must pay first, if that is not the earliest to expire."""
    is_transfer: bool = False


class Position(NamedTuple):
    """The state of a purse's funding at one time. `Balance` explains the last five fields."""

    left: int
    """What the grants in force still hold, less any debt."""
    grants: list[Grant]
    """The grants in force, the earliest to expire first."""
    lapsed: int
    """All that grants still held when they ended."""
    carried: int
    """What another bank had charged to the deposits that began at or after `since`."""
    since: int | None
    expired: bool
    expires_at: int | None
    expiring: int
    changes_at: int | None


class Funding:
    """The deposits of one purse, and all that admins have done to them."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = list(entries)
        self.deposits: dict[int, Entry] = {}
        """By id, each as last amended, with any early expiry as its end. A void one is left out."""
        self.carried: dict[int, int] = {}
        """What another bank had charged to each."""
        ended: dict[int, Moment] = {}
        for entry in self.entries:
            self._apply(entry, ended)
        spans = ((entry, *_span(entry, ended.get(entry.id))) for entry in self.deposits.values())
        self._deposits = [(entry, start, end) for entry, start, end in spans if start < end]
        for number, (time, _) in ended.items():
            if deposit := self.deposits.get(number):
                self.deposits[number] = deposit._replace(end=min(time, deposit.end or time))
        self._grants: list[tuple[Entry, Moment, Moment]] = []
        self._edges: list[int] = []
        self._known_until = -_NEVER
        self.opened_at = min((start[0] for _, start, _ in self._deposits), default=None)
        """The start of the first deposit."""
        # An award that replaces a void one is no second move, which would undo this bank's charges.
        has_moved = not self.carried.keys().isdisjoint(self.deposits)
        moved_at = min(one.time for one in self.entries if one.kind == CARRIED) if has_moved else 0
        self.charged_from = None if self.opened_at is None else max(self.opened_at, moved_at)
        """No time before this is charged."""

    def _apply(self, entry: Entry, ended: dict[int, Moment]) -> None:
        number = entry.deposit or 0
        if entry.kind == DEPOSIT or (entry.kind == TRANSFER and entry.amount > 0):
            self.deposits[entry.id] = entry
        elif number not in self.deposits:
            return
        elif entry.kind == EXPIRY:
            ended[number] = entry.time, entry.id
        elif entry.kind == AMENDMENT:
            old = self.deposits[number]
            dates = {name: getattr(entry, name) for name in ("start", "end", "every", "timezone", "award")}
            self.deposits[number] = old._replace(amount=old.amount + entry.amount, **dates)
            ended.pop(number, None)
        elif entry.kind == VOID:
            del self.deposits[number]
        elif entry.kind == CARRIED:
            self.carried[number] = self.carried.get(number, 0) - entry.amount

    def unended(self, now: int) -> list[Entry]:
        """The deposits that are in force or still to begin."""
        return [deposit for deposit, _, end in self._deposits if end[0] > now]

    def period_of(self, time: int) -> int | None:
        """The last time, up to `time`, that a grant began or ended. Spending since then can be summed."""
        self._lay_out(time)
        place = bisect_right(self._edges, time)
        return self._edges[place - 1] if place else None

    def position(self, spending: Mapping[int, int], now: int) -> Position:
        """The position after paying `spending`, which is amounts by time. What lies ahead is paid now."""
        in_force: list[Grant] = []
        debt, lapsed, since = 0, 0, None
        for moment, step in self._steps(spending, now):
            while in_force and in_force[0].end <= moment:
                lapsed += in_force.pop(0).left
            if isinstance(step, Grant):
                since = since if in_force else moment[0]
                insort(in_force, step, key=attrgetter("end"))
            else:
                own = [grant for grant in in_force if grant.deposit == step.deposit] if step.deposit else []
                for grant in own if step.is_transfer else ():
                    grant.amount = max(grant.amount - step.amount, 0)
                debt = _pay(debt + _pay(step.amount, own), in_force)
        begun = (entry.id for entry, start, _ in self._deposits if (since or 0) <= start[0] <= now)
        first_end = in_force[0].end[0] if in_force else _NEVER
        changes_at = self._edge_after(now)
        return Position(
            left=sum(grant.left for grant in in_force) - debt,
            grants=in_force,
            lapsed=lapsed,
            carried=sum(self.carried.get(number, 0) for number in begun),
            since=since,
            expired=since is not None and not in_force,
            expires_at=first_end if first_end < _NEVER else None,
            expiring=sum(grant.left for grant in in_force if grant.end[0] == first_end < _NEVER),
            changes_at=changes_at if changes_at < _NEVER else None,
        )

    def to_come(self, now: int, until: int) -> list[tuple[int, int, int]]:
        """The start, end and amount of each future grant. Recurring deposits are followed up to `until`."""
        self._lay_out(until)
        return [(start[0], end[0], deposit.amount) for deposit, start, end in self._grants if start[0] > now]

    def begun(self, time: int) -> list[tuple[Entry, int]]:
        """The deposit and the start of each grant that has begun by then."""
        self._lay_out(time)
        return [(deposit, start[0]) for deposit, start, _ in self._grants if start[0] <= time]

    def _steps(self, spending: Mapping[int, int], now: int) -> list[tuple[Moment, Grant | _Payment]]:
        """The grants that have begun and the amounts to pay, in order of time."""
        self._lay_out(now)
        steps: list[tuple[Moment, Grant | _Payment]] = []
        due, carried = {now: 0}, dict(self.carried)
        for deposit, start, end in self._grants:
            if start[0] <= now:
                steps.append((start, Grant(deposit.id, end, amount=deposit.amount, left=deposit.amount)))
                due[start[0]] = 0  # A new grant pays any debt, even if nothing is spent while it lasts.
                if used := carried.pop(deposit.id, 0):
                    steps.append((start, _Payment(used, deposit.id)))
        for time, amount in spending.items():
            time = time if time < now else now
            due[time] = due.get(time, 0) + amount
        steps += [((time, _NEVER), _Payment(amount)) for time, amount in due.items()]
        taken = (one for one in self.entries if one.kind in (DEDUCTION, TRANSFER) and one.amount < 0)
        steps += [
            ((min(one.time, now), one.id), _Payment(-one.amount, one.deposit, one.kind == TRANSFER))
            for one in taken
        ]
        return sorted(steps, key=itemgetter(0))

    def _lay_out(self, until: int) -> None:
        """List each deposit's grants, up to the first one that ends after `until`."""
        if until <= self._known_until:
            return
        self._grants = []
        for deposit, start, last in self._deposits:
            for renewal in _renewals(deposit):
                end = (renewal, 0) if renewal <= last[0] else last
                self._grants.append((deposit, start, end))
                if renewal > until or end == last:
                    break
                start = end
        self._edges = sorted({edge[0] for _, start, end in self._grants for edge in (start, end)})
        self._known_until = self._edge_after(until) - 1

    def _edge_after(self, time: int) -> int:
        place = bisect_right(self._edges, time)
        return self._edges[place] if place < len(self._edges) else _NEVER


def _span(deposit: Entry, ended: Moment | None) -> tuple[Moment, Moment]:
    start = (deposit.time, deposit.id) if deposit.start is None else (deposit.start, 0)
    end = (_NEVER if deposit.end is None else deposit.end, 0)
    return start, min(end, ended or end)


def _renewals(deposit: Entry) -> Iterator[int]:
    """When a deposit renews: counted from its start if it has one, and otherwise by the calendar."""
    if deposit.every is not None:
        zone, months = deposit.timezone or "UTC", MONTHS[deposit.every]
        anchor = _period_start(deposit.time, months, zone) if deposit.start is None else deposit.start
        for later in count(months, months):
            if (renewal := _months_later(anchor, later, zone)) >= LATEST:
                break
            yield renewal
    yield _NEVER


def _period_start(time: int, months: int, zone: str) -> int:
    moment = datetime.fromtimestamp(time, zone_named(zone))
    month = moment.month - (moment.month - 1) % months
    return int(datetime(moment.year, month, 1, tzinfo=moment.tzinfo).timestamp())


@lru_cache(maxsize=65536)
def _months_later(time: int, months: int, zone: str) -> int:
    return int((datetime.fromtimestamp(time, zone_named(zone)) + relativedelta(months=months)).timestamp())


def _pay(debt: int, grants: list[Grant]) -> int:
    for grant in grants:
        if not debt:
            break
        paid = min(debt, grant.left)
        grant.left -= paid
        debt -= paid
    return debt
