"""Checks the site's own hooks: that they are as their manifest has them, and that none has failed lately."""

from collections.abc import Iterator

from pbslife.admin.deployment import RECENT_SECONDS
from pbslife.admin.doctor.findings import Installation, Remarks, verdict
from pbslife.admin.server_hooks import list_hooks
from pbslife.admin.site_hooks.applied import last_applied
from pbslife.admin.site_hooks.differences import changed_parts
from pbslife.outputs.words import counted
from pbslife.sources.hook_activity import LOG_MARKER, read_activity, with_logged_faults
from pbslife.store.site_hooks import HookFault
from pbslife.times import local_text

_FAULTS_SHOWN = 5


def check_site_hooks(installation: Installation) -> Remarks:
    applied = last_applied(installation.server.folder)
    faults = [*_edits(installation), *_recent_faults(installation)]
    as_applied = f"{counted(len(applied.hooks), 'hook')} as in {applied.manifest}; " * bool(applied.hooks)
    yield from verdict(faults, f"{as_applied}none of the site's own has failed lately")


def _edits(installation: Installation) -> Iterator[str]:
    applied = last_applied(installation.server.folder)
    if applied.is_unfinished:
        yield f"applying {applied.manifest} was broken off. Apply again, or run `pbslife hooks rollback`."
        return
    hooks = list_hooks(installation.server) if applied.hooks else {}
    for name, hook in applied.hooks.items():
        if hooks.get(name) != hook:
            how = f"edited ({', '.join(changed_parts(hook, hooks[name]))})" if name in hooks else "deleted"
            yield f"{name} was {how} behind its manifest. Run `pbslife hooks plan {applied.manifest}`."


def _recent_faults(installation: Installation) -> Iterator[str]:
    logged = with_logged_faults([], installation.recent_log_lines(LOG_MARKER))
    since = max(installation.now - RECENT_SECONDS, installation.deployed.time if installation.deployed else 0)
    faults = read_activity(installation.server, installation.cluster, logged).faults
    recent = sorted((one for one in faults if one.last_at >= since), key=lambda one: -one.last_at)
    yield from (_told(fault, installation) for fault in recent[:_FAULTS_SHOWN])
    if len(recent) > _FAULTS_SHOWN:
        yield f"and {len(recent) - _FAULTS_SHOWN} more kinds of fault"


def _told(fault: HookFault, installation: Installation) -> str:
    where = (f" in {fault.event}" if fault.event else "") + (f" at {fault.place}" if fault.place else "")
    cause = ": ".join(filter(None, (fault.exception, fault.message)))
    advice = "See `pbslife hooks status`." if fault.place else "It is not watched; see the server's log."
    return (
        f"{fault.hook} has failed {counted(fault.faults, 'time')}{where}, "
        f"last at {local_text(fault.last_at, installation.config.zone)} ({cause}). {advice}"
    )
