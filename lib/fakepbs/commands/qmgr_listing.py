"""qmgr's `list` and `print`."""

import base64
from collections.abc import Iterator, Mapping

from fakepbs.cluster import lookup
from fakepbs.cluster.attributes import status
from fakepbs.cluster.errors import Code
from fakepbs.cluster.management.operations import CONFIG, SCRIPT
from fakepbs.cluster.state import settings
from fakepbs.cluster.state.hook_store import hook_error
from fakepbs.cluster.state.server import Server
from fakepbs.commands import listing
from fakepbs.commands.invocation import Invocation
from fakepbs.rules import values
from fakepbs.rules.resources import BUILT_IN_RESOURCES

_WIDTH = 80


def all_names(server: Server, kind: str) -> list[str]:
    return {
        "server": [""],
        "sched": ["default"],
        "queue": list(server.queues),
        "node": list(server.nodes),
        "hook": list(server.hooks.all),
        "resource": [name for name in server.resources if name not in BUILT_IN_RESOURCES],
    }[kind]


def _attributes(server: Server, kind: str, name: str) -> Mapping[str, str]:
    match kind:
        case "server":
            return status.of_server(server)
        case "sched" if name == "default":
            return status.of_scheduler(server)
        case "queue":
            return status.of_queue(server, lookup.find_queue(server, name))
        case "node":
            return status.of_node(server, lookup.find_node(server, name))
        case "hook" if name in server.hooks.all:
            return server.hooks.all[name].listing()
        case "resource" if name in server.resources:
            resource = server.resources[name]
            return {"type": resource.type} | ({"flag": resource.flags} if resource.flags else {})
    raise {"hook": hook_error("hook not found"), "sched": Code.UNKNOWN_SCHEDULER.error()}.get(
        kind, Code.UNKNOWN_RESOURCE.error()
    )


def _chosen(server: Server, kind: str, name: str, wanted: list[str]) -> dict[str, str]:
    return {
        key: value
        for key, value in _attributes(server, kind, name).items()
        if not wanted or key.lower() in wanted or key.lower().partition(".")[0] in wanted
    }


def list_object(call: Invocation, kind: str, name: str, wanted: list[str]) -> None:
    attributes = _chosen(call.server, kind, name, wanted)
    call.print(f"{kind.title()} {name or call.server.name}")
    for key, value in listing.one_limit_a_line(attributes):
        # Once a line has grown too long, every further item gets a line of its own.
        text, width = f"    {key} = ", len(key) + 7
        for number, item in enumerate(value.split(",")):
            width += len(item) + 1
            text += ("" if not number else ",\n\t" if width >= _WIDTH else ",") + item
        call.print(text)
    call.print("")


def _comment(call: Invocation, text: str) -> None:
    call.print("#", f"# {text}", "#")


def print_objects(call: Invocation, kind: str, names: list[str], wanted: list[str]) -> None:
    """Print the directives that would create these objects again."""
    server = call.server
    if kind == "server" and not wanted:
        for other in "resource", "queue":
            kept = [
                name
                for name in all_names(server, other)
                if other != "queue" or not server.queues[name].reservation
            ]
            print_objects(call, other, kept, [])
    found = {name: _chosen(server, kind, name, wanted) for name in names}
    if kind == "server":
        _comment(call, "Set server attributes.")
    elif found and kind != "sched" and (kind != "resource" or len(found) > 1):
        _comment(call, f"Create {kind}s and set their {'attributes' if kind == 'queue' else 'properties'}.")
    for name, attributes in found.items():
        if kind != "server":
            _comment(call, f"Create and define {'scheduler' if kind == 'sched' else kind} {name}")
            call.print(f"create {kind} {name}")
        subject = kind if kind in ("server", "sched") else f"{kind} {name}"
        call.print(*(f"set {subject} {text}" for text in _assignments(kind, attributes)))
        if kind == "hook":
            hook = server.hooks.all[name]
            for content_type, content in (SCRIPT, hook.source), (CONFIG, hook.config):
                encoded = [base64.b64encode(content).decode()] if content else []
                call.print(f"import hook {name} {content_type} base64 -", *encoded, "")


def _assignments(kind: str, attributes: Mapping[str, str]) -> Iterator[str]:
    for key, value in listing.one_limit_a_line(attributes):
        sort = settings.TABLES.get(kind, {"event": "list"}).get(key.partition(".")[0])
        if (sort == "status" and (kind, key) != ("sched", "state")) or key in ("Mom", "Port"):
            continue
        for number, item in enumerate(values.split_list(value) if sort in ("list", "acl") else [value]):
            quote = "'" if '"' in item else '"' if any(character in item for character in " ,'#") else ""
            yield f"{key} {'+=' if number else '='} {quote}{item}{quote}"
