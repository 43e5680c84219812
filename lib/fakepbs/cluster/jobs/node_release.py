"""A running job gives nodes back: by pbs_release_nodes, or as it ends, with release_nodes_on_stageout."""

from collections.abc import Collection
from dataclasses import replace

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster import accounting, lookup
from fakepbs.cluster.attributes import status
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.jobs import job_states, mom_stages, pruning
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.state.model import Job, ResourceList, Run
from fakepbs.cluster.state.server import Server
from fakepbs.rules import chunks, values


def release(server: Server, job_id: str, names: Collection[str], user: str) -> None:
    """pbs_release_nodes. `names` are hosts or vnodes. If it is empty, only the first host is kept."""
    found = lookup.owned_jobs(server, job_id, user)
    job = found[0]
    if job.array or found[1:]:
        raise PbsError(Code.UNSUPPORTED.number, "not supported for Array Jobs or multiple sub-jobs")
    if job.id not in server.jobs:
        raise Code.UNKNOWN_JOB.error()
    if not job.run or job.state != "R":
        raise Code.BAD_STATE.error()
    job_states.touch(server, job)
    hosts = _hosts_named(job.run, names) if names else _other_hosts(job.run)
    if not hosts:
        raise PbsError(Code.SYSTEM.number, "Server returned error 15010 for job")
    now = server.clock.steady
    reported = max(job.run.last_report(now), job.run.release.at if job.run.release else 0)
    _give_back(server, job, job.run, hosts, status.usage(job, job.run, reported))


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
        _give_back(server, job, run, hosts, job.used)


def _give_back(server: Server, job: Job, run: Run, hosts: set[str], used: dict[str, str]) -> None:
    accounting.phase_ended(server, job, "u", as_recorded(job, used))
    job.deducted_seconds += values.parse_duration(used.get("walltime", "0"))
    moms = mom_stages.hosts_of(server, job, run)
    if moms:
        moms.release(hosts)
    kept = [number for number, (host, _) in enumerate(run.host_slots) if host not in hosts]
    pruning.keep_chunks(server, job, run, kept, _select_of(server, job.resources, kept))
    accounting.phase_began(server, job, run)
    if moms:
        moms.resize()


def _select_of(server: Server, resources: ResourceList, kept: list[int]) -> str:
    """The select of the kept chunks. PBS lists each chunk singly, with sizes in kb."""

    def respelled(name: str, text: str) -> str:
        resource = server.resources[name]
        is_amount = resource.is_consumable
        return resource.format_amount(resource.amount(text)) if is_amount else text

    singles = [
        chunks.Chunk(1, tuple((name, respelled(name, text)) for name, text in chunk.resources))
        for chunk in chunks.parse_select(resources.schedselect)
        for _ in range(chunk.count)
    ]
    return chunks.format_select(singles[number % len(singles)] for number in kept)


def as_recorded(job: Job, used: dict[str, str]) -> dict[str, str]:
    """The usage as PBS records it. After a release it subtracts too much: all the walltime until then."""
    if not (job.deducted_seconds and used):
        return used
    left = values.parse_duration(used["walltime"]) - job.deducted_seconds
    return used | {"walltime": values.format_duration(left)} if left >= 0 else used


def record_end(server: Server, job: Job, run: Run, used: dict[str, str]) -> None:
    """Write `e` with the nodes that were left, if any were released, and `E` with the original nodes."""
    if run.release:
        # Of what hooks have set, this record has only the primary host's share.
        share = {name: run.reported_by_primary.get(name, text) for name, text in job.used.items()}
        accounting.phase_ended(server, job, "e", as_recorded(job, share))
    if run.release and not run.release.is_at_start:
        attributes = job.attributes | run.release.where
        job = replace(job, attributes=attributes, resources=run.release.resources, used=used)
    elif job.deducted_seconds:
        job = replace(job, used=used)
    accounting.ended(server, job, "E")
