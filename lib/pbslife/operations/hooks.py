"""The rows of `pbslife hooks status`."""

from sqlalchemy import Connection

from pbslife.operations.model import HookRow, PlaceRow
from pbslife.store.site_hooks import HookFault, HookFigures, sequence_of, stored_activity


def hook_rows(connection: Connection, cluster: str) -> list[HookRow]:
    activity = stored_activity(connection, cluster)
    faults = sorted(activity.faults, key=lambda fault: -fault.last_at)
    return [
        _hook_row(cluster, one, [_place_row(connection, fault) for fault in faults if fault.hook == one.hook])
        for one in activity.hooks
    ]


def _hook_row(cluster: str, figures: HookFigures, places: list[PlaceRow]) -> HookRow:
    spent, longest = figures.microseconds, figures.longest_microseconds
    return HookRow(
        cluster=cluster,
        hook=figures.hook,
        events=figures.events.split(",") if figures.events else [],
        watched=figures.is_watched,
        runs=figures.runs,
        rejections=figures.rejections,
        faults=figures.faults,
        total_seconds=None if spent is None else spent / 1e6,
        mean_ms=round((spent or 0) / figures.runs / 1e3, 3) if figures.runs else None,
        longest_ms=None if longest is None else longest / 1e3,
        first_run_at=figures.first_run_at,
        last_run_at=figures.last_run_at,
        places=places,
    )


def _place_row(connection: Connection, fault: HookFault) -> PlaceRow:
    return PlaceRow(
        event=fault.event or None,
        place=fault.place or None,
        exception=fault.exception,
        message=fault.message or None,
        faults=fault.faults,
        first_at=fault.first_at,
        last_at=fault.last_at,
        sequence=sequence_of(connection, fault),
    )
