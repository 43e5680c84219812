"""Answers history queries from a store."""

from collections.abc import Iterator

from pbslife.history.queries.jobs import JobListing, job_listing
from pbslife.history.queries.model import (
    JobQuery,
    JobRow,
    OccurrenceRow,
    ReservationQuery,
    ReservationRow,
    Trace,
    TraceQuery,
    UsageQuery,
    UsageRow,
)
from pbslife.history.queries.reservations import list_occurrences, list_reservations
from pbslife.history.queries.usage import list_usage
from pbslife.history.queries.workload_headers import descriptions
from pbslife.store.clusters import all_clusters
from pbslife.store.database import Store


class SqlHistory:
    """A `History`. Given an owner, it answers as if the store held only that user's jobs and reservations.

    Only `usage` tells more: the totals of the others who use the owner's accounts.
    """

    def __init__(self, store: Store, owner: str | None = None) -> None:
        self._store = store
        self._owner = owner

    def timezone(self, cluster: str | None) -> str | None:
        with self._store.read() as connection:
            known = {name: traces[0].timezone for name, traces in descriptions(connection).items()}
            known |= {one.name: one.timezone for one in all_clusters(connection)}
        zones = {zone for name, zone in known.items() if cluster in (None, name)}
        return zones.pop() if len(zones) == 1 else None

    def jobs(self, query: JobQuery) -> Iterator[JobRow]:
        return self._stream(job_listing(query, self._owner))

    def _stream(self, listing: JobListing) -> Iterator[JobRow]:
        with self._store.read() as connection:
            yield from listing.rows(connection)

    def reservations(self, query: ReservationQuery) -> list[ReservationRow]:
        with self._store.read() as connection:
            return list_reservations(connection, query, self._owner)

    def occurrences(self, query: ReservationQuery) -> list[OccurrenceRow]:
        with self._store.read() as connection:
            return list_occurrences(connection, query, self._owner)

    def usage(self, query: UsageQuery) -> list[UsageRow]:
        with self._store.read() as connection:
            return list_usage(connection, query, self._owner)

    def trace(self, query: TraceQuery) -> Trace:
        # Imported here, since no other query reads events.
        from pbslife.history.queries.trace import find_trace

        with self._store.read() as connection:
            return find_trace(connection, query, self._owner)
