"""Works out what exclusive placement takes: whole nodes, however little its chunks ask for."""

from pbslife.rules.resources import IN_CHUNKS, amounts_in, largest, total
from pbslife.rules.values import placement, short_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.rules.resources import Amounts
    from pbslife.rules.server_settings import NodeKind, ServerSettings, Texts

    Chunk = tuple[int, dict[str, str]]

PLACING = ("host", "vnode")
"""The resources that tie a chunk to one place."""


def taken(exec_vnode: str, place: str, server: "ServerSettings") -> "Amounts":
    """The size of those vnodes or hosts in `exec_vnode` that the placement takes whole."""
    named, words, sizes = _vnodes(exec_vnode), placement(place), {}
    for kind in server.nodes:
        for vnode, host in zip(kind.vnodes, kind.hosts):
            if vnode in named and "exclhost" in words:
                sizes[host] = kind.host_size
            elif vnode in named and ("excl" in words or kind.is_exclusive):
                sizes[vnode] = kind.size
    return total(sizes.values())


def host_count(exec_vnode: str, server: "ServerSettings") -> int:
    hosts = {vnode: vnode.partition("[")[0] for vnode in _vnodes(exec_vnode) if vnode}
    for kind in server.nodes:
        hosts.update(pair for pair in zip(kind.vnodes, kind.hosts) if pair[0] in hosts)
    return len(set(hosts.values()))


def _vnodes(exec_vnode: str) -> "set[str]":
    return {part.strip("( )").partition(":")[0] for part in exec_vnode.split("+")}


def usable(queue: str, nodes: "list[NodeKind]") -> "list[NodeKind]":
    """The nodes that are tied to the queue if any are, and otherwise those that are tied to none."""
    has_own_nodes = any(kind.queue == queue for kind in nodes)
    return [kind for kind in nodes if kind.queue == (queue if has_own_nodes else "")] or nodes


def suitable(kinds: "list[NodeKind]", chunk: "Texts") -> "list[NodeKind]":
    asked = amounts_in(chunk)
    return [kind for kind in kinds if _suits(kind, chunk, asked)] or kinds


def most_taken(chunks: "list[Chunk]", place: str, queue: str, nodes: "list[NodeKind]") -> "Amounts":
    """The most that chunks can take before they are placed: each on the largest host that suits it."""
    words = placement(place)
    kinds = usable(queue, nodes)
    sizes = []
    for number, chunk in chunks:
        each = amounts_in(chunk)
        whole = [kind for kind in suitable(kinds, chunk) if "excl" in words or kind.is_exclusive]
        hosts = 1 if "pack" in words or any(name in chunk for name in PLACING) else number
        asked = {name: number * amount for name, amount in each.items()}
        sizes.append(largest(asked, _largest_hosts(whole, hosts)))
    if "pack" in words:
        return largest(*sizes)
    summed, at_most = total(sizes), _largest_hosts(kinds, sum(number for number, _ in chunks))
    return {name: min(summed[name], at_most[name]) for name in IN_CHUNKS}


def _suits(kind: "NodeKind", chunk: "Texts", asked: "Amounts") -> bool:
    if any(amount > kind.host_size.get(name, 0) for name, amount in asked.items()):
        return False
    if "vnode" in chunk and chunk["vnode"] not in kind.vnodes:
        return False
    if "host" in chunk and short_name(chunk["host"]) not in map(short_name, kind.hosts):
        return False
    labels = kind.labels
    return all(
        text.lower() in labels[name].lower().split(",") for name, text in chunk.items() if name in labels
    )


def _largest_hosts(kinds: "list[NodeKind]", number: int) -> "Amounts":
    """For each resource, the sum over the `number` hosts that have most of it."""
    sums = dict.fromkeys(IN_CHUNKS, 0)
    for name in IN_CHUNKS:
        left = number
        sizes = [(kind.host_size.get(name, 0), len(set(kind.hosts))) for kind in kinds]
        for size, count in sorted(sizes, reverse=True):
            sums[name] += size * min(count, left)
            left -= min(count, left)
    return sums
