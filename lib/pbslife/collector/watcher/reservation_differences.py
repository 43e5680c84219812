"""Compares the reservations of a survey with the history's. It changes nothing."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Select, select

from pbslife.collector.watcher.findings import Finding
from pbslife.collector.watcher.survey import Survey
from pbslife.events import data, types
from pbslife.history import model
from pbslife.history.model import Reservation
from pbslife.history.reservations import PBS_STATES
from pbslife.hook.attributes import RESERVATION
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.server.session import Attributes
from pbslife.store.tables.history import occurrences

_ACCOUNT = "Account_Name"
_UNCONFIRMED, _CONFIRMED, _RUNNING, _DEGRADED, _IN_CONFLICT = "1", "2", "5", "10", "12"
_STATES = {_UNCONFIRMED: model.SUBMITTED, _RUNNING: model.RUNNING}
_STATES |= dict.fromkeys((_CONFIRMED, _DEGRADED, _IN_CONFLICT), model.CONFIRMED)


def state_shown(reservation: Attributes) -> str | None:
    """None while it is beginning, ending or being altered, because what PBS then shows may not last."""
    return _STATES.get(reservation["reserve_state"])


def differing(
    connection: Connection, survey: Survey, ids: list[str], known: dict[str, Reservation], watched_since: int
) -> Iterator[Finding]:
    """A finding for each of `ids` that the history lacks, or has with another account, window or state."""
    for key in ids:
        shown = survey.reservations[key]
        state, row = state_shown(shown), known.get(key)
        if state is None or not survey.is_settled(shown):
            continue
        # Variable_List may hold secrets.
        attributes = {
            name: text
            for name, text in data.without_garbage(shown).items()
            if name in RESERVATION or name.startswith(RESOURCE_PREFIX)
        } | {"reserve_state": PBS_STATES[state]}
        is_recent = int(shown["ctime"]) > watched_since
        if row is None:
            yield Finding(types.RESERVATION_FOUND, key, attributes, lacks_record=is_recent)
        elif state != model.SUBMITTED and not _has_window(connection, row, shown, state):
            yield Finding(types.RESERVATION_CHANGED, key, attributes, lacks_record=is_recent)
        elif state != model.SUBMITTED and _has_skipped_window(connection, row, shown):
            yield Finding(types.RESERVATION_CHANGED, key, attributes)
        elif shown.get(_ACCOUNT) not in (None, row.account):
            change = data.change_data(_ACCOUNT, shown[_ACCOUNT], {_ACCOUNT: row.account or ""})
            yield Finding(types.RESERVATION_CHANGED, key, attributes, {"changes": {_ACCOUNT: change}})


def _states(row: Reservation) -> Select[Any]:
    return select(occurrences.c.state).filter_by(
        cluster=row.cluster, reservation_id=row.id, reservation_ctime=row.ctime
    )


def _has_window(connection: Connection, row: Reservation, shown: Attributes, state: str) -> bool:
    window = _states(row).filter_by(start=int(shown["reserve_start"]), end=int(shown["reserve_end"]))
    # One that has lost a node while it runs is shown as degraded.
    return connection.scalar(window) in (state, model.RUNNING)


def _has_skipped_window(connection: Connection, row: Reservation, shown: Attributes) -> bool:
    is_earlier = occurrences.c.start < int(shown["reserve_start"])
    return model.CONFIRMED in connection.scalars(_states(row).where(is_earlier)).all()
