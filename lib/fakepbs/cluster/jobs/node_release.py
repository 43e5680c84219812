"""A running job gives nodes back: by pbs_release_nodes, or as it ends, with release_nodes_on_stageout."""

import itertools
from collections.abc import Collection
from dataclasses import replace

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster import accounting, lookup
from fakepbs.cluster.attributes import status
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.jobs import job_states, mom_stages, pruning, resources_used
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.state.model import Job, ResourceList, Run, Substate
from fakepbs.cluster.state.server import Server
from fakepbs.rules import chunks, values


def release(server: Server, job_id: str, names: Collection[str], user: str) -> None:
    """pbs_release_nodes. `names` are hosts or vnodes. If it is empty, only the first host is kept."""
    job, run = _running_job(server, job_id, user)
    hosts = _hosts_named(run, names) if names else _other_hosts(run)
    if not hosts:
        raise _failure()
    _give_back(server, job, run, *_without(server, job, run, hosts), _last_reported(server, job, run))


def keep(server: Server, job_id: str, select: str, user: str) -> None:
    """pbs_release_nodes -k. The job keeps its first chunk, and for each chunk of `select` one that fits."""
    job, run = _running_job(server, job_id, user)
    held = _singles(job.resources.schedselect)
    if len(run.hosts) < len(held):
        raise NotModelledError("fakepbs does not model pbs_release_nodes -k with several chunks on one host")
    kept = [0]
    for wanted in _singles(select):
        kept.append(_choose(server, wanted, {at: chunk for at, chunk in enumerate(held) if at not in kept}))
    runs = itertools.groupby(held[number].resources for number in kept)
    left = chunks.format_select(chunks.Chunk(len(list(same)), resources) for resources, same in runs)
    _give_back(server, job, run, kept, left, _last_reported(server, job, run))


def _choose(server: Server, wanted: chunks.Chunk, spare: dict[int, chunks.Chunk]) -> int:
    """Of the chunks that fit, PBS takes the smallest of those that name the fewest resources.

    Of those it takes the first by the name of its `vnode`, and of equal chunks the last.
    """

    def size(number: int) -> tuple[int, list[float], str]:
        named = [(server.resources[name], text) for name, text in spare[number].resources]
        amounts = [resource.amount(text) for resource, text in named if resource.is_consumable]
        return len(named), amounts, dict(spare[number].resources).get("vnode", "")

    for name in [name for name, _ in wanted.resources if name not in server.resources][:1]:
        raise Code.UNKNOWN_RESOURCE.error(f": {name}")
    fitting = sorted(
        (number for number in reversed(spare) if _covers(server, spare[number], wanted)), key=size
    )
    if not fitting:
        raise _failure()
    best = spare[fitting[0]]
    if any(size(one) == size(fitting[0]) and spare[one].resources != best.resources for one in fitting):
        raise NotModelledError(f"fakepbs cannot tell which chunk pbs_release_nodes -k keeps for {wanted}")
    named = tuple(pair for pair in best.resources if pair[0] in dict(wanted.resources))
    if not _covers(server, wanted, chunks.Chunk(1, named)):
        raise NotModelledError("fakepbs keeps whole chunks with pbs_release_nodes -k, and not a part of one")
    return fitting[0]


def _covers(server: Server, chunk: chunks.Chunk, wanted: chunks.Chunk) -> bool:
    has = dict(chunk.resources)

    def is_enough(name: str, text: str) -> bool:
        resource = server.resources[name]
        if resource.is_consumable:
            return resource.amount(has[name]) >= resource.amount(text)
        return resource.canonical(has[name]) == resource.canonical(text)

    return all(name in has and is_enough(name, text) for name, text in wanted.resources)


def _failure() -> PbsError:
    return PbsError(Code.SYSTEM.number, "Server returned error 15010 for job")


def _running_job(server: Server, job_id: str, user: str) -> tuple[Job, Run]:
    found = lookup.owned_jobs(server, job_id, user)
    job = found[0]
    if job.array or found[1:]:
        raise PbsError(Code.UNSUPPORTED.number, "not supported for Array Jobs or multiple sub-jobs")
    if job.id not in server.jobs:
        raise Code.UNKNOWN_JOB.error()
    if not job.run or job.state != "R" or job.substate == Substate.PRERUN:
        raise Code.BAD_STATE.error()
    if not job_states.is_reachable(server, job):
        # PBS fails and writes no record, but takes the nodes from the job all the same.
        raise NotModelledError(f"fakepbs does not model a release while the first host of {job.id} is down")
    job_states.touch(server, job)
    return job, job.run


def _last_reported(server: Server, job: Job, run: Run) -> dict[str, str]:
    reported = max(run.last_report(server.clock.steady), run.release.at if run.release else 0)
    return status.usage(job, run, reported)


def _other_hosts(run: Run) -> set[str]:
    return {host for host, _ in run.host_slots} - {run.host_slots[0][0]}


def _hosts_named(run: Run, names: Collection[str]) -> set[str]:
    """The hosts that these names stand for. The set is empty if one of them is not the job's."""
    held, hosts = vnodes.in_allocation(run.allocation), set()
    for name in names:
        host = next((node.mom for node in held if name in (node.name, node.mom)), None)
        if host is None:
            return set()
        if host == run.host_slots[0][0]:
            raise PbsError(Code.SYSTEM.number, f"Can't free '{name}' since it's on a primary execution host")
        hosts.add(host)
    if any(node.mom in hosts and node.name not in names and node.mom not in names for node in held):
        raise NotModelledError("fakepbs releases whole hosts, and not some of a host's vnodes")
    return hosts


def on_exit(server: Server, job: Job, run: Run) -> None:
    if job.attributes.get("release_nodes_on_stageout") == "True" and (hosts := _other_hosts(run)):
        _give_back(server, job, run, *_without(server, job, run, hosts), job.used)


def _without(server: Server, job: Job, run: Run, hosts: set[str]) -> tuple[list[int], str]:
    """The numbers of the chunks on other hosts than these, and their select."""
    kept = [number for number, (host, _) in enumerate(run.host_slots) if host not in hosts]
    return kept, _select_of(server, job.resources, kept)


def _give_back(
    server: Server, job: Job, run: Run, kept: list[int], select: str, used: dict[str, str]
) -> None:
    accounting.phase_ended(server, job, "u", as_recorded(job, used))
    job.deducted_seconds += values.parse_duration(used.get("walltime", "0"))
    moms = mom_stages.hosts_of(server, job, run)
    if moms:
        moms.release(set(run.hosts) - {run.host_slots[number][0] for number in kept})
    pruning.keep_chunks(server, job, run, pruning.Choice(select, {one: run.allocation[one] for one in kept}))
    accounting.phase_began(server, job, run)
    if moms:
        moms.resize()


def _singles(select: str) -> list[chunks.Chunk]:
    return [chunk for chunk in chunks.parse_select(select) for _ in range(chunk.count)]


def _select_of(server: Server, resources: ResourceList, kept: list[int]) -> str:
    """The select of the kept chunks. PBS lists each chunk singly, with sizes in kb."""

    def respelled(name: str, text: str) -> str:
        resource = server.resources[name]
        is_amount = resource.is_consumable
        return resource.format_amount(resource.amount(text)) if is_amount else text

    singles = [
        chunks.Chunk(1, tuple((name, respelled(name, text)) for name, text in chunk.resources))
        for chunk in _singles(resources.schedselect)
    ]
    return chunks.format_select(singles[number % len(singles)] for number in kept)


def as_recorded(job: Job, used: dict[str, str]) -> dict[str, str]:
    """The usage as PBS records it. After a release it subtracts too much: all the walltime until then."""
    if not (job.deducted_seconds and used):
        return used
    left = values.parse_duration(used["walltime"]) - job.deducted_seconds
    return used | {"walltime": values.format_duration(left)} if left >= 0 else used


def used_in_phase(server: Server, job: Job, run: Run) -> dict[str, str]:
    """The usage for the `e` record. Ask before the hosts forget the job."""
    sums = resources_used.in_last_phase(server, job, run, run.release) if run.release and run.copies else {}
    return {name: sums.get(name, text) for name, text in job.used.items()}


def record_end(server: Server, job: Job, run: Run, used: dict[str, str], in_phase: dict[str, str]) -> None:
    """Write `e` with the nodes that were left, if any were released, and `E` with the original nodes."""
    if run.release:
        accounting.phase_ended(server, job, "e", as_recorded(job, in_phase))
        attributes = job.attributes | run.release.recorded
        job = replace(job, attributes=attributes, resources=run.release.resources, used=used)
    elif job.deducted_seconds:
        job = replace(job, used=used)
    accounting.ended(server, job, "E")
