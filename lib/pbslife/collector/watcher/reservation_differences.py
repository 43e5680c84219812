"""Compares the reservations of a survey with the history's. It changes nothing."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import Connection, Select, select

from pbslife.collector.watcher.findings import Finding
from pbslife.collector.watcher.survey import Survey
from pbslife.events import data, types
from pbslife.history import model
from pbslife.history.model import Reservation
from pbslife.history.reservations import PBS_STATES
from pbslife.hook.attributes import RESERVATION
from pbslife.server.session import Attributes
from pbslife.store.tables.history import occurrences

_UNCONFIRMED, _CONFIRMED, _RUNNING, _DEGRADED, _IN_CONFLICT = "1", "2", "5", "10", "12"


def state_shown(reservation: Attributes) -> str | None:
    """None while it is beginning, ending or being altered, when PBS shows what may never be."""
    return {
        _UNCONFIRMED: model.SUBMITTED,
        _CONFIRMED: model.CONFIRMED,
        _DEGRADED: model.CONFIRMED,
        _IN_CONFLICT: model.CONFIRMED,
        _RUNNING: model.RUNNING,
    }.get(reservation["reserve_state"])


def shown_otherwise(
    connection: Connection,
    survey: Survey,
    ids: Iterable[str],
    live: dict[str, Reservation],
    watched_since: int,
) -> Iterator[Finding]:
    """For those of `ids` that the history lacks, or has with another account, window or state."""
    for key in ids:
        shown = survey.reservations[key]
        state, row = state_shown(shown), live.get(key)
        if state is None or not survey.is_settled(shown):
            continue
        # Variable_List may hold secrets.
        attributes = {
            name: text
            for name, text in data.without_garbage(shown).items()
            if name in RESERVATION or name.startswith(data.RESOURCE)
        } | {"reserve_state": PBS_STATES[state]}
        is_recent = int(shown["ctime"]) > watched_since
        if row is None:
            yield Finding(types.RESERVATION_FOUND, key, attributes, lacks_record=is_recent)
        elif state != model.SUBMITTED and not _has_window(connection, row, shown, state):
            yield Finding(types.RESERVATION_CHANGED, key, attributes, lacks_record=is_recent)
        elif state != model.SUBMITTED and _has_skipped_window(connection, row, shown):
            yield Finding(types.RESERVATION_CHANGED, key, attributes)
        elif shown.get("Account_Name") not in (None, row.account):
            change = data.change_data(
                "Account_Name", shown["Account_Name"], {"Account_Name": row.account or ""}
            )
            yield Finding(types.RESERVATION_CHANGED, key, attributes, {"changes": {"Account_Name": change}})


def _states(row: Reservation) -> Select[Any]:
    return select(occurrences.c.state).filter_by(
        cluster=row.cluster, reservation_id=row.id, reservation_ctime=row.ctime
    )


def _has_window(connection: Connection, row: Reservation, shown: Attributes, state: str) -> bool:
    window = _states(row).filter_by(start=int(shown["reserve_start"]), end=int(shown["reserve_end"]))
    # One that has lost a node while it runs is shown as degraded.
    return connection.scalar(window) in (state, model.RUNNING)


def _has_skipped_window(connection: Connection, row: Reservation, shown: Attributes) -> bool:
    earlier = (
        _states(row).filter_by(state=model.CONFIRMED).where(occurrences.c.start < int(shown["reserve_start"]))
    )
    return connection.scalar(earlier.limit(1)) is not None
