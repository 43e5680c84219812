"""Writes accounting records for tests, and reads them as the importer does."""

import json
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import select

from pbslife.collector.importer import import_files
from pbslife.config import Config
from pbslife.events.model import Event, HookData, hook_event, hook_position
from pbslife.sources.accounting import read_accounting
from pbslife.sources.files import log_files
from pbslife.store.stream import EventFilter, events_in_time_order
from pbslife.store.tables import history

DATA = Path(__file__).parents[1] / "data"
T0 = 1772445600  # 2026-03-02 10:00:00 UTC
DAY = 20260302


def line(at, letter, subject, text=""):
    """A record written `at` seconds after T0, on a server in UTC."""
    return f"{datetime.fromtimestamp(T0 + at, UTC):%m/%d/%Y %H:%M:%S};{letter};{subject};{text}\n"


def job_text(created=0, user="alice", queue="workq", account="physics"):
    at = T0 + created
    return (
        f'user={user} group=staff account="{account}" project=p jobname=job queue={queue} '
        f"ctime={at} qtime={at} etime={at}"
    )


def queued(at, subject, more="", cpus=4, **job):
    return line(at, "Q", subject, f"{job_text(**{'created': at} | job)} {more} Resource_List.ncpus={cpus} ")


def run_text(start, cpus=4, host="n1", **job):
    placed = f"exec_host={host}/0*{cpus} exec_vnode=({host}:ncpus={cpus})"
    return f"{job_text(**job)} start={T0 + start} {placed} Resource_List.ncpus={cpus}"


def started(at, subject, more="", **run):
    return line(at, "S", subject, f"{run_text(at, **run)} {more}")


def ended(at, subject, start, letter="E", status=0, count=1, used=None, **run):
    used = at - start if used is None else used
    outcome = f"end={T0 + at} Exit_status={status} resources_used.walltime={used} run_count={count}"
    return line(at, letter, subject, f"{run_text(start, **run)} {outcome}")


def read(text, zone=UTC):
    """The events and problems of a log."""
    data = text.encode() if isinstance(text, str) else text
    return list(read_accounting(iter(data.splitlines(keepends=True)), "log", lambda _: "mars", zone))


def events_of(*parts):
    """The events of records and of hooks, given in the order in which they happened."""
    log, hooks = "", []
    for number, part in enumerate(parts):
        if isinstance(part, str):
            log += part
        else:
            at, kind, subject, data = part
            position = hook_position(DAY, len(log.encode()))
            made = {
                "cluster": "mars",
                "type": kind,
                "subject": subject,
                "time": T0 + at,
                "position": position,
            }
            hooks.append(hook_event(**made, data=data, unique=b"%d" % number)._replace(seq=number))
    found = read(log)
    assert all(isinstance(item, Event) for item in found), found
    return sorted(found + hooks, key=lambda event: event.position)


def hook(at, kind, subject, requestor="alice", attributes=(), previous=()):
    return at, kind, subject, HookData(requestor, "login1", dict(attributes), dict(previous))


def import_paths(store, *paths, **settings):
    return import_files(store, Config(**{"timezone": "UTC"} | settings), log_files(paths))


def stored_events(store):
    with store.read() as connection:
        return list(events_in_time_order(connection, EventFilter()))


def rows(store, name):
    table = getattr(history, name)
    with store.read() as connection:
        return connection.execute(select(table).order_by(*table.primary_key)).all()


def contents(store):
    """All that must not depend on how and when the events were read."""
    found = {
        name: rows(store, name) for name in ("jobs", "runs", "reservations", "occurrences", "alterations")
    }
    notes = (
        (event.id, (event.type, event.owner, json.loads(event.context or "0")))
        for event in stored_events(store)
    )
    return found | {"events": dict(notes)}
