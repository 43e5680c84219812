"""The order in which a job's hosts fire their hooks, from its arrival until its program is launched."""

from collections.abc import Generator
from dataclasses import replace

from fakepbs.api.contract import MomEvent, NotModelledError, Outcome
from fakepbs.cluster.attributes import job_attributes
from fakepbs.cluster.hooks import mom_view
from fakepbs.cluster.jobs import job_files, mom_hooks, mom_stages, pruning
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import PREFIX, JobCopy, Program, Substate

EXIT_RETRY = -3
EXIT_HOOK_RERUN = -16
EXIT_HOOK_DELETE = -17
EXIT_HOOK_FAILED = -22
_UPDATE_WAIT_SECONDS = 5

Steps = Generator[float, None, int | None]
"""Yields the seconds for which the primary host waits. Returns an exit status if the start fails."""


class Start(mom_stages.Hosts):
    """The hosts of a run that is starting."""

    def arrive(self) -> Outcome | None:
        """Offer the job to its primary host. Returns a refusal."""
        self.run.copies[self.primary] = own = JobCopy(state="T", substate=0)
        job_files.make_task_folder(self.server, self.job, self.primary)
        if refusal := self.fire("execjob_begin", self.primary):
            self.forget(self.primary)
        else:
            own.state, own.substate = "R", Substate.PRERUN
            job_files.save(self.server, self.job, self.run, self.primary)
        return refusal

    def steps(self) -> Steps:
        """Bring the sisters in and start the program."""
        run, own = self.run, self.run.copies[self.primary]
        others = run.hosts[1:]
        self.write_node_file(self.primary)
        if status := self._judge([self._join(host) for host in others], "JOIN_JOB"):
            return status
        for joined in run.copies.values():
            joined.has_files = True
        job_files.open_output(self.server, self.job, self.primary)
        variables = own.changes.get("Variable_List")

        prologue = mom_hooks.fire(self.server, "execjob_prologue", self.job, run, self.primary)
        if prologue and not prologue.accepted:
            status = _exit_status(prologue, EXIT_HOOK_FAILED if prologue.error else EXIT_HOOK_RERUN)
            return self._fail(status, prologue)
        # Its hook chose among the sisters before any of them could refuse.
        asked, choice = self.sisters, self._chosen(prologue)
        refusals = [self._run_prologue(host) for host in asked]
        if status := (yield from self._prune(choice)):
            return status
        if prologue and others and (run.release or not asked):
            yield from self._wait_in_vain(others)

        own.changes["session_id"] = self.job.attributes["session_id"]
        launched = self._launch(variables)
        if launched and not launched.accepted:
            return self._fail(_exit_status(launched, EXIT_HOOK_DELETE), launched)
        if status := (yield from self._prune(self._chosen(launched))):
            return status
        if own.pruned:
            own.changes["exec_host"] = own.pruned["exec_host2"]
        self.log(self.primary, f"Started, pid = {self.job.attributes['session_id']}")
        mom_stages.note_started(self.job, run)
        return self._judge(refusals, "IM_EXEC_PROLOGUE")

    def _join(self, host: str) -> Outcome | None:
        own = self.run.copies[self.primary]
        shown = mom_view.job_on(self.server, self.job, self.run, self.primary).attributes
        # A sister never hears of a later change to the job's name or resources.
        frozen = {name: text for name, text in shown.items() if name.startswith((PREFIX, "Job_Name"))}
        self.run.copies[host] = replace(
            own, changes={**frozen, **own.changes}, used={}, inherited=dict(own.used)
        )
        self.write_node_file(host)
        if refusal := self._ask_sister("execjob_begin", host, "sister_join_job_alarm"):
            self.forget(host)
            self._leave_out(host, refusal, "JOIN_JOB")
        else:
            job_files.save(self.server, self.job, self.run, host)
            self.log(host, f"JOIN_JOB as node {self.run.hosts.index(host)}")
        return refusal

    def _run_prologue(self, host: str) -> Outcome | None:
        refusal = self._ask_sister("execjob_prologue", host, "job_launch_delay")
        if refusal and mom_view.tolerates_failures(self.job):
            self._leave_out(host, refusal, "IM_EXEC_PROLOGUE")
        return refusal

    def _ask_sister(self, event: MomEvent, host: str, limit: str) -> Outcome | None:
        asked_at, seconds = self.server.clock.steady, self.server.mom(self.primary).patience[limit]
        refusal = self.fire(event, host)
        if mom_view.tolerates_failures(self.job) and int(self.server.clock.steady - asked_at) > seconds:
            raise NotModelledError(
                f"fakepbs does not model a sister that is given up while its hooks run: {event} of "
                f"{self.job.id} took longer on {host} than the ${limit} of {self.primary}, {seconds} seconds"
            )
        return refusal

    def _leave_out(self, host: str, refusal: Outcome, request: str) -> None:
        self.run.failed_hosts.append(host)
        if mom_view.tolerates_failures(self.job):
            self._log_refusal(refusal, request)
            self.log(self.primary, f"ignoring error from {host} as job is tolerant of node failures")
            self.log(self.primary, refusal.message)

    def _log_refusal(self, refusal: Outcome, request: str) -> None:
        code, sister = 15136 if refusal.error else 15169, refusal.request.requestor_host
        self.log(self.primary, f"job_start_error {code} from node {sister} could not {request} successfully")

    def _judge(self, answers: list[Outcome | None], request: str) -> int | None:
        """One sister's refusal ends the run, unless the job tolerates that."""
        refusal = next(filter(None, answers), None)
        if refusal is None or mom_view.tolerates_failures(self.job):
            return None
        self._log_refusal(refusal, request)
        return self._abort(_exit_status(refusal, EXIT_RETRY), refusal.message)

    def _wait_in_vain(self, others: list[str]) -> Generator[float, None, None]:
        """The primary host waits for the sisters' prologues, of which it will not hear, and gives them up."""
        yield self.server.mom(self.primary).patience["job_launch_delay"]
        self.log(
            self.primary, "not all prologue hooks to sister moms completed, but job will proceed to execute"
        )
        self.run.failed_hosts[:] = others

    def _chosen(self, outcome: Outcome | None) -> pruning.Choice | None:
        select = outcome.acts.kept_select if outcome else None
        return pruning.choose(self.server, self.run, select, self.primary) if select else None

    def _prune(self, choice: pruning.Choice | None) -> Steps:
        """Do what a hook has asked for with release_nodes()."""
        if choice is None:
            return None
        run, own, others = self.run, self.run.copies[self.primary], self.run.hosts[1:]
        self.log(self.primary, f"pruned from exec_vnode={self.job.attributes['exec_vnode']}")
        self.release(set(others) - {run.host_slots[number][0] for number in choice.chunks})
        shown = pruning.as_shown(self.server, self.job, run, choice)
        pruning.prune(self.server, self.job, run, choice)
        own.pruned, own.outdated = shown | pruning.sums(self.server, run), None
        if not (others and self.server.hooks.by_event.get("execjob_begin")):
            run.ncpus = self.job.resources.values.get("ncpus", "0")  # MoM had not counted them yet.
        self.log(self.primary, f"pruned to exec_vnode={self.job.attributes['exec_vnode']}")
        self.write_node_file(self.primary)
        if refusal := self.fire("execjob_resize", self.primary):
            self.log(self.primary, refusal.message, LogClass.ERROR)
            return self._abort_resize(_exit_status(refusal, EXIT_RETRY))
        for host in [host for host in run.hosts[1:] if host in run.copies]:
            run.copies[host].pruned, run.copies[host].outdated = shown, None
            if self.resize_sister(host):
                self.log(self.primary, f"sister node {host} failed to update job")
                run.failed_hosts.append(host)
                return self._abort_resize(EXIT_RETRY)
        if others and not self.sisters:
            yield _UPDATE_WAIT_SECONDS
            self.log(self.primary, "not all job updates to sister moms completed")
        return None

    def _abort_resize(self, exit_status: int) -> int:
        self.server.mom(self.primary).broken_by = self.job.id
        return self._abort(exit_status)

    def _launch(self, variables: str | None) -> Outcome | None:
        """The environment was built before the prologue, so it has only the `variables` of that time."""
        own = self.run.copies[self.primary]
        before = mom_view.launch(self.server, self.job, self.run, variables)
        if self.run.release:
            own.outdated, own.changes["exec_host"] = self.run.release, own.pruned["exec_host2"]
        outcome = mom_hooks.fire(
            self.server, "execjob_launch", self.job, self.run, self.primary, launch=before
        )
        own.outdated = None
        self.run.launch = after = (outcome.acts.launch if outcome else None) or before
        self.run.environment = {name: job_attributes.unescape(text) for name, text in after.env.items()}
        is_changed = (after.progname, list(after.argv[1:])) != (before.progname, list(before.argv[1:]))
        still_reads_script = not before.argv and after.progname.endswith("sh") and not after.argv[1:]
        if is_changed and not still_reads_script:
            self.run.program = Program(command=[after.progname, *after.argv[1:]])
        return outcome

    def _fail(self, exit_status: int, refusal: Outcome) -> int:
        """If the hook that refused had released nodes, the server is told so, but the sisters are not."""
        what = "Failure" if exit_status == EXIT_HOOK_DELETE else "Retry"
        self.log(self.primary, f"job not started, {what} {exit_status}", LogClass.ERROR)
        own, choice = self.run.copies[self.primary], self._chosen(refusal)
        if choice:
            own.pruned = pruning.as_shown(self.server, self.job, self.run, choice)
            own.changes["exec_host"] = own.pruned["exec_host2"]
        self._abort(exit_status)
        if choice:
            pruning.prune(self.server, self.job, self.run, choice)
        return exit_status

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
            self.forget(host)
        self.run.has_failed_to_start = True
        return exit_status


def _exit_status(refusal: Outcome, otherwise: int) -> int:
    fate = next(iter(refusal.acts.fates.values()), None)
    return {"rerun": EXIT_HOOK_RERUN, "delete": EXIT_HOOK_DELETE, None: otherwise}[fate]
