"""The order in which a job's hosts fire their hooks, from its arrival until they forget it.

The first host is the primary one, and the others are its sisters. On a real cluster the sisters work at
the same time; here they take turns. Nothing is done for a run that began while there were no such hooks,
until there are some.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fakepbs.api.contract import MomEvent, Outcome
from fakepbs.api.runner import rejection_message
from fakepbs.cluster.attributes import job_attributes
from fakepbs.cluster.hooks import mom_view
from fakepbs.cluster.jobs import job_files, mom_hooks, pruning, resources_used
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import PREFIX, Job, JobCopy, Program, Run, Substate
from fakepbs.cluster.state.server import Server

EXIT_RETRY = -3
EXIT_MOM_RESTARTED = -4
EXIT_HOOK_RERUN = -16
EXIT_HOOK_DELETE = -17
EXIT_HOOK_FAILED = -22


def _adopt(job: Job, run: Run) -> None:
    """Give the hosts their copies of a job that was already running when the first hook came."""
    if not run.copies:
        for host in run.hosts:
            run.copies[host] = JobCopy(has_files=True)
        _note_started(job, run)


def _note_started(job: Job, run: Run) -> None:
    primary = run.copies[run.hosts[0]]
    primary.substate, primary.is_polled = Substate.RUNNING, True
    primary.changes |= {name: job.attributes.get(name) for name in ("session_id", "jobdir")}


@dataclass(frozen=True, slots=True)
class Hosts:
    """The hosts of one run."""

    server: Server
    job: Job
    run: Run

    @property
    def primary(self) -> str:
        return self.run.hosts[0]

    @property
    def sisters(self) -> list[str]:
        """Those that have joined the job."""
        return [host for host in self.run.hosts[1:] if host in self.run.copies]

    def fire(self, event: MomEvent, host: str) -> Outcome | None:
        """Fire an event, and return the outcome if a hook refused or failed."""
        outcome = mom_hooks.fire(self.server, event, self.job, self.run, host)
        return outcome if outcome and not outcome.accepted else None

    def log(self, host: str, message: str, event: int = LogClass.JOB) -> None:
        if host not in self.server.stopped_moms:
            self.server.mom(host).log(event, "Job", self.job.id, message)

    def arrive(self) -> Outcome | None:
        """Offer the job to its primary host. Returns a refusal."""
        self.run.copies[self.primary] = own = JobCopy(state="T", substate=0)
        job_files.make_task_folder(self.server, self.job, self.primary)
        if refusal := self.fire("execjob_begin", self.primary):
            self._forget(self.primary)
        else:
            own.state, own.substate = "R", Substate.PRERUN
            job_files.save(self.server, self.job, self.run, self.primary)
        return refusal

    def start(self) -> int | None:
        """Bring the sisters in and start the program. Returns an exit status if that fails."""
        run, own = self.run, self.run.copies[self.primary]
        self._write_node_file(self.primary)
        if status := self._judge([self._join(host) for host in run.hosts[1:]], "JOIN_JOB"):
            return status
        for joined in run.copies.values():
            joined.has_files = True
        job_files.open_output(self.server, self.job, self.primary)
        variables = own.changes.get("Variable_List")
        prologue = self._fire_with_pruning("execjob_prologue")
        if prologue and not prologue.accepted:
            return self._fail(_exit_status(prologue, EXIT_HOOK_FAILED if prologue.error else EXIT_HOOK_RERUN))
        refusals = [self._run_prologue(host) for host in self.sisters]
        own.changes["session_id"] = self.job.attributes["session_id"]
        launched = self._launch(variables)
        if launched and not launched.accepted:
            return self._fail(_exit_status(launched, EXIT_HOOK_DELETE))
        self.log(self.primary, f"Started, pid = {self.job.attributes['session_id']}")
        _note_started(self.job, run)
        return self._judge(refusals, "IM_EXEC_PROLOGUE")

    def _write_node_file(self, host: str) -> None:
        job_files.write_node_file(self.server, self.job, self.run, host)

    def _join(self, host: str) -> Outcome | None:
        own = self.run.copies[self.primary]
        shown = mom_view.job_on(self.server, self.job, self.run, self.primary).attributes
        # A sister never hears of a later change to the job's name or resources.
        frozen = {name: text for name, text in shown.items() if name.startswith((PREFIX, "Job_Name"))}
        self.run.copies[host] = replace(
            own, changes={**frozen, **own.changes}, used={}, inherited=dict(own.used)
        )
        self._write_node_file(host)
        if refusal := self.fire("execjob_begin", host):
            self._forget(host)
            self.run.failed_hosts.append(host)
        else:
            job_files.save(self.server, self.job, self.run, host)
            self.log(host, f"JOIN_JOB as node {self.run.hosts.index(host)}")
        return refusal

    def _run_prologue(self, host: str) -> Outcome | None:
        refusal = self.fire("execjob_prologue", host)
        if refusal and mom_view.tolerates_failures(self.job):
            self._forget(host)
            self.run.failed_hosts.append(host)
        return refusal

    def _judge(self, answers: list[Outcome | None], request: str) -> int | None:
        """One sister's refusal ends the run, unless the job tolerates that."""
        refusal = next(filter(None, answers), None)
        if refusal is None or mom_view.tolerates_failures(self.job):
            return None
        sister = refusal.request.requestor_host
        self.log(self.primary, f"job_start_error 15169 from node {sister} could not {request} successfully")
        return self._abort(_exit_status(refusal, EXIT_RETRY), refusal.message)

    def _fire_with_pruning(self, event: MomEvent, **more: Any) -> Outcome | None:
        server, job, run = self.server, self.job, self.run
        prune = partial(pruning.preview, server, job, run)
        outcome = mom_hooks.fire(server, event, job, run, self.primary, prune=prune, **more)
        if outcome and outcome.accepted and outcome.acts.kept_select:
            kept = pruning.choose(server, job, run, outcome.acts.kept_select) or []
            self.release(
                {host for host in run.hosts if all(run.host_slots[number][0] != host for number in kept)}
            )
            pruning.prune(server, job, run, outcome.acts.kept_select)
            if refusal := self.fire("execjob_resize", self.primary):
                return refusal
            self._write_node_file(self.primary)
            run.copies[self.primary].changes["exec_host"] = job.attributes["exec_host2"]
            self._resize_sisters()
        return outcome

    def _launch(self, variables: str | None) -> Outcome | None:
        """The environment was built before the prologue, so it has only the `variables` of that time."""
        before = mom_view.launch(self.server, self.job, self.run, variables)
        outcome = self._fire_with_pruning("execjob_launch", launch=before)
        self.run.launch = after = (outcome.acts.launch if outcome else None) or before
        self.run.environment = {name: job_attributes.unescape(text) for name, text in after.env.items()}
        is_changed = (after.progname, list(after.argv[1:])) != (before.progname, list(before.argv[1:]))
        still_reads_script = not before.argv and after.progname.endswith("sh") and not after.argv[1:]
        if is_changed and not still_reads_script:
            self.run.program = Program(command=[after.progname, *after.argv[1:]])
        return outcome

    def _fail(self, exit_status: int) -> int:
        what = "Failure" if exit_status == EXIT_HOOK_DELETE else "Retry"
        self.log(self.primary, f"job not started, {what} {exit_status}", LogClass.ERROR)
        return self._abort(exit_status)

    def _abort(self, exit_status: int, reason: str = "") -> int:
        """The sisters forget an aborted job at once, without its epilogue and its end."""
        if (own := self.run.copies[self.primary]).has_files:
            own.changes["jobdir"] = self.job.attributes["jobdir"]
        self.fire("execjob_abort", self.primary)
        if reason:
            self.log(self.primary, reason)
        for host in self.sisters:
            self.log(host, "ABORT_JOB received")
            self.run.copies[host].has_files = self.run.is_discarded = True
            self.fire("execjob_abort", host)
            self._forget(host)
        self.run.has_failed_to_start = True
        return exit_status

    def terminate(self) -> Outcome | None:
        """Tell the primary host of a qdel. Returns a refusal."""
        self.log(self.primary, "signal job with TermJob", LogClass.ADMIN)
        return self.fire("execjob_preterm", self.primary)

    def suspend(self, signal: str) -> None:
        for host in [self.primary, *self.sisters]:
            self.run.copies[host].substate = Substate.SUSPENDED
            self._pass_on(signal, "execjob_postsuspend", host)

    def resume(self, signal: str) -> bool:
        """Returns False if a host refuses."""
        hosts = [self.primary, *self.sisters]
        if any(self._pass_on(signal, "execjob_preresume", host) for host in hosts):
            return False
        for host in hosts:
            self.run.copies[host].substate, self.run.copies[host].is_polled = Substate.RUNNING, True
        return True

    def _pass_on(self, signal: str, event: MomEvent, host: str) -> Outcome | None:
        if host == self.primary:
            self.log(host, f"signal job with {signal}", LogClass.ADMIN)
        else:
            self.log(host, f"{signal.removeprefix('admin-').upper()} received")
        refusal = self.fire(event, host)
        if refusal and not refusal.error:
            self.log(host, f"{event} hook rejected request: {refusal.message}")
        return refusal

    def release(self, hosts: set[str]) -> None:
        """These sisters are about to leave. What hooks have counted on them is lost."""
        for host in [host for host in self.sisters if host in hosts]:
            self.run.copies[host].changes["Exit_status"] = "0"
            self.fire("execjob_epilogue", host)
            self.fire("execjob_end", host)
            self._forget(host)

    def resize(self) -> None:
        """The server has sent the primary host what is left after pbs_release_nodes."""
        sent = {PREFIX + name: self.job.resources.values[name] for name in ("select", "nodect")}
        self.run.copies[self.primary].changes |= sent | {"exec_host": self.job.attributes["exec_host"]}
        self._write_node_file(self.primary)
        if self.job.state == "R":
            self._resize_sisters()

    def _resize_sisters(self) -> None:
        for host in self.sisters:
            self.fire("execjob_resize", host)
            self._write_node_file(host)

    def exit(self, exit_status: int) -> None:
        """The job's processes have ended. The sisters report to the primary host, which tells the server."""
        own = self.run.copies[self.primary]
        self.log(self.primary, "Terminated")
        if exit_status == EXIT_MOM_RESTARTED:
            self._drop_sisters()
        for host in self.sisters:
            refusal, sister = self.fire("execjob_preterm", host), self.run.copies[host]
            sister.state, sister.substate, sister.changes["Exit_status"] = "E", Substate.EXITING, "0"
            if refusal:
                if refusal.message != rejection_message("execjob_preterm", refusal.hooks_run[-1], ""):
                    self.log(self.primary, refusal.message)
                self.run.is_discarded = True
            else:
                self.log(host, "KILL_JOB received")
                self.fire("execjob_epilogue", host)
        own.state = "R" if self.run.has_failed_to_start else "E"
        own.substate, own.changes["Exit_status"] = Substate.EXITING, str(exit_status)
        refusal = self.fire("execjob_epilogue", self.primary)
        if refusal and not refusal.error and self.job.id not in refusal.acts.fates:
            self.job.attributes["Exit_status"] = mom_hooks.MARKS["delete"]
        resources_used.add_up(self.server, self.job, self.run, with_sisters=True)
        self.log(self.primary, "Obit sent", LogClass.DEBUG2)

    def end(self, *, is_requeued: bool) -> None:
        """The server has told the hosts to forget the job."""
        own = self.run.copies[self.primary]
        if own.substate == Substate.EXITING:  # After a forced rerun, MoM has had no time for that.
            own.substate = Substate.EXITED if is_requeued else Substate.OBIT
        job_files.close_output(self.server, self.job, self.primary)
        self.log(self.primary, "delete job request received", LogClass.DEBUG)
        for host in [self.primary, *self.sisters]:
            self.run.copies[host].is_polled = True
            self.fire("execjob_end", host)
            self._forget(host)

    def lose_primary(self) -> None:
        """The server has given up on the primary host, which ends its copy of the job when it is back."""
        self._drop_sisters()
        shown = mom_view.job_on(self.server, self.job, self.run, self.primary).attributes
        self.run.copies[self.primary].changes |= {
            name: text for name, text in shown.items() if name not in ("job_state", "substate")
        }
        # The job may have run again by then, so the old run ends on a record of its own.
        stale = replace(self, job=replace(self.job, attributes=dict(self.job.attributes)))
        steps = partial(stale.exit, EXIT_MOM_RESTARTED), partial(stale.end, is_requeued=True)
        self.server.mom(self.primary).on_restart += steps

    def _drop_sisters(self) -> None:
        """Sisters that have lost the primary host get no epilogue."""
        for host in self.sisters:
            self.run.copies[host].changes["Exit_status"] = "0"
            self.fire("execjob_end", host)
            self._forget(host)

    def _forget(self, host: str) -> None:
        del self.run.copies[host]
        job_files.remove(self.server, self.job, host)


def hosts_of(server: Server, job: Job, run: Run) -> Hosts | None:
    """The hosts of a job that is running, or None if there is no hook for them to fire."""
    if not (server.has_work_for_moms or run.copies):
        return None
    _adopt(job, run)
    return Hosts(server, job, run)


def _exit_status(refusal: Outcome, otherwise: int) -> int:
    if refusal.request.event == "execjob_resize":
        otherwise = EXIT_RETRY
    fate = next(iter(refusal.acts.fates.values()), None)
    return {"rerun": EXIT_HOOK_RERUN, "delete": EXIT_HOOK_DELETE, None: otherwise}[fate]
