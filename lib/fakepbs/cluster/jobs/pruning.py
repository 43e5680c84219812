"""A running job keeps only some of its chunks, and which ones a hook's `release_nodes()` keeps."""

from dataclasses import dataclass, field

from fakepbs.api.contract import Attributes
from fakepbs.cluster import accounting
from fakepbs.cluster.attributes import resource_lists, status
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.state.model import PREFIX, Job, Release, Run, Share
from fakepbs.cluster.state.server import Server
from fakepbs.rules import chunks

_WHERE = ("exec_host", "exec_host2", "exec_vnode")


class _NoRoom(Exception):
    """None of a job's chunks has these amounts."""

    def __init__(self, amounts: dict[str, float]) -> None:
        self.amounts = amounts


@dataclass(frozen=True, slots=True)
class Choice:
    select: str
    """What becomes the job's request."""
    chunks: dict[int, list[Share]] = field(default_factory=dict)
    """What the job keeps of its chunks, by their numbers."""


def keep_chunks(server: Server, job: Job, run: Run, choice: Choice) -> Release:
    where, select = {name: job.attributes[name] for name in _WHERE}, choice.select
    run.release = run.release or Release(job.resources, where, run.allocation, recorded=where)
    job.attributes["exec_vnode_orig"] = run.release.where["exec_vnode"]
    run.release.at = server.clock.steady
    job.resources = narrowed = job.resources.copy()
    for name, _ in {pair for chunk in chunks.parse_select(narrowed.schedselect) for pair in chunk.resources}:
        narrowed.values.pop(name, None)
    narrowed.values["select"] = narrowed.schedselect = select
    narrowed.defaulted.discard("select")
    resource_lists.sum_chunks(server, narrowed, select)
    run.host_slots = [run.host_slots[number] for number in choice.chunks]
    vnodes.shrink(server, job, run, list(choice.chunks.values()))
    job.attributes |= status.exec_attributes(server, run)
    return run.release


def choose(server: Server, run: Run, select: str, host: str) -> Choice:
    """For each chunk of the select, the job's first healthy chunk that is large enough, cut down to it.

    Only amounts count, so `vnode=` and `host=` choose nothing. On a sister, no chunk counts as healthy.
    """
    asked = chunks.parse_select(select)
    choice = Choice(chunks.format_select(asked))
    healthy = [number for number, (one, _) in enumerate(run.host_slots) if one not in run.failed_hosts]
    healthy = healthy if host == run.hosts[0] else []
    for chunk in (one for one in asked for _ in range(one.count)):
        wanted = {
            name: resource.amount(text)
            for name, text in chunk.resources
            if name in server.scheduled_resources and (resource := server.resources[name]).is_consumable
        }
        for number in [one for one in healthy if one not in choice.chunks] if choice.chunks else healthy[:1]:
            if shares := _cut_down(run.allocation[number], wanted):
                choice.chunks[number] = shares
                break
        else:
            raise _NoRoom(wanted)
    return choice


def _cut_down(shares: list[Share], wanted: dict[str, float]) -> list[Share]:
    """The part of a chunk that has these amounts. It is empty if the chunk is too small."""
    left, kept = dict(wanted), []
    for share in shares:
        taken = {name: min(left[name], has) for name, has in share.amounts.items() if left.get(name)}
        left |= {name: left[name] - amount for name, amount in taken.items()}
        if taken:
            kept.append(Share(share.node, taken))
    return [] if any(left.values()) else kept or shares


def as_shown(server: Server, job: Job, run: Run, choice: Choice) -> dict[str, str]:
    """The attributes as the hosts have them. Their exec_host keeps each chunk's old number of cpus."""
    held = (run.copies[run.hosts[0]].pruned.get("exec_host2") or job.attributes["exec_host2"]).split("+")
    return {
        "exec_host2": "+".join(held[number] for number in choice.chunks),
        "exec_vnode": status.exec_vnode(server, list(choice.chunks.values())),
        "schedselect": choice.select,
    }


def preview(
    server: Server, job: Job, run: Run, host: str, select: str
) -> tuple[Attributes | None, list[str]]:
    """The attributes that a hook sees changed at once, or None and the lines that it logs.

    Nothing changes if the job would keep all that it has. Raises ValueError for a bad select.
    """
    try:
        shown = as_shown(server, job, run, choose(server, run, select, host))
    except _NoRoom as lack:
        ncpus, mem, vmem = (int(lack.amounts.get(name, 0)) for name in ("ncpus", "mem", "vmem"))
        amounts = f"ncpus={ncpus} ssi=0 mem={mem // 1024} vmem={vmem // 1024} naccels=0 accel_mem=0"
        return None, [
            f"could not satisfy select chunk ({amounts})",
            f"NEED chunks for keep_select ({select})",
            "HAVE chunks from job's exec_vnode: ",
        ]
    if shown["exec_vnode"] == job.attributes["exec_vnode"]:
        return {}, []
    return shown | {"exec_host": shown["exec_host2"]}, []


def prune(server: Server, job: Job, run: Run, choice: Choice) -> None:
    """Tell the server. The hosts see the job as it was until each has been told too."""
    release = keep_chunks(server, job, run, choice)
    release.recorded = {name: job.attributes[name] for name in _WHERE}
    accounting.pruned(server, job, run)
    for copy in run.copies.values():
        copy.outdated = release


def sums(server: Server, run: Run) -> dict[str, str]:
    """The Resource_List that the primary host works out from what is left. Its sizes are in kb."""
    shares = [share.amounts for chunk in run.allocation for share in chunk]
    return {
        PREFIX + name: server.resources[name].format_amount(sum(one.get(name, 0) for one in shares))
        for name in {name for one in shares for name in one if "m" in server.resources[name].flags}
    }
