"""Turns a watched hook's rejection or fault into an event, within limits that keep it from flooding."""

import sys

from pbslife.hook import attributes, faults, handlers, spool
from pbslife.hook.hooked_events import BANK_EVENTS, HOOK_FAILED, HOOK_REJECTED, HOOKED_EVENTS
from pbslife.hook.request import HookRequest
from pbslife.hook.watch import counts, redaction, scene
from pbslife.rules.names import SERVER_DAEMONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType

    from pbslife.hook.watch.run import WatchedRun

ALARM = "alarm"
_MAX_MESSAGE = 3000
_MAX_FRAMES = 40
_MAX_CAUSES = 5


def report(
    run: "WatchedRun", seconds: float, fault: "BaseException | None", reason: "str | None", is_guarded: bool
) -> None:
    counter = run.hook.counter
    is_users = run.hook.event_name in BANK_EVENTS and run.event.requestor not in SERVER_DAEMONS
    try:
        counter.add(seconds, reason is not None, fault is not None)
    finally:
        try:
            if reason is not None and (
                is_users or counter.rejections_this_hour <= counts.REJECTION_EVENTS_AN_HOUR
            ):
                _tell_rejection(run, reason)
            if fault is not None:
                _count_fault(run, fault, is_guarded)
        except faults.FAULTS as error:
            spool.count_loss(HookRequest(run.hook.event_name).folder, faults.cause(error))
            raise
        finally:
            if fault is not None and "linecache" in sys.modules:
                faults.withdraw_sources(run.hook.files)


def _tell_rejection(run: "WatchedRun", reason: str) -> None:
    request = _request(run, HOOK_REJECTED)
    request.details["reason"] = _hider(run, request)(reason)
    handlers.append_event(request)


def _count_fault(run: "WatchedRun", error: BaseException, is_guarded: bool) -> None:
    own = [entry for entry in _entries(error) if _file(entry) in run.hook.files]
    where = f"{_file(own[-1])}:{own[-1].tb_lineno}" if own else counts.ELSEWHERE
    places = counts.read_places(run.hook.folder, run.hook.event_name)
    place = counts.add_fault(places, where, _kind(error))
    counts.write_places(run.hook.folder, run.hook.event_name, places)
    if place.count_this_hour > counts.FAULT_EVENTS_AN_HOUR:
        return
    request = _request(run, HOOK_FAILED)
    held = scene.objects_in([entry.tb_frame for entry in own])
    hide = _hider(run, request)
    request.details.update(
        exception=_kind(error),
        message=hide(_message(error)),
        place=where,
        traceback=_traceback(error, run.hook.files, hide),
        count=place.count,
        guarded=is_guarded,
        manifest=_content(f"{run.hook.folder}/{counts.MANIFEST}"),
    )
    try:
        request.details["scene"] = scene.capture(run, held)
    except faults.FAULTS as second:
        faults.report(f"the request on which {run.event.hook_name} failed could not be described", second)
    if len(request.line()) > spool.MAX_LINE_BYTES:
        request.details.pop("scene", None)
    if handlers.append_event(request):
        place.message = str(request.details["message"])[:300]
        place.event_key, place.event_time = request.key, int(request.time)
        counts.write_places(run.hook.folder, run.hook.event_name, places)


def _request(run: "WatchedRun", event_type: str) -> HookRequest:
    request = HookRequest(run.hook.event_name)
    if run.hook.event_name in HOOKED_EVENTS:
        request.read(run.found)
        request.attributes = run.without_copies(request.attributes)
    elif run.found:
        request.subject = str(run.found.values.get(run.hook.subject.id_attribute) or "") or None
        request.attributes = attributes.flatten(run.stored(), run.hook.subject.names)
    request.name = event_type
    request.details.update(hook=run.event.hook_name, hook_event=run.hook.event_name)
    return request


def _hider(run: "WatchedRun", request: HookRequest) -> "Callable[[str], str]":
    """What the hook's own files or the event's other fields say anyway is no secret."""
    secrets = redaction.secrets_in(run.found.values) if run.found else []
    original = getattr(run.event, run.hook.subject.member + "_o", None)
    secrets += redaction.secrets_in(attributes.values_of(original, attributes.SECRETS))
    configuration = request.pbs.hook_config_filename
    public = "\n".join(
        [
            *(source.decode(errors="replace") for source in run.hook.files.values()),
            _content(configuration) if configuration else "",
            f"{request.requestor} {request.requestor_host} {request.subject}",
            f"{request.attributes} {request.previous} {request.asked}",
        ]
    )
    is_all_known = not redaction.can_read_other_jobs(run.hook.files[path] for path in run.used_files)
    # It is cut again afterwards, so that no secret escapes by being cut.
    return lambda text: redaction.redacted(text[: 2 * _MAX_MESSAGE], secrets, public, is_all_known)[
        :_MAX_MESSAGE
    ]


def _traceback(error: BaseException, files: "dict[str, bytes]", hide: "Callable[[str], str]") -> str:
    """Python's own form, from the script's first line on, and with each exception's message hidden."""
    import traceback

    faults.offer_sources(files)
    parts, shown = [], error
    for _ in range(_MAX_CAUSES):
        entries = _entries(shown)
        first = next((entry for entry in entries if _file(entry) in files), shown.__traceback__)
        frames = "".join(traceback.format_tb(first, -_MAX_FRAMES))
        last = ": ".join(filter(None, (type(shown).__name__, hide(_message(shown)))))
        parts.append(f"Traceback (most recent call last):\n{frames}{last}\n")
        earlier = shown.__cause__ or (None if shown.__suppress_context__ else shown.__context__)
        if earlier is None:
            break
        shown = earlier
    return "\nThat led to:\n\n".join(reversed(parts))


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _kind(error: BaseException) -> str:
    return ALARM if isinstance(error, KeyboardInterrupt) else type(error).__name__


def _entries(error: BaseException) -> "list[TracebackType]":
    entries, entry = [], error.__traceback__
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def _file(entry: "TracebackType") -> str:
    return entry.tb_frame.f_code.co_filename


def _content(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="replace")
    except FileNotFoundError:
        return ""
