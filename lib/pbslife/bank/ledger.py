"""Appends to the ledger, and keeps its totals in step.

`bank_totals` holds each purse's usage by user and by the period of its funding in which the usage began,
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
from pbslife.bank.model import Account, Entry, Purse
from pbslife.store.database import batches, insert_rows, save_row, select_fields
from pbslife.store.tables.bank import bank_accounts, bank_entries, bank_totals

DESCENDANTS = ""
"""The `user` of the total that sums what all the account's descendants used."""
UNKNOWN_USER = "(unknown)"

Totals = Counter[tuple[Purse, int, str]]
"""Usage by purse, period and user."""

ENTRIES = select_fields(bank_entries, Entry)

_entry, _total = bank_entries.c, bank_totals.c
_id = attrgetter("id")
_FUNDING = PreparedQuery(ENTRIES.where(_entry.subject.is_(None)), _entry.cluster, _entry.account)
_ABOUT = PreparedQuery(ENTRIES, _entry.cluster, _entry.subject)
_CROSSES = _entry.start < bindparam("since")
_SINCE = PreparedQuery(
    select(
        _entry.account,
        _entry.unit,
        _entry.user,
        case((_CROSSES, _entry.start)).label("crossing_start"),
        case((_CROSSES, _entry.end)).label("crossing_end"),
        func.sum(_entry.amount),
    )
    .where(_entry.subject.is_not(None), _entry.end >= bindparam("since"))
    .group_by("account", "unit", "user", "crossing_start", "crossing_end"),
    _entry.cluster,
    _entry.account,
)
_TOTALS = PreparedQuery(
    select(*_total["account", "unit", "period", "user", "usage"]).where(_total.period >= bindparam("since")),
    _total.cluster,
    _total.account,
)
_PERIOD_SUMS = select(*_total["account", "unit", "period"], func.sum(_total.usage)).group_by(
    "account", "unit", "period"
)
_BY_PERIOD = PreparedQuery(_PERIOD_SUMS, _total.cluster, _total.account)


def fundings(connection: Connection, cluster: str, keys: Iterable[str] | None) -> defaultdict[Purse, Funding]:
    """The funding of each purse of these accounts, or of all."""
    entries = defaultdict(list)
    for entry in map(Entry._make, _FUNDING.rows(connection, cluster, keys)):
        entries[entry.purse].append(entry)
    return defaultdict(Funding, {key: Funding(sorted(own, key=_id)) for key, own in entries.items()})


def entries_about(connection: Connection, cluster: str, subjects: Iterable[str]) -> list[Entry]:
    return sorted(map(Entry._make, _ABOUT.rows(connection, cluster, subjects)), key=_id)


def subjects_charged(connection: Connection, cluster: str, keys: Collection[str], since: int) -> list[str]:
    own = _entry.cluster == cluster, _entry.account.in_(keys), _entry.end >= since
    return list(connection.scalars(select(_entry.subject).where(*own, _entry.subject.is_not(None))))


def has_charges_since(connection: Connection, cluster: str, since: int) -> bool:
    begun = _entry.cluster == cluster, _entry.subject.is_not(None), _entry.start >= since
    return connection.scalar(select(_entry.id).where(*begun).limit(1)) is not None


def stored_totals(connection: Connection, cluster: str, keys: Iterable[str] | None, since: int = 0) -> Totals:
    rows = _TOTALS.rows(connection, cluster, keys, since=since)
    return Totals({(Purse(key, unit), period, user): usage for key, unit, period, user, usage in rows})


def period_totals(
    connection: Connection, cluster: str, keys: Iterable[str] | None
) -> list[tuple[Purse, int, int]]:
    """Each purse's usage in each period, summed over its users, as (purse, period, usage)."""
    rows = _BY_PERIOD.rows(connection, cluster, keys)
    return [(Purse(key, unit), period, int(usage)) for key, unit, period, usage in rows]


def usage_since(
    connection: Connection,
    cluster: str,
    tree: Mapping[str, Account],
    keys: Collection[str] | None,
    since: int,
) -> defaultdict[Purse, Counter[str]]:
    """Usage by purse and user, from the entries. A run that began before `since` counts only in part."""
    used: defaultdict[Purse, Counter[str]] = defaultdict(Counter)
    family = None if keys is None else {*keys, *descendants(connection, cluster, keys)}
    for source, unit, user, start, end, total in _SINCE.rows(connection, cluster, family, since=since):
        amount = int(total) if start is None else round(Fraction(int(total) * (end - since), end - start))
        for key in lineage(tree, source):
            used[Purse(key, unit)][(user or UNKNOWN_USER) if key == source else DESCENDANTS] -= amount
    return used


def sum_usage(
    entries: Iterable[Entry], tree: Mapping[str, Account], funding: Mapping[Purse, Funding]
) -> Totals:
    """The totals that these entries make, for their accounts and all their ancestors."""
    totals = Totals()
    for entry in entries:
        for key in lineage(tree, entry.account):
            _add(totals, key, funding, entry, -entry.amount)
    return totals


def post_usage(connection: Connection, cluster: str, entries: Sequence[Entry]) -> list[Entry]:
    """Append charges, reversals and refunds, and return them with their ids."""
    if not entries:
        return []
    tree = with_ancestors(connection, cluster, {entry.account for entry in entries})
    _change_totals(connection, cluster, sum_usage(entries, tree, fundings(connection, cluster, tree)))
    return _append(connection, cluster, entries)


def post_funding(connection: Connection, cluster: str, entries: Sequence[Entry]) -> list[Entry]:
    """Append entries that have no subject, and return them with their ids. `bank.funds` is the way here."""
    keys = {entry.account for entry in entries}
    before = fundings(connection, cluster, keys)
    posted = _append(connection, cluster, entries)
    after = fundings(connection, cluster, keys)
    earliest: dict[str, int] = {}
    for entry in posted:
        # Usage moves to other periods from the old start of a changed deposit, or from its new one.
        old = before[entry.purse].deposits.get(entry.deposit or 0, entry)
        starts = (one.time if one.start is None else one.start for one in (entry, old))
        earliest[entry.account] = min(earliest.get(entry.account, entry.time), old.time, *starts)
    moves = Totals()
    for key, used in _family_usage(connection, cluster, earliest):
        _add(moves, key, before, used, used.amount)
        _add(moves, key, after, used, -used.amount)
    _change_totals(connection, cluster, moves)
    return posted


def next_id(connection: Connection) -> int:
    """The id that the next entry will get, so that entries which are posted together can name each other."""
    return (connection.scalar(select(func.max(bank_entries.c.id))) or 0) + 1


def move_account(connection: Connection, account: Account, parent: str | None) -> None:
    """Give an account another parent, or none. Its usage, and its descendants', goes with it."""
    cluster = account.cluster
    tree = with_ancestors(connection, cluster, filter(None, [account.parent, parent]))
    funding = fundings(connection, cluster, tree)
    moves = Totals()
    for _, used in _family_usage(connection, cluster, {account.key: 0}):
        for key in lineage(tree, account.parent):
            _add(moves, key, funding, used, used.amount)
        for key in lineage(tree, parent):
            _add(moves, key, funding, used, -used.amount)
    _change_totals(connection, cluster, moves)
    save_row(connection, bank_accounts, account._replace(parent=parent))
    mark_changed(connection, cluster, [account.key, *tree])


def replace_totals(connection: Connection, cluster: str, totals: Totals) -> None:
    connection.execute(bank_totals.delete().filter_by(cluster=cluster))
    _change_totals(connection, cluster, totals)
    mark_changed(connection, cluster, accounts(connection, cluster))


def _add(totals: Totals, key: str, funding: Mapping[Purse, Funding], entry: Entry, usage: int) -> None:
    # What an account used before its parent's first deposit does not count against the parent.
    purse = Purse(key, entry.unit)
    period = funding[purse].period_of(entry.start or 0)
    if period is not None:
        totals[purse, period, (entry.user or UNKNOWN_USER) if key == entry.account else DESCENDANTS] += usage


def _append(connection: Connection, cluster: str, entries: Sequence[Entry]) -> list[Entry]:
    numbered = [entry._replace(id=number) for number, entry in enumerate(entries, next_id(connection))]
    insert_rows(connection, bank_entries.c[Entry._fields], numbered)
    mark_changed(connection, cluster, {entry.account for entry in entries})
    return numbered


def _family_usage(
    connection: Connection, cluster: str, since: Mapping[str, int]
) -> Iterator[tuple[str, Entry]]:
    """For each account in `since`, its and its descendants' usage entries that end from its time on."""
    below = descendants(connection, cluster, since.keys())
    for batch in batches({*since, *below}):
        owners = {key: [one for one in _up_to_top(below, key) if one in since] for key in batch}
        earliest = min(since[key] for own in owners.values() for key in own)
        query = ENTRIES.where(_entry.cluster == cluster, _entry.account.in_(batch), _entry.end >= earliest)
        for entry in map(Entry._make, connection.execute(query.execution_options(yield_per=5000))):
            if entry.subject is not None:
                yield from ((key, entry) for key in owners[entry.account] if (entry.end or 0) >= since[key])


def _up_to_top(below: Mapping[str, Account], key: str | None) -> Iterator[str]:
    while key is not None:
        yield key
        key = below[key].parent if key in below else None


def _change_totals(connection: Connection, cluster: str, changes: Totals) -> None:
    rows = [
        {"cluster": cluster, **purse._asdict(), "period": period, "user": user, "usage": usage}
        for (purse, period, user), usage in changes.items()
        if usage
    ]
    if rows:
        is_sqlite = connection.dialect.name == "sqlite"
        insert = sqlite.insert(bank_totals) if is_sqlite else postgresql.insert(bank_totals)
        added = {"usage": _total.usage + insert.excluded.usage}
        upsert = insert.on_conflict_do_update(index_elements=bank_totals.primary_key, set_=added)
        connection.execute(upsert, rows)
