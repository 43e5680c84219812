"""The desk for a login node, which sends each query and order to `pbslife serve`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from pbslife.api.client import Client
    from pbslife.bank import desk
    from pbslife.bank.queries import AccountQuery


class RemoteDesk:
    """A `Desk` that the server answers."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def projects(self, query: AccountQuery) -> list[desk.ProjectRow]:
        return list(self._client.rows("/v1/projects", query))

    def changes(self, query: desk.ChangeQuery) -> Iterator[desk.ChangeRow]:
        return self._client.rows("/v1/changes", query)

    def carry_out(self, order: desk.Order, key: str | None = None) -> desk.Outcome:
        return cast("desk.Outcome", self._client.post(order.path, vars(order), key))
