"""Runs the hooks of one event on one execution host, and does what each asks for.

Each hook has a process of its own, so it sees the job as the hook before it left it. A rejection, an
exception or the alarm skips the later hooks.
"""

from dataclasses import replace
from functools import partial

from fakepbs.api.contract import (
    IN_BACKGROUND,
    BatchObject,
    Hook,
    HookRequest,
    Launch,
    MomEvent,
    NotModelledError,
    OnHost,
    Outcome,
)
from fakepbs.api.mom_event import GARBLED
from fakepbs.cluster.attributes import job_attributes
from fakepbs.cluster.hooks import mom_view
from fakepbs.cluster.jobs import job_states, pruning, resources_used
from fakepbs.cluster.nodes import mom_reports
from fakepbs.cluster.state.hook_store import USER_EVENTS
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import Job, Run
from fakepbs.cluster.state.server import Server

MARKS = {"rerun": "-18", "delete": "-19"}
"""rerun() and delete() only give the job this Exit_status. The server acts on it when the run has ended."""
_USED = "resources_used."
_TOLD_TO_SERVER = ("Hold_Types", "Execution_Time", "run_count")
_AFTER_FAILED_START = ("execjob_abort", "execjob_epilogue", "execjob_end")
_WITH_FAIL_ACTION = ("execjob_begin", "execjob_prologue", "exechost_startup")


def fire(
    server: Server,
    event: MomEvent,
    job: Job,
    run: Run,
    host: str,
    *,
    launch: Launch | None = None,
    pid: int | None = None,
) -> Outcome | None:
    """Fire a job's event. Returns the last hook's outcome, with the acts that earlier hooks left standing."""
    outcome, kept_select = None, None
    for hook in server.hooks.by_event.get(event, ()) if host not in server.stopped_moms else ():
        failed = run.failed_hosts if host == run.hosts[0] else []
        prune, seen = (
            partial(pruning.preview, server, job, run, host),
            mom_view.job_on(server, job, run, host),
        )
        if kept_select and (pruned := prune(kept_select)[0]):
            seen = replace(seen, attributes={**seen.attributes, **pruned})
        shown = OnHost(
            name=host,
            pbs_conf=server.mom(host).conf,
            user=job.attributes["euser"] if hook.user == "pbsuser" and event in USER_EVENTS else "root",
            jobs=[seen],
            vnodes=mom_view.vnodes_of(server, (run.copies[host].outdated or run).allocation, host),
            failed_vnodes=mom_view.vnodes_of(
                server, [one for one in run.allocation if one[0].node.mom in failed], host
            ),
            launch=launch,
            pid=pid,
            prune=prune,
        )
        outcome = execute(server, event, hook, shown)
        conclude(server, hook, shown, outcome)
        run.copies[host].has_met_hook = True
        launch = outcome.acts.launch or launch
        outcome.acts.kept_select = kept_select = outcome.acts.kept_select or kept_select
        if not outcome.accepted:
            break
    return outcome


def for_host(server: Server, event: MomEvent, host: str) -> OnHost:
    """What an exechost hook is shown."""
    is_starting = event == "exechost_startup"
    runs = [(job, job.run) for job in server.running if job.run and host in job.run.copies]
    vnodes = mom_view.own_vnodes(server, host, is_starting=is_starting)
    for name, resources in server.mom(host).assigned.items():
        vnodes[name] = vnodes.get(name, {}) | resources
    return OnHost(
        name=host,
        pbs_conf=server.mom(host).conf,
        user="root",
        jobs=[mom_view.job_on(server, job, run, host) for job, run in runs],
        vnodes=[BatchObject(name, attributes) for name, attributes in vnodes.items()],
    )


def execute(server: Server, event: MomEvent, hook: Hook, shown: OnHost) -> Outcome:
    _require_sound_mom(server, event, shown)
    server.logs.flush()
    if hook.config_path:
        hook = replace(hook, config_path=str(server.mom(shown.name).hook_file(hook.name, "CF")))
    outer, server.hook_host = server.hook_host, shown.name
    try:
        return server.run_hooks(HookRequest(event, "pbs_mom", shown.name, host=shown), [hook])
    finally:
        server.hook_host = outer


def _require_sound_mom(server: Server, event: MomEvent, shown: OnHost) -> None:
    """A broken MoM still ends the run that broke it. What it does after that differs from time to time."""
    cause = server.mom(shown.name).broken_by
    if cause and not (event in _AFTER_FAILED_START and shown.jobs[0].id == cause):
        raise NotModelledError(
            f"an execjob_resize hook refused the release_nodes() of {cause}. That breaks the real MoM of "
            f"{shown.name}: until it is restarted, its hooks crash and its jobs hang or are held. "
            "Let the resize hook accept, and refuse the job in the hook that calls release_nodes()."
        )


def conclude(server: Server, hook: Hook, shown: OnHost, outcome: Outcome) -> None:
    """Log a hook's verdict, and apply its acts."""
    event, host = outcome.request.event, shown.name
    _log_verdict(server, hook, shown, outcome)
    has_failed = outcome.error or outcome.acts.is_garbled
    if has_failed and "offline_vnodes" in hook.fail_actions and event in _WITH_FAIL_ACTION:
        mom_reports.take_offline(server, host, hook)
    mom_reports.apply(server, host, outcome.vnode_changes)
    for vnode in shown.failed_vnodes:
        if changes := outcome.vnode_changes.get(vnode.name):
            mom_reports.change(server, server.nodes[vnode.name], changes)
    for job_id in dict.fromkeys([*outcome.acts.job_changes, *outcome.acts.fates]):
        job = server.jobs.get(job_id)
        if job and job.run and host in job.run.copies:
            _change_job(server, job, job.run, host, outcome)
    if outcome.acts.reboot is not None:
        _reboot(server, hook, shown)


def _reboot(server: Server, hook: Hook, shown: OnHost) -> None:
    """This follows PBS's manual, and not a measurement. The host stays down until the test starts it."""
    mom = server.mom(shown.name)
    if shown.user == "root":
        mom.log(LogClass.DEBUG2, "Hook", hook.name, "requested for host to be rebooted")
        server.clock.after(0, partial(server.stop_mom, shown.name))
    else:
        mom.log(LogClass.DEBUG2, "Hook", hook.name, "Not allowed to issue reboot if run as user")


def _log_verdict(server: Server, hook: Hook, shown: OnHost, outcome: Outcome) -> None:
    mom, event = server.mom(shown.name), outcome.request.event
    if outcome.acts.is_garbled:
        mom.log(LogClass.DEBUG2, "Hook", hook.name, GARBLED)
    if outcome.accepted or (outcome.acts.is_garbled and event not in IN_BACKGROUND):
        return
    kind, subject = ("Job", shown.jobs[0].id) if event.startswith("execjob") else ("Hook", hook.name)
    if isinstance(outcome.error, KeyboardInterrupt):
        failure = f"alarm call while running {event} hook '{hook.name}', request rejected"
        if event not in IN_BACKGROUND:
            mom.log(
                LogClass.DEBUG2,
                "Hook",
                "catch_hook_alarm",
                "alarm call received, interrupting hook execution.",
            )
    else:
        failure = f"{event} hook '{hook.name}' encountered an exception, request rejected"
    if outcome.error and kind == "Job":
        mom.log(LogClass.JOB, kind, subject, failure)
    elif outcome.error and event not in IN_BACKGROUND:
        mom.log(LogClass.DEBUG2, kind, subject, failure)
    if outcome.error and event == "exechost_periodic":
        status = 253 if isinstance(outcome.error, KeyboardInterrupt) else 254
        mom.log(
            LogClass.DEBUG2, kind, subject, f"Non-zero exit status {status} encountered for periodic hook"
        )
    if event in IN_BACKGROUND or not outcome.error:
        mom.log(LogClass.DEBUG2, "Hook", hook.name, verdict := f"{event} request rejected by '{hook.name}'")
        if not outcome.error and outcome.message not in (verdict, GARBLED):
            mom.log(LogClass.JOB if kind == "Job" else LogClass.DEBUG2, kind, subject, outcome.message)


def _change_job(server: Server, job: Job, run: Run, host: str, outcome: Outcome) -> None:
    """Most changes stay in this host's copy of the job."""
    copy = run.copies[host]
    has_last_report_gone = outcome.request.event == "execjob_end" and host == run.hosts[0]
    for name, text in outcome.acts.job_changes.get(job.id, {}).items():
        if text and (resource := server.resources.get(name.partition(".")[2])):
            text = resource.canonical(text)
        if not name.startswith(_USED):
            copy.changes[name] = text
        elif text is None:
            copy.used.pop(name.removeprefix(_USED), None)
        else:
            copy.used[name.removeprefix(_USED)] = text.partition("\n")[0]
        if name in _TOLD_TO_SERVER and text and not has_last_report_gone:
            job.attributes[name] = job_attributes.decode(name, text)
            job_states.touch(server, job)
    if outcome.request.event == "exechost_periodic":
        resources_used.add_up(server, job, run, with_sisters=True)
    elif copy.state != "E" and host == run.hosts[0]:
        resources_used.add_up(server, job, run, with_sisters=False)
    if fate := outcome.acts.fates.get(job.id):
        server.log(LogClass.SYSTEM, "Node", host, f"hook request {fate} {job.id}")
        job.attributes["Exit_status"] = MARKS[fate]
