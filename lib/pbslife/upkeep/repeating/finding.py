"""Compares the bank of a backup with that of the store that it replaces."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from operator import attrgetter

from sqlalchemy import Connection, Table, select

from pbslife.bank import changes, ledger, management
from pbslife.bank.accounts import accounts, lineage
from pbslife.bank.changes import Change
from pbslife.bank.charges import AUTHOR
from pbslife.bank.model import AMENDMENT, TRANSFER, VOID, Entry
from pbslife.store.database import batches, select_fields
from pbslife.store.tables import bank as tables
from pbslife.upkeep.repeating.steps import Identity, Row, RowChange, Step, identities

OF_CLUSTER = (tables.bank_clusters, tables.bank_rates, tables.bank_policies)
OF_ACCOUNT = (
    tables.bank_accounts,
    tables.bank_members,
    tables.bank_managers,
    tables.bank_caps,
    tables.bank_credits,
    tables.bank_passes,
)

_NOT_BY_ADMINS = ("revision", "settings_revision", "server_facts")
_TABLE_OF_ACTION = {
    changes.RATES: tables.bank_rates,
    changes.POLICY_APPLIED: tables.bank_policies,
    changes.POLICY_WITHDRAWN: tables.bank_policies,
}
_entry = tables.bank_entries.c
_id = attrgetter("id")


def lost_steps(replaced: Connection, backup: Connection) -> list[Step]:
    """In an order in which they can be repeated."""
    names = {name for one in (replaced, backup) for name in one.scalars(select(tables.bank_clusters.c.name))}
    steps: list[Step] = []
    for cluster in sorted(names):
        records = _lost_records(replaced, backup, cluster)
        settings = [one for one in records if one.action != TRANSFER]
        steps += _settings_steps(replaced, backup, cluster, settings)
        steps += _ledger_steps(replaced, backup, cluster, records)
    return steps


def _lost_records(replaced: Connection, backup: Connection, cluster: str) -> list[Change]:
    query = select_fields(tables.bank_changes, Change).filter_by(cluster=cluster).order_by("id")
    known = Counter(Change._make(row)._replace(id=0) for row in backup.execute(query))
    lost = []
    for record in (Change._make(row)._replace(id=0) for row in replaced.execute(query)):
        known[record] -= 1
        if known[record] < 0:
            lost.append(record)
    return lost


def _settings_steps(
    replaced: Connection, backup: Connection, cluster: str, records: list[Change]
) -> Iterator[Step]:
    for table in OF_CLUSTER:
        own = [
            one
            for one in records
            if one.account is None and _TABLE_OF_ACTION.get(one.action, tables.bank_clusters) is table
        ]
        if (rows := list(_row_changes(replaced, backup, cluster, table))) or own:
            yield Step(cluster, rows=rows, records=own)
    changed: defaultdict[str, list[RowChange]] = defaultdict(list)
    for table in OF_ACCOUNT:
        for change in _row_changes(replaced, backup, cluster, table):
            row = change.new or change.old or {}
            changed[row.get("account") or row["key"]].append(change)
    recorded = defaultdict(list)
    for record in records:
        if record.account is not None:
            recorded[record.account].append(record)
    tree = accounts(replaced, cluster, deleted=True)
    depths = {key: len(list(lineage(tree, key))) for key in tree}
    for key in sorted({*changed, *recorded}, key=lambda key: (depths.get(key, 0), key)):
        yield Step(cluster, rows=changed[key], records=recorded[key])


def _row_changes(replaced: Connection, backup: Connection, cluster: str, table: Table) -> Iterator[RowChange]:
    present, restored = _rows(replaced, cluster, table), _rows(backup, cluster, table)
    for key in sorted({*present, *restored}):
        old, new = restored.get(key), present.get(key)
        if old and not new and "deleted" in old:  # The backup is the later of the two.
            new = old | {"deleted": True}
        if old != new:
            yield RowChange(table.name, old, new)


def _rows(connection: Connection, cluster: str, table: Table) -> dict[tuple[str | int, ...], Row]:
    query = select(*(column for column in table.c if column.name not in _NOT_BY_ADMINS))
    owner = table.c.name if table is tables.bank_clusters else table.c.cluster
    rows = connection.execute(query.where(owner == cluster)).mappings()
    return {tuple(row[column.name] for column in table.primary_key): dict(row) for row in rows}


def _ledger_steps(
    replaced: Connection, backup: Connection, cluster: str, records: list[Change]
) -> Iterator[Step]:
    """The collector posts its own charges again. Only those that an admin caused or built on are in steps."""
    funding = _funding_entries(replaced, cluster)
    known_as = identities(funding)
    restored = set(identities(_funding_entries(backup, cluster)).values())
    lost_funding = [one for one in funding if known_as[one.id] not in restored]
    usage = ledger.ENTRIES.where(_entry.cluster == cluster, _entry.subject.is_not(None))
    by_admins = usage.where(_entry.author != AUTHOR)
    kept = {Entry._make(row)._replace(id=0) for row in backup.execute(by_admins)}
    times = {
        one.time for one in map(Entry._make, replaced.execute(by_admins)) if one._replace(id=0) not in kept
    }
    times.update(one.time for one in lost_funding)
    times.update(one.time for one in records if one.action == management.CLUSTER_SET)

    by_time: defaultdict[int, list[Entry]] = defaultdict(list)
    for entry in lost_funding:
        by_time[entry.time].append(entry)
    subjects: set[str] = set()
    for some in batches(times):
        subjects.update(
            replaced.scalars(usage.with_only_columns(_entry.subject).where(_entry.time.in_(some)))
        )
    for names in batches(sorted(subjects)):
        there = {one._replace(id=0) for one in ledger.entries_about(backup, cluster, names)}
        waiting = defaultdict(list)
        for entry in ledger.entries_about(replaced, cluster, names):
            if entry._replace(id=0) not in there:
                waiting[entry.subject, entry.item].append(entry)
                if entry.time in times:
                    by_time[entry.time] += waiting.pop((entry.subject, entry.item))

    amendments = defaultdict(list)
    for entry in funding:
        if entry.kind == AMENDMENT:
            amendments[entry.deposit].append(entry.id)
    transfers = defaultdict(list)
    for record in records:
        if record.action == TRANSFER:
            transfers[record.time].append(record)
    for time in sorted(by_time, key=lambda time: min(one.id for one in by_time[time] if one.time == time)):
        entries = sorted(by_time[time], key=_id)
        needed = _needed(entries, known_as, amendments)
        yield Step(cluster, records=transfers[time], entries=entries, identities=needed)


def _funding_entries(connection: Connection, cluster: str) -> list[Entry]:
    return sorted(
        (one for own in ledger.fundings(connection, cluster, None).values() for one in own.entries), key=_id
    )


def _needed(
    entries: list[Entry], known_as: Mapping[int, Identity], amendments: Mapping[int | None, list[int]]
) -> list[tuple[int, Identity]]:
    """The amount of an amendment or a void is right only after all earlier amendments of its deposit."""
    numbers: set[int] = set()
    for entry in entries:
        if entry.subject is None:
            numbers.update(filter(None, [entry.id, entry.deposit]))
            if entry.kind in (AMENDMENT, VOID):
                numbers.update(one for one in amendments.get(entry.deposit, ()) if one < entry.id)
    return [(number, known_as[number]) for number in sorted(numbers)]
