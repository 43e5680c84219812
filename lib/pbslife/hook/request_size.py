"""Sizes the current request with the running server's defaults, for a site's `effective_resources()`."""

from pbslife.hook import attributes
from pbslife.hook.hooked_events import BANK_EVENTS, MOVE
from pbslife.hook.request import HookRequest
from pbslife.rules import sizing
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.rules.readings import readings_of
from pbslife.rules.resources import IN_CHUNKS, largest
from pbslife.rules.server_settings import ACLS, QUEUED_LIMITS, RESOURCE_LISTS, Queue, ServerSettings, under
from pbslife.rules.values import seconds

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pbs

_SETTINGS = ("default_queue", "route_destinations", "enabled", *ACLS, *QUEUED_LIMITS)


class EffectiveResources:
    """For each resource, the most that any of the needs takes. docs/extending.md lists the attributes."""

    def __init__(self, needs: "list[sizing.Need]") -> None:
        amounts = largest(*(need.amounts for need in needs))
        walltimes = [need.walltime_seconds for need in needs if need.walltime_seconds is not None]
        self.queue = needs[0].queue
        self.cpus, self.gpus = amounts["ncpus"], amounts["ngpus"]
        self.memory_bytes, self.nodes = amounts["mem"], amounts["nodect"]
        self.walltime_seconds = max(walltimes) if len(walltimes) == len(needs) else None

    def __repr__(self) -> str:
        return f"EffectiveResources({vars(self)})"


def of_current_request() -> EffectiveResources:
    request = HookRequest(_event_name())
    request.read()
    server = request.pbs.server()
    settings = ServerSettings({"name": server.name, "server": _settings_of(server)})
    merged = dict(request.previous, **request.attributes)
    asked = _resources(request, merged)
    if not request.is_about_job:
        need = sizing.need_in(asked, settings.queue(merged.get("queue", "")), settings)
        need.walltime_seconds = _window_seconds(request, merged, need.walltime_seconds)
        return EffectiveResources([need])
    # Ignore what follows the @: it may be another name for this server, and a new job is here in any case.
    queue = settings.destination(merged.get("queue", "").partition("@")[0]) or ""
    source = request.previous.get("queue", "")
    settings.queues = _queues_from([queue, source], server, settings)
    readings = [asked]
    if request.hooked.action == MOVE or settings.queue(source).routes:
        # The job is about to leave its queue, and will lose that queue's defaults.
        changed = under(RESOURCE_PREFIX, request.attributes)
        given = {name: text for name, text in asked.items() if name in changed}
        readings = [dict(one, **given) for one in readings_of(asked, settings.queue(source))]
    needs = [need for one in readings for need in sizing.needs(one, queue, settings)]
    return EffectiveResources(needs or [sizing.need_in(asked, settings.queue(queue), settings)])


def _event_name() -> str:
    import pbs

    event = pbs.event()
    for name in BANK_EVENTS:
        if getattr(pbs, name.upper()) == event.type:
            return name
    raise ValueError("effective_resources() is for queuejob, modifyjob, movejob, resvsub and modifyresv")


def _resources(request: HookRequest, merged: "dict[str, str]") -> "dict[str, str]":
    found = {name: text for name, text in under(RESOURCE_PREFIX, merged).items() if text}
    changed = set(under(RESOURCE_PREFIX, request.attributes))
    if "select" not in changed and changed.intersection((*IN_CHUNKS, "nodes")):
        # PBS makes the select statement anew from these. If the user had given one, it refuses the change.
        found.pop("select", None)
    return found


def _window_seconds(request: HookRequest, merged: "dict[str, str]", walltime: "int | None") -> "int | None":
    """A reservation's length. pbs_ralter -R or -E alone moves the start or the end, and not the other."""
    if request.attributes.get("reserve_duration"):
        return seconds(request.attributes["reserve_duration"])
    if merged.get("reserve_start") and merged.get("reserve_end"):
        return int(merged["reserve_end"]) - int(merged["reserve_start"])
    return walltime


def _settings_of(source: "pbs._server | pbs._queue") -> "dict[str, str]":
    values = ((name, getattr(source, name, None)) for name in _SETTINGS)
    found = {name: attributes.text_of(name, value) for name, value in values if value is not None}
    for name in RESOURCE_LISTS:
        listed = getattr(source, name, None)
        if listed is not None:
            found.update(attributes.resource_texts(listed, name + "."))
    return found


def _queues_from(
    names: "list[str]", server: "pbs._server", settings: ServerSettings
) -> "dict[str, dict[str, str]]":
    """The settings of these queues and of those that they route to. Each look-up costs a millisecond."""
    import pbs

    found: dict[str, dict[str, str]] = {}
    waiting: list[str | None] = list(names)
    while waiting:
        name = waiting.pop()
        queue = server.queue(name) if name and name not in found else None
        if name and queue is not None:
            found[name] = _settings_of(queue)
            if queue.queue_type == pbs.QTYPE_ROUTE:
                found[name]["queue_type"] = "Route"
                waiting += map(settings.destination, Queue(name, found[name], {}).destinations)
    return found
