"""Prometheus metrics and the health check. Both are read from the store, so they cover all its clusters."""

import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from fastapi import APIRouter, Depends, Response
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from pydantic import BaseModel
from sqlalchemy import Connection, case, func, select

from pbslife.api.callers import require_operator
from pbslife.api.machine_metrics import machine_metrics
from pbslife.api.parameters import TheStore
from pbslife.bank.accounts import accounts
from pbslife.bank.balances import balances
from pbslife.bank.clusters import all_settings
from pbslife.delivery.webhooks.subscriptions import MAX_LAG_SECONDS, all_subscriptions, lag_of
from pbslife.history.queries.conditions import known_until
from pbslife.rules.pricing import CPU_HOURS, UNITS_PER_HOUR
from pbslife.store.clusters import all_clusters
from pbslife.store.restores import count_events
from pbslife.store.site_hooks import stored_activity
from pbslife.store.tables.events import problems
from pbslife.upkeep.retirement import MAX_COLLECTOR_LAG_SECONDS

RECENT_LOSS_SECONDS = 86400
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BALANCE_FIGURES = {
    "limit": "What the account may spend.",
    "usage": "What it has been charged.",
    "committed": "The most that its live jobs and reservations can still cost.",
    "available": "What new jobs may cost.",
}

router = APIRouter(tags=["monitoring"], dependencies=[Depends(require_operator)])


class Health(BaseModel):
    status: Literal["ok", "warning", "failing"]
    findings: list[str]


class _Metrics(NamedTuple):
    """What prometheus_client calls a collector."""

    connection: Connection
    now: int

    def collect(self) -> Iterator[Metric]:
        for families in (_collection, machine_metrics, _subscribers, _site_hooks, _balances):
            yield from families(self.connection, self.now)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(store: TheStore) -> Response:
    """Collector lag, events lost, queues, nodes, subscribers, hooks and balances, for Prometheus."""
    with store.read() as connection:
        return Response(generate_latest(_Metrics(connection, int(time.time()))), media_type=_CONTENT_TYPE)


@router.get("/health")
def health(store: TheStore, response: Response) -> Health:
    """503 when a collector lags or the store is away. Losses and late subscribers are warnings, with 200."""
    now = int(time.time())
    with store.read() as connection:
        failures = [
            f"the collector of {name} is {lag} s behind; if that cluster is gone, `pbslife retire` it"
            for name, lag in _collector_lags(connection, now).items()
            if lag > MAX_COLLECTOR_LAG_SECONDS
        ]
        warnings = list(_warnings(connection, now))
    if failures:
        response.status_code = 503
    return Health(
        status="failing" if failures else "warning" if warnings else "ok", findings=failures + warnings
    )


def _warnings(connection: Connection, now: int) -> Iterator[str]:
    for cluster, kind, count in _losses(connection, now - RECENT_LOSS_SECONDS):
        yield f"{cluster} lost events in the last day: {kind} ({count})"
    for subscription in all_subscriptions(connection):
        lag = lag_of(connection, subscription, now)
        if lag.seconds > MAX_LAG_SECONDS:
            yield f"subscriber {subscription.name} is {lag.seconds} s behind"
        if lag.set_aside:
            yield f"subscriber {subscription.name} has events set aside ({lag.set_aside})"


def _collector_lags(connection: Connection, now: int) -> dict[str, int]:
    """An imported or retired cluster has no collector. Before one catches up, its last event sets the lag."""
    collected = (cluster for cluster in all_clusters(connection) if cluster.seen_at is not None)
    # After the clock was set back, a dead collector's last heartbeat lies in the future.
    return {one.name: abs(now - (one.caught_up_at or known_until(connection, one.name))) for one in collected}


def _losses(connection: Connection, since: int = 0) -> list[tuple[str, str, int]]:
    keys = (problems.c.cluster, problems.c.kind)
    # Nobody knows how many events a missing file or an unreadable line had, so each counts as one.
    lost = func.sum(case((problems.c.lost_events > 0, problems.c.lost_events), else_=1))
    query = select(*keys, lost).where(problems.c.found_at >= since).group_by(*keys).order_by(*keys)
    return [(cluster, kind, int(count)) for cluster, kind, count in connection.execute(query)]


def _collection(connection: Connection, now: int) -> Iterator[Metric]:
    yield CounterMetricFamily("pbslife_events", "Events stored.", count_events(connection))
    lag = GaugeMetricFamily(
        "pbslife_collector_lag_seconds",
        "Since the collector last had stored all there was.",
        labels=["cluster"],
    )
    lost = CounterMetricFamily(
        "pbslife_events_lost",
        "Events that a hook could not write, or the collector read.",
        labels=["cluster"],
    )
    losses = _losses(connection)
    for name, seconds in _collector_lags(connection, now).items():
        lag.add_metric([name], seconds)
        lost.add_metric([name], sum(count for cluster, _, count in losses if cluster == name))
    yield from (lag, lost)


def _subscribers(connection: Connection, now: int) -> Iterator[Metric]:
    lags = [(one, lag_of(connection, one, now)) for one in all_subscriptions(connection)]
    for name, meaning, values in (
        ("lag_events", "Events that wait to be sent.", [lag.events for _, lag in lags]),
        ("lag_seconds", "The age of the oldest of them.", [lag.seconds for _, lag in lags]),
        ("set_aside_events", "Events that the receiver refused.", [lag.set_aside for _, lag in lags]),
        ("failures", "Failed attempts in a row.", [one.failures for one, _ in lags]),
    ):
        family = GaugeMetricFamily(f"pbslife_subscriber_{name}", meaning, labels=["subscriber"])
        for (subscription, _), value in zip(lags, values, strict=True):
            family.add_metric([subscription.name], value)
        yield family


def _site_hooks(connection: Connection, now: int) -> Iterator[Metric]:
    hooks = [
        (cluster.name, figures)
        for cluster in all_clusters(connection)
        for figures in stored_activity(connection, cluster.name).hooks
    ]
    for name, meaning, field, divisor in (
        ("runs", "Runs of a watched hook.", "runs", 1),
        ("rejections", "Those in which it rejected.", "rejections", 1),
        ("faults", "Exceptions and alarms of a server hook, watched or not.", "faults", 1),
        ("seconds", "The time that a watched hook has taken.", "microseconds", 1e6),
    ):
        family = CounterMetricFamily(f"pbslife_hook_{name}", meaning, labels=["cluster", "hook"])
        for cluster, figures in hooks:
            if (value := getattr(figures, field)) is not None:
                family.add_metric([cluster, figures.hook], value / divisor)
        yield family


def _balances(connection: Connection, now: int) -> Iterator[Metric]:
    """A metric that is named for CPU hours has no other unit, so that its series can be summed."""
    found = []
    for bank in all_settings(connection):
        tree = accounts(connection, bank.name)
        each = balances(connection, bank.name, now).values()
        found += [([bank.name, tree[one.account].name], one) for one in each if one.account in tree]
    for figure, meaning in _BALANCE_FIGURES.items():
        name = f"pbslife_account_{figure}"
        in_any_unit = GaugeMetricFamily(name, meaning, labels=["cluster", "account", "unit"])
        in_cpu_hours = GaugeMetricFamily(f"{name}_cpu_hours", meaning, labels=["cluster", "account"])
        for labels, balance in found:
            value = getattr(balance, figure) / UNITS_PER_HOUR
            in_any_unit.add_metric([*labels, balance.unit], value)
            if balance.unit == CPU_HOURS:
                in_cpu_hours.add_metric(labels, value)
        yield from (in_any_unit, in_cpu_hours)
