"""Opens the operations for the commands that tell admins of the present."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pbslife.api.remote import RemoteHistory
from pbslife.api.remote_operations import RemoteOperations
from pbslife.cli.backend import open_backend
from pbslife.cli.common import remark
from pbslife.cli.filters import Texts, chosen_columns
from pbslife.cli.reading import HistoryReader, sql_history
from pbslife.config import load_config
from pbslife.errors import PbslifeError
from pbslife.history.queries.model import Query
from pbslife.operations.model import Operations
from pbslife.outputs.listing import Format, Row
from pbslife.outputs.words import span

if TYPE_CHECKING:
    from pbslife.store.database import Store


@dataclass
class OperationsReader(HistoryReader):
    operations: Operations

    @property
    def query(self) -> Query:
        return Query(cluster=self.config.cluster)

    def collected(self, what: str) -> list[str]:
        """The clusters that have a collector. It warns of each whose figures cannot pass for the present."""
        collectors = self.operations.collectors(self.query)
        if not collectors:
            raise PbslifeError(f"no collector has stored {what} here. Start `pbslife collect`.")
        for one in collectors:
            if one["state"] == "behind":
                age = span(one["lag_seconds"])
                remark(
                    "pbslife",
                    f"the figures of {one['cluster']} are {age} old: its collector has stopped, or is behind",
                )
        return [one["cluster"] for one in collectors]

    def show_chosen(
        self, rows: Sequence[Row], kind: type, form: Format, typed: Texts, table: str = ""
    ) -> None:
        """Show the columns that were typed, or else those in `table` or all that this kind of row has."""
        keys = list(kind.__annotations__)
        usual = keys
        if table and form is Format.TABLE:
            usual = ["cluster"] * (len({row["cluster"] for row in rows}) > 1) + table.split()
        self.show(rows, form, chosen_columns(typed, usual, keys))


@contextmanager
def open_operations(
    store: str | None, cluster: str | None, timezone: str | None
) -> Iterator[OperationsReader]:
    config = load_config(store=store, cluster=cluster, timezone=timezone)
    with open_backend(
        config,
        "pbslife",
        on_store=lambda opened: (sql_history(config)(opened), sql_operations(opened)),
        on_server=lambda client: (RemoteHistory(client), RemoteOperations(client)),
    ) as (history, operations):
        narrowed = replace(config, cluster=cluster, timezone=config.timezone or history.timezone(cluster))
        yield OperationsReader(config=narrowed, history=history, operations=operations)


def sql_operations(store: "Store") -> Operations:
    from pbslife.operations.sql_operations import SqlOperations

    return SqlOperations(store)
