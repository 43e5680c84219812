"""Creating, changing and deleting queues, nodes and resources, and changing the server and scheduler.

A change of several attributes takes effect whole or not at all.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from fakepbs.api.contract import ManagedAttribute, NotModelledError
from fakepbs.cluster import lookup
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.jobs import job_states, limits, queueing
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.reservations import lifecycle
from fakepbs.cluster.state import settings
from fakepbs.cluster.state.model import Node, Queue
from fakepbs.cluster.state.server import SERVER_DEFAULTS, Server
from fakepbs.cluster.state.settings import Settings
from fakepbs.rules import values
from fakepbs.rules.resources import BUILT_IN_RESOURCES, Resource, ResourceType, find_resource

Changes = Sequence[ManagedAttribute]
SHARED = ("scheduling", "scheduler_iteration")
"""The attributes that the server and its scheduler have in common."""
_LONGEST_QUEUE_NAME = 15
_RESOURCE_TYPES: dict[str, ResourceType] = {
    name: name for name in ("long", "float", "size", "boolean", "string", "string_array")
}
_OLD_LIMITS = ("max_running", "max_queuable", "max_user_", "max_group_")
_RUN_LIMITS = ("max_run", "max_run_res", "max_run_soft", "max_run_res_soft")
_WRONG_FOR_TYPE = {
    "Execution": ("route_", "alt_router"),
    "Route": (
        *("max_run_", "max_user_", "max_group_", "checkpoint_min", "default_chunk", "resources_available"),
        *("kill_delay", "node_group_key", "backfill_depth"),
    ),
}
"""How the names begin of the attributes that a queue of each type cannot have."""
_reported: WeakKeyDictionary[Server, set[str]] = WeakKeyDictionary()


def _check_limit_style(server: Server, new: Settings, changes: Changes) -> None:
    """A server and its queues have limits of the old style, such as max_running, or of the new one."""
    for change in changes if new.table in (settings.SERVER, settings.QUEUE) else ():
        name = settings.spelling(new.table, change.name) or ""
        is_old = name.startswith(_OLD_LIMITS)
        if change.op == "UNSET" or not (is_old or new.table[name] in ("limit", "limits")):
            continue
        every = (new, server.settings, *(queue.settings for queue in server.queues.values()))
        present = {other for one in every for other in one.names()}
        if any(other in _RUN_LIMITS if is_old else other.startswith(_OLD_LIMITS) for other in present):
            raise Code.MIXED_LIMITS.error()


def _report_steering(server: Server, new: Settings, changes: Changes) -> None:
    kind = next(kind for kind, table in settings.TABLES.items() if table is new.table)
    names = {name for change in changes if (name := settings.only_steers(kind, change))}
    if unreported := names - _reported.setdefault(server, set()):
        settings.warn_of_no_effect(sorted(unreported))
        _reported[server] |= unreported


def _changed(server: Server, old: Settings, changes: Changes) -> Settings:
    new = old.copy()
    for change in changes:
        is_limit = change.name in ("resources_max", "resources_min")
        if is_limit and change.resource in ("min_walltime", "max_walltime"):
            raise Code.NO_LIMIT_POSSIBLE.error()
        new.apply(change, server.resources)
    for name in new.group("default_chunk"):
        if "h" not in server.resources[name].flags:
            raise Code.NOT_IN_SELECT.error(f": {name}")
    _check_limit_style(server, new, changes)
    _report_steering(server, new, changes)
    return new


def reschedule(server: Server) -> None:
    has_run_limits = limits.any_run_limits(server)
    if has_run_limits != server.has_run_limits:
        server.has_run_limits = has_run_limits
        job_states.regroup(server)
    server.backlog.forget_nodes()
    server.wants_cycle = True


def change_server(server: Server, changes: Changes) -> None:
    new = _changed(server, server.settings, changes)
    default_queue = new.plain.get("default_queue")
    if default_queue and default_queue != server.settings.plain.get("default_queue"):
        lookup.find_queue(server, default_queue)
    new.plain = SERVER_DEFAULTS | new.plain
    if any((one.op, one.name, one.resource) == ("UNSET", "resources_default", "ncpus") for one in changes):
        new.groups["resources_default"]["ncpus"] = "1"  # Unsetting it restores the value of a new server.
    server.settings = new
    if not server.keeps_history:
        job_states.purge_history(server)
    reschedule(server)


def change_scheduler(server: Server, name: str, changes: Changes) -> None:
    if name not in ("", "default"):
        raise Code.UNKNOWN_SCHEDULER.error()
    shared = [change for change in changes if change.name.lower() in SHARED]
    new = _changed(server, server.scheduler_settings, [change for change in changes if change not in shared])
    change_server(server, shared)
    server.scheduler_settings = new


def create_queue(server: Server, name: str, changes: Changes) -> None:
    if name in server.queues:
        raise Code.QUEUE_EXISTS.error()
    if len(name) > _LONGEST_QUEUE_NAME:
        raise Code.QUEUE_NAME_TOO_LONG.error()
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise PbsError(15172, "")
    queue = Queue(name, Settings(settings.QUEUE), next(server.serial))
    _configure_queue(server, queue, changes)
    server.queues[name] = queue
    reschedule(server)


def change_queue(server: Server, name: str, changes: Changes) -> None:
    _configure_queue(server, lookup.find_queue(server, name), changes)
    for queue in server.queues.values():
        for job in queue.jobs.values() if queue.routes else ():
            queueing.route_soon(server, job)
    reschedule(server)


def spell_queue_type(new: Settings) -> None:
    if "queue_type" in new.plain:
        typed = new.plain["queue_type"].lower()
        kinds = [kind for kind in ("Execution", "Route") if kind.lower().startswith(typed)]
        if not kinds:
            raise Code.BAD_VALUE.error()
        new.plain["queue_type"] = kinds[0]


def _configure_queue(server: Server, queue: Queue, changes: Changes) -> None:
    new = _changed(server, queue.settings, changes)
    spell_queue_type(new)
    kind = new.plain.get("queue_type")
    if queue.jobs and kind != queue.settings.plain.get("queue_type"):
        raise Code.WRONG_TYPE.error()
    if new.is_on("enabled") and (kind is None or (kind == "Route" and "route_destinations" not in new.plain)):
        raise Code.INCOMPLETE_QUEUE.error()
    queue.settings = new
    for name in new.names() if kind else ():  # PBS keeps the value, although it answers with an error.
        if f"{name}_".startswith(_WRONG_FOR_TYPE[str(kind)]):
            text = f"Warning: type of queue {queue.name} incompatible with attribute {name}"
            raise PbsError(Code.WRONG_TYPE.number, text)


def delete_queue(server: Server, name: str) -> None:
    queue = lookup.find_queue(server, name)
    tied = any(node.settings.plain.get("queue") == name for node in server.nodes.values())
    if queue.jobs or queue.reservation or tied:
        raise Code.BUSY.error()
    del server.queues[name]
    if server.settings.plain.get("default_queue") == name:
        del server.settings.plain["default_queue"]


def create_node(server: Server, name: str, changes: Changes) -> None:
    if name in server.nodes:
        raise Code.NODE_EXISTS.error()
    if not re.fullmatch(r"\S+", name):
        raise Code.BAD_NODE_VALUE.error()
    host = next((change.value for change in changes if change.name.lower() == "mom"), name)
    node = vnodes.new(server, name, host)
    if host in server.stopped_moms:
        node.flags.add("down")
    _configure_node(server, node, changes)
    server.nodes[name] = node
    if name == host:
        define_vnodes(server, host)
    if host in server.moms:
        server.mom(host)


def define_vnodes(server: Server, host: str) -> None:
    """Create the vnodes that a MoM's files define. Each has only the resources given there."""
    for name, changes in server.vnode_definitions.get(host, {}).items():
        if any(change.name == "sharing" for change in changes):
            raise NotModelledError("fakepbs does not model a vnode's sharing")
        if name not in server.nodes:
            node = server.nodes[name] = vnodes.new(server, name, host)
            available = node.settings.groups["resources_available"]
            del available["ncpus"], available["mem"], node.settings.plain["pcpus"]
        change_node(server, name, [*changes, ManagedAttribute("in_multivnode_host", None, "1")])


def change_node(server: Server, name: str, changes: Changes) -> None:
    _configure_node(server, lookup.find_node(server, name), changes)


def _configure_node(server: Server, node: Node, changes: Changes) -> None:
    states = [change for change in changes if change.name.lower() == "state"]
    new = _changed(server, node.settings, [change for change in changes if change not in states])
    if new.plain.get("queue") not in (None, *server.queues):
        raise Code.UNKNOWN_QUEUE.error()
    flags = node.flags
    for change in states:
        words = set(values.split_list(change.value)) - {"free"}
        if not words <= {"offline", "down"}:
            raise Code.BAD_NODE_VALUE.error(" state")
        flags = {"INCR": flags | words, "DECR": flags - words}.get(change.op, words)
    node.settings = new
    vnodes.update_capacity(server, node)
    if states:
        vnodes.set_flags(server, node, flags | {"down"} if node.host in server.stopped_moms else flags)
        lifecycle.review_nodes(server)
    vnodes.note_change(server)


def delete_node(server: Server, name: str) -> None:
    node = lookup.find_node(server, name)
    booked = (
        one.allocation for reservation in server.reservations.values() for one in reservation.occurrences
    )
    running = (job.run.allocation for job in server.running if job.run)
    if any(node in vnodes.in_allocation(allocation) for allocation in (*booked, *running)):
        raise Code.BUSY.error()
    del server.nodes[name]
    if node.mom in server.moms and node.mom not in server.live_hosts():
        server.moms[node.mom].drop_hooks()
    vnodes.note_change(server)


def create_resource(server: Server, name: str, changes: Changes) -> None:
    if find_resource(server.resources, name):
        raise Code.DUPLICATE.error()
    if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
        raise Code.BAD_VALUE.error()
    server.resources[name] = redefined(Resource(name, "string"), changes)
    server.publish_resources()


def change_resource(server: Server, name: str, changes: Changes) -> None:
    resource = _idle_site_resource(server, name)
    users = [one for one in _all_settings(server) if any(name in group for group in one.groups.values())]
    if len(users) > sum(name in node.settings.group("resources_available") for node in server.nodes.values()):
        raise Code.RESOURCE_BUSY.error()
    if users and not all(change.name == "flag" and change.op == "SET" for change in changes):
        raise Code.RESOURCE_BUSY.error(" on node")
    server.resources[name] = redefined(resource, changes)
    server.publish_resources()


def delete_resource(server: Server, name: str) -> None:
    del server.resources[_idle_site_resource(server, name).name]
    server.publish_resources()
    server.scheduled_resources.discard(name)
    for one in _all_settings(server):
        for group in one.groups.values():
            group.pop(name, None)
    for node in server.nodes.values():
        node.capacity.pop(name, None)
        node.assigned.pop(name, None)


def _all_settings(server: Server) -> list[Settings]:
    return [
        server.settings,
        *(queue.settings for queue in server.queues.values()),
        *(node.settings for node in server.nodes.values()),
    ]


def _idle_site_resource(server: Server, name: str) -> Resource:
    if name in BUILT_IN_RESOURCES:
        raise Code.INVALID_REQUEST.error()
    if name not in server.resources:
        raise Code.UNKNOWN_RESOURCE.error()
    lists = [
        *(job.resources for job in server.jobs.values()),
        *(one.resources for one in server.reservations.values()),
    ]
    if any(name in one.values or f":{name}=" in one.schedselect for one in lists):
        raise Code.RESOURCE_BUSY.error(" on job")
    return server.resources[name]


def redefined(resource: Resource, changes: Changes) -> Resource:
    for change in changes:
        if change.name == "type" and change.value in _RESOURCE_TYPES:
            resource = replace(resource, type=_RESOURCE_TYPES[change.value])
        elif change.name == "flag" and set(change.value) <= set("hnfqirm"):
            resource = replace(resource, flags="".join(sorted(set(change.value), key="hirnfqm".index)))
        else:
            raise Code.BAD_VALUE.error()
    _check_flags(resource)
    return resource


def _check_flags(resource: Resource) -> None:
    flags, subject = set(resource.flags), f'on resource "{resource.name}"'
    faults = {
        f"'i' and 'r' {subject}": flags >= set("ir"),
        f"'{'n' if 'n' in flags else 'f'}' without 'h' {subject}": flags & set("nf") and "h" not in flags,
        f"'n' and 'f' {subject}": flags >= set("nf"),
        f"'n', 'f', or 'q' {subject} which is type string, string_array, or boolean": flags & set("nfq")
        and not resource.is_numeric,
    }
    for fault, applies in faults.items():
        if applies:
            raise PbsError(Code.BAD_VALUE.number, f"Erroneous to have flag {fault}.")
