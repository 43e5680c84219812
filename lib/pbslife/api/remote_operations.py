"""The operations for a login node, which sends each query to `pbslife serve`."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from pbslife.history.queries.model import Query
from pbslife.operations import model

if TYPE_CHECKING:
    from pbslife.api.client import Client


class RemoteOperations:
    """An `Operations` that the server answers."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def machine(self, query: Query) -> list[model.MachineRow]:
        return list(self._client.rows("/v1/operations/machine", query))

    def busy_hosts(self, query: Query) -> list[model.BusyHostRow]:
        return list(self._client.rows("/v1/operations/busy-hosts", query))

    def queues(self, query: Query) -> list[model.QueueRow]:
        return list(self._client.rows("/v1/operations/queues", query))

    def reasons(self, query: Query) -> list[model.ReasonRow]:
        return list(self._client.rows("/v1/operations/reasons", query))

    def hooks(self, query: Query) -> list[model.HookRow]:
        return list(self._client.rows("/v1/operations/hooks", query))

    def collectors(self, query: Query) -> list[model.CollectorLagRow]:
        return list(self._client.rows("/v1/operations/collectors", query))

    def losses(self, query: Query) -> list[model.LossRow]:
        return list(self._client.rows("/v1/operations/losses", query))

    def subscribers(self, query: Query) -> list[model.SubscriberRow]:
        return list(self._client.rows("/v1/operations/subscribers", query))

    def health(self, query: Query) -> model.Verdict:
        return cast(model.Verdict, self._client.whole("/v1/operations/health", query))

    def latest(self, query: model.LatestQuery) -> model.Latest:
        return cast(model.Latest, self._client.whole("/v1/operations/latest", query))
