"""What postqueuejob and runjob hooks do to a job that already exists."""

import time

from fakepbs.api.contract import Outcome
from fakepbs.cluster import accounting
from fakepbs.cluster.attributes import job_attributes, resource_lists
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.hooks import events
from fakepbs.cluster.jobs import dependencies, job_states
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.state.model import PREFIX, Job
from fakepbs.cluster.state.server import Server


def after_queueing(server: Server, job: Job) -> None:
    """Fire postqueuejob."""
    outcome = events.fire_for_job(server, "postqueuejob", job, "root")
    if outcome and outcome.accepted:
        _apply(server, job, outcome)


def before_running(server: Server, job: Job, exec_vnode: str, requestor: str) -> None:
    """Fire runjob, and raise if a hook refuses. PBS applies some changes even then."""
    outcome = events.fire_for_job(server, "runjob", job, requestor, exec_vnode=exec_vnode)
    if outcome is None:
        return
    if outcome.accepted or outcome.changes:
        _apply(server, job, outcome)
    for name, changes in outcome.vnode_changes.items():
        if name in server.nodes and "state" in changes:
            vnodes.set_flags(
                server, server.nodes[name], set((changes["state"] or "").split(",")) - {"free", ""}
            )
    events.require_accepted(outcome)


def _apply(server: Server, job: Job, outcome: Outcome) -> None:
    """Apply the hooks' changes. Each gets an accounting record, with the value as the hook spelt it."""
    hook = "".join(outcome.hooks_run[-1:])
    server.backlog.discard(job)
    for name, text in outcome.changes.items():
        try:
            _assign(server, job, name, text or "")
        except PbsError as error:
            server.log_job(job, f"'{hook}' hook failed to set job's {name} = {text}: {error.text}")
            continue
        if name != "Hold_Types":
            accounting.altered(server, job, {name: text})
        elif job.holds:
            job.attributes["comment"] = f"Job held by '{hook}' hook on {time.ctime(server.clock.now)}\n"
    # Even with no change, the job gets the defaults that have been set since it was queued.
    keeps_select = (job.array or job.parent) and not any(name.startswith(PREFIX) for name in outcome.changes)
    (resource_lists.fill_defaults if keeps_select else resource_lists.refresh)(
        server, job.resources, job.queue
    )
    job_states.update_state(server, job)


def _assign(server: Server, job: Job, name: str, text: str) -> None:
    if name == "depend":
        dependencies.replace(server, job, dependencies.decode(server, text, job.id))
        return
    target = job.attributes
    if name.startswith(PREFIX):
        name, target = name.removeprefix(PREFIX), job.resources.values
        text = resource_lists.decode(server, name, text, privileged=True)
        if name == "select" and text:
            resource_lists.check_select(server, text)
        job.resources.defaulted.discard(name)
    else:
        text = job_attributes.decode(name, text) or job_attributes.WHEN_UNSET.get(name, "")
    if text:
        target[name] = text
    else:
        target.pop(name, None)
