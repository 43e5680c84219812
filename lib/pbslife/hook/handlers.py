"""What the hooks do with an event: check it, have the bank judge it, and append it to the spool.

A fault in any step is logged and the request goes on. Only an enforced bank fails closed.
"""

import os

from pbslife.hook import blanks, damage, faults, forgery, layout, settings, spool
from pbslife.hook.hooked_events import ALTER, BANK_EVENTS, SUBMIT
from pbslife.hook.request import HookRequest

_ROUTINE_ALTERERS = ("Scheduler", "PBS_Server", "pbs_mom")
"""PBS's daemons alter jobs as part of running them. That is neither checked nor recorded."""


def handle(event_name: str) -> "str | None":
    """Return why the current request must be refused, or None."""
    request = HookRequest(event_name)
    if event_name == "modifyjob" and request.requestor in _ROUTINE_ALTERERS:
        return None
    is_enforced = _has_bank_flag(request, layout.ENFORCING)
    refusal = None
    try:
        request.read()
        refusal = _check(request) or _judge(request, is_enforced)
    except faults.FAULTS as error:
        faults.report(f"the {event_name} hook could not check a request", error)
        if not request.is_read:
            spool.count_loss(request.folder, faults.cause(error))
        if is_enforced:
            from pbslife.hook import gate

            refusal = gate.cannot_judge(request)
    finally:
        if request.is_read:
            append_event(request, refusal)
    if event_name == "queuejob" and not refusal:
        try:
            blanks.fill_in(request.event.job)
        except faults.FAULTS as error:
            faults.report("the queuejob hook could not fill in a job's unset attributes", error)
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


def _has_bank_flag(request: HookRequest, name: str) -> bool:
    return request.name in BANK_EVENTS and os.access(f"{request.folder}/{name}", os.F_OK)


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
    if not (is_enforced or _has_bank_flag(request, layout.CHARGING)):
        return None
    from pbslife.hook import gate

    return gate.judge(request, is_enforced)
