"""Reads from a job's records how much it asked for, and how much it was given."""

import json
from functools import lru_cache

from pbslife.events import placement
from pbslife.events.fields import Fields
from pbslife.events.values import MAX_NUMBER, Chunk, amount, chunks, integer, size_bytes
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.rules.resources import IN_CHUNKS, NAMES, NOTHING, SIZES, WALLTIMES, Amounts
from pbslife.rules.sizing import nodes_chunks

_REQUESTED = tuple(RESOURCE_PREFIX + name for name in NAMES)
_ASSIGNED = tuple("resource_assigned." + name for name in NAMES)
_IN_COLUMNS = frozenset(RESOURCE_PREFIX + name for name in (*NAMES, *WALLTIMES, "select", "place", "nodes"))


def other_resources(fields: Fields) -> str | None:
    """The requested resources that a job's row has no column for."""
    others = {
        name.removeprefix(RESOURCE_PREFIX): text
        for name, text in fields.items()
        if name.startswith(RESOURCE_PREFIX) and name not in _IN_COLUMNS and text
    }
    return json.dumps(others, sort_keys=True) if others else None


@lru_cache(maxsize=1024)
def _amounts(*texts: str | None) -> Amounts:
    """Read the amounts from `texts`, which has a text or None for each of `NAMES`."""
    read = ((name, amount(name, text)) for name, text in zip(NAMES, texts, strict=True))
    return {name: number for name, number in read if number is not None}


def requested(fields: Fields) -> Amounts:
    """Read the requested totals from a record. A resource that is unknown or not requested is left out."""
    totals = _amounts(*map(fields.get, _REQUESTED))
    if "Resource_List.mppwidth" in fields:
        return _at_least(totals, _on_a_cray(fields))
    return totals if "Resource_List.select" in fields else _in_torque(fields, totals)


def _on_a_cray(fields: Fields) -> Amounts:
    """Size a Cray job by its mpp resources. Its ncpus and nodect may describe only the login node."""
    width, depth, per_node, nodes = (
        integer(fields.get(f"{RESOURCE_PREFIX}mpp{name}")) or 0
        for name in ("width", "depth", "nppn", "nodect")
    )
    if not width:
        return {}
    return {
        "ncpus": width * (depth or 1),
        "nodect": nodes or (-(-width // per_node) if per_node else 0),
        "mem": width * (size_bytes(fields.get("Resource_List.mppmem")) or 0),
    }


def _in_torque(fields: Fields, totals: Amounts) -> Amounts:
    """Add up a TORQUE request, which has no totals: `nodes=2:ppn=4` can stand beside a default ncpus=1."""
    asked = _node_sums(fields.get("Resource_List.nodes", ""))
    cpus = asked.get("ncpus", 0) + (integer(fields.get("Resource_List.procs")) or 0)
    gpus = asked.get("ngpus") or integer(fields.get("Resource_List.gpus")) or 0
    totals = _at_least(totals, {"ncpus": cpus, "ngpus": gpus})
    each_cpu = 0 if totals.get("mem") else size_bytes(fields.get("Resource_List.pmem")) or 0
    return _at_least(totals, {"mem": each_cpu * (totals.get("ncpus") or 1)})


@lru_cache(maxsize=64)
def _node_sums(nodes: str) -> Amounts:
    try:
        return placement.sums(nodes_chunks(nodes, {}))
    except ValueError:
        return {}


def _at_least(totals: Amounts, others: Amounts) -> Amounts:
    return totals | {name: min(n, MAX_NUMBER) for name, n in others.items() if n > totals.get(name, 0)}


def assigned(fields: Fields) -> tuple[Amounts, list[str]]:
    """Return what PBS assigned of each resource, or else what was requested, and the hosts."""
    exec_host, exec_vnode = fields.get("exec_host", ""), fields.get("exec_vnode")
    hosts, asked = placement.hosts(exec_host), requested(fields)
    given = _amounts(*map(fields.get, _ASSIGNED))
    size = {**NOTHING, **asked, **given}
    size["nodect"] = len(hosts) or asked.get("nodect", 0)
    size["mem"] = size["mem"] or asked.get("mem", 0)
    if "ncpus" not in given:
        if not exec_vnode:  # Only TORQUE has none.
            size["ncpus"] = max(size["ncpus"], placement.slots(exec_host))
        elif "ncpus" not in asked:
            size["ncpus"] = placement.placed_size(exec_vnode)["ncpus"]
    if "Resource_List.mppwidth" in fields:
        size = _at_least(size, {name: asked.get(name, 0) for name in ("ncpus", "nodect")})
    if "exec_gpus" in fields and "ngpus" not in given:
        size["ngpus"] = placement.slots(fields["exec_gpus"])
    return size, hosts


def select_totals(select: str, earlier: Fields) -> Fields:
    """The totals of a new select statement, which PBS works out but does not record. "" is unknown.

    A chunk that does not name a resource gets the server's default_chunk. That default shows only in
    `earlier`, a record of the job, and only if a chunk there did not name the resource either.
    """
    new, old = chunks(select), chunks(earlier.get("Resource_List.select", ""))
    sums, old_sums = placement.sums(new), placement.sums(old)
    totals = {"Resource_List.nodect": str(sums["nodect"])}
    for name in IN_CHUNKS:
        total, defaulted, old_defaulted = sums[name], _lacking(new, name), _lacking(old, name)
        old_rest = (amount(name, earlier.get(RESOURCE_PREFIX + name)) or 0) - old_sums[name]
        # Memory and gpus beyond the chunks' can also be a default for the whole job, which does not grow.
        if defaulted and old_defaulted and (old_rest == 0 or (name == "ncpus" and old_rest > 0)):
            total, defaulted = total + defaulted * (old_rest // old_defaulted), 0
        is_known = not defaulted and (total or name == "ncpus")
        unit = "b" if name in SIZES else ""
        totals[RESOURCE_PREFIX + name] = f"{min(total, MAX_NUMBER)}{unit}" if is_known else ""
    return totals


def _lacking(parts: list[Chunk], name: str) -> int:
    """How many chunks do not name the resource."""
    return sum(part.number for part in parts if name not in part.resources)


def stale_totals(select: str, earlier: Fields) -> Fields:
    """Return the totals that PBS keeps, though the new select no longer asks for those resources."""
    new, old = (placement.sums(chunks(text)) for text in (select, earlier.get("Resource_List.select", "")))
    # Every chunk gets a default ncpus, so that total is always made anew.
    dropped = [RESOURCE_PREFIX + key for key in IN_CHUNKS if key != "ncpus" and old[key] and not new[key]]
    return {key: earlier[key] for key in dropped if key in earlier}


def without_stale(fields: Fields, stale: Fields) -> Fields:
    """Remove from a record's fields the `stale_totals` that it repeats."""
    sums = placement.sums(chunks(fields.get("Resource_List.select", "")))
    repeated = [
        key
        for key, text in stale.items()
        if size_bytes(fields.get(key)) == size_bytes(text) and not sums[key.removeprefix(RESOURCE_PREFIX)]
    ]
    return {key: text for key, text in fields.items() if key not in repeated}
