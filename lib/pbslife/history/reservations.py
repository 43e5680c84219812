"""Folds the events of one reservation id into reservations, their occurrences and their alterations.

The records say what happened, and hooks fill in what the records leave out: a Y record has no owner, name
or account. What is known is kept under the attribute names that hooks see.
"""

from collections.abc import Iterable, Mapping

from pbslife.events import data, placement, types
from pbslife.events.fields import Fields
from pbslife.events.model import Event, Json, hook_data, owner_named
from pbslife.events.values import epoch, integer
from pbslife.history import model, sizes
from pbslife.history.model import Alteration, Occurrence, Reservation
from pbslife.history.occurrences import OccurrenceDraft, Schedule, rule_starts
from pbslife.history.order import reservation_order
from pbslife.history.parsed_events import Derived, context_text, parse_events
from pbslife.history.reservation_changes import BEING_ALTERED, AlterRequests
from pbslife.rules.names import SERVER_DAEMONS

_SIGHTINGS = (
    types.RESERVATION_CONFIRM_OBSERVED,
    types.RESERVATION_BEGIN_OBSERVED,
    types.RESERVATION_END_OBSERVED,
    types.RESERVATION_ALTER_REQUESTED,
    types.RESERVATION_ENDED,
)
PBS_STATES = {
    model.SUBMITTED: "RESV_STATE_UNCONFIRMED",
    model.CONFIRMED: "RESV_STATE_CONFIRMED",
    model.RUNNING: "RESV_STATE_RUNNING",
    model.ENDED: "RESV_STATE_FINISHED",
    model.DELETED: "RESV_STATE_DELETED",
    model.DENIED: "RESV_STATE_DELETED",
}
_END_TYPES = {
    model.ENDED: types.RESERVATION_ENDED,
    model.DELETED: types.RESERVATION_DELETED,
    model.DENIED: types.RESERVATION_DENIED,
}


class ReservationFold:
    """The state of one reservation while its events are applied. An id that is used again gets a new one."""

    def __init__(self, first: Event, submissions: Mapping[int, Event]) -> None:
        self._cluster, self._id, self._first_time = first.cluster, first.subject or "", first.time
        self._submissions = submissions
        self.attributes: Fields = {}
        self.state: str | None = None
        """The state is None until an outcome names the reservation."""
        self.ended_at: int | None = None
        self._schedule = Schedule()
        self._requests = AlterRequests()
        self._contexts: list[tuple[Event, str, str | None]] = []

    def apply(self, event: Event, fields: Fields) -> None:
        if event.record is None:
            self._hook_ran(event, fields)
            self._contexts.append((event, event.type, None))
            return
        self.attributes |= data.as_reservation_attributes(fields)
        kind, context = types.RESERVATION_RECORDS[event.record], {}
        if event.record == "U":
            self._submitted(event, fields)
        elif event.record == "Y":
            context = self._confirmed(event)
        elif event.record == "B":
            self._began(event)
        else:
            state = self._removed(event, fields)
            kind = kind if event.record == "A" else _END_TYPES[state]
        self.attributes["reserve_state"] = PBS_STATES[self.state or model.SUBMITTED]
        self._contexts.append((event, kind, context_text(data.reservation_data(self.attributes) | context)))

    def _hook_ran(self, event: Event, seen: Fields) -> None:
        is_request = event.type == types.RESERVATION_ALTER_REQUESTED
        if is_request:
            hook = hook_data(event)
            seen = dict(hook.previous)
        # While the scheduler weighs an alteration, PBS shows its values as if they were granted.
        if event.type in _SIGHTINGS and seen and seen.get("reserve_state") != BEING_ALTERED:
            self.attributes |= data.without_garbage(seen)
            self._requests.sighted(seen, is_decided=event.type != types.RESERVATION_CONFIRM_OBSERVED)
        if is_request:
            self._requests.requested(event.time, hook)
        elif event.type == types.RESERVATION_ENDED and self.state == model.RUNNING:
            self._schedule.finish(event.time)
            self.state = model.CONFIRMED
        elif event.type in (types.RESERVATION_FOUND, types.RESERVATION_CHANGED):
            self._sighted(event, seen)
        elif event.type == types.RESERVATION_LOST and self.state and self.ended_at is None:
            self._close(model.DELETED, hook_data(event).details.get("last_seen_at", event.time))

    def _sighted(self, event: Event, seen: Fields) -> None:
        """Apply a finding of the watcher, in place of the records that are missing from the log."""
        self.attributes |= seen
        if seen["reserve_state"] == PBS_STATES[model.SUBMITTED]:
            self.state = self.state or model.SUBMITTED
            return
        start, end, exec_vnode = self._window(event.time)
        self._schedule.skip_to(start)
        left = self._count - (integer(seen.get("reserve_index")) or 1) + 1
        starts = rule_starts(start, seen.get("reserve_rrule"), seen.get("reserve_timezone"), left)
        occurrence = self._schedule.confirm(event.time, start, end, exec_vnode, starts)
        if seen["reserve_state"] == PBS_STATES[model.RUNNING]:
            occurrence = self._schedule.begin(start, end, exec_vnode)
        self._enter(occurrence)

    def _submitted(self, event: Event, fields: Fields) -> None:
        self.state = model.SUBMITTED
        owner = fields.get("requestor", "")
        # PBS runs the hook and writes the record in one request, so nothing comes between them.
        request = self._submissions.get(event.position - 1)
        if request and request.requestor == owner.partition("@")[0]:
            asked = dict(hook_data(request).attributes)
            if "Interactive" in fields and "reserve_end" not in asked:
                asked.pop("reserve_start", None)  # With -W qmove, it is a placeholder.
            self.attributes = asked | self.attributes
        self.attributes["Reserve_Owner"] = owner

    def _window(self, time: int) -> tuple[int, int, str]:
        start = epoch(self.attributes.get("reserve_start")) or time
        end = epoch(self.attributes.get("reserve_end")) or start
        return start, end, self.attributes.get("resv_nodes", "")

    def _confirmed(self, event: Event) -> Json:
        is_again = self.state in (model.CONFIRMED, model.RUNNING)
        start, end, exec_vnode = self._window(event.time)
        get = self.attributes.get
        starts = rule_starts(start, get("reserve_rrule"), get("reserve_timezone"), self._count)
        self._enter(self._schedule.confirm(event.time, start, end, exec_vnode, starts))
        return {"reconfirmed": is_again} | self._requests.confirmed(self.attributes)

    def _began(self, event: Event) -> None:
        self._enter(self._schedule.begin(*self._window(event.time)))
        self._requests.sighted(self.attributes, is_decided=False)

    def _enter(self, occurrence: OccurrenceDraft) -> None:
        self.state, self.ended_at = occurrence.state, None
        length = str(occurrence.end - occurrence.start)
        self.attributes["reserve_duration"] = self.attributes["Resource_List.walltime"] = length
        self.attributes.setdefault("queue", self._id.partition(".")[0])
        if self._id.startswith("S"):
            self.attributes["reserve_index"] = str(occurrence.number)

    def _removed(self, event: Event, fields: Fields) -> str:
        requestor = fields.get("requestor", "").partition("@")[0]
        if self.state in (None, model.SUBMITTED) and requestor in SERVER_DAEMONS:
            state = model.DENIED
        elif self.state is None:
            state = model.ENDED if requestor in ("root", "") else model.DELETED
        elif self.state == model.SUBMITTED or self._schedule.running(event.time):
            state = model.DELETED
        else:
            state = model.DELETED if self._schedule.to_come(event.time) else model.ENDED
        if event.record == "k":
            self.attributes.setdefault("Reserve_Owner", requestor)
        self._close(state, event.time)
        return state

    def _close(self, state: str, time: int) -> None:
        self._schedule.finish(time)
        self._schedule.planned = []
        self.state, self.ended_at = state, time

    @property
    def _count(self) -> int:
        return integer(self.attributes.get("reserve_count")) or 1

    def derived(self) -> dict[bytes, Derived]:
        owner = owner_named(self.attributes)
        return {event.id: (kind, owner or event.owner, context) for event, kind, context in self._contexts}

    def rows(self) -> tuple[Reservation, list[Occurrence], list[Alteration]]:
        typed = data.reservation_data(self.attributes)
        select = self.attributes.get("Resource_List.select")
        if "exec_vnode" in typed:
            size = placement.placed_size(typed["exec_vnode"])
        else:
            size = sizes.requested((sizes.select_totals(select, {}) if select else {}) | self.attributes)
        length = typed.get("duration_seconds") or typed.get("resources", {}).get("walltime")
        start = typed.get("start")
        row = Reservation(
            cluster=self._cluster,
            id=self._id,
            ctime=typed.get("ctime", self._first_time),
            state=self.state or model.SUBMITTED,
            user=typed.get("owner"),
            start=start,
            end=typed.get("end", start + length if start and isinstance(length, int) else None),
            ended_at=self.ended_at,
            occurrences=max(self._count, len(self._schedule.begun)),
            select=select,
            place=self.attributes.get("Resource_List.place"),
            **{key: typed.get(key) for key in ("name", "account", "queue", "rule", "job_id", "exec_vnode")},
            amounts=size,
            timezone=typed.get("timezone") if "rule" in typed else None,
        )
        return row, self._schedule.rows(row), self._requests.rows(row)


def fold_reservations(events: Iterable[Event], submissions: Mapping[int, Event]) -> list[ReservationFold]:
    """Fold one id's events. `submissions` has the pbs_rsub requests by position, since they have no id."""
    folds: list[ReservationFold] = []
    for event, fields in reservation_order(parse_events(events)):
        if not folds or _is_another(folds[-1], event, fields):
            folds.append(ReservationFold(event, submissions))
        folds[-1].apply(event, fields)
    return folds


def _is_another(fold: ReservationFold, event: Event, fields: Fields) -> bool:
    ctime = fields.get("ctime")
    if ctime and "ctime" in fold.attributes:
        return ctime != fold.attributes["ctime"]
    if event.record == "U":
        return fold.state is not None
    return event.record in ("Y", "B") and fold.ended_at is not None and fold.ended_at < event.time
