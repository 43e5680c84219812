"""Repeats a step. What the bank already has of it is skipped, so nothing is done twice."""

from collections import Counter
from collections.abc import Sequence
from datetime import tzinfo

from sqlalchemy import Connection

from pbslife.bank import accounts, changes, clusters, funds, ledger, settlement
from pbslife.bank.changes import Change
from pbslife.bank.dating import ClosedMonths
from pbslife.bank.model import OFF, Account, Act, Entry
from pbslife.errors import PbslifeError
from pbslife.store.database import save_row, select_fields
from pbslife.store.tables.bank import bank_accounts, bank_changes, bank_clusters, bank_members
from pbslife.upkeep.repeating.finding import OF_ACCOUNT, OF_CLUSTER
from pbslife.upkeep.repeating.steps import Row, RowChange, Step, identities

_TABLES = {table.name: table for table in (*OF_CLUSTER, *OF_ACCOUNT)}


def repeat_step(connection: Connection, step: Step, zone: tzinfo) -> bool:
    """Return whether that changed anything."""
    records = _unrecorded(connection, step)
    if step.entries:
        is_new = _post_entries(connection, step, zone)
    else:
        # Its rows may have been changed again since it was repeated, and must then stay so.
        is_new = bool(records or not step.records) and _set_rows(connection, step)
    changes.record_all(connection, records)
    return is_new or bool(records)


def _builds_on(what: str) -> PbslifeError:
    return PbslifeError(f"it builds on {what}. Repeat that step first, or leave this one out too")


def _unrecorded(connection: Connection, step: Step) -> list[Change]:
    known: Counter[Change] = Counter()
    for key in {one.account for one in step.records}:
        query = select_fields(bank_changes, Change).filter_by(cluster=step.cluster, account=key)
        known.update(Change._make(row)._replace(id=0) for row in connection.execute(query))
    missing = []
    for record in step.records:
        known[record] -= 1
        if known[record] < 0:
            missing.append(record)
    return missing


def _set_rows(connection: Connection, step: Step) -> bool:
    cluster = step.cluster
    rows = [(change, change.new or change.old or {}) for change in step.rows]
    if not clusters.settings(connection, cluster).revision and all(
        change.table != bank_clusters.name for change in step.rows
    ):
        raise _builds_on(f"the bank of {cluster}, which is not there")
    keys = {row["account"] for _, row in rows if "account" in row}
    if all(change.table != bank_accounts.name for change in step.rows):
        _check_accounts(connection, cluster, keys)
    if not [change for change in step.rows if _set_row(connection, cluster, change)]:
        return False
    if step.rows[0].table in {table.name for table in OF_CLUSTER}:
        clusters.save_settings(connection, clusters.settings(connection, cluster))
    members = [(change.new, row["user"]) for change, row in rows if change.table == bank_members.name]
    keys |= _keep_one_default(connection, cluster, members)
    accounts.mark_changed(connection, cluster, keys)
    return True


def _set_row(connection: Connection, cluster: str, change: RowChange) -> bool:
    table, row = _TABLES[change.table], change.new or change.old or {}
    key = {column.name: row[column.name] for column in table.primary_key}
    query = table.select().with_only_columns(*table.c[tuple(row)]).filter_by(**key)
    present = connection.execute(query).mappings().first()
    if (present and dict(present)) == change.new:
        return False
    if table is bank_clusters:
        clusters.save_settings(connection, clusters.settings(connection, cluster)._replace(**row))
    elif table is bank_accounts:
        _set_account(connection, Account(**row), present["parent"] if present else None)
    else:
        connection.execute(table.delete().filter_by(**key))
        if change.new:
            connection.execute(table.insert().values(change.new))
    return True


def _set_account(connection: Connection, account: Account, present_parent: str | None) -> None:
    cluster, parent = account.cluster, account.parent
    save_row(connection, bank_accounts, account._replace(parent=present_parent))
    if parent != present_parent:
        _check_accounts(connection, cluster, {parent} if parent else set())
        if parent and account.key in accounts.with_ancestors(connection, cluster, [parent]):
            raise _builds_on(f"taking {parent} from under {account.name}")
        ledger.move_account(connection, account._replace(parent=present_parent), parent)
    accounts.mark_changed(connection, cluster, [account.key])


def _keep_one_default(
    connection: Connection, cluster: str, members: list[tuple[Row | None, str]]
) -> set[str]:
    """Each member has one default account, whatever steps are left out. Return their accounts' keys."""
    own = accounts.memberships(connection, cluster, {user for _, user in members})
    defaults = accounts.default_accounts(connection, cluster, own)
    for row, user in members:
        if user in own:
            key = row["account"] if row and row["is_default"] else defaults.get(user, own[user][0])
            update = bank_members.update().filter_by(cluster=cluster, user=user)
            connection.execute(update.values(is_default=bank_members.c.account == key))
    return {key for keys in own.values() for key in keys}


def _check_accounts(connection: Connection, cluster: str, keys: set[str]) -> None:
    if missing := keys - accounts.accounts(connection, cluster, keys, deleted=True).keys():
        raise _builds_on(f"the account {min(missing)}, which is not there")


def _post_entries(connection: Connection, step: Step, zone: tzinfo) -> bool:
    cluster = step.cluster
    _check_accounts(connection, cluster, {entry.account for entry in step.entries})
    keys = {bare.account for _, (bare, _) in step.identities}
    before = ledger.fundings(connection, cluster, keys)
    funding = _missing_funding(connection, step, [one for own in before.values() for one in own.entries])
    usage = _missing_usage(connection, cluster, [one for one in step.entries if one.subject is not None])
    if not funding:
        return bool(ledger.post_usage(connection, cluster, usage))
    act = Act(funding[0].time, funding[0].author, zone=zone)
    closed = ClosedMonths(connection, cluster, funding, act)
    ledger.post_funding(connection, cluster, funding)
    ledger.post_usage(connection, cluster, usage)
    after = ledger.fundings(connection, cluster, keys)
    funds.check_awards(after, funding)
    if moved := funds.moved_starts(before, after):
        _charge_the_uncharged(connection, cluster, moved, act.time, closed)
    return True


def _missing_funding(connection: Connection, step: Step, present: list[Entry]) -> list[Entry]:
    """With the ids that they will get."""
    numbers = {identity: number for number, identity in identities(present).items()}
    now_known_as = {former: numbers[one] for former, one in step.identities if one in numbers}
    missing = [one for one in step.entries if one.subject is None and one.id not in now_known_as]
    now_known_as |= {one.id: number for number, one in enumerate(missing, ledger.next_id(connection))}
    for former, (bare, _) in step.identities:
        if missing and former not in now_known_as:
            raise _builds_on(f"an earlier {bare.kind} of {bare.account}'s, which is not in the ledger")
    return [one._replace(deposit=one.deposit and now_known_as[one.deposit]) for one in missing]


def _missing_usage(connection: Connection, cluster: str, entries: Sequence[Entry]) -> list[Entry]:
    posted = ledger.entries_about(connection, cluster, {one.subject or "" for one in entries})
    known = {(one.subject, one.item, one.step or 0): one for one in posted}
    missing = []
    for entry in entries:
        step = entry.step or 0
        there = known.setdefault((entry.subject, entry.item, step), entry)
        if step and (entry.subject, entry.item, step - 1) not in known:
            raise _builds_on(f"an earlier correction of {entry.subject}, which is not in the ledger")
        if there is entry:
            missing.append(entry)
        elif (there.kind, there.purse, there.amount) != (entry.kind, entry.purse, entry.amount):
            raise PbslifeError(
                f"{entry.subject} has been charged or corrected in another way since the restore."
                f" See `sbank transactions -j {entry.subject}`, and type this correction anew"
            )
    return missing


def _charge_the_uncharged(
    connection: Connection, cluster: str, since: dict[str, int], now: int, closed: ClosedMonths
) -> None:
    """In case the collector was started too early. No charge is corrected, since the history may lag."""
    settings = clusters.settings(connection, cluster)
    if settings.mode != OFF:
        for batch in settlement.history_batches(
            connection, settings, now, keys=since, since=min(since.values())
        ):
            found = settlement.differences(connection, settings, batch, now)
            due = (one.due for one in found if one.due and not (one.posted or one.forerunner))
            ledger.post_usage(connection, cluster, [closed.dated(one) for one in due if one.account in since])
