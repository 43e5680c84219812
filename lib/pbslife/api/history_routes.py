"""Routes for jobs, reservations, usage and traces. Each shows only what its caller may see."""

from dataclasses import replace
from typing import Annotated, TypeVar, get_type_hints

from fastapi import APIRouter, Depends, Response

from pbslife.api.callers import Owner, TheCaller
from pbslife.api.notes import joined, only_own, only_readable, reads_only_totals, usage_note, whole_days_note
from pbslife.api.parameters import Paged, TheConfig, TheStore, page_model, query_of
from pbslife.api.whole_days import usage_in_whole_days
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.history.queries import model
from pbslife.history.queries.sql_history import SqlHistory
from pbslife.store.database import Store

router = APIRouter(prefix="/v1", tags=["history"])

Zoned = TypeVar("Zoned", bound=model.ZonedQuery)


class CallersHistory(SqlHistory):
    """The history as the caller may see it, with the server's own time zone setting."""

    def __init__(self, store: Store, owner: str | None, config: Config) -> None:
        super().__init__(store, owner, config.efficiency)
        self._config = config

    def timezone(self, cluster: str | None) -> str | None:
        return self._config.timezone or super().timezone(cluster)

    def zoned(self, query: Zoned) -> Zoned:
        """A query without a time zone gets the site's, as it does in the commands."""
        return replace(query, timezone=query.timezone or self.timezone(query.cluster))


async def _history(store: TheStore, owner: Owner, config: TheConfig) -> CallersHistory:
    return CallersHistory(store, owner, config)


Visible = Annotated[CallersHistory, Depends(_history)]
Jobs = Annotated[model.JobQuery, Depends(query_of(model.JobQuery))]
Reservations = Annotated[model.ReservationQuery, Depends(query_of(model.ReservationQuery))]
Usage = Annotated[model.UsageQuery, Depends(query_of(model.UsageQuery))]
OneId = Annotated[model.TraceQuery, Depends(query_of(model.TraceQuery))]
OneLife = Annotated[model.LifeQuery, Depends(query_of(model.LifeQuery))]
Troubles = Annotated[model.TroubleQuery, Depends(query_of(model.TroubleQuery))]
SomeIds = Annotated[model.StandingQuery, Depends(query_of(model.StandingQuery))]
Timeline = Annotated[model.TimelineQuery, Depends(query_of(model.TimelineQuery))]
NewsAfter = Annotated[model.NewsQuery, Depends(query_of(model.NewsQuery))]
OneCluster = Annotated[model.Query, Depends(query_of(model.Query))]


@router.get("/jobs", response_model=page_model("Jobs", items=list[model.JobRow]))
def jobs(history: Visible, query: Jobs, paged: Paged) -> Response:
    """Jobs, as `pbslife jobs` lists them."""
    note = joined(only_readable(history.viewer(), "jobs", query), history.pruned_note(query))
    return paged(items=history.jobs(history.zoned(query)), note=note)


@router.get("/reservations", response_model=page_model("Reservations", items=list[model.ReservationRow]))
def reservations(history: Visible, query: Reservations, paged: Paged) -> Response:
    """Reservations, with how much of them jobs used."""
    return paged(
        items=history.reservations(query), note=only_readable(history.viewer(), "reservations", query)
    )


@router.get("/occurrences", response_model=page_model("Occurrences", items=list[model.OccurrenceRow]))
def occurrences(history: Visible, query: Reservations, paged: Paged) -> Response:
    """The single windows of reservations."""
    return paged(
        items=history.occurrences(query), note=only_readable(history.viewer(), "reservations", query)
    )


@router.get("/usage", response_model=page_model("Usage", items=list[model.UsageRow]))
def usage(history: Visible, owner: Owner, store: TheStore, query: Usage, paged: Paged) -> Response:
    """Hours, waits and efficiency, grouped `by` such keys as user, account, node and month."""
    zone, asked = history.timezone(query.cluster), history.zoned(query)
    viewer = history.viewer()
    allowed = usage_in_whole_days(asked, owner, zone) if reads_only_totals(store, viewer, query) else asked
    note = joined(usage_note(store, viewer, query), whole_days_note(zone) if allowed != asked else None)
    return paged(items=history.usage(allowed), note=note)


@router.get("/trace", response_model=page_model("Trace", **get_type_hints(model.Trace)))
def trace(history: Visible, query: OneLife, paged: Paged) -> Response:
    """The life of one job, array or reservation. Asking for another user's gives the same empty answer as
    an unknown id."""
    found = history.trace(history.zoned(query))
    return paged(None if found["job"] else only_readable(history.viewer(), "jobs and reservations"), **found)


@router.get("/trace-events", response_model=page_model("TraceEvents", items=list[model.EventRow]))
def trace_events(history: Visible, query: OneId, paged: Paged) -> Response:
    """Only the events of a trace, as `pbslife trace --format json` lists them."""
    return paged(items=history.trace_events(query))


@router.get("/why", response_model=page_model("Why", **get_type_hints(model.Why)))
def why(history: Visible, query: OneId, paged: Paged) -> Response:
    """Why a job waits or how it ended, and what it used, in plain sentences."""
    found = history.why(history.zoned(query))
    return paged(None if found["candidates"] else only_readable(history.viewer(), "jobs"), **found)


@router.get("/troubles", response_model=page_model("Troubles", items=list[model.Answer]))
def troubles(history: Visible, owner: Owner, caller: TheCaller, query: Troubles, paged: Paged) -> Response:
    """A user's jobs that are waiting or have failed, and their refused submissions."""
    user = query.user or owner or caller.name
    if owner not in (None, user):
        raise PbslifeError(f"you may ask only about {owner}'s own jobs; other users' are private")
    return paged(items=history.troubles(history.zoned(replace(query, user=user))))


@router.get("/standings", response_model=page_model("Standings", **get_type_hints(model.Standings)))
def standings(history: Visible, query: SomeIds, paged: Paged) -> Response:
    """The states of some jobs, and when each collector had last caught up. `pbslife wait` asks this."""
    return paged(None, **history.standings(query))


@router.get("/timeline", response_model=page_model("Timeline", items=list[model.TimelineRow]))
def timeline(history: Visible, owner: Owner, query: Timeline, paged: Paged) -> Response:
    """Events in order of time, as `pbslife events` lists them."""
    note = joined(only_own(owner, "events", [query.user or ""]), history.pruned_note(query))
    return paged(items=history.timeline(query), note=note)


@router.get("/news", response_model=page_model("News", **get_type_hints(model.News)))
def news(history: Visible, owner: Owner, query: NewsAfter, paged: Paged) -> Response:
    """The events stored after `after`, as `pbslife events --follow` shows them."""
    note = only_own(owner, "events", [query.user or ""]) if query.after is None else None
    return paged(note, **history.news(query))


@router.get("/timezone", response_model=page_model("Timezone", timezone=str | None))
def timezone(history: Visible, query: OneCluster, paged: Paged) -> Response:
    """The site's time zone: the server's setting, else what is recorded for the cluster or for all."""
    return paged(timezone=history.timezone(query.cluster))
