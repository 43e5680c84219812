"""pbsnodes: list nodes, take them offline and bring them back."""

from fakepbs.api.contract import ManagedAttribute, Management
from fakepbs.cluster import access
from fakepbs.cluster.attributes import status
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.management import operations
from fakepbs.cluster.state.model import Node
from fakepbs.commands import listing
from fakepbs.commands.invocation import Exit, Invocation, Options

_USAGE = """usage:\tpbsnodes [-{o|r}][-C comment][-s server] host host ...
\tpbsnodes -l [-s server]
\tpbsnodes [-s server] -v vnode vnode ...
\tpbsnodes -a[v][S[j][L]][-F format][-D delim][-s server]
\tpbsnodes -[H][S[j][L]][-F format][-D delim] host host ...
\tpbsnodes --version
"""


def pbsnodes(call: Invocation) -> int:
    server = call.server
    options = call.options("acC:D:F:HjlLors:Sv", _USAGE, in_any_order=True)
    if any(letter in options for letter in "DjLS") or options.get("F", "json").lower() != "json":
        raise call.unmodelled("-S, -j, -L, -D or -F dsv")
    lacks_nodes = not options.operands and "a" not in options and "l" not in options
    if lacks_nodes or ("o" in options and ("r" in options or "c" in options)):
        raise Exit(1, _USAGE)
    call.require_own_server(options.get("s"))
    if not server.is_up:
        raise Exit(1, f"Connection refused\npbsnodes: cannot connect to server {server.name}, error=15010")
    if any(letter in options for letter in "corC"):
        return _mark(call, options)
    if not server.nodes:
        raise Exit(1, "pbsnodes: Server has no node list")
    if "l" in options:
        for node in server.nodes.values():
            if node.flags:
                call.print(f"{node.name:<20} {node.state} {node.settings.plain.get('comment', '')}")
        return 0
    unknown = [name for name in options.operands if name not in server.nodes]
    for name in unknown:
        call.print_error(f"Node: {name},  Error: Unknown node ")
    _list(
        call,
        [server.nodes[name] for name in options.operands or server.nodes if name not in unknown],
        options,
    )
    return int(bool(unknown))


def _mark(call: Invocation, options: Options) -> int:
    changes = [ManagedAttribute("comment", None, options.get("C"))] if "C" in options else []
    if any(letter in options for letter in "cor"):
        changes.append(ManagedAttribute("state", None, "offline", "INCR" if "o" in options else "DECR"))
    exit_status = 0
    for host in options.operands:
        for name in [node.name for node in call.server.nodes.values() if node.host == host] or [host]:
            try:
                operations.perform(call.server, Management("SET", "HOST", name, tuple(changes)), call.user)
            except PbsError as error:
                call.print_error(f"Error marking node {name} - {error.text}")
                exit_status = 1
    return exit_status


def _list(call: Invocation, found: list[Node], options: Options) -> None:
    if "v" not in options and any(node.host != node.name for node in call.server.nodes.values()):
        raise call.unmodelled("without -v where a host has several vnodes")
    hidden = () if access.is_operator(call.server, call.user) else ("Port", "pbs_version")
    objects: dict[str, listing.Json] = {}
    for node in found:
        shown = {
            name: value for name, value in status.of_node(call.server, node).items() if name not in hidden
        }
        if "F" in options:
            objects[node.name] = _as_json(node, shown)
        else:
            call.print(
                node.name,
                *(f"     {name} = {value}" for name, value in listing.with_dates(shown).items()),
                "",
            )
    if "F" in options:
        listing.print_json(call, "nodes", objects)


def _as_json(node: Node, shown: dict[str, str]) -> listing.Json:
    result = listing.nested(shown)
    if isinstance(assigned := result["resources_assigned"], dict):
        result["resources_assigned"] = {
            name: value for name, value in assigned.items() if value not in (0, "0kb")
        }
    if node.jobs:
        result["jobs"] = [job.id for job in node.jobs]
    return result
