"""The order in which a job's hosts fire their hooks, from its launch until they forget it.

The first host is the primary one, and the others are its sisters. On a real cluster the sisters work at
the same time; here they take turns. Nothing is done for a run that began while there were no such hooks,
until there are some.
"""

from dataclasses import dataclass, replace
from functools import partial

from fakepbs.api.contract import MomEvent, Outcome
from fakepbs.api.runner import rejection_message
from fakepbs.cluster.hooks import mom_view
from fakepbs.cluster.jobs import job_files, mom_hooks, resources_used
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.model import PREFIX, Job, JobCopy, Run, Substate
from fakepbs.cluster.state.server import Server

EXIT_MOM_RESTARTED = -4


def _adopt(job: Job, run: Run) -> None:
    """Give the hosts their copies of a job that was already running when the first hook came."""
    if not run.copies:
        for host in run.hosts:
            run.copies[host] = JobCopy(has_files=True)
        note_started(job, run)


def note_started(job: Job, run: Run) -> None:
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
        """Those that have joined the job, and that the primary host has not given up."""
        run = self.run
        return [host for host in run.hosts[1:] if host in run.copies and host not in run.failed_hosts]

    @property
    def has_lost_sisters(self) -> bool:
        """Whether the job goes on although every one of its sisters has failed."""
        others = set(self.run.hosts[1:])
        return bool(others) and others <= set(self.run.failed_hosts) and mom_view.tolerates_failures(self.job)

    def fire(self, event: MomEvent, host: str) -> Outcome | None:
        """Fire an event, and return the outcome if a hook refused or failed."""
        outcome = mom_hooks.fire(self.server, event, self.job, self.run, host)
        return outcome if outcome and not outcome.accepted else None

    def log(self, host: str, message: str, event: int = LogClass.JOB) -> None:
        if host not in self.server.stopped_moms:
            self.server.mom(host).log(event, "Job", self.job.id, message)

    def write_node_file(self, host: str) -> None:
        job_files.write_node_file(self.server, self.job, self.run, host)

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
        if refusal:
            self.log(host, f"{event} hook rejected request: {refusal.message}")
        return refusal

    def release(self, hosts: set[str]) -> None:
        """These sisters are about to leave. What hooks have counted on them is lost."""
        for host in [host for host in self.sisters if host in hosts]:
            self.run.copies[host].changes["Exit_status"] = "0"
            self.fire("execjob_epilogue", host)
            self.fire("execjob_end", host)
            self.forget(host)

    def resize(self) -> None:
        """The server has sent the primary host what is left after pbs_release_nodes."""
        for copy in self.run.copies.values():
            copy.pruned = {}
        sent = {PREFIX + name: self.job.resources.values[name] for name in ("select", "nodect")}
        self.run.copies[self.primary].changes |= sent | {"exec_host": self.job.attributes["exec_host"]}
        self.write_node_file(self.primary)
        for host in self.sisters if self.job.state == "R" else ():
            self.resize_sister(host)

    def resize_sister(self, host: str) -> Outcome | None:
        """Returns a refusal."""
        if refusal := self.fire("execjob_resize", host):
            self.log(host, f"execjob_resize hook rejected request: {refusal.message}", LogClass.ERROR)
        self.write_node_file(host)
        return refusal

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
        if self.has_lost_sisters:
            self.log(self.primary, "Unable to send delete job request to one or more sisters")
            self.run.is_discarded = True
        for host in list(self.run.copies):
            self.run.copies[host].is_polled = True
            # A sister that was given up hears of the end only if the server has to step in.
            if host not in self.run.failed_hosts or (self.run.is_discarded and host in self.run.hosts):
                self.fire("execjob_end", host)
            self.forget(host)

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
            self.forget(host)

    def forget(self, host: str) -> None:
        del self.run.copies[host]
        job_files.remove(self.server, self.job, host)


def hosts_of(server: Server, job: Job, run: Run) -> Hosts | None:
    """The hosts of a job that is running, or None if there is no hook for them to fire."""
    if not (server.has_work_for_moms or run.copies):
        return None
    _adopt(job, run)
    return Hosts(server, job, run)
