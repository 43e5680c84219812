"""`Cluster`: one simulated PBS cluster, as a test drives it."""

import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

from fakepbs import failed_runs, given_request
from fakepbs.api.contract import EVENTS, ManagedAttribute, Management, Outcome
from fakepbs.api.hosts.furniture import Furniture
from fakepbs.api.hosts.model import Hosts
from fakepbs.api.runner import HookRunner
from fakepbs.cluster import daemons, engine, lookup
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.hooks.view import HookView
from fakepbs.cluster.jobs import arrivals, execution
from fakepbs.cluster.management import configuration, operations
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.scheduling import sched_config
from fakepbs.cluster.state import settings
from fakepbs.cluster.state.logs import Logs
from fakepbs.cluster.state.model import Behaviour, Queue, User
from fakepbs.cluster.state.occupancy import Occupancy
from fakepbs.cluster.state.server import Server
from fakepbs.commands import dispatch
from fakepbs.commands.from_hooks import HookCommands
from fakepbs.commands.invocation import Invocation, Reply
from fakepbs.given_request import Request
from fakepbs.rules.resources import ResourceType
from fakepbs.site_dump import Site
from fakepbs.trial import FilePath, HookFailed, HookResult, Trial, verdict_of
from fakepbs.views import HookRun, NodeView, Views


class FurnishedNode(NodeView, Furniture):
    """A vnode of the simulated cluster, and the files, programs and users of its host."""


class Cluster(Views):
    """A server with the queue workq, one 8-cpu node named like itself, and the users root, alice and bob.

    `start` is the virtual clock's first time, in epoch seconds: by default, the real time. `home` is
    its PBS_HOME: by default a temporary folder, removed on closing. `conf` adds to pbs.conf.
    `isolated_hooks` gives hooks an interpreter like the server's, without site-packages. `site` replaces
    the queue, the node and the settings with a real site's: a Site, or the files to read one from.

    Methods that set the cluster up raise ValueError for what PBS would refuse.
    """

    def __init__(
        self,
        name: str = "mars",
        *,
        start: float | None = None,
        home: FilePath | None = None,
        conf: Mapping[str, str] | None = None,
        isolated_hooks: bool = False,
        site: Site | FilePath | Sequence[FilePath] | None = None,
    ) -> None:
        if not isinstance(start, int | float | None):
            raise ValueError(f"start is in epoch seconds, not {start!r}")
        self.name = name
        self.home = Path(tempfile.mkdtemp(prefix="fakepbs-") if home is None else home).absolute()
        self.server = server = Server(
            name, self.home, int(time.time()) if start is None else start, conf or {}
        )
        """The simulation's own state, for tools built on it."""
        self._cleanup = weakref.finalize(self, _clean_up, server.logs, self.home if home is None else None)
        self.conf_file = self.home / "pbs.conf"
        self.conf_file.write_text(
            "".join(f"{key}={value}\n" for key, value in server.conf.items()), encoding="utf-8"
        )
        self._hosts = Hosts(
            self.home, server.conf, server.users, lambda: server.clock.now, HookCommands(server)
        )
        self.hook_runner = HookRunner(HookView(server), self._hosts, isolated=isolated_hooks)
        server.run_hooks = self.hook_runner.run
        server.restart_interpreter = self.hook_runner.restart
        server.check_script = self.hook_runner.check
        server.stop_mom = partial(daemons.stop_mom, server)
        server.receive = partial(arrivals.receive, server)
        sched_config.write_sched_config(server)
        server.users["root"] = User("root", ("root",), "/root")
        self.add_user("alice")
        self.add_user("bob")
        server.nodes[name] = vnodes.new(server, name, name)
        workq = {"queue_type": "Execution", "enabled": "True", "started": "True"}
        server.queues["workq"] = Queue("workq", settings.Settings(settings.QUEUE, workq), 0)
        self.peers: list[Cluster] = []
        self._hook_runs: list[HookRun] = []
        self._raised_runs: set[int] = set()
        """The positions of the runs that try_hook has raised HookFailed for."""
        self.hook_runner.run_watchers.append(partial(_record_run, self._hook_runs, server, self._hosts))
        if site is not None:
            if not isinstance(site, Site):
                site = Site.read(site) if isinstance(site, str | os.PathLike) else Site.read(*site)
            with self.acting():
                site.install(server)

    def close(self) -> None:
        self.server.is_up = False  # So that its peers see that it has gone.
        self.hook_runner.restart()
        self._cleanup()

    @property
    def now(self) -> float:
        """The virtual clock, in epoch seconds: an int unless it was moved by a fraction."""
        now = self.server.clock.now
        return int(now) if now == int(now) else now

    def advance(self, seconds: float) -> None:
        """Move the clock. Jobs end and start, reservations begin and periodic hooks run, each at its time."""
        if not 0 <= seconds < float("inf"):
            raise ValueError(
                f"the clock moves only forward, by a finite time: cannot advance {seconds} seconds"
            )
        with self.acting():
            engine.advance_all(self.server.with_peers(), seconds)

    def step_clock(self, seconds: float) -> None:
        """Set the server's clock forward or back, as `date -s` does. No time passes.

        Running jobs keep their true length. What the server does at a time of day, such as beginning a
        reservation, follows the clock.
        """
        if not 0 <= self.now + seconds < float("inf"):
            raise ValueError(f"the clock is at {self.now}, and cannot be stepped by {seconds} seconds")
        with self.acting():
            self.server.clock.step(seconds)
            engine.advance(self.server, 0)

    def occupancy(self) -> list[Occupancy]:
        """Each interval in which a job or reservation really held resources, whatever the logs say."""
        return self.server.occupancy.all()

    def hook_runs(self, hook: str | None = None, event: str | None = None) -> list[HookRun]:
        """Each run of a hook so far, in order: all of them, or those of one hook or of one event."""
        if event not in (None, *EVENTS):
            raise ValueError(f"{event!r} is no event; name one of {', '.join(EVENTS)}")
        if hook is not None and hook not in (
            known := {*self.server.hooks.all, *(run.hook for run in self._hook_runs)}
        ):
            raise LookupError(
                f"there is no hook {hook!r}. The cluster has had: {', '.join(sorted(known)) or 'none'}"
            )
        return [run for run in self._hook_runs if hook in (None, run.hook) and event in (None, run.event)]

    def hook_failures(self) -> list[HookRun]:
        """The runs that have a `failure`, apart from those for which `try_hook` has raised."""
        runs = enumerate(self._hook_runs)
        return [run for position, run in runs if run.failure and position not in self._raised_runs]

    def _run(
        self, words: list[str], user: str, stdin: str, env: Mapping[str, str], cwd: FilePath | None
    ) -> Reply:
        if user not in self.server.users:
            raise ValueError(f"the cluster has no user {user!r}: add one with add_user()")
        environment = {
            "LOGNAME": user,
            "LANG": "C.UTF-8",
            "PATH": "/opt/pbs/bin:/usr/bin:/bin",
            "PBS_TZID": "UTC",
            **env,
        }
        folder = None if cwd is None else Path(cwd).absolute()
        with self.acting():
            return dispatch.execute(
                Invocation(
                    self.server, os.path.basename(words[0]), words[1:], user, stdin, environment, folder
                )
            )

    def install_hook(
        self,
        path: FilePath,
        event: str = "queuejob",
        name: str | None = None,
        *,
        config: FilePath | None = None,
        order: int = 1,
        alarm: int = 30,
        freq: int | None = None,
        fail_action: str | None = None,
        user: str | None = None,
    ) -> None:
        """Create a hook for one event or several (`"queuejob,modifyjob"`), or update the one of this name."""
        script = Path(path).resolve()
        name = name or script.stem
        source, config_text = script.read_bytes(), None if config is None else Path(config).read_bytes()
        problem = self.hook_runner.check(source, str(script))
        if problem:
            raise ValueError(f"{script}: {problem}")
        if not isinstance(event, str):
            raise ValueError(f'name several events in one text, as in "queuejob,modifyjob", not {event!r}')
        wanted = {
            "enabled": "true",
            "event": event,
            "order": order,
            "alarm": alarm,
            "freq": freq,
            "fail_action": fail_action,
            "user": user,
        }
        changes = tuple(
            ManagedAttribute(key, None, str(value)) for key, value in wanted.items() if value is not None
        )
        with self.acting():
            command = "SET" if name in self.server.hooks.all else "CREATE"
            operations.perform(self.server, Management(command, "HOOK", name, changes), "root")
            if config_text is not None:
                operations.import_content(self.server, name, operations.CONFIG, config_text, None, "root")
            operations.import_content(self.server, name, operations.SCRIPT, source, str(script), "root")

    def _try(self, trial: Trial) -> HookResult:
        __tracebackhide__ = True
        outcomes: list[Outcome] = []
        earlier_runs = len(self._hook_runs)

        def reported() -> Outcome:
            return next((outcome for outcome in outcomes if outcome.error), outcomes[0])

        self.install_hook(trial.path, event=trial.event, name=trial.hook_name, config=trial.config)
        try:
            with self.hook_runner.watching(trial.hook_name, outcomes.append):
                result = trial.fire(self, lambda: verdict_of(reported()) if outcomes else None)
        finally:
            self.run(f"qmgr -c 'delete hook {trial.hook_name}'", "root")
        self._raise_for(reported(), result, earlier_runs)
        return result

    def try_request(self, request: Request) -> HookResult:
        """Show the installed hooks a request as it is given, and say what they did. Nothing is applied.

        Raises HookFailed, with the hook's own traceback, if a hook fails.
        """
        __tracebackhide__ = True
        earlier_runs = len(self._hook_runs)
        with self.acting():
            outcome = given_request.fire(self.server, self.hook_runner, request)
        result = HookResult(**vars(verdict_of(outcome)), reply=None)
        self._raise_for(outcome, result, earlier_runs)
        return result

    def _raise_for(self, outcome: Outcome, result: HookResult, earlier_runs: int) -> None:
        __tracebackhide__ = True
        if error := outcome.error:
            later = enumerate(self._hook_runs[earlier_runs:], start=earlier_runs)
            raised = {position: run for position, run in later if run.hook == outcome.hooks_run[-1]}
            self._raised_runs |= raised.keys()
            failed_runs.withdraw(raised.values())
            is_alarm = isinstance(error, KeyboardInterrupt)
            cause = "its alarm" if is_alarm else f"{type(error).__name__}: {error}"
            raise HookFailed(result, f"the hook ended in {cause}").with_traceback(error.__traceback__)

    def add_user(self, name: str, groups: Sequence[str] = ("staff",), *, rhosts: Sequence[str] = ()) -> None:
        """The first group is the primary one. `rhosts` lists the users that this user's .rhosts lets in."""
        if isinstance(rhosts, str):
            raise ValueError(f"rhosts is a list of names, not {rhosts!r}")
        if isinstance(groups, str) or not groups:
            raise ValueError(f"groups is a list of at least one name, not {groups!r}")
        self.server.users[name] = User(name, tuple(groups), f"/home/{name}")
        file = self.server.home_folder(name) / ".rhosts"
        if rhosts or file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch(mode=0o600)
            file.write_text("".join(f"{self.name} {guest}\n" for guest in rhosts), encoding="utf-8")

    def add_node(self, name: str, *, host: str | None = None, **resources: object) -> None:
        """`add_node("n1", ncpus=64, mem="256gb")`. The default is 8 cpus and 32gb. `host` makes a vnode."""
        texts = {
            key: ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            for key, value in resources.items()
        }
        changes = [ManagedAttribute("resources_available", key, text) for key, text in texts.items()]
        with self.acting():
            configuration.create_node(
                self.server, name, [ManagedAttribute("Mom", None, host or name), *changes]
            )
            if "ncpus" in texts:
                self.server.nodes[name].settings.plain["pcpus"] = texts["ncpus"]
            self.server.ask_for_cycle()

    def node(self, name: str) -> FurnishedNode:
        node = FurnishedNode(name, self._read_node)
        Furniture.__init__(node, self._hosts.named(node.attributes["Mom"]))
        return node

    def add_peer(self, other: "Cluster") -> None:
        """Let jobs go to `queue@other` and back. From now on, `advance` on either moves both clocks."""
        if other.name == self.name:
            raise ValueError(f"both clusters are called {self.name}: make the peer with another name")
        self.server.peers[other.name], other.server.peers[self.name] = other.server, self.server
        self.peers.append(other)
        other.peers.append(self)

    def add_resource(self, name: str, type: ResourceType = "long", flags: str = "") -> None:
        """Define a resource and have the scheduler check it. With `flags="nh"` it is like ncpus."""
        with self.acting():
            configuration.create_resource(
                self.server,
                name,
                [ManagedAttribute("type", None, type), ManagedAttribute("flag", None, flags)],
            )
            sched_config.add_resource(self.server, name)

    def set_behaviour(
        self,
        job_id: str,
        seconds: float,
        exit_status: int = 0,
        *,
        busy_cpus: float = 0,
        used: Mapping[str, str] | None = None,
    ) -> None:
        """Say how long each run of a job, array or subjob lasts and how it exits, whatever its script.

        Its cput grows by `busy_cpus` each second. `used` adds to its resources_used: `{"mem": "3gb"}`.
        """
        if not isinstance(seconds, int | float) or not seconds >= 0:
            raise ValueError(f"a job cannot run for {seconds!r} seconds")
        if not isinstance(busy_cpus, int | float) or not 0 <= busy_cpus < float("inf"):
            raise ValueError(f"a job cannot keep {busy_cpus!r} cpus busy")
        if unknown := sorted((used or {}).keys() - self.server.resources.keys()):
            raise ValueError(f"the cluster has no resource {unknown[0]!r}: add one with add_resource()")
        behaviour = Behaviour(seconds, exit_status, busy_cpus=busy_cpus, used=dict(used or {}))
        with self.acting():
            for job in lookup.find_jobs(self.server, job_id.strip()):
                lookup.require_unfinished(job)
                if job.parent and job.parent.array:
                    job.parent.array.behaviours[job.index] = behaviour
                job.behaviour = behaviour
                for running in job.array.active if job.array else [job]:
                    execution.replan(self.server, running)

    def stop_server(self) -> None:
        """As `qterm -t quick`: jobs go on running."""
        with self.acting():
            daemons.stop_server(self.server)

    def start_server(self) -> None:
        """As `pbs_server`."""
        with self.acting():
            daemons.start_server(self.server)

    def stop_scheduler(self) -> None:
        with self.acting():
            daemons.set_scheduler(self.server, is_up=False)

    def start_scheduler(self) -> None:
        with self.acting():
            daemons.set_scheduler(self.server, is_up=True)

    def stop_node(self, name: str) -> None:
        """The node's host goes down. Its jobs are requeued after the server's node_fail_requeue."""
        with self.acting():
            daemons.stop_mom(self.server, lookup.find_node(self.server, name).mom)

    def start_node(self, name: str, *, keep_jobs: bool = True) -> None:
        """Bring the node's host back. Its jobs are still running, unless `keep_jobs` is false."""
        with self.acting():
            daemons.start_mom(self.server, lookup.find_node(self.server, name).mom, keep_jobs=keep_jobs)

    def signal_daemon(
        self, daemon: Literal["server", "scheduler", "mom"], signal: str, node: str | None = None
    ) -> None:
        """TERM, INT or KILL stops a daemon, and HUP has it reread its files. `node` says which MoM."""
        with self.acting():
            daemons.send_signal(self.server, daemon, signal, node and lookup.find_node(self.server, node).mom)

    def mom_home(self, node: str) -> Path:
        """The PBS_HOME of a node's host, with its mom_logs and mom_priv."""
        with self.acting():
            return self.server.mom(lookup.find_node(self.server, node).mom).home

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Wrap a change to the server. Afterwards, its immediate effects have happened and are logged."""
        if not self._cleanup.alive:
            raise ValueError("the cluster is closed")
        try:
            yield
            engine.settle_all(self.server.with_peers())
        except PbsError as error:
            raise ValueError(error.text) from None
        finally:
            for server in self.server.with_peers():
                server.logs.flush()


def _record_run(runs: list[HookRun], server: Server, hosts: Hosts, outcome: Outcome) -> None:
    request = outcome.request
    subject = request.job or request.resv or request.vnode
    name = subject.name if subject else None
    if request.host and request.event.startswith("execjob"):
        name = request.host.jobs[0].id
    runs.append(
        HookRun(
            **vars(verdict_of(outcome)),
            hook=outcome.hooks_run[-1],
            event=request.event,
            host=request.host.name if request.host else server.name,
            subject=name or None,
            time=server.clock.now,
            faults=hosts.latest_faults,
            is_garbled=bool(outcome.acts and outcome.acts.is_garbled),
        )
    )
    failed_runs.report(runs[-1])


def _clean_up(logs: Logs, temporary_home: Path | None) -> None:
    logs.close()
    if temporary_home:
        shutil.rmtree(temporary_home, ignore_errors=True)
