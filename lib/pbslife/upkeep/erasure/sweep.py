"""Applies the inventory to the store's rows. Doing any of it twice changes nothing more."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Select, Table, bindparam, exists, func, or_, select

from pbslife.bank import clusters
from pbslife.events import types
from pbslife.events.erasing import Eraser
from pbslife.events.model import Event
from pbslife.history import nodes
from pbslife.history.erased_users import Owners
from pbslife.store.database import Store
from pbslife.store.schema import metadata
from pbslife.store.tables.bank import bank_accounts, bank_changes, bank_entries, bank_requests
from pbslife.store.tables.events import events
from pbslife.store.tables.history import alterations, jobs, occurrences, reservations, runs
from pbslife.store.tables.nodes import node_spans
from pbslife.store.tables.pruning import pruned_jobs, pruned_records
from pbslife.store.tables.service import tokens
from pbslife.store.tables.site_hooks import hook_faults
from pbslife.upkeep.erasure.inventory import DROPPED, INVENTORY, SUMMED, THEIR_RESERVATION, Row, kept

BATCH_SIZE = 500
LARGE = (
    bank_entries,
    bank_changes,
    events,
    jobs,
    runs,
    alterations,
    reservations,
    occurrences,
    node_spans,
    pruned_jobs,
    pruned_records,
)
"""These grow with time, and are swept in batches by the first column of their key, which never changes."""
_SMALL = [table for table in metadata.sorted_tables if table not in (*LARGE, bank_accounts)]
_WORK_SECONDS, _REST_SECONDS = 0.5, 0.12

Show = Callable[[float, float], None]


def treated_columns(table: Table) -> list[Column[Any]]:
    return [
        table.c[name] for name, treatment in INVENTORY.get(table.name, {}).items() if treatment is not kept
    ]


def begin(connection: Connection, eraser: Eraser, now: int) -> None:
    """Ends the user's rights, and moves the balance of their own account, in the caller's transaction."""
    own_tokens = or_(tokens.c.user == eraser.name, tokens.c.name == eraser.name)
    connection.execute(
        tokens.update().where(own_tokens, tokens.c.revoked_at.is_(None)).values(revoked_at=now)
    )
    callers = select("token:" + tokens.c.name).where(own_tokens)
    connection.execute(bank_requests.delete().where(bank_requests.c.caller.in_(callers)))
    for row in _rows(connection, bank_accounts, eraser):
        own = bank_accounts.update().filter_by(cluster=row["cluster"], key=row["key"])
        new = _treated(bank_accounts, eraser, row)
        if new["key"] == row["key"]:
            connection.execute(own.values(new))
        else:
            # The old one stays, hidden, for as long as entries refer to it.
            _insert(connection, bank_accounts, new)
            connection.execute(own.values(deleted=True))
    _sweep_rows(connection, bank_entries, eraser, bank_entries.c.subject.is_(None))
    _sweep_small(connection, eraser)


def sweep_large(store: Store, eraser: Eraser, show: Show) -> None:
    rested_at = time.monotonic()
    for number, table in enumerate(LARGE):
        key = table.c[_key_names(table)[0]]
        for keys, share in _batches(store, table, key, eraser):
            with store.write() as connection:
                _sweep_rows(connection, table, eraser, key.in_(keys))
            show(number + share, len(LARGE))
            if store.is_sqlite and time.monotonic() - rested_at > _WORK_SECONDS:
                # SQLite has no queue for its lock: a waiting collector tries again every 0.1 s.
                time.sleep(_REST_SECONDS)
                rested_at = time.monotonic()


def end(connection: Connection, eraser: Eraser) -> None:
    """Takes what was written meanwhile, and what had to wait for the large tables."""
    _sweep_small(connection, eraser)
    # A fold could no longer tell, since the old name and the new one are now the same.
    renamed = alterations.update().filter_by(old=eraser.pseudonym, new=eraser.pseudonym)
    connection.execute(renamed.values(took_effect=None))
    if eraser.has_account and eraser.name != eraser.pseudonym:
        connection.execute(bank_accounts.delete().filter_by(key=eraser.name.lower()))
    # If a fault's event has been pruned, nothing is left to tell whose text its message quotes.
    of_others = ~events.c.body.contains(f'"message":"{eraser.pseudonym}"')
    theirs = ~exists().where(events.c.id == hook_faults.c.event_id, of_others), hook_faults.c.message != ""
    connection.execute(hook_faults.update().where(*theirs).values(message=eraser.pseudonym))


def _sweep_small(connection: Connection, eraser: Eraser) -> None:
    for table in filter(treated_columns, _SMALL):
        _sweep_rows(connection, table, eraser)
    for settings in clusters.all_settings(connection):
        clusters.save_settings(connection, settings)  # So the collector writes the gate's snapshot anew.


def _batches(
    store: Store, table: Table, key: Column[Any], eraser: Eraser
) -> Iterator[tuple[list[Any], float]]:
    """The keys of the next rows that may need a change, and how far on they are. It takes no lock."""
    with store.read() as connection:
        query = select(key).where(_may_concern(connection, table, eraser)).order_by(key).limit(BATCH_SIZE)
        last = connection.scalar(select(func.max(key)))
    following = query
    while True:
        with store.read() as connection:
            keys = list(connection.scalars(following))
        if not keys:
            return
        yield keys, min(keys[-1] / last, 1) if isinstance(last, int) else 0
        following = query.where(key > keys[-1])


def having(connection: Connection, columns: Sequence[Column[Any]], text: str) -> list[ColumnElement[bool]]:
    # SQLite's LIKE ignores case by itself, and much faster than with lower().
    has = Column.contains if connection.dialect.name == "sqlite" else Column.icontains
    return [has(column, text, autoescape=True) for column in columns]


def _may_concern(connection: Connection, table: Table, eraser: Eraser) -> ColumnElement[bool]:
    columns = treated_columns(table)
    found = having(connection, columns, eraser.name)
    found += [column == eraser.pseudonym for column in columns if column.name in ("user", "owner")]
    if table is alterations:
        found.append(_is_their_reservation(eraser))
    if table is events:
        own_job = exists().where(jobs.c.id == events.c.subject, jobs.c.user.in_(eraser.names))
        # A pruned job has no row to say whose it is. Its Q, S and E records name their user themselves.
        is_nameless = func.coalesce(events.c.record, "").not_in(("Q", "S", "E"))
        pruned_job = exists().where(pruned_jobs.c.id == events.c.subject)
        found.append(events.c.owner.is_(None) & (own_job | is_nameless & pruned_job))
        if connection.scalar(select(exists().where(reservations.c.user.in_(eraser.names)))):
            found += [events.c.body.contains("resvname="), events.c.context.contains("reservation_name")]
    return or_(*found)


def _is_their_reservation(eraser: Eraser) -> ColumnElement[bool]:
    return exists().where(
        reservations.c.id == alterations.c.reservation_id,
        reservations.c.cluster == alterations.c.cluster,
        reservations.c.ctime == alterations.c.reservation_ctime,
        reservations.c.user.in_(eraser.names),
    )


def _rows(connection: Connection, table: Table, eraser: Eraser, *among: ColumnElement[bool]) -> list[Row]:
    query: Select[Any] = select(table).where(*among, _may_concern(connection, table, eraser))
    if table is alterations:
        query = query.add_columns(_is_their_reservation(eraser).label(THEIR_RESERVATION))
    return list(map(dict, connection.execute(query).mappings()))


def _treated(table: Table, eraser: Eraser, row: Row) -> Row:
    treatments = INVENTORY[table.name].items()
    return {**row, **{name: treat(eraser, row[name], row) for name, treat in treatments if row[name]}}


def _sweep_rows(connection: Connection, table: Table, eraser: Eraser, *among: ColumnElement[bool]) -> None:
    rows = _rows(connection, table, eraser, *among)
    if table is events:
        _sweep_events(connection, eraser, [Event(**row) for row in rows])
        return
    changed, is_dropped = [], DROPPED.get(table.name, lambda *_: False)
    for row in rows:
        new, key = _treated(table, eraser, row), _key(table, row)
        if is_dropped(eraser, row) or _key(table, new) != key:
            connection.execute(table.delete().filter_by(**key))
            if not is_dropped(eraser, row):
                _insert(connection, table, new)
        elif new != row:
            changed.append(new)
    if changed and table is bank_entries:
        with _ledger_unlocked(connection):
            _update(connection, table, changed)
    else:
        _update(connection, table, changed)


def _sweep_events(connection: Connection, eraser: Eraser, found: Sequence[Event]) -> None:
    owners = Owners(connection, found)
    changed = [new for event in found if (new := owners.erased(eraser, event)) != event]
    _update(connection, events, [event._asdict() for event in changed])
    # A node keeps its comment through later changes, whoever made those.
    stored, derived = nodes.refold(connection, [one for one in changed if one.type == types.NODE_CHANGED], [])
    revised = (one._replace(context=derived[one.id][2]) for one in stored if one.id in derived)
    _update(connection, events, [event._asdict() for event in revised])


def _key_names(table: Table) -> list[str]:
    return table.primary_key.columns.keys() or [one.name for one in table.c if one.name != "body"]


def _key(table: Table, row: Row) -> dict[str, Any]:
    return {name: row[name] for name in _key_names(table)}


def _update(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    if rows:
        keys = _key_names(table)
        names = [column.name for column in treated_columns(table) if column.name not in keys]
        statement = table.update().where(*(table.c[name] == bindparam(f"of_{name}") for name in keys))
        values = [
            {name: row[name] for name in names} | {f"of_{key}": row[key] for key in keys} for row in rows
        ]
        connection.execute(statement, values)


def _insert(connection: Connection, table: Table, row: Row) -> None:
    key = _key(table, row)
    if not connection.execute(select(table).filter_by(**key)).first():
        connection.execute(table.insert().values(row))
    elif name := SUMMED.get(table.name):
        connection.execute(table.update().filter_by(**key).values({name: table.c[name] + row[name]}))


@contextmanager
def _ledger_unlocked(connection: Connection) -> Iterator[None]:
    """The ledger refuses changes. No other transaction sees it otherwise, and a failure rolls this back."""
    if connection.dialect.name == "sqlite":
        trigger = "SELECT sql FROM sqlite_master WHERE name = 'bank_entries_no_update'"
        unlock, lock = "DROP TRIGGER bank_entries_no_update", connection.exec_driver_sql(trigger).scalar_one()
    else:
        unlock, lock = (f"ALTER TABLE bank_entries {verb} TRIGGER USER" for verb in ("DISABLE", "ENABLE"))
    connection.exec_driver_sql(unlock)
    yield
    connection.exec_driver_sql(lock)
