"""Feeds `resources` with the current request and the running server's defaults."""

from pbslife.hook import attributes
from pbslife.hook.request import Request
from pbslife.rules import sizing
from pbslife.rules.readings import readings_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pbs

_RESOURCE_LISTS = ("resources_default", "resources_max", "resources_min", "default_chunk")
_SETTINGS = (
    "default_queue",
    "route_destinations",
    "enabled",
    "acl_user_enable",
    "acl_group_enable",
    "acl_host_enable",
    "max_queuable",
    "max_queued",
    "queued_jobs_threshold",
    "max_array_size",
)
_JOB_WIDE = ("ncpus", "ngpus", "mem", "nodes")


def current_need() -> sizing.Need:
    request = Request(_event_name())
    request.read()
    server = request.pbs.server()
    site = sizing.Site({"name": server.name, "server": _settings_of(server)})
    merged = dict(request.previous, **request.attributes)
    asked = _resources(request, merged)
    if not request.is_about_job:
        need = sizing.need_in(asked, site.queue(merged.get("queue", "")), site)
        need.walltime_seconds = _window_seconds(request, merged, need.walltime_seconds)
        return need
    # The server's part may be this server by another of its names. A new job has reached it in any case.
    queue = site.destination(merged.get("queue", "").partition("@")[0]) or ""
    source = request.previous.get("queue", "")
    site.queues = _queues_from([queue, source], server, site)
    readings = [asked]
    if request.name == "movejob" or site.queue(source).routes:
        # The job is about to leave its queue, and that queue's defaults with it.
        given = {
            name: text for name, text in asked.items() if attributes.RESOURCE + name in request.attributes
        }
        readings = [dict(one, **given) for one in readings_of(asked, site.queue(source))]
    needs = [need for one in readings for need in sizing.needs(one, queue, site)]
    return _largest(needs or [sizing.need_in(asked, site.queue(queue), site)])


def _event_name() -> str:
    import pbs

    event = pbs.event()
    for name in ("queuejob", "modifyjob", "movejob", "resvsub", "modifyresv"):
        if getattr(pbs, name.upper()) == event.type:
            return name
    raise ValueError("effective_resources() is for queuejob, modifyjob, movejob, resvsub and modifyresv")


def _resources(request: Request, merged: "dict[str, str]") -> "dict[str, str]":
    start = len(attributes.RESOURCE)
    found = {
        name[start:]: text for name, text in merged.items() if name.startswith(attributes.RESOURCE) and text
    }
    changed = {name[start:] for name in request.attributes if name.startswith(attributes.RESOURCE)}
    if "select" not in changed and changed.intersection(_JOB_WIDE):
        # PBS makes the select statement anew from these. If the user had given one, it refuses the change.
        found.pop("select", None)
    return found


def _window_seconds(request: Request, merged: "dict[str, str]", walltime: "int | None") -> "int | None":
    """A reservation's length. pbs_ralter -R or -E alone moves that end and leaves the other."""
    if request.attributes.get("reserve_duration"):
        return sizing.seconds(request.attributes["reserve_duration"])
    if merged.get("reserve_start") and merged.get("reserve_end"):
        return int(merged["reserve_end"]) - int(merged["reserve_start"])
    return walltime


def _settings_of(source: "pbs._server | pbs._queue") -> "dict[str, str]":
    values = ((name, getattr(source, name, None)) for name in _SETTINGS)
    found = {name: attributes.text_of(name, value) for name, value in values if value is not None}
    for name in _RESOURCE_LISTS:
        listed = getattr(source, name, None)
        if listed is not None:
            found.update(attributes.resource_texts(listed, name + "."))
    return found


def _queues_from(names: "list[str]", server: "pbs._server", site: sizing.Site) -> "dict[str, dict[str, str]]":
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
                waiting += map(site.destination, sizing.Queue(name, found[name], {}).destinations)
    return found


def _largest(needs: "list[sizing.Need]") -> sizing.Need:
    walltimes = [need.walltime_seconds for need in needs if need.walltime_seconds is not None]
    return sizing.Need(
        needs[0].queue,
        (
            max(need.cpus for need in needs),
            max(need.gpus for need in needs),
            max(need.memory_bytes for need in needs),
        ),
        max(need.nodes for need in needs),
        max(walltimes) if len(walltimes) == len(needs) else None,
    )
