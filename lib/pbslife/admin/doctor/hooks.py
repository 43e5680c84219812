"""Checks what runs inside the PBS server: the hooks, their library, their spool and their logged faults."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator

from pbslife.admin import library
from pbslife.admin.deployment import bank_is_on
from pbslife.admin.doctor.findings import REDEPLOY, Installation, Remarks, Status, verdict
from pbslife.admin.server_hooks import ORDER, Hook, hook_name, list_hooks, our_hook, ours
from pbslife.hook import layout
from pbslife.hook.hooked_events import BANK_EVENTS, DEFAULT_EVENTS
from pbslife.server import qmgr
from pbslife.sources.hook_activity import GUARD_LINE

MIN_FREE_BYTES = 50 << 20
_NEEDED_LOG_EVENTS = 1 | 2 | 4 | 256
_LOGGED_FAULT = re.compile(
    rf";Hook;[^;\n]*;(?:{layout.LOG_PREFIX}|[\w ]+ hook 'pbslife_\w+'.*request rejected)".encode()
)
_FAULTS_SHOWN = 5


def check_hooks(installation: Installation) -> Remarks:
    installation.config.require("file", "hooks")
    settings, hooks = installation.config.hooks, list_hooks(installation.server)
    if not ours(hooks):
        yield Status.WRONG, f"none is installed. {REDEPLOY}"
        return
    chosen = installation.deployed.events if installation.deployed else settings.events or DEFAULT_EVENTS
    events = (
        tuple(dict.fromkeys(chosen + BANK_EVENTS))
        if bank_is_on(installation.server, installation.config)
        else chosen
    )
    faults = [
        f"{hook_name(event)} {fault}. {REDEPLOY}"
        for event in events
        if (fault := _difference(hooks.get(hook_name(event)), our_hook(event, settings.alarm_seconds)))
    ]
    faults += _later_hooks(hooks, events)
    yield from verdict(faults, f"{', '.join(events)}; no other hook of the site runs after them")
    if settings.events not in (None, chosen):
        yield Status.NOTE, "the deployed events are not those that the configuration chooses"
    log_events = qmgr.server_attribute(installation.server, "log_events")
    if log_events and ~int(log_events) & _NEEDED_LOG_EVENTS:
        yield (
            Status.NOTE,
            f"log_events is {log_events}. Without classes 1, 2, 4 and 256 the hooks cannot log their "
            "faults, or see every attribute that PBS drops from a request. PBS's default is 511.",
        )


def _difference(found: Hook | None, wanted: Hook) -> str | None:
    if found is None:
        return "is missing"
    if not found.enabled:
        return "is disabled"
    if found.script != wanted.script:
        return "has another script than this version of pbslife"
    if (found.events, found.order) != (wanted.events, wanted.order):
        return f"has event {','.join(found.events) or 'unset'} and order {found.order}"
    if found.alarm_seconds != wanted.alarm_seconds:
        return f"has an alarm of {found.alarm_seconds} s, and alarm_seconds is {wanted.alarm_seconds}"
    return None


def _later_hooks(hooks: dict[str, Hook], events: tuple[str, ...]) -> list[str]:
    """A hook with the same order as ours counts too: any edit or restart can change which PBS runs first."""
    return [
        f"{name} can run after ours on {', '.join(shared)}, and change or refuse what ours has recorded. "
        f"Run: qmgr -c 'set hook {name} order={ORDER - 1}'"
        for name, hook in hooks.items()
        if name not in ours(hooks) and hook.enabled and hook.order >= ORDER
        if (shared := [event for event in hook.events if event in events])
    ]


def check_library(installation: Installation) -> Remarks:
    path = installation.server.folder / layout.LIBRARY
    if not library.is_present(installation.server.folder):
        yield Status.WRONG, f"{path} is missing, so the hooks record nothing. {REDEPLOY}"
    elif not library.is_current(installation.server.folder):
        yield Status.WRONG, f"{path} is damaged, or from another version of pbslife. {REDEPLOY}"
    else:
        yield Status.OK, f"{path} is current"


def check_spool(installation: Installation) -> Remarks:
    path = installation.server.spool
    if not path.is_dir():
        yield Status.WRONG, f"{path} is missing. {REDEPLOY}"
        return
    free, system, faults = shutil.disk_usage(path).free, os.statvfs(path), []
    if free < MIN_FREE_BYTES or (system.f_files and not system.f_favail):
        faults.append(f"the disk of {path} is full, or nearly: {free >> 20} MB free")
    if system.f_flag & os.ST_RDONLY:
        faults.append(f"the disk of {path} is read-only")
    if path.stat().st_mode & 0o077:
        faults.append(f"{path} is open to users other than root. {REDEPLOY}")
    yield from verdict(faults, f"{path} has {free >> 20:,} MB free")


def check_server_log(installation: Installation) -> Remarks:
    counts = Counter(_logged_faults(installation))
    faults = [f"{text} ({n} time{'s' * (n != 1)})" for text, n in counts.most_common(_FAULTS_SHOWN)]
    if len(counts) > _FAULTS_SHOWN:
        faults.append(f"and {len(counts) - _FAULTS_SHOWN} more kinds of fault")
    yield from verdict(faults, "no recent fault in a hook")


def _logged_faults(installation: Installation) -> Iterator[str]:
    for line in installation.recent_log_lines(_LOGGED_FAULT):
        if not GUARD_LINE.match(line.message):  # That is a fault of the site's own hook.
            yield line.message.removeprefix(layout.LOG_PREFIX)
