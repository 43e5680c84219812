"""The most that live jobs and confirmed reservations can still cost. It is derived, never stored."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, exists, func, literal_column, select

from pbslife.bank import clusters, ledger, reserved
from pbslife.bank.accounts import Lookup, account_key
from pbslife.bank.charge_entries import items_of
from pbslife.bank.charges import current_terms
from pbslife.bank.model import Commitment, Settings
from pbslife.events.placement import Size
from pbslife.history import model
from pbslife.history.runs import usage_at_limit
from pbslife.hook.gate import tally
from pbslife.rules import pricing
from pbslife.rules.forecast import ANY_TIME, read_starts
from pbslife.rules.sizing import Site
from pbslife.store.clusters import cluster_status
from pbslife.store.tables.enforcement import gate_holds, gate_requests
from pbslife.store.tables.history import jobs, runs

REQUESTED = "requested"
"""The state of what the gate has let in, and PBS has not yet answered."""

_REQUESTS = Lookup(
    select(*gate_requests.c["account", "subject", "user", "amount", "kind", "starts"]).where(
        gate_requests.c.amount > 0
    ),
    gate_requests.c.cluster,
    gate_requests.c.account,
)
_ASKED = (
    "queue",
    "select",
    "place",
    "cpus",
    "gpus",
    "memory_bytes",
    "walltime_seconds",
    "max_walltime_seconds",
)


class _OpenRun(NamedTuple):
    """Columns of a job's run. All are None if it waits."""

    started_at: int | None
    queue: str | None
    cpus: int
    gpus: int
    memory_bytes: int
    later_sizes: str | None
    walltime_seconds: int | None

    def price(self, walltime_seconds: int, table: clusters.RateTable) -> int:
        """It is charged whole when it ends, so it commits what it has used as well as what it still may."""
        size = Size(cpus=self.cpus, gpus=self.gpus, memory_bytes=self.memory_bytes)
        cpu, gpu, _, memory = usage_at_limit(size, self.later_sizes, walltime_seconds)
        return pricing.price(cpu, gpu, memory, pricing.queue_rates(table, self.queue))


def commitments(
    connection: Connection, cluster: str, keys: Collection[str] | None = None
) -> list[Commitment]:
    """One for each job, array and reservation that names one of `keys`, or any account, known or not."""
    return merged(_all(connection, cluster, keys, {}, itemised=True))


def merged(found: Iterable[Commitment]) -> list[Commitment]:
    """Sum those that agree in account, subject, user and state."""
    alike: dict[tuple[str, str, str | None, str], list[Commitment]] = {}
    for one in found:
        alike.setdefault((one.account, one.subject, one.user, one.state), []).append(one)
    return [group[0] if len(group) == 1 else _summed(group) for group in alike.values()]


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
    keys: Collection[str] | None = None,
    below: Mapping[str, Collection[str]] | None = None,
) -> list[Commitment]:
    """The same amounts, but quicker: like jobs are lumped together, with no subject or user.

    `below` gives, for some of `keys`, descendants whose jobs are to count as its own.
    """
    return _all(connection, cluster, keys, below or {}, itemised=False)


def _all(
    connection: Connection,
    cluster: str,
    keys: Collection[str] | None,
    below: Mapping[str, Collection[str]],
    itemised: bool,
) -> list[Commitment]:
    settings = clusters.settings(connection, cluster)
    table = clusters.rates(connection, cluster)
    field = settings.account_field
    rows = list(_live_jobs(field, itemised, by_account=True).rows(connection, cluster, keys))
    for key, others in below.items():
        rows += (
            (key, *row)
            for row in _live_jobs(field, itemised, by_account=False).rows(connection, cluster, others)
        )
    if keys is not None:
        keys = set(keys).union(*below.values())
    return [
        *_jobs(rows, clusters.site(connection, cluster), table),
        *_reservations(connection, settings, table, keys),
        *_requests(connection, cluster, keys),
    ]


def _requests(connection: Connection, cluster: str, keys: Collection[str] | None) -> Iterator[Commitment]:
    for key, subject, user, amount, kind, text in _REQUESTS.rows(connection, cluster, keys):
        starts = read_starts(text or "")
        if kind in (tally.RESERVE, tally.EXTEND) and len(starts) < 2:
            # The amount of a reservation from a job grows once the job has moved into it.
            starts = [(starts[0][0] if starts else ANY_TIME, amount)]
        yield Commitment(key, subject or "", user, REQUESTED, 1, amount, tuple(starts))


@cache
def _live_jobs(account_field: str, itemised: bool, by_account: bool) -> Lookup:
    key = func.lower(jobs.c[account_field])
    columns: list[ColumnElement[Any]] = [jobs.c.state]
    columns += [*(jobs.c[name] for name in _ASKED), *(runs.c[name] for name in _OpenRun._fields)]
    if itemised:
        columns += [func.coalesce(jobs.c.array_id, jobs.c.id), jobs.c.user]
    open_run = and_(
        jobs.c.state != literal_column(f"'{model.QUEUED}'"),
        runs.c.job_id == jobs.c.id,
        runs.c.cluster == jobs.c.cluster,
        runs.c.job_ctime == jobs.c.ctime,
        runs.c.ended_at.is_(None),
    )
    not_admitted = exists().where(
        jobs.c.state == literal_column(f"'{model.QUEUED}'"),
        gate_holds.c.cluster == jobs.c.cluster,
        gate_holds.c.job_id == func.coalesce(jobs.c.array_id, jobs.c.id),
        gate_holds.c.job_ctime == jobs.c.ctime,
        ~gate_holds.c.counted,
    )
    account = [key] if by_account else []
    query = (
        select(*account, func.count(), *columns)
        .select_from(jobs.outerjoin(runs, open_run))
        .where(jobs.c.ended_at.is_(None), jobs.c.subjobs.is_(None), jobs.c.reservation_id.is_(None))
        .where(key.is_not(None), ~not_admitted)
        .group_by(*account, *columns)
    )
    return Lookup(query, jobs.c.cluster, key)


def _jobs(rows: Iterable[Sequence[Any]], site: Site, table: clusters.RateTable) -> Iterator[Commitment]:
    @cache
    def queued(*request: Any) -> int | None:
        given = dict(zip(_ASKED, request, strict=True))
        price = pricing.queued_price(site, table, **given)
        return price if price or given["walltime_seconds"] is not None else None

    run_at, subject_at = len(_ASKED), len(_ASKED) + len(_OpenRun._fields)
    for key, number, state, *rest in rows:
        request, run = rest[:run_at], _OpenRun._make(rest[run_at:subject_at])
        subject, user = rest[subject_at:] or ("", None)
        if run.started_at is None:
            price = queued(*request)
        elif (seconds := run.walltime_seconds or request[-1] or request[-2]) is None:
            price = None
        else:
            price = run.price(seconds, table)
        amount = price and price * number
        starts = ((run.started_at, amount),) if run.started_at is not None and amount else ()
        yield Commitment(key, subject, user, state, number, amount, starts)


def _reservations(
    connection: Connection, settings: Settings, table: clusters.RateTable, keys: Collection[str] | None
) -> Iterator[Commitment]:
    live = [
        one
        for one in reserved.live_reservations(connection, settings.name)
        if keys is None or not one.account or account_key(one.account) in keys
    ]
    read_until = cluster_status(connection, settings.name).caught_up_at or 0
    windows = [
        window
        for window in reserved.windows(connection, settings, live)
        if not window.is_over and not window.was_missed(read_until)
    ]
    running = {window.usage.subject for window in windows if window.state == model.RUNNING}
    items = items_of(ledger.entries_about(connection, settings.name, running))
    for usage, state, _ in windows:
        key = usage.account_in(settings.account_field)
        item = items.get((usage.subject, usage.item))
        if key and (keys is None or key in keys) and not (item and item.stands):
            price = current_terms(usage, settings.account_field, table).price(usage)
            yield Commitment(key, usage.subject, usage.user, state, 1, price, ((usage.start, price),))
