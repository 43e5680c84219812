"""Routes for the event stream: by pages, and live as server-sent events. Both go by `sequence`."""

import json
import time
from collections.abc import AsyncIterator
from typing import Annotated

import anyio
from anyio import to_thread
from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from pbslife.api.callers import Caller, Owner, TheCaller, token_caller
from pbslife.api.guard import LIVE_PATH
from pbslife.api.parameters import TheStore, query_of
from pbslife.errors import PbslifeError
from pbslife.events.cloudevent import cloudevent
from pbslife.events.model import Json
from pbslife.events.values import MAX_NUMBER
from pbslife.history.queries.model import Query
from pbslife.store.database import Store
from pbslife.store.stream import EventFilter, events_after, last_seq

POLL_SECONDS = 0.2
HEARTBEAT_SECONDS = 15
MAX_STREAM_SECONDS = 3600
"""After this long the caller must reconnect, and so authenticate again."""

router = APIRouter(tags=["events"])


class EventQuery(Query):
    after: int | None = None
    ids: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    user: str | None = None
    since: int | None = None
    until: int | None = None
    imported: bool | None = None

    def wanted(self, owner: str | None, imported: bool) -> EventFilter:
        return EventFilter(
            cluster=self.cluster,
            subjects=self.ids,
            types=self.types,
            user=self.user,
            owner=owner,
            since=self.since,
            until=self.until,
            live_only=not (imported if self.imported is None else self.imported),
        )


class Events(BaseModel):
    items: list[Json] = Field(description="CloudEvents 1.0 objects, in the order they were stored.")
    after: int = Field(description="Pass this as `after` to get what follows, now or later.")


class StreamEnd:
    """The newest event's number, which is read at most once in POLL_SECONDS, however many streams wait."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._seq, self._read_at = 0, 0.0
        self.is_closing = False

    async def seq(self) -> int:
        if time.monotonic() - self._read_at >= POLL_SECONDS:
            self._read_at = time.monotonic()
            self._seq = await to_thread.run_sync(self.read)
        return self._seq

    def read(self) -> int:
        with self._store.read() as connection:
            return last_seq(connection)


TheQuery = Annotated[EventQuery, Depends(query_of(EventQuery))]


@router.get("/v1/events", response_model=Events)
def events(request: Request, store: TheStore, owner: Owner, query: TheQuery) -> Response:
    """The events whose `sequence` is above `after`. A page that is not full has reached the end."""
    found, after = _read(store, query.after or 0, query.wanted(owner, True), request.state.page_size)
    return Response(json.dumps({"items": found, "after": after}), media_type="application/json")


@router.get(
    LIVE_PATH, response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
def live_events(
    request: Request,
    store: TheStore,
    caller: TheCaller,
    owner: Owner,
    query: TheQuery,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_NUMBER)] = None,
) -> Response:
    """Streams events as they are stored. It starts after `Last-Event-ID`, or else after `after`, or else
    now. Imported events are left out unless you ask for them."""
    end: StreamEnd = request.app.state.stream_end
    after = query.after if last_event_id is None else last_event_id
    wanted, size = query.wanted(owner, False), request.state.page_size
    messages = _follow(store, end, caller, end.read() if after is None else after, wanted, size)
    return StreamingResponse(messages, media_type="text/event-stream")


def _read(store: Store, after: int, wanted: EventFilter, limit: int) -> tuple[list[Json], int]:
    with store.read() as connection:
        found, reached = events_after(connection, after, wanted, limit)
    return list(map(cloudevent, found)), reached


async def _follow(
    store: Store, end: StreamEnd, caller: Caller, after: int, wanted: EventFilter, size: int
) -> AsyncIterator[str]:
    def advance(start: int) -> tuple[str, int]:
        found, reached = _read(store, start, wanted, size)
        # Checked after the read, so that nothing stored after a revocation goes out.
        if caller.token is not None:
            token_caller(store, caller.token)
        return "".join(f"id: {int(e['sequence'])}\ndata: {json.dumps(e)}\n\n" for e in found), reached

    began = written_at = time.monotonic()
    yield f"id: {after}\nretry: 1000\n\n"
    try:
        while not end.is_closing and time.monotonic() - began < MAX_STREAM_SECONDS:
            is_quiet = time.monotonic() - written_at >= HEARTBEAT_SECONDS
            if not is_quiet and after >= await end.seq():
                await anyio.sleep(POLL_SECONDS)
                continue
            text, after = await to_thread.run_sync(advance, after)
            if text or is_quiet:
                written_at = time.monotonic()
                yield text or f"id: {after}\n\n"
    except PbslifeError:
        # The token is no longer valid, or the store is unreachable. The caller learns which on reconnecting.
        return
