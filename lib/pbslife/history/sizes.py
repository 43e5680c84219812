"""Reads from a job's records how much it asked for, and how much it was given."""

from collections.abc import Callable
from typing import NamedTuple

from pbslife.events import placement
from pbslife.events.data import RESOURCE
from pbslife.events.fields import Fields
from pbslife.events.placement import Size
from pbslife.events.values import MAX_NUMBER, Chunk, chunks, integer, size_bytes

_SUMMED: dict[str, tuple[Callable[[str | None], int | None], str]] = {
    "ncpus": (integer, ""),
    "ngpus": (integer, ""),
    "mem": (size_bytes, "b"),
}
"""How to read each resource that PBS sums over a job's chunks, and the unit in which to write its sum."""


class Request(NamedTuple):
    """None is unknown, or not asked for."""

    cpus: int | None
    gpus: int | None
    nodes: int | None
    memory_bytes: int | None


def requested(fields: Fields) -> Request:
    get = fields.get
    request = Request(
        integer(get("Resource_List.ncpus")),
        integer(get("Resource_List.ngpus")),
        integer(get("Resource_List.nodect")),
        size_bytes(get("Resource_List.mem")),
    )
    if "Resource_List.mppwidth" in fields:
        return _on_a_cray(fields, request)
    return request if "Resource_List.select" in fields else _in_torque(fields, request)


def _on_a_cray(fields: Fields, request: Request) -> Request:
    """There ncpus and nodect can describe just the login node, on which the script runs."""
    width, depth, per_node = (
        integer(fields.get(f"{RESOURCE}mpp{name}")) for name in ("width", "depth", "nppn")
    )
    if not width:
        return request
    nodes = integer(fields.get("Resource_List.mppnodect")) or (-(-width // per_node) if per_node else None)
    each = size_bytes(fields.get("Resource_List.mppmem"))
    return Request(
        _most(request.cpus, width * (depth or 1)),
        request.gpus,
        _most(request.nodes, nodes),
        _most(request.memory_bytes, each and each * width),
    )


def _in_torque(fields: Fields, request: Request) -> Request:
    """It sums nothing: `nodes=2:ppn=4:gpus=1` can stand beside a default ncpus=1. pmem is for each cpu."""
    get = fields.get
    cpus, gpus = placement.node_request(get("Resource_List.nodes", ""))
    cpus += integer(get("Resource_List.procs")) or 0
    all_cpus, each = _most(request.cpus, cpus or None), size_bytes(get("Resource_List.pmem"))
    return Request(
        all_cpus,
        _most(request.gpus, gpus or integer(get("Resource_List.gpus"))),
        request.nodes,
        request.memory_bytes or _most(request.memory_bytes, each and each * (all_cpus or 1)),
    )


def _most(one: int | None, other: int | None) -> int | None:
    return one if other is None else min(max(one or 0, other, 0), MAX_NUMBER)


def assigned(fields: Fields) -> tuple[Size, list[str]]:
    """What PBS assigned, else what was requested, and the hosts."""
    get = fields.get
    exec_host, exec_vnode = get("exec_host", ""), get("exec_vnode")
    hosts, request = placement.hosts(exec_host), requested(fields)
    cpus, nodes = integer(get("resource_assigned.ncpus")), len(hosts) or request.nodes or 0
    if cpus is None:
        cpus = request.cpus
        if not exec_vnode:
            cpus = max(cpus or 0, placement.slots(exec_host))  # TORQUE
        elif cpus is None:
            cpus = placement.placed_size(exec_vnode).cpus
    if "Resource_List.mppwidth" in fields:
        cpus, nodes = max(cpus, request.cpus or 0), max(nodes, request.nodes or 0)
    gpus = integer(get("resource_assigned.ngpus"))
    if gpus is None:
        gpus = placement.slots(fields["exec_gpus"]) if "exec_gpus" in fields else request.gpus or 0
    memory_bytes = size_bytes(get("resource_assigned.mem")) or request.memory_bytes or 0
    return Size(cpus, gpus, nodes, memory_bytes), hosts


def select_totals(select: str, earlier: Fields) -> Fields:
    """The sums of a new select statement, which PBS works out but does not record. "" is unknown.

    A chunk that does not name a resource gets the server's default_chunk. That shows only in `earlier`, a
    record of the job, and only if a chunk there did not name the resource either.
    """
    new, old = chunks(select), chunks(earlier.get(RESOURCE + "select", ""))
    totals = {RESOURCE + "nodect": str(min(sum(chunk.number for chunk in new), MAX_NUMBER))}
    for name, (read, unit) in _SUMMED.items():
        total, defaulted = _named_sum(new, name)
        old_total, old_defaulted = _named_sum(old, name)
        old_rest = (read(earlier.get(RESOURCE + name)) or 0) - old_total
        # Memory and gpus beyond the chunks' can also be a default for the whole job, which does not grow.
        if defaulted and old_defaulted and (old_rest == 0 or (name == "ncpus" and old_rest > 0)):
            total, defaulted = total + defaulted * (old_rest // old_defaulted), 0
        is_known = not defaulted and (total or name == "ncpus")
        totals[RESOURCE + name] = f"{min(total, MAX_NUMBER)}{unit}" if is_known else ""
    return totals


def stale_totals(select: str, earlier: Fields) -> Fields:
    """PBS keeps the sum of a resource that a new select no longer names, though the job does not get it."""
    new, old = chunks(select), chunks(earlier.get(RESOURCE + "select", ""))
    dropped = (name for name in ("ngpus", "mem") if _named_sum(old, name)[0] and not _named_sum(new, name)[0])
    return {RESOURCE + name: earlier[RESOURCE + name] for name in dropped if RESOURCE + name in earlier}


def without_stale(fields: Fields, stale: Fields) -> Fields:
    """Take out of a record the `stale_totals` that it repeats."""
    parts = chunks(fields.get(RESOURCE + "select", ""))
    repeated = [
        name
        for name, text in stale.items()
        if size_bytes(fields.get(name)) == size_bytes(text)
        and not _named_sum(parts, name.removeprefix(RESOURCE))[0]
    ]
    return {name: text for name, text in fields.items() if name not in repeated}


def _named_sum(parts: list[Chunk], name: str) -> tuple[int, int]:
    """The sum over the chunks that name the resource, and how many chunks do not."""
    read, _ = _SUMMED[name]
    total = sum(part.number * (read(part.resources.get(name)) or 0) for part in parts)
    return total, sum(part.number for part in parts if name not in part.resources)
