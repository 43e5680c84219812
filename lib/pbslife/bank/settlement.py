"""Brings the ledger into line with the history.

It works out what each run and occurrence should be charged, and posts only where the ledger says otherwise.
So settling twice changes nothing, and a charge that later records show to be wrong is reversed and made anew.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.bank import clusters, earlier_terms, ledger, reserved
from pbslife.bank.charge_entries import ChargeHistory, ChargeKey, charge_histories
from pbslife.bank.charges import AUTHOR, Usage, charge_for, current_terms, kept_terms, run_usages
from pbslife.bank.model import OFF, REFUND, REVERSAL, TRANSFER, Act, Entry, Settings
from pbslife.bank.payers import with_payers
from pbslife.config import Config
from pbslife.history.model import Folded, Reservation, Run
from pbslife.history.tables import RUNS
from pbslife.store.database import batches
from pbslife.store.tables.history import runs


class Batch(NamedTuple):
    """All that is chargeable of some jobs and reservations."""

    usages: list[Usage]
    known_since: Mapping[str, int]
    """How far back the history of each id goes. An older charge is of a job that had the id before."""


class Difference(NamedTuple):
    posted: ChargeHistory | None
    due: Entry | None


def settle(connection: Connection, config: Config, folded: Folded, now: int) -> None:
    """Charge what has ended among `folded`, and any occurrence whose window has passed."""
    for settings in clusters.all_settings(connection):
        if settings.mode == OFF:
            continue
        own = [run for run in folded.runs if run.cluster == settings.name]
        ids = {one.id for one in folded.reservations if one.cluster == settings.name}
        ids |= {run.reservation_id for run in own if run.reservation_id}
        if not folded:
            ids = {one.id for one in reserved.live_reservations(connection, settings.name)}
        found = reserved.reservations_named(connection, settings.name, ids)
        _post(connection, settings, run_batch(connection, settings, own), now)
        _post(connection, settings, reservation_batch(connection, settings, found, now), now)


def settle_history(
    connection: Connection, cluster: str, now: int, *, account: str | None = None, since: int = 0
) -> None:
    """Charge what the store already has: all of it, or one account's runs that ended since then."""
    settings = clusters.settings(connection, cluster)
    if settings.mode != OFF:
        for batch in history_batches(connection, settings, now, account=account, since=since):
            _post(connection, settings, batch, now)


def history_batches(
    connection: Connection, settings: Settings, now: int, *, account: str | None = None, since: int = 0
) -> Iterator[Batch]:
    query = select(runs.c.job_id).where(runs.c.cluster == settings.name, runs.c.ended_at >= since)
    if account is not None:
        query = query.where(func.lower(runs.c[settings.account_field]) == account)
    for ids in batches(sorted(set(connection.scalars(query)))):
        yield run_batch(connection, settings, runs_of(connection, settings.name, ids))
    found = reserved.reservations_since(connection, settings.name, since)
    yield reservation_batch(connection, settings, found, now)


def runs_of(connection: Connection, cluster: str, job_ids: list[str]) -> list[Run]:
    query = RUNS.select().where(runs.c.cluster == cluster, runs.c.job_id.in_(job_ids))
    return RUNS.all(connection, query.order_by(*runs.primary_key))


def run_batch(connection: Connection, settings: Settings, found: list[Run]) -> Batch:
    ended = ((run.job_id, run.job_ctime) for run in found if run.ended_at is not None)
    return Batch(run_usages(with_payers(connection, settings, found)), _earliest(ended))


def reservation_batch(
    connection: Connection, settings: Settings, found: list[Reservation], now: int
) -> Batch:
    usages = [window.usage for window in reserved.windows(connection, settings, found) if window.is_due(now)]
    return Batch(usages, _earliest((one.id, one.ctime) for one in found))


def differences(connection: Connection, settings: Settings, batch: Batch, now: int) -> list[Difference]:
    """Where the ledger does not say what it should."""
    if not batch.known_since:
        return []
    cluster = settings.name
    items = charge_histories(ledger.entries_about(connection, cluster, batch.known_since))
    table = clusters.rates(connection, cluster)
    earlier = earlier_terms.terms_about(connection, cluster, batch.known_since)
    priced = []
    for usage in batch.usages:
        item = items.pop((usage.subject, usage.item), None)
        kept = item.charge.terms if item else earlier.get((usage.subject, usage.item))
        terms = kept_terms(usage, kept) if kept else current_terms(usage, settings.account_field, table)
        priced.append((usage, item, terms))
    keys = {key for usage, _, terms in priced if (key := usage.account_in(terms.account_field))}
    funding = ledger.fundings(connection, cluster, keys)
    found = [
        Difference(item, charge_for(cluster, usage, terms, funding, now)) for usage, item, terms in priced
    ]
    found += [
        Difference(item, None)
        for (subject, _), item in items.items()
        if (item.charge.end or 0) >= batch.known_since[subject]
    ]
    return [
        one
        for one in found
        if _gist(one.posted.charge if one.posted and one.posted.stands else None) != _gist(one.due)
    ]


def outdated_terms(connection: Connection, settings: Settings, since: int, now: int) -> dict[ChargeKey, str]:
    """The terms of what was charged for time since then, where today's would be others."""
    found = earlier_terms.terms_about(connection, settings.name, None)
    table = clusters.rates(connection, settings.name)
    for batch in history_batches(connection, settings, now, since=since):
        items = charge_histories(ledger.entries_about(connection, settings.name, batch.known_since))
        for usage in batch.usages:
            item = items.get(key := (usage.subject, usage.item))
            kept = item.charge.terms if item else None
            if kept and kept_terms(usage, kept) != current_terms(usage, settings.account_field, table):
                found[key] = kept
    return found


def _gist(charge: Entry | None) -> tuple[object, ...] | None:
    return charge and (charge.account, charge.amount, charge.user, charge.start, charge.end)


def _earliest(ctimes: Iterable[tuple[str, int]]) -> dict[str, int]:
    found = defaultdict(list)
    for subject, ctime in ctimes:
        found[subject].append(ctime)
    return {subject: min(times) for subject, times in found.items()}


def _post(connection: Connection, settings: Settings, batch: Batch, now: int) -> None:
    entries: list[Entry] = []
    for item, due in differences(connection, settings, batch, now):
        entries += _correction(item, due, now) if item else filter(None, [due])
    ledger.post_usage(connection, settings.name, entries)


def _correction(item: ChargeHistory, due: Entry | None, now: int) -> Iterator[Entry]:
    """Reverse the charge and make it anew. Its refunds carry over, as far as the new one goes."""
    refunded, transferred = item.refunded, item.transferred
    if item.stands:
        yield item.follow(REVERSAL, item.net, Act(now, AUTHOR, "what is known of its time has changed"))
    if due:
        yield item.add(due._replace(step=len(item.entries)))
        act = Act(now, AUTHOR, "carried over from the reversed charge")
        if refunded := min(refunded, item.amount):
            yield item.follow(REFUND, refunded, act)
        if transferred := min(transferred, refunded):
            yield item.follow(TRANSFER, -transferred, act)
