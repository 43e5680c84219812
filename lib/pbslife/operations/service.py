"""How the collectors and the subscribers are doing. A `cluster` of None is all of them."""

from collections.abc import Iterator
from typing import cast

from sqlalchemy import Connection, case, func, select

from pbslife.delivery.webhooks.subscriptions import MAX_LAG_SECONDS, all_subscriptions, lag_of
from pbslife.history.queries.conditions import known_until, visible
from pbslife.operations import model
from pbslife.operations.model import CollectorLagRow, Finding, LossRow, SubscriberRow, Verdict
from pbslife.outputs.words import counted, span
from pbslife.store.clusters import ClusterStatus, all_clusters
from pbslife.store.tables.events import problems
from pbslife.upkeep.retirement import MAX_COLLECTOR_LAG_SECONDS

_LOST = case((problems.c.lost_events > 0, problems.c.lost_events), else_=1)


def collected(connection: Connection, cluster: str | None) -> dict[str, ClusterStatus]:
    """An imported or retired cluster has no collector."""
    found = (one for one in all_clusters(connection) if one.seen_at is not None)
    return {one.name: one for one in found if cluster in (None, one.name)}


def collector_rows(connection: Connection, cluster: str | None, now: int) -> list[CollectorLagRow]:
    """Before a collector has caught up, its last event sets the lag."""
    rows = []
    for one in collected(connection, cluster).values():
        # After the clock was set back, a dead collector's last heartbeat lies in the future.
        lag = abs(now - (one.caught_up_at or known_until(connection, one.name)))
        rows.append(
            CollectorLagRow(
                cluster=one.name,
                server=one.server,
                state="behind" if lag > MAX_COLLECTOR_LAG_SECONDS else "current",
                seen_at=one.seen_at or 0,
                caught_up_at=one.caught_up_at,
                lag_seconds=lag,
            )
        )
    return rows


def loss_rows(connection: Connection, cluster: str | None) -> list[LossRow]:
    about = problems.c["cluster", "found_at", "kind", "place"]
    query = select(*about, _LOST.label("lost_events"), problems.c.message)
    query = query.where(*visible(problems, cluster, None)).order_by(problems.c.found_at.desc(), *about)
    rows = connection.execute(query.limit(model.LATEST_LOSSES)).mappings()
    return [cast(LossRow, dict(row)) for row in rows]


def loss_totals(connection: Connection, cluster: str | None, since: int = 0) -> list[tuple[str, str, int]]:
    """The events lost, by cluster and kind."""
    keys = problems.c.cluster, problems.c.kind
    query = select(*keys, func.sum(_LOST)).group_by(*keys).order_by(*keys)
    rows = connection.execute(query.where(problems.c.found_at >= since, *visible(problems, cluster, None)))
    return [(name, kind, int(count)) for name, kind, count in rows]


def subscriber_rows(connection: Connection, cluster: str | None, now: int) -> list[SubscriberRow]:
    rows = []
    for one in all_subscriptions(connection):
        if cluster is None or one.cluster in (None, cluster):
            lag = lag_of(connection, one, now)
            rows.append(
                SubscriberRow(
                    name=one.name,
                    destination=one.destination,
                    state="failing" if one.failures else "behind" if lag.events else "current",
                    position=one.position,
                    lag_events=lag.events,
                    lag_seconds=lag.seconds,
                    set_aside=lag.set_aside,
                    failures=one.failures,
                    delivered_at=one.delivered_at,
                    retry_at=int(one.retry_at) or None,
                    error=one.error,
                )
            )
    return rows


def verdict(connection: Connection, cluster: str | None, now: int) -> Verdict:
    findings = list(_findings(connection, cluster, now))
    return Verdict(status=findings[0]["status"] if findings else "ok", findings=findings)


def _findings(connection: Connection, cluster: str | None, now: int) -> Iterator[Finding]:
    """The worst come first."""
    for collector in collector_rows(connection, cluster, now):
        if collector["state"] == "behind":
            name = collector["cluster"]
            yield Finding(
                status="failing",
                text=f"The collector of {name} is {span(collector['lag_seconds'])} behind",
                next_step="Run `pbslife doctor` on its server."
                f" If that cluster is gone for good, run `pbslife retire {name}`.",
            )
    for name, kind, count in loss_totals(connection, cluster, now - model.RECENT_LOSS_SECONDS):
        yield Finding(
            status="warning",
            text=f"The cluster {name} lost {counted(count, 'event')} in the last day ({kind})",
            next_step="`pbslife health --losses` says where. Run `pbslife doctor` on its server.",
        )
    for subscriber in subscriber_rows(connection, cluster, now):
        name = subscriber["name"]
        if subscriber["lag_seconds"] > MAX_LAG_SECONDS:
            yield Finding(
                status="warning",
                text=f"The subscriber {name} is {span(subscriber['lag_seconds'])} behind",
                next_step=f"Try its receiver with `pbslife webhooks test {name}`."
                f" Once that works, `pbslife webhooks retry {name}` ends the wait.",
            )
        if subscriber["set_aside"]:
            yield Finding(
                status="warning",
                text=f"The subscriber {name} has {counted(subscriber['set_aside'], 'event')} set aside",
                next_step=f"See why with `pbslife webhooks refused {name}`."
                f" Then run `pbslife webhooks resend {name}`, or `pbslife webhooks discard {name}`.",
            )
