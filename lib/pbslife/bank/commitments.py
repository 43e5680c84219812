"""The most that unfinished jobs and confirmed reservations can still cost. It is derived, never stored."""

import json
from collections import namedtuple
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, cast

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    Text,
    and_,
    bindparam,
    case,
    exists,
    func,
    literal_column,
    null,
    or_,
    select,
)

from pbslife.bank import clusters, ledger, reserved
from pbslife.bank.accounts import PreparedQuery, account_key
from pbslife.bank.charge_entries import charge_histories
from pbslife.bank.model import Commitment, Settings
from pbslife.bank.policies import price_list
from pbslife.bank.recorded_requests import with_requests
from pbslife.bank.terms import current_terms
from pbslife.disk_sort import DiskSort, Key
from pbslife.history import model
from pbslife.history.runs import usage_at_limit
from pbslife.history.tables import AMOUNT_COLUMNS
from pbslife.hook.gate import tally
from pbslife.rules.forecast import ANY_TIME, read_starts
from pbslife.rules.pricing import Policy, PriceList
from pbslife.rules.resources import IN_CHUNKS
from pbslife.rules.server_settings import ServerSettings
from pbslife.rules.sizing import Need, bounded, queued_needs
from pbslife.store.clusters import cluster_status
from pbslife.store.tables.enforcement import gate_holds, gate_requests
from pbslife.store.tables.history import jobs, runs

REQUESTED = "requested"
"""The state of a request that the gate has accepted, and whose outcome is not yet known."""

_GATE_COLUMNS = gate_requests.c["account", "unit", "subject", "user", "amount", "kind", "starts"]
_REQUESTS = PreparedQuery(
    select(*_GATE_COLUMNS).where(gate_requests.c.amount > 0), gate_requests.c.cluster, gate_requests.c.account
)
_REQUEST_COLUMNS = {
    "select": "select",
    "place": "place",
    "walltime": "walltime_seconds",
    "max_walltime": "max_walltime_seconds",
} | {name: AMOUNT_COLUMNS[name] for name in IN_CHUNKS}
"""The resources that affect a job's price, and their columns."""
_RUN_COLUMNS = ("queue", "walltime_seconds", "later_sizes", *AMOUNT_COLUMNS.values())
_QUEUED: ColumnElement[str] = literal_column(f"'{model.QUEUED}'")
_STATE = case((jobs.c.subjobs.is_(None), jobs.c.state), else_=_QUEUED)
"""An array's row stands for the queued subjobs that are like it, so that those need not be read."""
_JOB_COLUMNS: dict[str, ColumnElement[Any]] = {
    # SQLite groups by sorting in this order, which is quickest if the first columns tell most jobs apart.
    **{name: jobs.c[name] for name in ("walltime_seconds", "cpus")},
    "state": _STATE,
    **{name: jobs.c[name] for name in ("queue", *_REQUEST_COLUMNS.values())},
    **{"run_" + name: runs.c[name] for name in _RUN_COLUMNS},
}
_DETAILS = {"other_resources": jobs.c.other_resources, "exec_vnode": jobs.c.exec_vnode}
"""Read only for a policy that needs them, since they keep similar jobs from being summed."""
_SUMS: dict[str, ColumnElement[Any]] = {
    "number": func.sum(func.coalesce(jobs.c.subjobs_alike, 1)).cast(BigInteger),
    # Few jobs start in the same second, so grouping by the start would give a row for each.
    "run_starts": func.aggregate_strings(runs.c.started_at.cast(Text), " "),
}
_JobRow = cast(Any, namedtuple("_JobRow", ["account", "subject", "user", *_SUMS, *_JOB_COLUMNS, *_DETAILS]))
"""A `number` of jobs that are alike but for their starts. The `run_` fields are None for queued ones."""
_request_of = attrgetter(*_REQUEST_COLUMNS.values())
_run_size_of = attrgetter(*("run_" + column for column in AMOUNT_COLUMNS.values()))


def recorded_needs(
    recorded: Mapping[str, object], others: str | None, queue: str | None, server: ServerSettings
) -> list[Need]:
    """What a queued job can take. `recorded` has the history's values of its resources, by PBS's names."""
    return queued_needs(_texts(recorded, others), queue or "", server)


def _texts(recorded: Mapping[str, object], others: str | None) -> dict[str, str]:
    texts: dict[str, str] = json.loads(others) if others else {}
    return texts | {name: str(value) for name, value in recorded.items() if value is not None}


def commitments(
    connection: Connection, cluster: str, now: int, keys: Collection[str] | None = None
) -> list[Commitment]:
    """One commitment for each job, array and reservation of these accounts, or of any, even unknown ones."""
    # The collector's holds and caps depend on this, so it must not need room for a temporary file.
    return list(_merge_neighbours(sorted(unmerged(connection, cluster, now, keys), key=_identity)))


def unmerged(
    connection: Connection, cluster: str, now: int, keys: Collection[str] | None
) -> Iterator[Commitment]:
    return _all(connection, cluster, now, keys, {}, itemised=True)


def merged(found: Iterable[Commitment]) -> Iterator[Commitment]:
    """Sum the commitments that agree in purse, subject, user and state."""
    return _merge_neighbours(DiskSort(found, _identity))


def _merge_neighbours(ordered: Iterable[Commitment]) -> Iterator[Commitment]:
    for _, alike in groupby(ordered, _identity):
        group = list(alike)
        yield group[0] if len(group) == 1 else _summed(group)


def _identity(one: Commitment) -> Key:
    return one.account, one.unit, one.subject, one.user or "", one.state


def _summed(group: list[Commitment]) -> Commitment:
    amounts = [one.amount for one in group if one.amount is not None]
    return group[0]._replace(
        number=sum(one.number for one in group),
        amount=sum(amounts) if len(amounts) == len(group) else None,
        starts=tuple(start for one in group for start in one.starts),
    )


def committed(
    connection: Connection,
    cluster: str,
    now: int,
    keys: Collection[str] | None = None,
    below: Mapping[str, Collection[str]] | None = None,
) -> list[Commitment]:
    """Like `commitments`, but quicker: similar jobs are summed, and have no subject or user.

    `below` gives, for some of `keys`, the descendants whose jobs are to count as that account's own.
    """
    return list(_all(connection, cluster, now, keys, below or {}, itemised=False))


def of_jobs(
    connection: Connection, cluster: str, now: int, subjects: Collection[str] | None
) -> list[Commitment]:
    """The commitments of these jobs and arrays, or of all."""
    prices, field = price_list(connection, cluster), clusters.settings(connection, cluster).account_field
    every, single, subjobs = _jobs_by_subject(field, bool(prices.more_resources))
    if subjects is None:
        rows = list(every.rows(connection, cluster, None))
    else:
        arrays = [subject for subject in subjects if "[]" in subject]
        rows = [*single.rows(connection, cluster, subjects), *subjobs.rows(connection, cluster, arrays)]
    return list(_jobs(map(_JobRow._make, rows), prices, now))


def not_of_jobs(connection: Connection, cluster: str, keys: Collection[str] | None) -> list[Commitment]:
    """The commitments of reservations, and of the requests that the gate has accepted."""
    settings, prices = clusters.settings(connection, cluster), price_list(connection, cluster)
    return [*_reservations(connection, settings, prices, keys), *_requests(connection, cluster, keys)]


def _all(
    connection: Connection,
    cluster: str,
    now: int,
    keys: Collection[str] | None,
    below: Mapping[str, Collection[str]],
    itemised: bool,
) -> Iterator[Commitment]:
    settings = clusters.settings(connection, cluster)
    prices = price_list(connection, cluster)
    field, detailed = settings.account_field, bool(prices.more_resources)
    parts = [_unfinished_jobs(field, itemised, detailed, by_account=True).rows(connection, cluster, keys)]
    for key, others in below.items():
        lumped = _unfinished_jobs(field, itemised, detailed, by_account=False)
        parts.append(lumped.rows(connection, cluster, others, ancestor=key))
    yield from _jobs(map(_JobRow._make, chain(*parts)), prices, now)
    yield from not_of_jobs(connection, cluster, None if keys is None else set(keys).union(*below.values()))


def _requests(connection: Connection, cluster: str, keys: Collection[str] | None) -> Iterator[Commitment]:
    for key, unit, subject, user, amount, kind, text in _REQUESTS.rows(connection, cluster, keys):
        starts = read_starts(text or "")
        if kind in (tally.RESERVE, tally.EXTEND) and len(starts) < 2:
            # The amount of a reservation from a job grows once the job has moved into it.
            starts = [(starts[0][0] if starts else ANY_TIME, amount)]
        yield Commitment(
            account=key,
            unit=unit,
            subject=subject or "",
            user=user,
            state=REQUESTED,
            amount=amount,
            starts=tuple(starts),
        )


@cache
def _unfinished_jobs(account_field: str, itemised: bool, detailed: bool, by_account: bool) -> PreparedQuery:
    query = _unfinished(account_field, itemised, detailed, by_account)
    query = query.execution_options(yield_per=1000) if itemised else query
    return PreparedQuery(query, jobs.c.cluster, func.lower(jobs.c[account_field]))


@cache
def _jobs_by_subject(account_field: str, detailed: bool) -> tuple[PreparedQuery, ...]:
    """Queries for all jobs, for single ones by their ids, and for subjobs by their arrays' ids."""
    query = _unfinished(account_field, itemised=True, detailed=detailed, by_account=True)
    return (
        PreparedQuery(query, jobs.c.cluster, jobs.c.id),
        PreparedQuery(query.where(jobs.c.array_id.is_(None)), jobs.c.cluster, jobs.c.id),
        PreparedQuery(query.where(jobs.c.array_id.is_not(None)), jobs.c.cluster, jobs.c.array_id),
    )


def _unfinished(account_field: str, itemised: bool, detailed: bool, by_account: bool) -> Select[Any]:
    key = func.lower(jobs.c[account_field])
    grouped = _JOB_COLUMNS | ({"account": key} if by_account else {}) | (_DETAILS if detailed else {})
    if itemised:
        grouped |= {"subject": func.coalesce(jobs.c.array_id, jobs.c.id), "user": jobs.c.user}
    columns = grouped | _SUMS
    columns.setdefault("account", bindparam("ancestor", type_=Text))
    open_run = and_(
        # Put so, it spares SQLite a search for the runs of each queued job.
        runs.c.job_id == case((_STATE != _QUEUED, jobs.c.id)),
        runs.c.cluster == jobs.c.cluster,
        runs.c.job_ctime == jobs.c.ctime,
        runs.c.ended_at.is_(None),
    )
    not_admitted = exists().where(
        _STATE == _QUEUED,
        gate_holds.c.cluster == jobs.c.cluster,
        gate_holds.c.job_id == func.coalesce(jobs.c.array_id, jobs.c.id),
        gate_holds.c.job_ctime == jobs.c.ctime,
        ~gate_holds.c.counted,
    )
    return (
        select(*(columns.get(name, null()).label(name) for name in _JobRow._fields))
        .select_from(jobs.outerjoin(runs, open_run))
        .where(jobs.c.ended_at.is_(None), jobs.c.is_like_array.is_(None), jobs.c.reservation_id.is_(None))
        .where(or_(jobs.c.subjobs.is_(None), jobs.c.subjobs_alike.is_not(None)))
        .where(key.is_not(None), ~not_admitted)
        .group_by(*grouped.values(), runs.c.started_at.is_(None))
    )


@lru_cache(maxsize=4096)
def _cached_needs(
    queue: str | None, others: str | None, server: ServerSettings, **request: object
) -> list[Need]:
    """Sizing queued jobs is most of a statement's time, and many jobs ask for the same."""
    return recorded_needs(request, others, queue, server)


def _jobs(rows: Iterable[Any], prices: PriceList, now: int) -> Iterator[Commitment]:
    @cache
    def queued_price(
        queue: str | None, values: tuple[object, ...], others: str | None
    ) -> tuple[str, int | None]:
        request = dict(zip(_REQUEST_COLUMNS, values, strict=True))
        choices = _cached_needs(queue, others, prices.server, **request)
        costs = prices.costs(bounded(choices), now)
        unit, price = (costs[0].unit, costs[0].amount) if costs else (prices.at(now).main_unit, 0)
        return unit, price if price or request["walltime"] is not None else None

    @cache
    def running_price(
        policy: Policy,
        queue: str | None,
        seconds: int | None,
        amounts: tuple[int | None, ...],
        later_sizes: str | None,
        values: tuple[object, ...],
        others: str | None,
        exec_vnode: str | None,
    ) -> tuple[str, int | None]:
        """A run is charged when it ends, so until then it commits the price of its whole walltime."""
        size = {name: value or 0 for name, value in zip(AMOUNT_COLUMNS, amounts, strict=True)}
        need = Need(
            queue=queue or "",
            amounts=size,
            walltime_seconds=seconds,
            resources=_texts(dict(zip(_REQUEST_COLUMNS, values, strict=True)), others),
            exec_vnode=exec_vnode or "",
        )
        cost = policy.costs([need], prices.server)[0]
        return cost.unit, seconds and cost.of(usage_at_limit(size, later_sizes, seconds), seconds)

    for row in rows:
        if row.run_starts is None:
            unit, price = queued_price(row.queue, _request_of(row), row.other_resources)
            yield _commitment(row, unit, price, row.number)
            continue
        for policy, under_it in groupby(sorted(map(int, row.run_starts.split())), prices.at):
            unit, price = running_price(
                policy,
                row.run_queue,
                row.run_walltime_seconds or row.max_walltime_seconds or row.walltime_seconds,
                _run_size_of(row),
                row.run_later_sizes,
                _request_of(row),
                row.other_resources,
                row.exec_vnode,
            )
            starts = list(under_it)
            yield _commitment(row, unit, price, len(starts), starts)


def _commitment(
    row: Any, unit: str, price: int | None, number: int, starts: Iterable[int] = ()
) -> Commitment:
    return Commitment(
        account=row.account,
        unit=unit,
        subject=row.subject or "",
        user=row.user,
        state=row.state,
        number=number,
        amount=price and price * number,
        starts=tuple((start, price) for start in starts) if price else (),
    )


def _reservations(
    connection: Connection, settings: Settings, prices: PriceList, keys: Collection[str] | None
) -> Iterator[Commitment]:
    unended = reserved.live_reservations(connection, settings.name)
    ours = [one for one in unended if keys is None or not one.account or account_key(one.account) in keys]
    read_until = cluster_status(connection, settings.name).caught_up_at or 0
    booked = reserved.booked_occurrences(connection, settings, ours)
    booked = [one for one in booked if not one.is_over and not one.was_missed(read_until)]
    running = {one.usage.subject for one in booked if one.state == model.RUNNING}
    histories = charge_histories(ledger.entries_about(connection, settings.name, running))
    charged = {key for key, posted in histories.items() if posted.stands}
    usages = with_requests(connection, settings.name, [one.usage for one in booked], prices)
    for usage, one in zip(usages, booked, strict=True):
        key = usage.account_in(settings.account_field)
        if key and (keys is None or key in keys) and usage.key not in charged:
            terms = current_terms(usage, settings.account_field, prices)
            price = terms.price(usage)
            yield Commitment(
                account=key,
                unit=terms.unit,
                subject=usage.subject,
                user=usage.user,
                state=one.state,
                amount=price,
                starts=((usage.start, price),),
            )
