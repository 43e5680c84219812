"""Makes the statements of some accounts for one period."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import tzinfo

from sqlalchemy import Connection

from pbslife.bank import accounts, ledger
from pbslife.bank.allocation import Funding
from pbslife.bank.amounts import hours
from pbslife.bank.model import Purse
from pbslife.bank.queries import MemberUseRow, PeriodRow, SubAccountRow, UseFigures
from pbslife.bank.statements.costs import Costs, price_of
from pbslife.bank.statements.flows import CLOSING, DEPOSITS, EXPIRED, OPENING, PurseFlows
from pbslife.bank.statements.past import PriceLists, Trees, upwards
from pbslife.bank.statements.periods import months_of
from pbslife.bank.statements.usage import (
    CHARGES,
    CORRECTIONS,
    EARLIER,
    REFUNDS,
    TRANSFERS,
    Use,
    summed_usage,
)


def period_statements(
    connection: Connection,
    cluster: str,
    keys: Collection[str] | None,
    period: str | None,
    zone: tzinfo | None,
    now: int,
    *,
    visible: Collection[str] | None = None,
) -> list[PeriodRow]:
    """A row for each account in `keys` and each unit that it has had, or one of zeros if it has had none.

    With no `keys` it covers all accounts, but leaves out those that had not begun or were deleted and idle.
    If `visible` is given, no other account is named, but for an account's present parent.
    """
    statements = _Statements(connection, cluster, keys, period, zone, now)
    return [
        statements.row(purse, figures, visible)
        for key in sorted(statements.accounts if keys is None else keys)
        for purse, figures in statements.figures(key, is_named=keys is not None)
    ]


class _Statements:
    def __init__(
        self,
        connection: Connection,
        cluster: str,
        keys: Collection[str] | None,
        period: str | None,
        zone: tzinfo | None,
        now: int,
    ) -> None:
        self._months = months = months_of(period, zone, now)
        trees = Trees(connection, cluster, keys, months.edges[0])
        self._parents = [trees.before(edge) for edge in months.edges]
        self._wanted = set(trees.accounts if keys is None else keys)
        above = {parent for key in self._wanted if (parent := self._parents[-1][key])} - trees.accounts.keys()
        self.accounts = trees.accounts | accounts.accounts(connection, cluster, above, deleted=True)
        self._lists = PriceLists(connection, cluster, zone)
        self._prices = self._lists.of_month(months.edges[-1] - 1)
        self._flows: defaultdict[str, dict[str, PurseFlows]] = defaultdict(dict)
        for purse, funding in ledger.fundings(connection, cluster, keys).items():
            self._flows[purse.account][purse.unit] = PurseFlows(funding, months)
        self._own: defaultdict[Purse, list[Use]] = defaultdict(list)
        self._below: defaultdict[Purse, defaultdict[str, list[Use]]] = defaultdict(lambda: defaultdict(list))
        payers = {key: found for key in trees.accounts if (found := self._payers(key))}
        for use in summed_usage(connection, cluster, self._cuts(payers), months.edges, self._lists.changes):
            for key, counts in payers[use.purse.account].items():
                self._add(Purse(key, use.purse.unit), use, counts)

    def figures(self, key: str, is_named: bool) -> list[tuple[Purse, Counter[str]]]:
        main_unit = self._prices.at(self._months.edges[-1] - 1).main_unit
        units = sorted(self._flows[key].items(), key=lambda pair: (pair[0] != main_unit, pair[0]))
        found = [(Purse(key, unit), flows.figures()) for unit, flows in units if flows.has_begun]
        if is_named:
            return found or [(Purse(key, main_unit), Counter())]
        return [one for one in found if any(one[1].values()) or not self.accounts[key].deleted]

    def row(self, purse: Purse, figures: Counter[str], visible: Collection[str] | None) -> PeriodRow:
        account, edges = self.accounts[purse.account], self._months.edges
        parent = self._parents[-1][account.key]
        if visible is not None and parent != account.parent and parent not in visible:
            parent = None
        own = self._own[purse]
        costs = Costs(own, self._lists, price_of(self._prices, purse.unit, edges[-1] - 1))
        by_user: defaultdict[str, list[Use]] = defaultdict(list)
        below: defaultdict[str | None, list[Use]] = defaultdict(list)
        for use in own:
            by_user[use.user].append(use)
        for key, uses in sorted(self._below[purse].items()):
            below[self.accounts[key].name if visible is None or key in visible else None] += uses
        return PeriodRow(
            cluster=account.cluster,
            account=account.name,
            title=account.title,
            cost_centre=account.cost_centre,
            parent=parent and self.accounts[parent].name,
            period=self._months.name,
            start=edges[0],
            end=edges[-1],
            complete=self._months.is_over,
            unit=purse.unit,
            label=self._prices.unit(purse.unit, edges[-1] - 1).label,
            opening=hours(figures[OPENING]),
            deposits=hours(figures[DEPOSITS]),
            charges=hours(-figures[CHARGES]),
            refunds=hours(figures[REFUNDS]),
            expired=hours(-figures[EXPIRED]),
            transfers=hours(figures[TRANSFERS]),
            corrections=hours(figures[CORRECTIONS]),
            closing=hours(figures[CLOSING]),
            billed=_use_figures(own)["billed"],
            cost=costs.total,
            currency=costs.currency,
            prices=costs.rows(),
            members=[
                MemberUseRow(user=user, **_use_figures(uses), cost=costs.of_member(user))
                for user, uses in sorted(by_user.items())
            ],
            sub_accounts=[SubAccountRow(account=name, **_use_figures(uses)) for name, uses in below.items()],
        )

    def _payers(self, key: str) -> dict[str, list[bool]]:
        """The wanted accounts against which this one's usage counts, and at which of the edges it does."""
        lineages = [set(upwards(parents, key)) for parents in self._parents]
        return {one: [one in own for own in lineages] for one in set().union(*lineages) & self._wanted}

    def _cuts(self, payers: dict[str, dict[str, list[bool]]]) -> dict[str, set[int]]:
        own = {
            key: {time for flows in self._flows[key].values() for time in flows.cuts()}
            for key in self._wanted
        }
        return {key: self._lists.starts.union(*(own[one] for one in above)) for key, above in payers.items()}

    def _add(self, purse: Purse, use: Use, counts: list[bool]) -> None:
        units = self._flows[purse.account]
        if purse.unit not in units:
            units[purse.unit] = PurseFlows(Funding(), self._months)
        units[purse.unit].add(use, counts)
        if use.month == EARLIER or not counts[use.month + 1]:
            return
        if purse == use.purse:
            self._own[purse].append(use)
        else:
            parents = self._parents[use.month + 1]
            child = next(key for key in upwards(parents, use.purse.account) if parents[key] == purse.account)
            self._below[purse][child].append(use)


def _use_figures(uses: Iterable[Use]) -> UseFigures:
    sums: Counter[str | None] = Counter()
    for use in uses:
        sums[use.flow] += use.amount
    return UseFigures(
        charges=hours(-sums[CHARGES]),
        refunds=hours(sums[REFUNDS]),
        transfers=hours(sums[TRANSFERS]),
        corrections=hours(sums[CORRECTIONS]),
        billed=hours(-sums.total()),
    )
