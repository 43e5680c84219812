"""What `pbs.event()` holds on an execution host, and what a hook has left in it."""

from collections.abc import Iterable, Mapping
from typing import Any

from fakepbs.api import objects, values
from fakepbs.api.contract import BatchObject, Changes, Launch, MomActs, MomJob, OnHost
from fakepbs.api.objects import ObjectState, _job, _vnode
from fakepbs.api.running import DEBUG2, Context

ASSIGNABLE = ("progname", "argv", "env")
GARBLED = "Failed to get hook results"
_ACCEPTED_BY_DEFAULT = ("execjob_prologue", "execjob_launch", "execjob_preterm")
_WITH_FAILED_HOSTS = ("execjob_prologue", "execjob_launch")


def members(context: Context, host: OnHost) -> dict[str, object]:
    event = context.request.event
    jobs = {job.id: _job_object(job, event) for job in host.jobs}
    vnodes = _vnode_list(host.vnodes)
    if event == "exechost_startup":
        return {"vnode_list": vnodes}
    if event == "exechost_periodic":
        return {"vnode_list": vnodes, "job_list": jobs}
    pid = {} if host.pid is None else {"pid": host.pid}
    found: dict[str, object] = {"job": jobs[host.jobs[0].id], **pid, "vnode_list": vnodes}
    if event in _WITH_FAILED_HOSTS:
        found["vnode_list_fail"] = _vnode_list(host.failed_vnodes)
    if launch := host.launch:
        environment = values.pbs_env(launch.env, generic=True)
        found |= {"progname": launch.progname, "argv": list(launch.argv), "env": environment}
    return found


def _job_object(job: MomJob, event: str) -> _job:
    made = _job(ObjectState(job.id, job.attributes, is_request=True, on_host=job))
    if event in _WITH_FAILED_HOSTS:
        vars(made).update(failed_mom_list=list(job.failed_hosts), succeeded_mom_list=list(job.joined_hosts))
    return made


def _vnode_list(vnodes: Iterable[BatchObject]) -> dict[str, _vnode]:
    by_name = sorted(vnodes, key=lambda vnode: vnode.name)
    return {vnode.name: objects.writable_vnode(vnode, is_listed=True) for vnode in by_name}


def collect(context: Context, host: OnHost, left: Mapping[str, Any]) -> None:
    """Note what the hook has changed. `left` is the event's members as the hook left them."""
    for job in [left["job"]] if "job" in left else left.get("job_list", {}).values():
        if isinstance(job, _job) and job._state.on_host and (changes := _job_changes(job)):
            context.acts.job_changes[str(job)] = changes
    # A vnode that the hook has made counts only if it has been put in one of the event's lists.
    listed = {*left["vnode_list"], *left.get("vnode_list_fail", ())}
    context.vnode_changes = {name: made for name, made in context.vnode_changes.items() if name in listed}
    if host.launch:
        context.acts.launch = _launch(context, host.launch, left)
    if is_garbled(context.rejection, context.vnode_changes):
        is_primary = "job" in left and host.jobs[0].is_primary
        context.acts, context.vnode_changes = MomActs(is_garbled=True, launch=host.launch), {}
        context.rejection = garbled_verdict(context.request.event, is_primary=is_primary)


def is_garbled(rejection: str | None, vnode_changes: Mapping[str, Changes]) -> bool:
    """A hook's process reports to MoM in lines of NAME=VALUE, and MoM gives up at any other line."""
    texts = [rejection, *(text for made in vnode_changes.values() for text in made.values())]
    return any("=" not in line for text in texts if text for line in text.split("\n")[1:])


def garbled_verdict(event: str, *, is_primary: bool) -> str | None:
    """The rejection, if any, that MoM makes of results that it cannot read."""
    return None if is_primary and event in _ACCEPTED_BY_DEFAULT else GARBLED


def _job_changes(job: _job) -> dict[str, str | None]:
    changes, variables = dict(job._state.changes), vars(job).get("Variable_List")
    if variables and str(variables) != str(values.pbs_env(job._state.texts["Variable_List"])):
        changes["Variable_List"] = str(variables)
    return changes


def _as_text(environment: Mapping[str, object]) -> str:
    return str(values.pbs_env(environment))


def _launch(context: Context, before: Launch, left: Mapping[str, Any]) -> Launch:
    after = Launch(
        progname=str(left["progname"]),
        argv=[str(word) for word in left["argv"]],
        # The variables go back to MoM as one text, so a comma that is not escaped cuts a value short.
        env={name: str(value) for name, value in values.pbs_env(_as_text(left["env"])).items()},
        is_runnable=before.is_runnable,
    )
    for name, old, new in (
        ("progname", before.progname, after.progname),
        ("argv", " ".join(before.argv), " ".join(after.argv)),
        ("env", _as_text(before.env), _as_text(after.env)),
    ):
        if old != new:
            context.note(DEBUG2, f"{name} orig: {old}")
            context.note(DEBUG2, f"{name} new: {new}")
    return after
