"""Works out whether a pbs_ralter took effect, which PBS does not record.

A change of window or size takes effect with a new confirmation, and one that is refused or denied leaves no
record. Any other change, such as a new name, shows only when the reservation is next seen.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pbslife.events import data
from pbslife.events.model import HookData, Json
from pbslife.history.model import Alteration, Reservation

BEING_ALTERED = "RESV_STATE_BEING_ALTERED"

_SELECT = "Resource_List.select"
_SCHEDULED = {"reserve_start", "reserve_end", "reserve_duration", _SELECT}


@dataclass
class _AlterRequest:
    time: int
    hook: HookData
    changes: dict[str, str]
    took_effect: dict[str, bool | None] = field(default_factory=dict)

    def shows_in(self, name: str, seen: Mapping[str, str]) -> bool:
        return data.attribute_value(name, seen.get(name)) == data.attribute_value(name, self.changes[name])


class AlterRequests:
    def __init__(self) -> None:
        self._all: list[_AlterRequest] = []
        self._unconfirmed: list[_AlterRequest] = []
        self._unseen: list[_AlterRequest] = []

    def requested(self, time: int, hook: HookData) -> None:
        request = _AlterRequest(time, hook, data.requested_changes(hook.attributes))
        request.took_effect = {name: False if name in _SCHEDULED else None for name in request.changes}
        self._all.append(request)
        self._unseen.append(request)
        if _SCHEDULED.intersection(request.changes):
            self._unconfirmed.append(request)

    def sighted(self, seen: Mapping[str, str], *, is_decided: bool) -> None:
        """Check requests against what was `seen`. `is_decided` means the scheduler is weighing none."""
        for request in self._unseen:
            for name in request.changes.keys() - _SCHEDULED:
                if name in seen and not request.shows_in(name, request.hook.previous):
                    request.took_effect[name] = request.shows_in(name, seen)
        self._unseen = []
        if is_decided:
            self._unconfirmed = []

    def confirmed(self, attributes: Mapping[str, str]) -> Json:
        """Return the changes that a confirmation granted and who asked for them, if a request fits it."""
        waiting, self._unconfirmed = self._unconfirmed, []
        for request in waiting:
            names = _SCHEDULED.intersection(request.changes)
            # PBS rewrites a select statement, so its text proves nothing.
            if all(request.shows_in(name, attributes) for name in names - {_SELECT}):
                request.took_effect |= dict.fromkeys(names, True)
                before = request.hook.previous or None
                changes = {key: data.change_data(key, request.changes[key], before) for key in sorted(names)}
                return {"changes": changes, "altered_by": request.hook.requestor}
        return {}

    def rows(self, reservation: Reservation) -> list[Alteration]:
        asked = [(request, name) for request in self._all for name in request.changes]
        return [
            Alteration(
                cluster=reservation.cluster,
                reservation_id=reservation.id,
                reservation_ctime=reservation.ctime,
                number=number,
                time=request.time,
                requestor=request.hook.requestor,
                attribute=name,
                old=request.hook.previous.get(name) or None,
                new=request.changes[name] or None,
                took_effect=request.took_effect[name],
            )
            for number, (request, name) in enumerate(asked, 1)
        ]
