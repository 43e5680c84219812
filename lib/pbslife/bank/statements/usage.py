"""Has the database sum the charges and refunds, as coarsely as a statement allows."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, func, literal_column, select

from pbslife.bank.charge_entries import CARRIED_OVER
from pbslife.bank.ledger import UNKNOWN_USER
from pbslife.bank.model import CHARGE, REFUND, TRANSFER, Purse
from pbslife.store.tables.bank import bank_entries

CHARGES, REFUNDS, TRANSFERS, CORRECTIONS = "charges", "refunds", "transfers", "corrections"
EARLIER = -1

_AT_ONCE = 100
_entry = bank_entries.c
_FLOW = case(
    ((_entry.kind == CHARGE) & (_entry.step == 0), CHARGES),
    (_entry.reason == CARRIED_OVER, CORRECTIONS),
    (_entry.kind == REFUND, REFUNDS),
    (_entry.kind == TRANSFER, TRANSFERS),
    else_=CORRECTIONS,
)


class Use(NamedTuple):
    """The sum of some entries about usage."""

    purse: Purse
    start: int
    """A time that the same deposits pay for, and the same policy prices, as the start of each of them."""
    month: int
    """The place in the period of the month in which they are dated, or `EARLIER`."""
    user: str
    flow: str | None
    """The statement's column. Like `user`, it is not known for earlier entries."""
    amount: int
    """What they add to the account."""
    charged: int
    """A time in a month that had the same policies as the month of each one's charge."""


def summed_usage(
    connection: Connection,
    cluster: str,
    cuts: Mapping[str, Set[int]],
    edges: Sequence[int],
    changes: Sequence[int],
) -> Iterator[Use]:
    """The usage of the accounts in `cuts`, up to the last edge. No sum has starts on both sides of a cut.

    Nor has one, within the period, charges that are dated on both sides of one of the `changes`.
    """
    charge_times = [0, *changes]
    details = (
        place("dated", edges[:-1]).label("month_place"),
        _entry.user,
        _FLOW.label("flow"),
        _charge_place(changes).label("charge_place"),
    )
    for keys, times in _batches(cuts):
        starts = [0, *sorted(times - {0})]
        sums = (
            select(_entry.account, _entry.unit, place("start", starts[1:]).label("start_place"))
            .add_columns(func.sum(_entry.amount))
            .where(_entry.cluster == cluster, _entry.account.in_(keys), _entry.subject.is_not(None))
            .group_by("account", "unit", "start_place")
        )
        # The earlier entries are the many, and the ledger's index has all that is needed of them.
        for key, unit, started, amount in connection.execute(sums.where(_entry.dated < edges[0])).all():
            yield Use(
                purse=Purse(key, unit),
                start=starts[started],
                month=EARLIER,
                user=UNKNOWN_USER,
                flow=None,
                amount=int(amount),
                charged=0,
            )
        within = sums.add_columns(*details).where(_entry.dated >= edges[0], _entry.dated < edges[-1])
        rows = connection.execute(within.group_by("month_place", _entry.user, "flow", "charge_place"))
        for key, unit, started, amount, month, user, flow, charged in rows.all():
            yield Use(
                purse=Purse(key, unit),
                start=starts[started],
                month=month - 1,
                user=user or UNKNOWN_USER,
                flow=flow,
                amount=int(amount),
                charged=charge_times[charged],
            )


def _charge_place(times: Sequence[int]) -> ColumnElement[int]:
    """How many of the times had come by the date of the entry's charge."""
    charge = bank_entries.alias("charge").c
    its_charge = select(func.max(place("charge.dated", times))).where(
        *(charge[name] == _entry[name] for name in ("subject", "cluster", "item")),
        charge.step < _entry.step,
        charge.kind == CHARGE,
    )
    return case((_entry.kind == CHARGE, place("dated", times)), else_=its_charge.scalar_subquery())


def _batches(cuts: Mapping[str, Set[int]]) -> Iterator[tuple[list[str], set[int]]]:
    """Some accounts and all their cuts, few enough of both to keep a query short."""
    keys: list[str] = []
    times: set[int] = set()
    for key, own in sorted(cuts.items()):
        if len(keys) == _AT_ONCE or (len(times) > _AT_ONCE and not own <= times):
            yield keys, times
            keys, times = [], set()
        keys.append(key)
        times |= own
    if keys:
        yield keys, times


def place(column: str, times: Sequence[int]) -> ColumnElement[int]:
    """`bisect_right` in SQL: how many of the sorted times the column has reached."""

    def search(low: int, high: int) -> str:
        if low == high:
            return f"{low}"
        middle = (low + high) // 2
        before, after = search(low, middle), search(middle + 1, high)
        return f"CASE WHEN {column} < {times[middle]:d} THEN {before} ELSE {after} END"

    return literal_column(search(0, len(times)))
