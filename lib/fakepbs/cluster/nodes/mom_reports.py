"""What the server makes of the changes to vnodes that a MoM reports for its hooks."""

import re
from collections.abc import Mapping

from fakepbs.api.contract import Changes, Hook, ManagedAttribute, NotModelledError
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Node
from fakepbs.cluster.state.server import Server
from fakepbs.rules.resources import Resource, ResourceType, find_resource

_SETTABLE = ("resources_available", "comment", "Priority", "pcpus", "pnames")
_TYPE_FORMS: dict[ResourceType, str] = {
    "long": r"-?\d+",
    "float": r"-?\d*\.\d+",
    "size": r"\d+[kmgtp]?b",
    "boolean": "True|False",
    "string": ".*",
}


def apply(server: Server, host: str, changes: Mapping[str, Changes]) -> None:
    """A host can change its own vnodes and make new ones. What it says of another host's is ignored."""
    for name, made in changes.items():
        resources = {
            key: text for key, text in made.items() if key.startswith("resources_available.") and text
        }
        server.mom(host).assigned.setdefault(name, {}).update(resources)
        if name not in server.nodes:
            _create(server, host, name)
        if server.nodes[name].mom == host:
            change(server, server.nodes[name], made)
        else:
            refusal = f"Not allowed to update vnode '{name}', as it is owned by a different mom"
            server.log(LogClass.DEBUG2, "Node", host, refusal)


def _create(server: Server, host: str, name: str) -> None:
    node = server.nodes[name] = vnodes.new(server, name, host)
    server.log(LogClass.SYSTEM, "Node", host, f"autocreated vnode {name}")
    available = node.settings.groups["resources_available"]
    del available["ncpus"], available["mem"], node.settings.plain["pcpus"]


def change(server: Server, node: Node, changes: Changes) -> None:
    for key, text in changes.items():
        name, _, resource = key.partition(".")
        if name == "state":
            _set_state(server, node, set((text or "").split(",")) - {"free", ""})
            message = f"Updated vnode {node.name}'s attribute state={text} per mom hook request"
            server.log(LogClass.DEBUG2, "Node", node.mom, message)
        elif name == "sharing":
            if text not in (None, "default_shared"):
                raise NotModelledError("fakepbs does not model a vnode's sharing")
        elif name in ("Mom", "Port"):
            refusal = f"Error 15003 setting attribute {name} in update from mom hook for vnode {node.name}"
            server.log(LogClass.SYSTEM, "Node", node.mom, refusal)
        elif name in _SETTABLE:
            _define(server, node, resource, text)
            try:
                assignment = ManagedAttribute(name, resource or None, text or "", "SET" if text else "UNSET")
                node.settings.apply(assignment, server.resources)
            except PbsError as error:
                server.log(LogClass.ERROR, "Node", node.name, error.text)
            else:
                what = "resource" if resource else "attribute"
                message = f"Updated vnode {node.name}'s {what} {key}={text or ''}"
                server.log(LogClass.DEBUG2, "Node", node.mom, f"{message} per mom hook request")
    vnodes.update_capacity(server, node)
    vnodes.note_change(server)


def _define(server: Server, node: Node, resource: str, text: str | None) -> None:
    """The server defines a resource that it does not know, with the type that the value seems to have."""
    if resource and text and not find_resource(server.resources, resource):
        kind = next(kind for kind, form in _TYPE_FORMS.items() if re.fullmatch(form, text, re.DOTALL))
        server.resources[resource] = Resource(resource, kind, "h")
        server.publish_resources()
        server.log(
            LogClass.DEBUG, "Node", node.mom, f"adding resource {resource} in update for vnode {node.name}"
        )


def _set_state(server: Server, node: Node, flags: set[str]) -> None:
    vnodes.set_flags(server, node, node.flags | flags if flags else set())
    node.is_offlined_by_mom &= bool(flags)
    server.nodes_need_review = True


def take_offline(server: Server, host: str, hook: Hook) -> None:
    """The fail_action offline_vnodes."""
    comment = f"offlined by hook '{hook.name}' due to hook error"
    server.log(LogClass.SYSTEM, "Node", host, comment)
    for node in [node for node in server.nodes.values() if node.mom == host]:
        node.settings.plain["comment"] = comment
        _set_state(server, node, {"offline"})
        node.is_offlined_by_mom = True


def bring_back(server: Server, host: str) -> None:
    """The fail_action clear_vnodes_upon_recovery. It leaves what an administrator took offline."""
    for node in [node for node in server.nodes.values() if node.mom == host and node.is_offlined_by_mom]:
        change(server, node, {"state": "free", "comment": None})
