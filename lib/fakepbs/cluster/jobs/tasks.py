"""The further processes of a job: those that pbsdsh and pbs_tmrsh start, and those that pbs_attach adopts."""

import getopt
from collections.abc import Sequence

from fakepbs.api.contract import Launch, NotModelledError
from fakepbs.api.hosts.model import NotProvidedError
from fakepbs.cluster.hooks import mom_view
from fakepbs.cluster.jobs import mom_hooks, mom_stages
from fakepbs.cluster.state.model import Job, Run, Task
from fakepbs.cluster.state.server import Server

COMMANDS = ("pbsdsh", "pbs_tmrsh", "pbs_attach")


def parse(name: str, arguments: Sequence[str]) -> Task | None:
    """The task that one of these commands asks for in a job's script, or None if that is not modelled."""
    try:
        pairs, words = getopt.getopt(list(arguments), {"pbsdsh": "n:v", "pbs_attach": "j:sP"}.get(name, ""))
    except getopt.GetoptError:
        return None
    line = dict(pairs).get("-n")
    if not words or (line and not line.isdigit()):
        return None
    if name == "pbsdsh":
        return Task(command=words, target=int(line) if line else None, decides_status=False)
    if name == "pbs_attach":
        return Task(command=words, target=0, is_attached=True)
    return Task(command=words[1:], target=words[0]) if words[1:] and words[1][:1] != "-" else None


def can_start(launch: Launch | None, host: str) -> bool:
    """Whether a host has the program that launch hooks have chosen for a job or a task."""
    if launch and launch.is_runnable is None:
        raise NotProvidedError(
            f"a launch hook set progname to {launch.progname}, which the test has not given to {host}. "
            f"Add it with node.program(), or say node.missing({launch.progname!r})."
        )
    return launch is None or bool(launch.is_runnable)


def start(server: Server, job: Job, run: Run, task: Task) -> bool:
    """Fire the task's hooks, and return whether all accepted it."""
    if not mom_stages.hosts_of(server, job, run):
        return True
    if task.is_attached:
        return attach(server, job, run, run.hosts[0])
    lines = mom_view.processes(job, run)
    if isinstance(task.target, str):
        wanted = [number for number, (host, _) in enumerate(lines) if host == task.target][:1]
    else:
        wanted = list(range(len(lines))) if task.target is None else [task.target % len(lines)]
    verdicts = [_spawn(server, job, run, number, task.command) for number in wanted]
    return bool(verdicts) and all(verdicts)


def _spawn(server: Server, job: Job, run: Run, line: int, command: Sequence[str]) -> bool:
    host = mom_view.processes(job, run)[line][0]
    if host not in run.copies or host in run.failed_hosts:
        return False
    run.copies[host].task_count += 1
    launch = mom_view.task(server, job, run, line, command)
    outcome = mom_hooks.fire(server, "execjob_launch", job, run, host, launch=launch)
    if outcome and outcome.accepted and not can_start(outcome.acts.launch, host):
        raise NotModelledError(f"fakepbs does not model a task whose progname {host} cannot run: {job.id}")
    return outcome is None or outcome.accepted


def attach(server: Server, job: Job, run: Run, host: str, pid: int | None = None) -> bool:
    pid = pid or int(job.attributes["session_id"]) + next(server.serial)
    outcome = mom_hooks.fire(server, "execjob_attach", job, run, host, pid=pid)
    return outcome is None or outcome.accepted
