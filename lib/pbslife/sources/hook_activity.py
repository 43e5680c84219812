"""Reads what a site's hooks have done: a watched one's own counts, and the logged faults of the others."""

import re
from collections.abc import Iterable
from pathlib import Path

from pbslife.events.model import event_id
from pbslife.hook import layout
from pbslife.hook.hooked_events import SERVER_EVENTS
from pbslife.hook.watch import counts
from pbslife.hook.watch.reports import ALARM
from pbslife.server.pbs_server import PbsServer
from pbslife.sources.server_log import LogLine
from pbslife.store.site_hooks import Activity, HookFault, HookFigures

GUARD_LINE = re.compile(rf"{layout.LOG_PREFIX}the site's hook (\S+) failed: (the hook alarm|\w*)")
LOG_MARKER = re.compile(
    rb", request rejected\n|;Hook;[^;\n]*;(?:mgr_hook_import|deleted|pbslife: the site's)"
    rb"|Error evaluating Python script, <class"
)

_CHANGED = re.compile(r"(?:mgr_hook_import|deleted) at request of")
_CLASS = re.compile(r"PBS server internal error .* Error evaluating Python script, <class '(?:.*\.)?(\w+)'>")
_FAILED = re.compile(
    r"(alarm call while running )?(\w+) hook '([^']+)'(?: encountered an exception)?, request"
)


def with_logged_faults(faults: Iterable[HookFault], lines: Iterable[LogLine]) -> list[HookFault]:
    """Add the faults that these lines of the server's log tell of. A hook's new script clears its faults."""
    known = {(fault.hook, fault.event, fault.exception): fault for fault in faults}
    last_class = None
    for line in lines:
        if raised := _CLASS.match(line.message):
            last_class = raised[1]
        elif line.object_type == "Hook" and _CHANGED.match(line.message):
            known = {key: fault for key, fault in known.items() if fault.hook != line.name}
        elif line.object_type == "Hook" and (key := _fault_in(line, last_class)):
            hook, event, exception = key
            first = HookFault(hook=hook, event=event, exception=exception, first_at=line.time)
            fault = known.get(key, first)
            known[key], last_class = fault._replace(faults=fault.faults + 1, last_at=line.time), None
    return list(known.values())


def _fault_in(line: LogLine, last_class: str | None) -> tuple[str, str, str] | None:
    if guarded := GUARD_LINE.match(line.message):
        return guarded[1], "", ALARM if " " in guarded[2] else guarded[2] or "OSError"
    failed = _FAILED.match(line.message)
    if failed and failed[3] == line.name and failed[2] in (*SERVER_EVENTS, "provision"):
        return line.name, failed[2], ALARM if failed[1] else last_class or "exception"
    return None


def read_activity(server: PbsServer, cluster: str, logged: Iterable[HookFault]) -> Activity:
    """The site's hooks that are enabled or have figures. `logged` counts only for unwatched ones."""
    hooks, faults, logged = [], [], list(logged)
    for path in sorted(server.hooks.glob("*.HK")):
        name, attributes = path.stem, _attributes(path)
        if name.startswith(("PBS", "pbslife_")) or attributes.get("pending_delete") == "true":
            continue
        events = attributes.get("event", "").strip('"')
        figures = HookFigures(hook=name, events=events, is_watched=_is_watched(path.with_suffix(".PY")))
        if figures.is_watched:
            folder = server.folder / layout.WATCHED / name
            figures, own = _counted(figures, folder), _watched_faults(name, folder, cluster)
        else:
            own = [fault for fault in logged if fault.hook == name]
            # A MoM logs its hooks' faults on its own host.
            is_seen = own or not set(SERVER_EVENTS).isdisjoint(events.split(","))
            figures = figures._replace(faults=sum(fault.faults for fault in own) if is_seen else None)
        if attributes.get("enabled") != "false" or figures.runs or own:
            hooks.append(figures)
            faults += own
    return Activity(hooks=hooks, faults=sorted(faults))


def _start_of(path: Path, size: int = 4096) -> bytes:
    """Empty if the file has just been removed."""
    try:
        with path.open("rb") as file:
            return file.read(size)
    except FileNotFoundError:
        return b""


def _attributes(path: Path) -> dict[str, str]:
    return dict(re.findall(r"^(\w+)=(.*)$", _start_of(path).decode(errors="replace"), re.MULTILINE))


def _is_watched(script: Path) -> bool:
    return _start_of(script, len(layout.WATCHED_HEADING)) == layout.WATCHED_HEADING.encode()


def _counted(figures: HookFigures, folder: Path) -> HookFigures:
    parts = [counts.Runs(_start_of(path)) for path in folder.glob("*" + counts.RUNS_SUFFIX)]
    parts = [part for part in parts if part.runs]
    return figures._replace(
        runs=sum(part.runs for part in parts),
        rejections=sum(part.rejections for part in parts),
        faults=sum(part.faults for part in parts),
        microseconds=sum(part.microseconds for part in parts),
        longest_microseconds=max((part.longest_microseconds for part in parts), default=None),
        first_run_at=min((part.first_at for part in parts), default=None),
        last_run_at=max((part.last_at for part in parts), default=None),
    )


def _watched_faults(hook: str, folder: Path, cluster: str) -> list[HookFault]:
    return [
        HookFault(
            hook=hook,
            event=path.stem,
            place=place.place,
            exception=place.kind,
            message=place.message,
            faults=place.count,
            first_at=place.first_at,
            last_at=place.last_at,
            event_id=fault_event_id(place, cluster),
        )
        for path in folder.glob("*" + counts.FAULTS_SUFFIX)
        for place in counts.read_places(str(folder), path.stem)
    ]


def fault_event_id(place: counts.Place, cluster: str) -> bytes:
    return event_id(place.event_time, cluster, b"spool " + bytes.fromhex(place.event_key))
