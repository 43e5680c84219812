"""The history and the bank for a login node, which sends each query to `pbslife serve`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, cast

from pbslife.events.model import Json
from pbslife.history.queries import model

if TYPE_CHECKING:
    from pbslife.api.client import Client
    from pbslife.bank import queries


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

    def nodes(self, query: model.NodeQuery) -> list[model.NodeRow]:
        return list(self._client.rows("/v1/nodes", query))

    def outages(self, query: model.NodeQuery) -> list[model.OutageRow]:
        return list(self._client.rows("/v1/outages", query))

    def capacity(self, query: model.CapacityQuery) -> list[model.CapacityRow]:
        return list(self._client.rows("/v1/capacity", query))

    def reservations(self, query: model.ReservationQuery) -> list[model.ReservationRow]:
        return list(self._client.rows("/v1/reservations", query))

    def occurrences(self, query: model.ReservationQuery) -> list[model.OccurrenceRow]:
        return list(self._client.rows("/v1/occurrences", query))

    def usage(self, query: model.UsageQuery) -> list[model.UsageRow]:
        return list(self._client.rows("/v1/usage", query))

    def trace(self, query: model.TraceQuery) -> model.Trace:
        return cast(model.Trace, self._client.whole("/v1/trace", query))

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


class RemoteBank:
    """A `Bank` that the server answers."""

    def __init__(self, client: Client) -> None:
        self._client = client

    @cached_property
    def _overview(self) -> Json:
        return self._client.whole("/v1/clusters", model.Query())

    def caller(self) -> str | None:
        return cast(str | None, self._overview["member"])

    def clusters(self) -> list[queries.ClusterRow]:
        return list(self._overview["items"])

    def accounts(self, query: queries.MemberQuery) -> list[queries.AccountRow]:
        return list(self._client.rows("/v1/accounts", query))

    def users(self, query: queries.MemberQuery) -> list[queries.UserRow]:
        return list(self._client.rows("/v1/users", query))

    def statement(self, query: queries.StatementQuery) -> list[queries.BalanceRow]:
        return list(self._client.rows("/v1/balances", query))

    def period_statements(self, query: queries.PeriodQuery) -> list[queries.PeriodRow]:
        return list(self._client.rows("/v1/statements", query))

    def deposits(self, query: queries.MemberQuery) -> list[queries.DepositRow]:
        return list(self._client.rows("/v1/deposits", query))

    def transactions(self, query: queries.LedgerQuery) -> Iterator[queries.TransactionRow]:
        return self._client.rows("/v1/transactions", query)

    def commitments(self, query: queries.CommitmentQuery) -> list[queries.CommitmentRow]:
        return list(self._client.rows("/v1/commitments", query))

    def tariff(self, query: queries.AccountQuery) -> queries.Tariff:
        return cast("queries.Tariff", self._client.whole("/v1/tariff", query))
