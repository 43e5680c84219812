"""Available = deposits - charges - committed. The gate and the statement both get their numbers here."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import chain

from sqlalchemy import Connection

from pbslife.bank.accounts import accounts, descendants, lineage, with_ancestors
from pbslife.bank.allocation import Funding, Grant, Position
from pbslife.bank.claims import ClaimsByAccount
from pbslife.bank.commitments import committed, not_of_jobs
from pbslife.bank.kept_claims import kept_claims
from pbslife.bank.ledger import fundings, period_totals
from pbslife.bank.limits import credit_limits
from pbslife.bank.model import Account, Balance, Commitment, Purse
from pbslife.bank.policies import price_list
from pbslife.hook.gate.snapshot import NEVER
from pbslife.rules.forecast import PRESENT, Forecast
from pbslife.rules.pricing import PriceList

_OUTLOOK_LENGTH = 3


class Books:
    """The data for the balances of `keys`, which include their ancestors.

    `tree` has at least those, and the descendants of the accounts that were asked for.
    """

    def __init__(
        self,
        *,
        tree: Mapping[str, Account],
        keys: Collection[str],
        funding: Mapping[Purse, Funding],
        usage: Iterable[tuple[Purse, int, int]],
        commitments: Iterable[Commitment],
        credit_limits: Mapping[Purse, int],
        prices: PriceList,
        claims: ClaimsByAccount | None = None,
    ) -> None:
        """`claims` are the sums of any commitments that are not among `commitments`."""
        self.tree, self.keys, self.funding, self.prices = tree, keys, funding, prices
        self._credit_limits = credit_limits
        self._position = cache(self._work_out_position)
        self._usage: defaultdict[Purse, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for purse, period, amount in usage:
            self._usage[purse][period] += amount
        self._claims = ClaimsByAccount() if claims is None else claims
        self._claims.add(tree, commitments)
        self._funded_units: defaultdict[str, set[str]] = defaultdict(set)
        for purse in (purse for purse, own in funding.items() if own.entries):
            self._funded_units[purse.account].add(purse.unit)

    def purses(self, key: str, now: int) -> list[Purse]:
        """The account's purse in the policy's first unit, and in any other with entries or claims."""
        main_unit = self.prices.at(now).main_unit
        others = self._funded_units[key].union(self._claims[key]) - {main_unit}
        return [Purse(key, unit) for unit in (main_unit, *sorted(others))]

    def balances(self, now: int) -> dict[Purse, Balance]:
        wanted = [purse for key in self.keys for purse in self.purses(key, now)]
        above = {one: [Purse(key, one.unit) for key in lineage(self.tree, one.account)] for one in wanted}
        own = {purse: self.own_balance(purse, now) for purse in set(chain(*above.values()))}
        return {purse: _capped([own[other] for other in above[purse]]) for purse in wanted}

    def lifetime_usage(self, purse: Purse) -> int:
        funding = self.funding[purse]
        return sum(self._usage[purse].values()) + sum(funding.carried.get(one, 0) for one in funding.deposits)

    def left_of_deposits(self, purse: Purse, now: int) -> dict[int, int]:
        """What charges and deductions have left of each deposit in force, by its id."""
        position = self.funding[purse].position(self._usage[purse], now)
        return {grant.deposit: grant.left for grant in position.grants}

    def grants_left(self, purse: Purse, now: int) -> list[Grant]:
        """The grants in force, the earliest to expire first, after paying for all that has begun."""
        return self._position(purse, now)[0].grants

    def own_balance(self, purse: Purse, now: int) -> Balance:
        """The purse's balance, ignoring any limit that an ancestor sets."""
        claims = self._claims.of(purse)
        position, ahead = self._position(purse, now)
        credit = self._credit(purse, position, now)
        available = position.left - claims.queued
        spendable = available + credit
        if ahead or claims.requested:
            available, spendable = (
                self._forecast(purse, position, ahead, now, now, extra).available(now, now)
                for extra in (0, credit)
            )
        begun = claims.dated.total() - sum(ahead.values())
        claimed = begun + position.left - available
        starts = (*ahead.items(), *claims.requested.items())
        before_expiry = sum(amount for start, amount in starts if start < (position.expires_at or 0))
        since = position.since or 0
        used = position.carried + sum(
            amount for period, amount in self._usage[purse].items() if period >= since
        )
        return Balance(
            account=purse.account,
            unit=purse.unit,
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
            credit=credit,
            own_spendable=spendable,
            spendable=spendable,
        )

    def outlook(self, purse: Purse, now: int) -> list[Balance]:
        """The purse's own balance now, and at the next times that one of its deposits begins or ends."""
        found = [self.own_balance(purse, now)]
        while len(found) < _OUTLOOK_LENGTH and (time := found[-1].changes_at) is not None:
            found.append(self.own_balance(purse, time))
        return found

    def forecast(self, purse: Purse, now: int, until: int) -> Forecast:
        """It follows recurring deposits up to `until`, or to the last occurrence if that is later."""
        position, ahead = self._position(purse, now)
        return self._forecast(purse, position, ahead, now, until, self._credit(purse, position, now))

    def _credit(self, purse: Purse, position: Position, now: int) -> int:
        """Only a purse with a deposit in force has any, so that credit is no way to a unit never awarded."""
        if not position.grants:
            return 0
        if purse in self._credit_limits:
            return self._credit_limits[purse]
        unit = self.prices.unit(purse.unit, now)
        if unit.refuses_sub_accounts and self.tree[purse.account].parent:
            return 0
        return unit.credit + sum(grant.amount for grant in position.grants) * unit.credit_percent // 100

    def _work_out_position(self, purse: Purse, now: int) -> tuple[Position, Counter[int]]:
        """The funding after paying for all that has begun, and the cost of future occurrences by start."""
        funding, spending = self.funding[purse], Counter(self._usage[purse])
        ahead: Counter[int] = Counter()
        dated, opened_at = self._claims.of(purse).dated, funding.opened_at or 0
        starts = sorted(dated)
        end = bisect_right(starts, now)
        for start in starts[end:]:
            ahead[max(start, opened_at)] += dated[start]
        # A root has a start for each running job, so they are summed a period at a time.
        while end:
            period = funding.period_of(max(starts[end - 1], opened_at))
            first = bisect_left(starts, period) if period and period > opened_at else 0
            spending[period or now] += sum(map(dated.__getitem__, starts[first:end]))
            end = first
        return funding.position(spending, now), ahead

    def _forecast(
        self, purse: Purse, position: Position, ahead: Counter[int], now: int, until: int, credit: int
    ) -> Forecast:
        claims = self._claims.of(purse)
        in_force = [(PRESENT, grant.end[0], grant.left) for grant in position.grants]
        # Credit is like a grant that lasts until the deposits next change, so no later date can book it.
        in_force += [(PRESENT, position.changes_at or NEVER, credit)] if credit else []
        found = Forecast(in_force + self.funding[purse].to_come(now, max([until, *ahead, *claims.requested])))
        debt = sum(grant.left for grant in position.grants) - position.left
        found.book([(PRESENT, debt), *ahead.items()])
        found.request(claims.requested.items())
        found.queued = claims.queued
        return found


def read_books(connection: Connection, cluster: str, now: int, keys: Collection[str] | None = None) -> Books:
    if keys is None:
        tree = accounts(connection, cluster, deleted=True)
    else:
        tree = with_ancestors(connection, cluster, keys)
    wanted = None if keys is None else tree
    claims = kept_claims(connection, cluster, now, tree)
    if claims is None:
        family = tree if keys is None else tree | descendants(connection, cluster, tree)
        commitments = committed(connection, cluster, now, wanted, _below(family, tree))
    else:
        family = tree if keys is None else tree | descendants(connection, cluster, keys)
        commitments = not_of_jobs(connection, cluster, family if keys and tree.keys() <= {*keys} else None)
        family = family | with_ancestors(
            connection, cluster, {one.account for one in commitments} - {*family}
        )
    return Books(
        tree=family,
        keys=tree,
        funding=fundings(connection, cluster, wanted),
        usage=period_totals(connection, cluster, wanted),
        commitments=commitments,
        credit_limits=credit_limits(connection, cluster, wanted),
        prices=price_list(connection, cluster),
        claims=claims,
    )


def _below(family: Mapping[str, Account], tree: Collection[str]) -> dict[str, list[str]]:
    """The rest of the family, by their nearest ancestor in the tree."""
    below = defaultdict(list)
    for key in sorted(family.keys() - tree):
        below[next(above for above in lineage(family, key) if above in tree)].append(key)
    return below


def balances(
    connection: Connection, cluster: str, now: int, keys: Collection[str] | None = None
) -> dict[Purse, Balance]:
    """The balances of `keys` and of their ancestors, or of all accounts. Unknown keys are left out."""
    return read_books(connection, cluster, now, keys).balances(now)


def _capped(lineage_balances: list[Balance]) -> Balance:
    """The first of them, within the limits of the others."""
    own, least = lineage_balances[0], min(lineage_balances, key=lambda other: other.own_available)
    if len(lineage_balances) == 1:
        return own
    return own._replace(
        available=least.own_available,
        capped_by=None if least is own else least.account,
        spendable=min(other.own_spendable for other in lineage_balances),
    )
