"""Brings the ledger into line with the history.

It works out what each run and occurrence should be charged, and posts only where the ledger says otherwise.
So settling twice changes nothing, and a charge that later records show to be wrong is reversed and made anew.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.bank import clusters, earlier_terms, ledger, reserved
from pbslife.bank.charge_entries import CARRIED_OVER, ChargeHistory, ChargeKey, charge_histories
from pbslife.bank.charges import AUTHOR, Chargeable, chargeable_runs
from pbslife.bank.dating import ClosedMonths
from pbslife.bank.half_erased import as_erased
from pbslife.bank.model import OFF, REFUND, REVERSAL, TRANSFER, Act, Entry, Settings
from pbslife.bank.payers import with_payers
from pbslife.bank.policies import price_list
from pbslife.bank.recorded_requests import with_requests
from pbslife.bank.terms import Terms, charge_for, current_terms, kept_terms, terms_from
from pbslife.config import Config
from pbslife.history.model import Folded, Reservation, Run
from pbslife.history.tables import RUNS
from pbslife.store.database import batches
from pbslife.store.tables.history import runs


class ChargeBatch(NamedTuple):
    """The chargeable runs or occurrences of some jobs or reservations, and what has been charged for them."""

    chargeables: list[Chargeable]
    known_since: Mapping[str, int]
    """The earliest ctime that the history has for each id. Older charges are for another job with that id."""
    posted: Mapping[ChargeKey, ChargeHistory]
    """What the ledger said about these ids when the batch was read. Posting the batch outdates it."""


class Difference(NamedTuple):
    posted: ChargeHistory | None
    due: Entry | None
    forerunner: ChargeHistory | None = None
    """If nothing is posted, what the run was charged while it was known by another end, as a lost one is."""

    @property
    def standing(self) -> Entry | None:
        return self.posted.charge if self.posted and self.posted.stands else None

    @property
    def matters(self) -> bool:
        return _essentials(self.standing) != _essentials(self.due)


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
    connection: Connection,
    cluster: str,
    now: int,
    *,
    keys: Collection[str] | None = None,
    since: int = 0,
    closed: ClosedMonths | None = None,
) -> None:
    """Charge the runs that the store already has. The accounts' `keys` and `since` narrow which ones.

    A bank that is off makes no new charge, but corrects those that it has made.
    """
    settings = clusters.settings(connection, cluster)
    if settings.mode != OFF or ledger.has_charges_since(connection, cluster, 0):
        for number, batch in enumerate(history_batches(connection, settings, now, keys=keys, since=since)):
            _post(connection, settings, batch, now, closed)
            if number == 10 and connection.dialect.name == "postgresql":
                # With no statistics of the new charges, it would read the whole ledger for each batch.
                connection.exec_driver_sql("ANALYZE bank_entries (cluster, account, subject)")


def history_batches(
    connection: Connection,
    settings: Settings,
    now: int,
    *,
    keys: Collection[str] | None = None,
    since: int = 0,
) -> Iterator[ChargeBatch]:
    query = select(runs.c.job_id).where(runs.c.cluster == settings.name, runs.c.ended_at >= since)
    named = func.lower(runs.c[settings.account_field])
    # With each account's jobs together, a batch reads and writes the books of a few accounts, not hundreds.
    query = query.order_by(named, runs.c.job_id)
    job_ids = list(connection.scalars(query)) if keys is None else []
    for some in batches(sorted(keys or ())):
        job_ids += connection.scalars(query.where(named.in_(some)))
        # A run can be charged to another account than it names.
        job_ids += ledger.subjects_charged(connection, settings.name, some, since)
    for ids in batches(dict.fromkeys(job_ids)):
        yield run_batch(connection, settings, runs_of(connection, settings.name, ids))
    found = reserved.reservations_since(connection, settings.name, since)
    yield reservation_batch(connection, settings, found, now)


def runs_of(connection: Connection, cluster: str, job_ids: list[str]) -> list[Run]:
    query = RUNS.select().where(runs.c.cluster == cluster, runs.c.job_id.in_(job_ids))
    return RUNS.all(connection, query.order_by(*runs.primary_key))


def run_batch(connection: Connection, settings: Settings, found: list[Run]) -> ChargeBatch:
    known_since = _earliest((run.job_id, run.job_ctime) for run in found if run.ended_at is not None)
    entries = ledger.entries_about(connection, settings.name, known_since)
    chargeables = chargeable_runs(with_payers(connection, settings, found, entries))
    chargeables, entries = as_erased(connection, chargeables, entries)
    return ChargeBatch(chargeables=chargeables, known_since=known_since, posted=charge_histories(entries))


def reservation_batch(
    connection: Connection, settings: Settings, found: list[Reservation], now: int
) -> ChargeBatch:
    known_since = _earliest((one.id, one.ctime) for one in found)
    entries = ledger.entries_about(connection, settings.name, known_since)
    due = [one.usage for one in reserved.booked_occurrences(connection, settings, found) if one.is_due(now)]
    due, entries = as_erased(connection, due, entries)
    return ChargeBatch(chargeables=due, known_since=known_since, posted=charge_histories(entries))


def differences(connection: Connection, settings: Settings, batch: ChargeBatch, now: int) -> list[Difference]:
    """The runs and occurrences whose charge in the ledger is missing, wrong or no longer due."""
    if not batch.known_since:
        return []
    terms = standing_terms(connection, settings, batch)
    keys = {purse.account for usage in batch.chargeables if (purse := terms[usage.key].purse(usage))}
    funding = ledger.fundings(connection, settings.name, keys)
    earlier = forerunners(batch)
    found = [
        Difference(
            posted=batch.posted.get(usage.key),
            due=charge_for(settings.name, usage, terms[usage.key], funding, now),
            forerunner=earlier.get(usage.key),
        )
        for usage in batch.chargeables
    ]
    # After a restore, `sbank repeat` posts charges for runs that the collector has yet to reach.
    found += [
        Difference(posted=posted, due=None)
        for key, posted in batch.posted.items()
        if key not in terms
        and (end := posted.charge.end or 0) >= batch.known_since[key[0]]
        and (end <= now or posted in earlier.values())
    ]
    return [one for one in found if one.matters]


def standing_terms(connection: Connection, settings: Settings, batch: ChargeBatch) -> dict[ChargeKey, Terms]:
    """The terms that each charge has kept, or else today's. A run that an admin has moved stays moved."""
    kept = earlier_terms.terms_about(connection, settings.name, batch.known_since)
    kept |= {key: posted.charge.terms for key, posted in batch.posted.items() if posted.charge.terms}
    terms = todays_terms(connection, settings, [one for one in batch.chargeables if one.key not in kept])
    terms |= {one.key: kept_terms(one, kept[one.key]) for one in batch.chargeables if one.key in kept}
    for key, earlier in forerunners(batch).items():
        if earlier.charge.terms:
            terms[key] = terms[key]._replace(payer=terms_from(earlier.charge.terms).payer)
    return terms


def forerunners(batch: ChargeBatch) -> dict[ChargeKey, ChargeHistory]:
    """For each run with no entries, the latest charge that began within it and is now of no other run."""
    if not batch.posted:
        return {}
    orphans = defaultdict(list)
    for key in batch.posted.keys() - {usage.key for usage in batch.chargeables}:
        orphans[key[0]].append(batch.posted[key])
    return {
        usage.key: earlier
        for usage in batch.chargeables
        if usage.key not in batch.posted
        for earlier in sorted(orphans.get(usage.subject, ()), key=lambda one: one.charge.id)
        if usage.start <= (earlier.charge.start or 0) < usage.end
    }


def todays_terms(
    connection: Connection, settings: Settings, found: list[Chargeable]
) -> dict[ChargeKey, Terms]:
    """The terms on which these would be charged if they had not been yet."""
    prices = price_list(connection, settings.name)
    alike: dict[object, Terms] = {}
    terms = {}
    for usage in with_requests(connection, settings.name, found, prices):
        # The terms of most runs depend only on the policy and the queue, so they are worked out once.
        policy = prices.at(usage.start)
        kind = usage.key if usage.phases or policy.more_resources else (policy.start, usage.queue)
        if kind not in alike:
            alike[kind] = current_terms(usage, settings.account_field, prices)
        terms[usage.key] = alike[kind]
    return terms


def outdated_terms(connection: Connection, settings: Settings, since: int, now: int) -> dict[ChargeKey, str]:
    """The terms of the charges for time after `since`, where they differ from today's terms."""
    found = earlier_terms.terms_about(connection, settings.name, None)
    for batch in history_batches(connection, settings, now, since=since):
        today = todays_terms(connection, settings, batch.chargeables)
        for usage in batch.chargeables:
            # A move or a repricing is an admin's, and is for them to repeat.
            first = batch.posted[usage.key].entries[0] if usage.key in batch.posted else None
            kept = first.terms if first and first.author == AUTHOR else None
            if kept and kept_terms(usage, kept) != today[usage.key]:
                found[usage.key] = kept
    return found


def _essentials(charge: Entry | None) -> tuple[object, ...] | None:
    return charge and (charge.purse, charge.amount, charge.user, charge.start, charge.end)


def _earliest(ctimes: Iterable[tuple[str, int]]) -> dict[str, int]:
    # A later pair replaces an earlier one of the same id, so the lowest ctime is what stays.
    return dict(sorted(ctimes, reverse=True))


def _post(
    connection: Connection,
    settings: Settings,
    batch: ChargeBatch,
    now: int,
    closed: ClosedMonths | None = None,
) -> None:
    act = Act(time=now, author=AUTHOR, reason="what is known of its time has changed")
    entries: list[Entry] = []
    for found in differences(connection, settings, batch, now):
        if found.posted or found.forerunner:
            entries += correction(found, act)
        elif found.due and settings.mode != OFF:
            entries.append(found.due)
    ledger.post_usage(connection, settings.name, list(map(closed.dated, entries)) if closed else entries)


def correction(difference: Difference, act: Act) -> Iterator[Entry]:
    """Reverse the charge and post the right one. Its refunds carry over."""
    posted, due, forerunner = difference
    if posted and posted.stands:
        yield posted.follow(REVERSAL, posted.net, act)
    if due is None:
        return
    earlier = posted or forerunner
    refunded, transferred = earlier.granted.of(due) if earlier and earlier.granted else (0, 0)
    reason = due.reason if act.author == AUTHOR else f"{due.reason}; {act.reason}"
    charge = act._replace(reason=reason).on(due._replace(step=len(posted.entries) if posted else 0))
    yield posted.add(charge) if posted else charge
    posted = posted or ChargeHistory(charge)
    carried_over = Act(time=act.time, author=AUTHOR, reason=CARRIED_OVER)
    if refunded:
        yield posted.follow(REFUND, refunded, carried_over)
    if transferred:
        yield posted.follow(TRANSFER, -transferred, carried_over)
