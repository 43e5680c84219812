"""The bank for a login node, which sends each query to `pbslife serve`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, cast

from pbslife.events.model import Json
from pbslife.history.queries import model

if TYPE_CHECKING:
    from pbslife.api.client import Client
    from pbslife.bank import queries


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

    def summaries(self, query: queries.SummaryQuery) -> queries.Summaries:
        return cast("queries.Summaries", self._client.whole("/v1/summaries", query))

    def daily_balances(self, query: queries.DailyQuery) -> list[queries.DayRow]:
        return list(self._client.rows("/v1/daily-balances", query))

    def period_statements(self, query: queries.PeriodQuery) -> list[queries.PeriodRow]:
        return list(self._client.rows("/v1/statements", query))

    def deposits(self, query: queries.MemberQuery) -> list[queries.DepositRow]:
        return list(self._client.rows("/v1/deposits", query))

    def transactions(self, query: queries.LedgerQuery) -> Iterator[queries.TransactionRow]:
        return self._client.rows("/v1/transactions", query)

    def commitments(self, query: queries.CommitmentQuery) -> Iterator[queries.CommitmentRow]:
        return self._client.rows("/v1/commitments", query)

    def tariff(self, query: queries.AccountQuery) -> queries.Tariff:
        return cast("queries.Tariff", self._client.whole("/v1/tariff", query))
