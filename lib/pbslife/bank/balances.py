"""Available = deposits - charges - committed. The gate and the statement both get their numbers here."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection

from pbslife.bank.accounts import accounts, descendants, lineage, with_ancestors
from pbslife.bank.allocation import Funding, Position
from pbslife.bank.commitments import REQUESTED, committed
from pbslife.bank.ledger import fundings, period_totals
from pbslife.bank.model import Account, Balance, Commitment
from pbslife.rules.forecast import PRESENT, Forecast

_OUTLOOK_LENGTH = 3


@dataclass
class _Claims:
    """The commitments of an account and its descendants. The counters hold amounts by their start time."""

    queued: int = 0
    dated: Counter[int] = field(default_factory=Counter)
    """Those of running jobs and confirmed occurrences."""
    requested: Counter[int] = field(default_factory=Counter)

    def add(self, commitment: Commitment) -> None:
        by_start = self.requested if commitment.state == REQUESTED else self.dated
        self.queued += commitment.amount or 0
        for start, amount in commitment.starts:
            by_start[start] += amount
            self.queued -= amount

    @property
    def total(self) -> int:
        return self.queued + self.dated.total() + self.requested.total()


class Books:
    """The data for the balances of `keys`, which include their ancestors. `tree` adds all descendants."""

    def __init__(
        self,
        tree: Mapping[str, Account],
        keys: Collection[str],
        funding: Mapping[str, Funding],
        usage: Iterable[tuple[str, int, int]],
        commitments: Iterable[Commitment],
    ) -> None:
        self.tree, self.keys, self.funding = tree, keys, funding
        self._usage: defaultdict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for key, period, amount in usage:
            self._usage[key][period] += amount
        self._claims: defaultdict[str, _Claims] = defaultdict(_Claims)
        for commitment in commitments:
            if commitment.amount and commitment.account in tree:
                for key in lineage(tree, commitment.account):
                    self._claims[key].add(commitment)

    def balances(self, now: int) -> dict[str, Balance]:
        own = {key: self.own_balance(key, now) for key in self.keys}
        return {key: _capped(own[key], [own[other] for other in lineage(self.tree, key)]) for key in own}

    def lifetime_usage(self, key: str) -> int:
        return sum(self._usage[key].values())

    def left_of_deposits(self, key: str, now: int) -> dict[int, int]:
        """What charges and deductions have left of each deposit in force, by its id."""
        position = self.funding[key].position(self._usage[key], now)
        return {grant.deposit: grant.left for grant in position.grants}

    def own_balance(self, key: str, now: int) -> Balance:
        """The account's balance, ignoring any limit that an ancestor sets."""
        claims = self._claims[key]
        position, ahead = self._position(key, now)
        available = position.left - claims.queued
        if ahead or claims.requested:
            available = self._forecast(key, position, ahead, now, now).available(now, now)
        begun = claims.dated.total() - sum(ahead.values())
        claimed = begun + position.left - available
        starts = (*ahead.items(), *claims.requested.items())
        before_expiry = sum(amount for start, amount in starts if start < (position.expires_at or 0))
        used = sum(amount for period, amount in self._usage[key].items() if period >= (position.since or 0))
        return Balance(
            account=key,
            limit=available + used + claimed,
            usage=used,
            committed=claimed,
            own_available=available,
            available=available,
            capped_by=None,
            since=position.since,
            expired=position.expired,
            expires_at=position.expires_at,
            expiring=max(position.expiring - claims.queued - before_expiry, 0),
            changes_at=position.changes_at,
            committed_later=claims.total - claimed,
        )

    def outlook(self, key: str, now: int) -> list[Balance]:
        """The account's own balance now, and at the next times that one of its deposits begins or ends."""
        found = [self.own_balance(key, now)]
        while len(found) < _OUTLOOK_LENGTH and (time := found[-1].changes_at) is not None:
            found.append(self.own_balance(key, time))
        return found

    def forecast(self, key: str, now: int, until: int) -> Forecast:
        """It follows recurring deposits up to `until`, or to the last occurrence if that is later."""
        return self._forecast(key, *self._position(key, now), now, until)

    def _position(self, key: str, now: int) -> tuple[Position, Counter[int]]:
        """The funding after paying for all that has begun, and the cost of future occurrences by start."""
        funding, spending = self.funding[key], Counter(self._usage[key])
        ahead: Counter[int] = Counter()
        for start, amount in self._claims[key].dated.items():
            paid_at = max(start, funding.opened_at or 0)
            if start > now:
                ahead[paid_at] += amount
            else:
                spending[funding.period_of(paid_at) or now] += amount
        return funding.position(spending, now), ahead

    def _forecast(self, key: str, position: Position, ahead: Counter[int], now: int, until: int) -> Forecast:
        claims = self._claims[key]
        in_force = [(PRESENT, grant.end[0], grant.left) for grant in position.grants]
        found = Forecast(in_force + self.funding[key].to_come(now, max([until, *ahead, *claims.requested])))
        debt = sum(grant.left for grant in position.grants) - position.left
        found.book([(PRESENT, debt), *ahead.items()])
        found.request(claims.requested.items())
        found.queued = claims.queued
        return found


def read_books(connection: Connection, cluster: str, keys: Collection[str] | None = None) -> Books:
    if keys is None:
        tree = family = accounts(connection, cluster, deleted=True)
    else:
        tree = with_ancestors(connection, cluster, keys)
        family = tree | descendants(connection, cluster, tree)
    wanted = None if keys is None else tree
    below = defaultdict(list)
    for key in sorted(family.keys() - tree.keys()):
        below[next(above for above in lineage(family, key) if above in tree)].append(key)
    return Books(
        tree=family,
        keys=tree,
        funding=fundings(connection, cluster, wanted),
        usage=period_totals(connection, cluster, wanted),
        commitments=committed(connection, cluster, wanted, below),
    )


def balances(
    connection: Connection, cluster: str, now: int, keys: Collection[str] | None = None
) -> dict[str, Balance]:
    """The balances of `keys` and of their ancestors, or of all accounts. Unknown keys are left out."""
    return read_books(connection, cluster, keys).balances(now)


def _capped(balance: Balance, lineage_balances: list[Balance]) -> Balance:
    least = min(lineage_balances, key=lambda other: other.own_available)
    if least is balance:
        return balance
    return balance._replace(available=least.own_available, capped_by=least.account)
