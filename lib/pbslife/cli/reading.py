"""Opens the history for the commands that read it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from typing import TYPE_CHECKING

from pbslife.api.remote import RemoteHistory
from pbslife.cli.backend import Reader, open_backend
from pbslife.cli.common import remark
from pbslife.cli.filters import Texts, names
from pbslife.config import Config, load_config
from pbslife.history.queries.model import History, Selection
from pbslife.history.queries.periods import local_zone_name, zone_or_local
from pbslife.outputs.columns import history_columns
from pbslife.outputs.listing import Format, Row, write_listing

if TYPE_CHECKING:
    from pbslife.store.database import Store


@dataclass
class HistoryReader(Reader):
    history: History

    @property
    def zone(self) -> tzinfo | None:
        return zone_or_local(self.config.timezone or local_zone_name())

    def selection(
        self, since: str | None, until: str | None, user: Texts, account: Texts, queue: Texts
    ) -> Selection:
        return Selection(
            cluster=self.config.cluster,
            timezone=self.config.timezone,
            since=self.time(since),
            until=self.time(until),
            users=names(user),
            accounts=names(account),
            queues=names(queue),
        )

    def show(self, rows: Iterable[Row], form: Format, columns: Sequence[str]) -> None:
        write_listing(rows, history_columns(columns, self.zone), form)


@contextmanager
def open_history(store: str | None, cluster: str | None, timezone: str | None) -> Iterator[HistoryReader]:
    config = load_config(store=store, cluster=cluster, timezone=timezone)
    with open_backend(config, "pbslife", on_store=sql_history(config), on_server=RemoteHistory) as history:
        yield _reader(history, config, cluster)


@contextmanager
def open_whole_store(
    store: str | None, cluster: str | None, timezone: str | None
) -> Iterator[tuple[HistoryReader, "Store"]]:
    """For the commands that need the store itself, because `pbslife serve` has no route for them."""
    from pbslife.upkeep.upgrade import open_store

    config = load_config(store=store, cluster=cluster, timezone=timezone)
    with open_store(config.store_location) as opened:
        yield _reader(sql_history(config)(opened), config, cluster), opened


def sql_history(config: Config) -> Callable[["Store"], History]:
    def on_store(store: "Store") -> History:
        from pbslife.history.queries.sql_history import SqlHistory

        return SqlHistory(store, reported=config.efficiency, on_note=partial(remark, "pbslife"))

    return on_store


def _reader(history: History, config: Config, cluster: str | None) -> HistoryReader:
    """Only `--cluster` narrows a query. The configuration's `cluster` just says which one is local."""
    timezone = config.timezone or history.timezone(cluster)
    return HistoryReader(config=replace(config, cluster=cluster, timezone=timezone), history=history)
