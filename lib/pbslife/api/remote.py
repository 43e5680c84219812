"""The history for a login node, which sends each query to `pbslife serve`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from pbslife.history.queries import model

if TYPE_CHECKING:
    from pbslife.api.client import Client


class RemoteHistory:
    """A `History` that the server answers."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def timezone(self, cluster: str | None) -> str | None:
        return cast(str | None, self._client.whole("/v1/timezone", model.Query(cluster=cluster))["timezone"])

    def jobs(self, query: model.JobQuery) -> Iterator[model.JobRow]:
        return self._client.rows("/v1/jobs", query)

    def runs(self, query: model.RunQuery) -> Iterator[model.ListedRun]:
        return self._client.rows("/v1/runs", query)

    def nodes(self, query: model.NodeQuery) -> Iterator[model.NodeRow]:
        return self._client.rows("/v1/nodes", query)

    def outages(self, query: model.NodeQuery) -> Iterator[model.OutageRow]:
        return self._client.rows("/v1/outages", query)

    def capacity(self, query: model.CapacityQuery) -> Iterator[model.CapacityRow]:
        return self._client.rows("/v1/capacity", query)

    def reservations(self, query: model.ReservationQuery) -> Iterator[model.ReservationRow]:
        return self._client.rows("/v1/reservations", query)

    def occurrences(self, query: model.ReservationQuery) -> Iterator[model.OccurrenceRow]:
        return self._client.rows("/v1/occurrences", query)

    def usage(self, query: model.UsageQuery) -> Iterator[model.UsageRow]:
        return self._client.rows("/v1/usage", query)

    def trace(self, query: model.LifeQuery) -> model.Trace:
        return cast(model.Trace, self._client.whole("/v1/trace", query))

    def trace_events(self, query: model.TraceQuery) -> Iterator[model.EventRow]:
        return self._client.rows("/v1/trace-events", query)

    def why(self, query: model.TraceQuery) -> model.Why:
        return cast(model.Why, self._client.whole("/v1/why", query))

    def troubles(self, query: model.TroubleQuery) -> list[model.Answer]:
        return list(self._client.rows("/v1/troubles", query))

    def standings(self, query: model.StandingQuery) -> model.Standings:
        return cast(model.Standings, self._client.whole("/v1/standings", query))

    def timeline(self, query: model.TimelineQuery) -> Iterator[model.TimelineRow]:
        return self._client.rows("/v1/timeline", query)

    def news(self, query: model.NewsQuery) -> model.News:
        return cast(model.News, self._client.whole("/v1/news", query))
