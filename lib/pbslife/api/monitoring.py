"""Prometheus metrics and the health check. Both are read from the store, so they cover all its clusters."""

import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from fastapi import APIRouter, Depends, Response
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from pydantic import BaseModel
from sqlalchemy import Connection

from pbslife.api.callers import require_operator
from pbslife.api.machine_metrics import machine_metrics
from pbslife.api.parameters import TheStore
from pbslife.bank.accounts import accounts
from pbslife.bank.balances import balances
from pbslife.bank.clusters import all_settings
from pbslife.operations import service
from pbslife.rules.pricing import CPU_HOURS, UNITS_PER_HOUR
from pbslife.store.clusters import all_clusters
from pbslife.store.restores import count_events
from pbslife.store.site_hooks import stored_activity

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
    with store.read() as connection:
        verdict = service.verdict(connection, None, int(time.time()))
    if verdict["status"] == "failing":
        response.status_code = 503
    findings = [f"{one['text']}. {one['next_step']}" for one in verdict["findings"]]
    return Health(status=verdict["status"], findings=findings)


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
    losses = service.loss_totals(connection, None)
    for collector in service.collector_rows(connection, None, now):
        name = collector["cluster"]
        lag.add_metric([name], collector["lag_seconds"])
        lost.add_metric([name], sum(count for cluster, _, count in losses if cluster == name))
    yield from (lag, lost)


def _subscribers(connection: Connection, now: int) -> Iterator[Metric]:
    rows = service.subscriber_rows(connection, None, now)
    for name, meaning, values in (
        ("lag_events", "Events that wait to be sent.", [one["lag_events"] for one in rows]),
        ("lag_seconds", "The age of the oldest of them.", [one["lag_seconds"] for one in rows]),
        ("set_aside_events", "Events that the receiver refused.", [one["set_aside"] for one in rows]),
        ("failures", "Failed attempts in a row.", [one["failures"] for one in rows]),
    ):
        family = GaugeMetricFamily(f"pbslife_subscriber_{name}", meaning, labels=["subscriber"])
        for row, value in zip(rows, values, strict=True):
            family.add_metric([row["name"]], value)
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
