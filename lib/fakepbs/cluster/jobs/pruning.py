"""A running job keeps only some of its chunks, and which ones a hook's `release_nodes()` keeps."""

from dataclasses import replace

from fakepbs.api.contract import Attributes
from fakepbs.cluster import accounting
from fakepbs.cluster.attributes import resource_lists, status
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.state.model import Job, Release, Run
from fakepbs.cluster.state.server import Server
from fakepbs.rules import chunks

_WHERE = ("exec_host", "exec_host2", "exec_vnode")


def keep_chunks(server: Server, job: Job, run: Run, kept: list[int], select: str) -> Release:
    """The job leaves all but the chunks with these numbers, and `select` becomes its request."""
    run.release = run.release or Release(job.resources, {name: job.attributes[name] for name in _WHERE})
    job.attributes["exec_vnode_orig"] = run.release.where["exec_vnode"]
    run.release.at = server.clock.steady
    job.resources = narrowed = job.resources.copy()
    for name, _ in {pair for chunk in chunks.parse_select(narrowed.schedselect) for pair in chunk.resources}:
        narrowed.values.pop(name, None)
    narrowed.values["select"] = narrowed.schedselect = select
    narrowed.defaulted.discard("select")
    resource_lists.sum_chunks(server, narrowed, select)
    run.host_slots = [run.host_slots[number] for number in kept]
    vnodes.shrink(server, job, run, [run.allocation[number] for number in kept])
    job.attributes |= status.exec_attributes(server, run)
    return run.release


def choose(server: Server, job: Job, run: Run, select: str) -> list[int] | None:
    """The numbers of the first chunks that satisfy the select, or None if too few do."""
    try:
        wanted = [chunk for chunk in chunks.parse_select(select) for _ in range(chunk.count)]
    except ValueError:
        return None
    healthy = [number for number, (host, _) in enumerate(run.host_slots) if host not in run.failed_hosts]
    kept: list[int] = []
    for chunk in wanted:
        candidates = [number for number in healthy if number not in kept] if kept else [0]
        found = next((number for number in candidates if _satisfies(server, run, number, chunk)), None)
        if found is None:
            return None
        kept.append(found)
    return kept


def _satisfies(server: Server, run: Run, number: int, chunk: chunks.Chunk) -> bool:
    return all(
        sum(share.amounts.get(name, 0) for share in run.allocation[number]) >= resource.amount(text)
        for name, text in chunk.resources
        if name in server.scheduled_resources and (resource := server.resources[name]).is_consumable
    )


def _singly(select: str) -> str:
    return chunks.format_select(
        chunks.Chunk(1, chunk.resources) for chunk in chunks.parse_select(select) for _ in range(chunk.count)
    )


def preview(server: Server, job: Job, run: Run, select: str) -> Attributes | None:
    """The attributes that the hook sees changed at once."""
    kept = choose(server, job, run, select)
    if kept is None:
        return None
    pruned = replace(
        run,
        allocation=[run.allocation[number] for number in kept],
        host_slots=[run.host_slots[number] for number in kept],
    )
    return status.exec_attributes(server, pruned) | {"schedselect": _singly(select)}


def prune(server: Server, job: Job, run: Run, select: str) -> None:
    if kept := choose(server, job, run, select):
        keep_chunks(server, job, run, kept, _singly(select)).is_at_start = True
        accounting.pruned(server, job, run)
