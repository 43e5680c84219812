"""What the hooks do with an event: check it, have the bank judge it, and append it to the spool.

A fault in any step is logged and the request goes on. Only an enforced bank fails closed.
"""

import os

from pbslife.hook import damage, faults, forgery, layout, settings, spool
from pbslife.hook.hooked_events import ALTER, BANK_EVENTS, SUBMIT
from pbslife.hook.request import HookRequest

_DAEMONS = ("Scheduler", "PBS_Server", "pbs_mom")


def handle(event_name: str) -> "str | None":
    """Return why the current request must be refused, or None."""
    request = HookRequest(event_name)
    if event_name == "modifyjob" and request.requestor in _DAEMONS:
        return None
    is_enforced = event_name in BANK_EVENTS and os.access(f"{request.folder}/{layout.ENFORCING}", os.F_OK)
    refusal = None
    try:
        request.read()
        refusal = _check(request) or _judge(request, is_enforced)
    except faults.FAULTS as error:
        faults.report(f"the {event_name} hook could not check a request", error)
        if not request.is_read:
            spool.count_loss(request.folder, faults.cause(error))
        refusal = _fail_closed(request) if is_enforced else None
    finally:
        if request.is_read:
            append_event(request, refusal)
    return refusal


def append_event(request: HookRequest, refusal: "str | None" = None) -> bool:
    """Append the event to the spool, or count it as lost and return False."""
    try:
        spool.append(request.folder, request.line(refusal))
    except faults.FAULTS as error:
        spool.count_loss(request.folder, faults.cause(error))
        faults.report(f"a {request.name} event was lost, because the spool could not be written", error)
        return False
    return True


def report_missing_library(error: OSError) -> None:
    faults.report("the hook library is missing, and runs from memory for now; run `pbslife deploy`", error)


def _check(request: HookRequest) -> "str | None":
    if request.hooked.action not in (SUBMIT, ALTER):
        return None
    refusal = forgery.refusal(request) if _settings(request)["refuse_unsafe_text"] else None
    return refusal or damage.repair_or_refuse(request)


def _settings(request: HookRequest) -> "dict[str, bool]":
    try:
        return settings.load(request.folder)
    except (OSError, ValueError) as error:
        faults.report(f"{request.folder}/{layout.SETTINGS} is broken, so the defaults apply", error)
        return settings.DEFAULTS


def _judge(request: HookRequest, is_enforced: bool) -> "str | None":
    if request.name not in BANK_EVENTS:
        return None
    if not (is_enforced or os.access(f"{request.folder}/{layout.CHARGING}", os.F_OK)):
        return None
    from pbslife.hook import gate

    return gate.judge(request, is_enforced)


def _fail_closed(request: HookRequest) -> "str | None":
    from pbslife.hook import gate

    return gate.cannot_judge(request)
