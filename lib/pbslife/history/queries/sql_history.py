"""Answers history queries from a store.

A query's module is imported when it is asked, since a command asks few, and imports are most of its time.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pbslife.config.tables import EfficiencySettings
from pbslife.errors import PbslifeError
from pbslife.history.queries import model
from pbslife.history.queries.descriptions import descriptions
from pbslife.history.queries.periods import zone_or_local
from pbslife.history.queries.viewers import Viewer, viewer_of
from pbslife.store.clusters import all_clusters
from pbslife.store.database import Store
from pbslife.store.prunings import pruned_before

if TYPE_CHECKING:
    from pbslife.history.why.inquiry import Inquiry


class SqlHistory:
    """A `History`. Given an owner, it answers as if the store held only that user's jobs and reservations.

    `usage` also gives other users' totals in the owner's accounts. A manager also gets the jobs and
    reservations of the accounts that they manage, except in lists of events, nodes and troubles.
    """

    def __init__(
        self,
        store: Store,
        owner: str | None = None,
        reported: EfficiencySettings | None = None,
        on_note: Callable[[str], object] | None = None,
    ) -> None:
        """`on_note` is told when a listing lacks what has been pruned."""
        self._on_note = on_note
        self._reported = reported or EfficiencySettings()
        self._store = store
        self._owner = owner

    def viewer(self) -> Viewer | None:
        """It is read afresh each time, so that a right ends when it is taken away."""
        if self._owner is None:
            return None
        with self._store.read() as connection:
            return viewer_of(connection, self._owner)

    def timezone(self, cluster: str | None) -> str | None:
        with self._store.read() as connection:
            known = {name: headers[0].timezone for name, headers in descriptions(connection).items()}
            known |= {one.name: one.timezone for one in all_clusters(connection)}
        zones = {zone for name, zone in known.items() if cluster in (None, name)}
        return zones.pop() if len(zones) == 1 else None

    def pruned_note(self, query: model.JobQuery | model.RunQuery | model.TimelineQuery) -> str | None:
        with self._store.read() as connection:
            if pruned_before(connection, query.cluster) is None:
                return None
            from pbslife.history.queries.pruned_notes import about_query

            zone = zone_or_local(getattr(query, "timezone", None) or self.timezone(query.cluster))
            return about_query(connection, query, viewer_of(connection, self._owner), zone)

    def _tell_if_pruned(self, query: model.JobQuery | model.RunQuery | model.TimelineQuery) -> None:
        if self._on_note and (note := self.pruned_note(query)):
            self._on_note(note)

    def jobs(self, query: model.JobQuery) -> Iterator[model.JobRow]:
        from pbslife.history.queries.jobs import job_statement, narrowed, read_jobs

        self._tell_if_pruned(query)
        viewer = self.viewer()
        statement, zone = job_statement(query, viewer), zone_or_local(query.timezone)

        def stream() -> Iterator[model.JobRow]:
            with self._store.read() as connection:
                quick = narrowed(connection, statement, query, viewer)
                yield from read_jobs(connection, quick, zone, query.columns, self._reported, viewer)

        return stream()

    def runs(self, query: model.RunQuery) -> Iterator[model.ListedRun]:
        from pbslife.history.queries.runs import read_runs, run_statement

        self._tell_if_pruned(query)
        statement = run_statement(query, self.viewer())

        def stream() -> Iterator[model.ListedRun]:
            with self._store.read() as connection:
                yield from read_runs(connection, statement)

        return stream()

    def nodes(self, query: model.NodeQuery) -> Iterator[model.NodeRow]:
        from pbslife.history.queries.nodes import list_nodes

        with self._store.read() as connection:
            return list_nodes(connection, query, self._owner)

    def outages(self, query: model.NodeQuery) -> Iterator[model.OutageRow]:
        from pbslife.history.queries.nodes import list_outages

        with self._store.read() as connection:
            return list_outages(connection, query, self._owner)

    def capacity(self, query: model.CapacityQuery) -> Iterator[model.CapacityRow]:
        from pbslife.history.queries.nodes import list_capacity

        with self._store.read() as connection:
            return list_capacity(connection, query, self._owner)

    def reservations(self, query: model.ReservationQuery) -> Iterator[model.ReservationRow]:
        from pbslife.history.queries.reservations import list_reservations

        with self._store.read() as connection:
            return list_reservations(connection, query, viewer_of(connection, self._owner))

    def occurrences(self, query: model.ReservationQuery) -> Iterator[model.OccurrenceRow]:
        from pbslife.history.queries.reservations import list_occurrences

        with self._store.read() as connection:
            return list_occurrences(connection, query, viewer_of(connection, self._owner))

    def usage(self, query: model.UsageQuery) -> Iterator[model.UsageRow]:
        from pbslife.history.queries.usage import list_usage

        with self._store.read() as connection:
            return list_usage(connection, query, viewer_of(connection, self._owner))

    def trace(self, query: model.LifeQuery) -> model.Trace:
        from pbslife.history.queries.trace import find_trace

        with self._store.read() as connection:
            return find_trace(connection, query, viewer_of(connection, self._owner))

    def trace_events(self, query: model.TraceQuery) -> Iterator[model.EventRow]:
        from pbslife.history.queries.trace import all_events

        with self._store.read() as connection:
            yield from all_events(connection, query, viewer_of(connection, self._owner))

    def why(self, query: model.TraceQuery) -> model.Why:
        from pbslife.history.why.answers import find_why

        with self._inquiry(query) as inquiry:
            return find_why(inquiry, query)

    def troubles(self, query: model.TroubleQuery) -> list[model.Answer]:
        from pbslife.history.why.troubles import find_troubles

        if not (user := query.user or self._owner):
            raise PbslifeError("say whose jobs, with --user")
        with self._inquiry(query) as inquiry:
            return find_troubles(inquiry, query, user)

    @contextmanager
    def _inquiry(self, query: model.ZonedQuery) -> Iterator["Inquiry"]:
        from pbslife.history.why.inquiry import Inquiry

        with self._store.read() as connection:
            yield Inquiry(
                connection, viewer_of(connection, self._owner), zone_or_local(query.timezone), self._reported
            )

    def standings(self, query: model.StandingQuery) -> model.Standings:
        from pbslife.history.queries.standings import find_standings

        with self._store.read() as connection:
            return find_standings(connection, query, viewer_of(connection, self._owner))

    def timeline(self, query: model.TimelineQuery) -> Iterator[model.TimelineRow]:
        from pbslife.history.queries.timeline import read_timeline

        self._tell_if_pruned(query)
        with self._store.read() as connection:
            yield from read_timeline(connection, query, self._owner)

    def news(self, query: model.NewsQuery) -> model.News:
        from pbslife.history.queries.timeline import read_news

        with self._store.read() as connection:
            return read_news(connection, query, self._owner)
