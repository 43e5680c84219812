"""The options with which history commands choose their rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import TYPE_CHECKING, Annotated, TypedDict

import typer

from pbslife.cli.backend import open_history
from pbslife.config import Config, load_config
from pbslife.errors import PbslifeError
from pbslife.history.queries.model import History, check_choices
from pbslife.history.queries.periods import local_zone_name, zone_or_local
from pbslife.times import parse_time

if TYPE_CHECKING:
    from pbslife.store.database import Store

Texts = list[str] | None

UserOption = Annotated[Texts, typer.Option("--user", "-u", metavar="NAME", help="Only these users'.")]
AccountOption = Annotated[
    Texts, typer.Option("--account", "-A", metavar="NAME", help="Only these accounts'.")
]
ProjectOption = Annotated[
    Texts, typer.Option("--project", "-P", metavar="NAME", help="Only these projects'.")
]
QueueOption = Annotated[Texts, typer.Option("--queue", "-q", metavar="NAME", help="Only these queues'.")]
ColumnsOption = Annotated[
    Texts,
    typer.Option("--columns", metavar="A,B", help="The columns to show. An unknown one lists them all."),
]


class Scope(TypedDict):
    """The fields that every selection takes from a command's site and period."""

    cluster: str | None
    timezone: str | None
    since: int | None
    until: int | None


@dataclass(frozen=True)
class Site:
    """A history, and the settings with which to read it."""

    history: History
    config: Config

    @property
    def zone(self) -> tzinfo | None:
        return zone_or_local(self.config.timezone or local_zone_name())

    def time(self, typed: str | None) -> int | None:
        return None if typed is None else parse_time(typed, self.config.zone)

    def scope(self, since: str | None, until: str | None) -> Scope:
        config = self.config
        return Scope(
            cluster=config.cluster, timezone=config.timezone, since=self.time(since), until=self.time(until)
        )


def _site_of(history: History, config: Config, cluster: str | None) -> Site:
    """Only `--cluster` narrows a query: the file's `cluster` only says which one is local."""
    timezone = config.timezone or history.timezone(cluster)
    return Site(history, replace(config, cluster=cluster, timezone=timezone))


@contextmanager
def open_site(store: str | None, cluster: str | None, timezone: str | None) -> Iterator[Site]:
    config = load_config(store=store, cluster=cluster, timezone=timezone)
    with open_history(config) as history:
        yield _site_of(history, config, cluster)


@contextmanager
def open_stored_site(
    store: str | None, cluster: str | None, timezone: str | None
) -> Iterator[tuple[Site, "Store"]]:
    """For the commands that read the whole store, which no server answers for."""
    from pbslife.history.queries.sql_history import SqlHistory
    from pbslife.upkeep.upgrade import open_store

    config = load_config(store=store, cluster=cluster, timezone=timezone)
    with open_store(config.store_location) as opened:
        yield _site_of(SqlHistory(opened), config, cluster), opened


def words(typed: Texts) -> tuple[str, ...]:
    """The values of an option that may be repeated, or hold a list with commas."""
    for text in typed or ():
        if not text.replace(",", "").strip():
            raise PbslifeError(f"{text!r} holds no value; give one, or leave the option out")
    return tuple(word.strip() for text in typed or () for word in text.split(",") if word.strip())


def names(typed: Texts) -> tuple[str, ...]:
    """As `words`, for names that may themselves hold a comma."""
    return tuple(dict.fromkeys((*(typed or ()), *words(typed))))


def chosen_columns(typed: Texts, default: list[str], known: list[str]) -> list[str]:
    columns = list(dict.fromkeys(word.lower() for word in words(typed)))
    check_choices("column", columns, known)
    return columns or default
