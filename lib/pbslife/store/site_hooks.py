"""The collector's copy of what each of the site's own hooks has done since it was last changed."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, select

from pbslife.store.database import select_fields
from pbslife.store.tables.events import events
from pbslife.store.tables.site_hooks import hook_faults, server_log_positions, site_hooks


class HookFigures(NamedTuple):
    """Of a hook that is not watched, only the faults can be known."""

    hook: str
    events: str
    is_watched: bool
    runs: int | None = None
    rejections: int | None = None
    faults: int | None = None
    microseconds: int | None = None
    longest_microseconds: int | None = None
    first_run_at: int | None = None
    last_run_at: int | None = None


class HookFault(NamedTuple):
    """The faults of one kind at one place. The server's log gives no place and no message."""

    hook: str
    event: str
    place: str = ""
    exception: str = ""
    message: str = ""
    faults: int = 0
    first_at: int = 0
    last_at: int = 0
    event_id: bytes = b""
    """Of the latest `pbs.hook.failed` event for it."""


class Activity(NamedTuple):
    hooks: list[HookFigures]
    faults: list[HookFault]


def stored_activity(connection: Connection, cluster: str) -> Activity:
    hooks = connection.execute(select_fields(site_hooks, HookFigures).filter_by(cluster=cluster))
    faults = connection.execute(select_fields(hook_faults, HookFault).filter_by(cluster=cluster))
    return Activity(hooks=sorted(map(HookFigures._make, hooks)), faults=sorted(map(HookFault._make, faults)))


def save_activity(connection: Connection, cluster: str, activity: Activity) -> None:
    for table, rows in ((site_hooks, activity.hooks), (hook_faults, activity.faults)):
        connection.execute(table.delete().filter_by(cluster=cluster))
        if rows:
            connection.execute(table.insert(), [{"cluster": cluster, **row._asdict()} for row in rows])


def sequence_of(connection: Connection, fault: HookFault) -> int | None:
    sequence: int | None = connection.scalar(select(events.c.seq).filter_by(id=fault.event_id))
    return sequence


def log_positions(connection: Connection, cluster: str, reader: str) -> dict[str, int] | None:
    found = select(server_log_positions.c.positions).filter_by(cluster=cluster, reader=reader)
    text = connection.scalar(found)
    return None if text is None else dict(json.loads(text))


def save_log_positions(connection: Connection, cluster: str, reader: str, read: Mapping[str, int]) -> None:
    key = {"cluster": cluster, "reader": reader}
    connection.execute(server_log_positions.delete().filter_by(**key))
    connection.execute(server_log_positions.insert().values(**key, positions=json.dumps(read)))
