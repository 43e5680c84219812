"""What a MoM shows to its hooks: its own copy of a job, the vnodes, and a program that it is to start."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import replace

from fakepbs.api.contract import Attributes, BatchObject, Launch, MomJob
from fakepbs.cluster.attributes import job_attributes, status
from fakepbs.cluster.hooks import events
from fakepbs.cluster.state.model import PREFIX, Allocation, Job, Run, amounts_by_node
from fakepbs.cluster.state.server import VERSION, Server
from fakepbs.rules import chunks

_SENT_TO_MOM = frozenset(
    """Job_Name Job_Owner queue server Account_Name Checkpoint Error_Path exec_host2 exec_vnode group_list
    interactive Join_Path Keep_Files mtime no_stdio_sockets Output_Path Remove_Files schedselect
    Shell_Path_List sandbox stagein stageout Variable_List euser egroup hashname umask run_count
    job_kill_delay executable argument_list array_id array_index project run_version
    release_nodes_on_stageout tolerate_node_failures Submit_Host""".split()  # noqa: SIM905
)


def cookie(job: Job) -> str:
    return hashlib.sha256(f"{job.id} {job.attributes['run_version']}".encode()).hexdigest()[:32].upper()


def node_file(server: Server, job: Job, host: str) -> str:
    return f"{server.mom(host).home}/aux/{job.id}"


def _is_sent(server: Server, name: str) -> bool:
    """MoM gets only the resources that have the flag `m`."""
    resource = server.resources.get(name.removeprefix(PREFIX)) if name.startswith(PREFIX) else None
    return "m" in resource.flags if resource else name in _SENT_TO_MOM


def job_on(server: Server, job: Job, run: Run, host: str) -> MomJob:
    copy, is_primary = run.copies[host], host == run.hosts[0]
    known = events.for_hooks(server, job).attributes
    known = {**known, **copy.pruned}
    if old := copy.outdated:
        known |= {name: text for name, text in old.where.items() if name not in copy.pruned}
        known |= status.resource_list(old.resources)
        known["schedselect"] = copy.pruned.get("schedselect", old.resources.schedselect)
    shown: dict[str, str | None] = {name: text for name, text in known.items() if _is_sent(server, name)}
    shown |= {"job_state": copy.state, "substate": str(int(copy.substate))}
    used = {"walltime": "00:00:00"} if copy.has_met_hook else {}
    if copy.is_polled and (is_primary or copy.has_met_hook):
        used = status.usage(job, replace(run, reported={}), server.clock.steady)
    if copy.state != "T":
        shown |= {"stime": known.get("stime"), "cookie": cookie(job)}
    shown |= {
        f"resources_used.{name}": text for name, text in (used | copy.inherited | copy.used).items()
    } | copy.changes
    if not is_primary:
        shown["Variable_List"] = f"{shown.get('Variable_List')},PBS_NODEFILE={node_file(server, job, host)}"
    is_told = is_primary and tolerates_failures(job)
    return MomJob(
        id=job.id,
        attributes={name: text for name, text in shown.items() if text is not None},
        is_primary=is_primary,
        spool_stem=f"{server.mom(host).home}/spool/{job.id}" if copy.has_files else "",
        failed_hosts=run.failed_hosts if is_told else (),
        joined_hosts=[one for one in run.hosts if one not in run.failed_hosts] if is_told else (),
    )


def tolerates_failures(job: Job) -> bool:
    return job.attributes.get("tolerate_node_failures", "none") != "none"


def own_vnodes(server: Server, host: str, *, is_starting: bool = False) -> dict[str, dict[str, str]]:
    """The vnodes as MoM found them. It knows nothing of their states, or of what qmgr has set."""
    natural = server.nodes.get(host) or next(node for node in server.nodes.values() if node.mom == host)
    found = {f"resources_available.{name}": text for name, text in natural.hardware.items()}
    found |= {"pbs_version": VERSION, "pcpus": natural.hardware["ncpus"]}
    if is_starting:
        del found["resources_available.arch"], found["pbs_version"]
    vnodes = {host: found}
    for name, changes in server.vnode_definitions.get(host, {}).items():
        defined = {".".join(filter(None, (one.name, one.resource))): one.value for one in changes}
        vnodes[name] = vnodes.get(name, {}) | defined
    return vnodes


def vnodes_of(server: Server, allocation: Allocation, host: str) -> list[BatchObject]:
    """A job's vnodes, as `host` sees them. Their resources_assigned is the job's share."""
    own, found = own_vnodes(server, host), []
    for node, amounts in amounts_by_node([allocation]).items():
        share = {
            name: server.resources[name].format_amount(amounts.get(name, 0)) for name in ("mem", "ncpus")
        }
        assigned = {f"resources_assigned.{name}": text for name, text in (share | {"host": node.mom}).items()}
        found.append(BatchObject(node.name, own.get(node.name, {}) | assigned))
    return found


def processes(job: Job, run: Run) -> list[tuple[str, str]]:
    """The host and the number of threads of each MPI process. A chunk that does not say has one process."""
    wanted = chunks.parse_select(job.resources.schedselect)
    singles = [dict(chunk.resources) for chunk in wanted for _ in range(chunk.count)]
    return [
        (host, chunk.get("ompthreads", chunk.get("ncpus", "1")))
        for (host, _), chunk in zip(run.host_slots, itertools.cycle(singles))
        for _ in range(int(chunk.get("mpiprocs", 1)))
    ]


def launch(server: Server, job: Job, run: Run, variables: str | None) -> Launch:
    """The job's own program or shell, as its primary host starts it. `variables` replace the job's own."""
    shown = job_on(server, job, run, run.hosts[0]).attributes
    environment = _environment(server, job, run, shown, variables or job.attributes["Variable_List"], 0)
    command = job.program.command
    return Launch(progname=command[0] if command else environment["SHELL"], argv=command, env=environment)


def task(server: Server, job: Job, run: Run, line: int, command: Sequence[str]) -> Launch:
    """A further process, for one line of the node file. It has fewer variables, in another order."""
    host = processes(job, run)[line][0]
    shown = job_on(server, job, run, host).attributes
    environment = _environment(server, job, run, shown, shown["Variable_List"], line)
    for name in ("LOGNAME", "SHELL", "USER", *["PBS_NODEFILE"] * (host == run.hosts[0])):
        del environment[name]
    # The hosts share out the task numbers. The primary one has already used its first.
    first = (2**32 >> len(processes(job, run)).bit_length()) * run.hosts.index(host) or 1
    environment |= {name: environment.pop(name) for name in ("TMPDIR", "PBS_JOBDIR")}
    environment["PBS_TASKNUM"] = f"{first + run.copies[host].task_count:08X}"
    return Launch(progname=command[0], argv=command, env=environment)


def _environment(
    server: Server, job: Job, run: Run, shown: Attributes, variables: str, line: int
) -> dict[str, str]:
    user, (host, threads) = shown["euser"], (processes(job, run) or [(run.hosts[0], "1")])[line]
    entries = (entry.partition("=") for entry in job_attributes.parse_variables(variables))
    environment = {
        "PATH": "/bin:/usr/bin",
        **{name: value for name, _, value in entries},
        "HOME": server.users[user].home,
        "LOGNAME": user,
        "PBS_JOBNAME": shown["Job_Name"],
        "PBS_JOBID": job.id,
        "PBS_QUEUE": shown["queue"],
        "SHELL": shown.get("Shell_Path_List", "/bin/bash").split(",")[0].partition("@")[0],
        "USER": user,
        "PBS_JOBCOOKIE": cookie(job),
        "PBS_NODENUM": str(run.hosts.index(host)),
        "PBS_TASKNUM": "1",
        "PBS_MOMPORT": "15003",
        "OMP_NUM_THREADS": threads,
        "NCPUS": threads,
        "PBS_NODEFILE": node_file(server, job, host),
        "PBS_ACCOUNT": shown.get("Account_Name"),
        "PBS_ARRAY_INDEX": shown.get("array_index"),
        "PBS_ARRAY_ID": shown.get("array_id"),
        "TMPDIR": f"{server.conf.get('PBS_TMPDIR', '/var/tmp')}/pbs.{job.id}",
        "PBS_JOBDIR": job.attributes["jobdir"],
        "PBS_ENVIRONMENT": "PBS_BATCH",
        "ENVIRONMENT": "BATCH",
    }
    return {name: value for name, value in environment.items() if value is not None}
