"""Routes for jobs, reservations, usage and traces. Each asks a history that is kept to its caller."""

from dataclasses import replace
from typing import Annotated, TypeVar, get_type_hints

from fastapi import APIRouter, Depends, Response

from pbslife.api.callers import Owner
from pbslife.api.notes import joined, only_own, usage_note, whole_days_note
from pbslife.api.parameters import Paged, TheConfig, TheStore, page_model, query_of
from pbslife.api.whole_days import usage_in_whole_days
from pbslife.config import Config
from pbslife.history.queries.model import (
    History,
    JobQuery,
    JobRow,
    OccurrenceRow,
    Query,
    ReservationQuery,
    ReservationRow,
    Trace,
    TraceQuery,
    UsageQuery,
    UsageRow,
    ZonedQuery,
)
from pbslife.history.queries.sql_history import SqlHistory

router = APIRouter(prefix="/v1", tags=["history"])

Zoned = TypeVar("Zoned", bound=ZonedQuery)


async def _history(store: TheStore, owner: Owner) -> History:
    return SqlHistory(store, owner)


Visible = Annotated[History, Depends(_history)]
Reservations = Annotated[ReservationQuery, Depends(query_of(ReservationQuery))]


def site_zone(history: History, config: Config, cluster: str | None) -> str | None:
    return config.timezone or history.timezone(cluster)


def _zoned(query: Zoned, history: History, config: Config) -> Zoned:
    """Days begin where they do for the commands, unless the query says otherwise."""
    return replace(query, timezone=query.timezone or site_zone(history, config, query.cluster))


@router.get("/jobs", response_model=page_model("Jobs", items=list[JobRow]))
def jobs(
    history: Visible,
    owner: Owner,
    config: TheConfig,
    query: Annotated[JobQuery, Depends(query_of(JobQuery))],
    paged: Paged,
) -> Response:
    """Jobs, as `pbslife jobs` lists them."""
    return paged(
        items=history.jobs(_zoned(query, history, config)), note=only_own(owner, "jobs", query.users)
    )


@router.get("/reservations", response_model=page_model("Reservations", items=list[ReservationRow]))
def reservations(history: Visible, owner: Owner, query: Reservations, paged: Paged) -> Response:
    """Reservations, with how much of them jobs used."""
    return paged(items=history.reservations(query), note=only_own(owner, "reservations", query.users))


@router.get("/occurrences", response_model=page_model("Occurrences", items=list[OccurrenceRow]))
def occurrences(history: Visible, owner: Owner, query: Reservations, paged: Paged) -> Response:
    """The single windows of reservations."""
    return paged(items=history.occurrences(query), note=only_own(owner, "reservations", query.users))


@router.get("/usage", response_model=page_model("Usage", items=list[UsageRow]))
def usage(
    history: Visible,
    owner: Owner,
    config: TheConfig,
    store: TheStore,
    query: Annotated[UsageQuery, Depends(query_of(UsageQuery))],
    paged: Paged,
) -> Response:
    """Hours, waits and efficiency, grouped `by` cluster, user, account, project, queue, day or month."""
    zone, asked = site_zone(history, config, query.cluster), _zoned(query, history, config)
    allowed = usage_in_whole_days(asked, owner, zone)
    note = joined(usage_note(store, owner, query), whole_days_note(zone) if allowed != asked else None)
    return paged(items=history.usage(allowed), note=note)


@router.get("/trace", response_model=page_model("Trace", **get_type_hints(Trace)))
def trace(
    history: Visible,
    owner: Owner,
    config: TheConfig,
    query: Annotated[TraceQuery, Depends(query_of(TraceQuery))],
    paged: Paged,
) -> Response:
    """The life of one job, array or reservation. Another user's has no candidates, like an unknown id."""
    found = history.trace(_zoned(query, history, config))
    return paged(None if found["job"] else only_own(owner, "jobs and reservations"), **found)


@router.get("/timezone", response_model=page_model("Timezone", timezone=str | None))
def timezone(
    history: Visible, config: TheConfig, query: Annotated[Query, Depends(query_of(Query))], paged: Paged
) -> Response:
    """The site's time zone: the server's setting, else what is recorded for the cluster or for all."""
    return paged(timezone=site_zone(history, config, query.cluster))
