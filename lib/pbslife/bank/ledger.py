"""Appends to the ledger, and keeps its totals in step.

`bank_totals` holds each account's usage by user and by the period of its funding in which the usage began,
so that a balance takes the same time however many charges there are. `bank.audit` checks it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from operator import attrgetter

from sqlalchemy import Connection, bindparam, case, func, select
from sqlalchemy.dialects import postgresql, sqlite

from pbslife.bank.accounts import PreparedQuery, accounts, descendants, lineage, mark_changed, with_ancestors
from pbslife.bank.allocation import Funding
from pbslife.bank.model import Account, Entry
from pbslife.store.database import batches, insert_rows, save_row, select_fields
from pbslife.store.tables.bank import bank_accounts, bank_entries, bank_totals

DESCENDANTS = ""
"""The `user` of the total that sums what all the account's descendants used."""
UNKNOWN_USER = "(unknown)"

Totals = Counter[tuple[str, int, str]]
"""Usage by account, period and user."""

ENTRIES = select_fields(bank_entries, Entry)

_entry, _total = bank_entries.c, bank_totals.c
_id = attrgetter("id")
_FUNDING = PreparedQuery(ENTRIES.where(_entry.subject.is_(None)), _entry.cluster, _entry.account)
_ABOUT = PreparedQuery(ENTRIES, _entry.cluster, _entry.subject)
_CROSSES = _entry.start < bindparam("since")
_SINCE = PreparedQuery(
    select(
        _entry.account,
        _entry.user,
        case((_CROSSES, _entry.start)).label("crossing_start"),
        case((_CROSSES, _entry.end)).label("crossing_end"),
        func.sum(_entry.amount),
    )
    .where(_entry.subject.is_not(None), _entry.end >= bindparam("since"))
    .group_by("account", "user", "crossing_start", "crossing_end"),
    _entry.cluster,
    _entry.account,
)
_TOTALS = PreparedQuery(
    select(*_total["account", "period", "user", "usage"]).where(_total.period >= bindparam("since")),
    _total.cluster,
    _total.account,
)
_PERIOD_SUMS = select(_total.account, _total.period, func.sum(_total.usage)).group_by("account", "period")
_BY_PERIOD = PreparedQuery(_PERIOD_SUMS, _total.cluster, _total.account)


def fundings(connection: Connection, cluster: str, keys: Iterable[str] | None) -> defaultdict[str, Funding]:
    entries = defaultdict(list)
    for entry in map(Entry._make, _FUNDING.rows(connection, cluster, keys)):
        entries[entry.account].append(entry)
    return defaultdict(Funding, {key: Funding(sorted(own, key=_id)) for key, own in entries.items()})


def entries_about(connection: Connection, cluster: str, subjects: Iterable[str]) -> list[Entry]:
    return sorted(map(Entry._make, _ABOUT.rows(connection, cluster, subjects)), key=_id)


def stored_totals(connection: Connection, cluster: str, keys: Iterable[str] | None, since: int = 0) -> Totals:
    rows = _TOTALS.rows(connection, cluster, keys, since=since)
    return Totals({(key, period, user): usage for key, period, user, usage in rows})


def period_totals(
    connection: Connection, cluster: str, keys: Iterable[str] | None
) -> list[tuple[str, int, int]]:
    """Each account's usage in each period, summed over its users, as (account, period, usage)."""
    return [(key, period, int(usage)) for key, period, usage in _BY_PERIOD.rows(connection, cluster, keys)]


def usage_since(
    connection: Connection,
    cluster: str,
    tree: Mapping[str, Account],
    keys: Collection[str] | None,
    since: int,
) -> defaultdict[str, Counter[str]]:
    """Usage by account and user, from the entries. A run that began before `since` counts only in part."""
    used: defaultdict[str, Counter[str]] = defaultdict(Counter)
    family = None if keys is None else {*keys, *descendants(connection, cluster, keys)}
    for source, user, start, end, total in _SINCE.rows(connection, cluster, family, since=since):
        amount = int(total) if start is None else round(Fraction(int(total) * (end - since), end - start))
        for key in lineage(tree, source):
            used[key][(user or UNKNOWN_USER) if key == source else DESCENDANTS] -= amount
    return used


def sum_usage(
    entries: Iterable[Entry], tree: Mapping[str, Account], funding: Mapping[str, Funding]
) -> Totals:
    """The totals that these entries make, for their accounts and all their ancestors."""
    totals = Totals()
    for entry in entries:
        for key in lineage(tree, entry.account):
            _add(totals, key, funding[key], entry, -entry.amount)
    return totals


def post_usage(connection: Connection, cluster: str, entries: Sequence[Entry]) -> list[Entry]:
    """Append charges, reversals and refunds, and return them with their ids."""
    if not entries:
        return []
    tree = with_ancestors(connection, cluster, {entry.account for entry in entries})
    _change_totals(connection, cluster, sum_usage(entries, tree, fundings(connection, cluster, tree)))
    return _append(connection, cluster, entries)


def post_funding(connection: Connection, entry: Entry) -> Entry:
    """Append a deposit, deduction or expiry, and return it with its id."""
    cluster, key = entry.cluster, entry.account
    before = fundings(connection, cluster, [key])[key]
    (entry,) = _append(connection, cluster, [entry])
    after = Funding([*before.entries, entry])
    moves = Totals()
    since = entry.time if entry.start is None else entry.start
    for used in _family_usage(connection, cluster, key, since):
        _add(moves, key, before, used, used.amount)
        _add(moves, key, after, used, -used.amount)
    _change_totals(connection, cluster, moves)
    return entry


def move_account(connection: Connection, account: Account, parent: str | None) -> None:
    """Give an account another parent, or none. Its usage, and its descendants', goes with it."""
    cluster = account.cluster
    tree = with_ancestors(connection, cluster, filter(None, [account.parent, parent]))
    funding = fundings(connection, cluster, tree)
    moves = Totals()
    for used in _family_usage(connection, cluster, account.key, 0):
        for key in lineage(tree, account.parent):
            _add(moves, key, funding[key], used, used.amount)
        for key in lineage(tree, parent):
            _add(moves, key, funding[key], used, -used.amount)
    _change_totals(connection, cluster, moves)
    save_row(connection, bank_accounts, account._replace(parent=parent))
    mark_changed(connection, cluster, [account.key, *tree])


def replace_totals(connection: Connection, cluster: str, totals: Totals) -> None:
    connection.execute(bank_totals.delete().filter_by(cluster=cluster))
    _change_totals(connection, cluster, totals)
    mark_changed(connection, cluster, accounts(connection, cluster))


def _add(totals: Totals, key: str, funding: Funding, entry: Entry, usage: int) -> None:
    # What an account used before its parent's first deposit does not count against the parent.
    period = funding.period_of(entry.start or 0)
    if period is not None:
        totals[key, period, (entry.user or UNKNOWN_USER) if key == entry.account else DESCENDANTS] += usage


def _append(connection: Connection, cluster: str, entries: Sequence[Entry]) -> list[Entry]:
    last = connection.scalar(select(func.max(bank_entries.c.id))) or 0
    numbered = [entry._replace(id=number) for number, entry in enumerate(entries, last + 1)]
    insert_rows(connection, bank_entries.c[Entry._fields], numbered)
    mark_changed(connection, cluster, {entry.account for entry in entries})
    return numbered


def _family_usage(connection: Connection, cluster: str, key: str, since: int) -> Iterator[Entry]:
    """The usage entries of an account and its descendants that end at or after `since`."""
    query = ENTRIES.where(_entry.cluster == cluster, _entry.end >= since)
    for batch in batches([key, *descendants(connection, cluster, [key])]):
        rows = connection.execute(query.where(_entry.account.in_(batch)).execution_options(yield_per=5000))
        yield from (entry for entry in map(Entry._make, rows) if entry.subject is not None)


def _change_totals(connection: Connection, cluster: str, changes: Totals) -> None:
    rows = [
        {"cluster": cluster, "account": key, "period": period, "user": user, "usage": usage}
        for (key, period, user), usage in changes.items()
        if usage
    ]
    if rows:
        is_sqlite = connection.dialect.name == "sqlite"
        insert = sqlite.insert(bank_totals) if is_sqlite else postgresql.insert(bank_totals)
        added = {"usage": _total.usage + insert.excluded.usage}
        upsert = insert.on_conflict_do_update(index_elements=bank_totals.primary_key, set_=added)
        connection.execute(upsert, rows)
