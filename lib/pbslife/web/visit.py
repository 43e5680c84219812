"""What a page knows of the request that it answers."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import cached_property

from flask import abort, g, request

from pbslife.bank.desk import Desk
from pbslife.bank.model import BY_ACCOUNT
from pbslife.bank.queries import Bank, ClusterRow
from pbslife.errors import PbslifeError
from pbslife.history.queries.model import History, StandingQuery
from pbslife.operations.model import Operations
from pbslife.server.pbs_server import local_cluster
from pbslife.times import parse_time
from pbslife.web.backends import Backend, Opener

STALE_SECONDS = 120
_MAX_PAGE = 10_000


@dataclass
class Visit:
    """A page is about one cluster. Put `cluster` and `timezone` in each query that takes them."""

    backend: Backend
    now: int
    clusters: dict[str, ClusterRow]
    cluster: str | None
    """None if the store has no cluster yet."""
    caught_up_at: int | None

    @classmethod
    def through(cls, backend: Backend, asked: str | None = None) -> "Visit":
        standings = backend.history.standings(StandingQuery())
        collected = {one["cluster"]: one["caught_up_at"] for one in standings["collectors"]}
        # The bank does not list a cluster that it has deleted, but the history is still there.
        clusters = {
            name: ClusterRow(cluster=name, mode="off", account_from=BY_ACCOUNT, timezone=None)
            for name in standings["clusters"]
        } | {row["cluster"]: row for row in backend.bank.clusters()}
        choices = (asked, backend.config.cluster, local_cluster(), *collected, *sorted(clusters))
        cluster = next((name for name in choices if name in clusters), None)
        return cls(backend, int(time.time()), clusters, cluster, collected.get(cluster or ""))

    @property
    def history(self) -> History:
        return self.backend.history

    @property
    def bank(self) -> Bank:
        return self.backend.bank

    @property
    def desk(self) -> Desk:
        return self.backend.desk

    @property
    def operations(self) -> Operations:
        return self.backend.operations

    @property
    def user(self) -> str:
        return self.backend.user

    @property
    def is_admin(self) -> bool:
        return self.backend.is_admin

    @property
    def has_bank(self) -> bool:
        return self.cluster is not None and self.clusters[self.cluster]["mode"] != "off"

    @cached_property
    def timezone(self) -> str | None:
        return self.backend.config.timezone or self.history.timezone(self.cluster)

    @cached_property
    def zone(self) -> tzinfo:
        return replace(self.backend.config, timezone=self.timezone).zone

    @property
    def zone_name(self) -> str:
        return self.timezone or datetime.fromtimestamp(self.now, self.zone).strftime("%Z")

    @property
    def stale_since(self) -> int | None:
        """When the collector last caught up, if that was too long ago for a page to pass for the present."""
        moment = self.caught_up_at
        return moment if moment and self.now - moment > STALE_SECONDS else None

    def time(self, parameter: str, default: str | None = None) -> int | None:
        """A time in the address, written as the commands take it."""
        typed = text(parameter) or default
        return parse_time(typed, self.zone) if typed else None


def begin_visit(opener: Opener) -> None:
    g.resources = ExitStack()
    backend: Backend = g.resources.enter_context(opener())
    g.visit = Visit.through(backend, asked := text("cluster"))
    if asked and asked not in g.visit.clusters:
        abort(404, f"There is no cluster named {asked}.")


def end_visit(_: BaseException | None) -> None:
    if "resources" in g:
        g.pop("resources").close()


def visit() -> Visit:
    found: Visit = g.visit
    return found


def require_admin() -> None:
    if not visit().is_admin:
        abort(403, "This page is for the cluster's admins.")


def text(parameter: str) -> str | None:
    """A value in the address. A form sends its empty fields too, and they count as absent."""
    return request.args.get(parameter, "").strip() or None


def texts(parameter: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, request.args.getlist(parameter))))


def page_number(parameter: str = "page") -> int:
    """The first page is 1."""
    typed = text(parameter) or "1"
    if not (typed.isascii() and typed.isdecimal() and len(typed) < 9 and 1 <= int(typed) <= _MAX_PAGE):
        raise PbslifeError(f"the page must be a number from 1 to {_MAX_PAGE:,}; narrow the list to see more")
    return int(typed)
