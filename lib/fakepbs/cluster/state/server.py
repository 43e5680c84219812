"""All that one simulated server knows."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fakepbs.api.contract import Hook, HookRequest, ManagedAttribute, Outcome
from fakepbs.cluster.state import settings
from fakepbs.cluster.state.backlog import Backlog
from fakepbs.cluster.state.clock import Clock, Timer
from fakepbs.cluster.state.hook_store import RESOURCEDEF, HookStore
from fakepbs.cluster.state.logs import LogClass, Logs
from fakepbs.cluster.state.model import Job, Node, Queue, Reservation, User
from fakepbs.cluster.state.mom import Mom
from fakepbs.cluster.state.occupancy import OccupancyLog
from fakepbs.cluster.state.settings import Settings
from fakepbs.rules.resources import BUILT_IN_RESOURCES, Resource

VERSION = "23.06.06"
_ALWAYS_LOGGED = 0x8000
SERVER_DEFAULTS = {
    "scheduling": "True",
    "log_events": "511",
    "mailer": "/usr/sbin/sendmail",
    "mail_from": "adm",
    "query_other_jobs": "True",
    "scheduler_iteration": "600",
    "resv_enable": "True",
    "node_fail_requeue": "310",
    "max_array_size": "10000",
    "resend_term_delay": "5",
    "pbs_license_min": "0",
    "pbs_license_max": "2147483647",
    "pbs_license_linger_time": "31536000",
    "eligible_time_enable": "False",
    "max_concurrent_provision": "5",
    "clear_topjob_estimates_enable": "False",
    "max_job_sequence_id": "9999999",
}
"""What a new server has, and what `unset` goes back to."""


def _scheduler_defaults(name: str, home: Path) -> dict[str, str]:
    return {
        "sched_host": name,
        "sched_cycle_length": "00:20:00",
        "throughput_mode": "True",
        "job_run_wait": "runjob_hook",
        "partition": "pbs-default",
        "sched_priv": str(home / "sched_priv"),
        "sched_log": str(home / "sched_logs"),
        "preempt_queue_prio": "150",
        "preempt_prio": "express_queue, normal_jobs",
        "preempt_order": "SCR",
        "preempt_sort": "min_time_since_start",
        "log_events": "767",
        "server_dyn_res_alarm": "30",
    }


class Server:
    run_hooks: Callable[[HookRequest, list[Hook]], Outcome]
    restart_interpreter: Callable[[], None]
    stop_mom: Callable[[str], None]
    check_script: Callable[[bytes, str], str | None]
    receive: Callable[[Job, str], None]
    """Takes a job from a peer into a destination, or raises PbsError."""

    def __init__(self, name: str, home: Path, start: float, conf: Mapping[str, str]) -> None:
        self.name = name
        self.home = home
        self.conf = {
            "PBS_SERVER": name,
            "PBS_EXEC": "/opt/pbs",
            "PBS_HOME": str(home),
            **dict.fromkeys(("PBS_START_SERVER", "PBS_START_SCHED", "PBS_START_COMM", "PBS_START_MOM"), "1"),
            **conf,
        }
        self.clock = Clock(start)
        self.logs = Logs(home, self.clock, microseconds=self.conf.get("PBS_LOG_HIGHRES_TIMESTAMP") == "1")
        self.hooks = HookStore(home / "server_priv" / "hooks")
        self.settings = Settings(
            settings.SERVER,
            SERVER_DEFAULTS | {"default_queue": "workq"},
            {"resources_default": {"ncpus": "1"}, "default_chunk": {"ncpus": "1"}},
        )
        self.scheduler_settings = Settings(settings.SCHEDULER, _scheduler_defaults(name, home))
        self.resources: dict[str, Resource] = dict(BUILT_IN_RESOURCES)
        self.scheduled_resources = {"ncpus", "mem", "arch", "host", "vnode", "aoe", "eoe"}
        """The `resources:` line of sched_config. The scheduler ignores the others."""

        self.users: dict[str, User] = {}
        self.queues: dict[str, Queue] = {}
        self.nodes: dict[str, Node] = {}
        self.jobs: dict[str, Job] = {}
        """All jobs by id, including subjobs that have started and the jobs in the history."""
        self.running: dict[Job, None] = {}
        """The running and suspended jobs, in the order they started."""
        self.awaiting_resumption: dict[Job, None] = {}
        self.history: deque[Job] = deque()
        self.reservations: dict[str, Reservation] = {}
        self.backlog = Backlog(self.clock)
        self.occupancy = OccupancyLog(self.clock)
        self.has_run_limits = False

        self.peers: dict[str, Server] = {}
        self.moved_to: dict[str, Server] = {}
        """For each job that has left, the server that it went to. Commands follow the job there."""
        self.client_host = name
        """The host that the current request comes from."""

        self.is_up = True
        self.stopped_at = start
        self.scheduler_is_up = True
        self.stopped_moms: dict[str, float] = {}
        """For each host that is down, the steady time at which it went down."""
        self.moms: dict[str, Mom] = {}
        """The MoMs that have been needed so far: see `mom`."""
        self.hook_host: str | None = None
        """The host whose MoM is running a hook. What follows from its PBS commands waits until it ends."""
        self.nodes_need_review = False
        """Whether a MoM has changed a node's state since the reservations were last checked."""
        self.vnode_definitions: dict[str, dict[str, list[ManagedAttribute]]] = {}
        """For each host, what its MoM last read in mom_priv/config.d."""
        self.moms_follow_every_job = False
        """Whether MoMs write their logs and job files even when they have no hooks. That takes time."""
        self.wants_cycle = False
        self.last_cycle = self.clock.steady
        self.cycle_timer: Timer | None = None
        self.pending: deque[Callable[[], None]] = deque()
        """Work that the server does straight after it has replied to the current request."""
        self.periodic_timers: dict[str, Timer] = {}
        self.host_timers: dict[str, Timer] = {}
        """The timer of each exechost_periodic hook."""
        self.next_number = 0
        self.serial = itertools.count(1)
        self._last_rank = 0

    @property
    def has_work_for_moms(self) -> bool:
        return self.moms_follow_every_job or self.hooks.any_for_moms

    def ask_for_cycle(self) -> None:
        self.wants_cycle = True

    def ask_for_routine_cycle(self) -> None:
        """PBS schedules every scheduler_iteration. Here such a cycle runs only if it could start a job."""
        if self.cycle_timer:
            self.cycle_timer.cancel()
        seconds = max(self.settings.integer("scheduler_iteration"), 1)
        waited = (self.clock.steady - self.last_cycle) % seconds
        self.cycle_timer = self.clock.after(seconds - waited, self.ask_for_cycle)

    def at_host(self, user: str) -> str:
        return f"{user}@{self.client_host}"

    @contextmanager
    def serving(self, host: str) -> Iterator[None]:
        before, self.client_host = self.client_host, host
        try:
            yield
        finally:
            self.client_host = before

    def with_peers(self) -> list["Server"]:
        """This server, its peers, their peers and so on."""
        found = [self]
        for server in found:
            found += (peer for peer in server.peers.values() if peer not in found)
        return found

    def home_folder(self, user: str) -> Path:
        """The real folder that holds a user's home files. PBS's commands call it /home/USER."""
        return self.home / "home" / user

    def mom(self, host: str) -> Mom:
        """A host's MoM. Its files are made when it is first needed, since most tests need none."""
        if host not in self.moms:
            conf = self.conf
            if host != self.name:
                daemons = dict.fromkeys(("PBS_START_SERVER", "PBS_START_SCHED", "PBS_START_COMM"), "0")
                conf = conf | daemons | {"PBS_HOME": str(self.home / "hosts" / host)}
            self.moms[host] = Mom(host, Path(conf["PBS_HOME"]), conf, self.clock)
        mom = self.moms[host]
        if mom.edition != self.hooks.edition and host in self.live_hosts():
            for path in mom.receive_hooks(self.hooks):
                kind = "rescdef" if path.name == RESOURCEDEF else "hook"
                sent = f"successfully sent {kind} file {path} to {host}:15002"
                self.log(LogClass.DEBUG, "Req", f"Server@{self.name}", sent)
        return mom

    def update_moms(self) -> None:
        """Send the hooks' files to the MoMs that have been needed so far."""
        for host in self.moms:
            self.mom(host)

    def publish_resources(self) -> None:
        """Tell the MoMs which resources the site has defined."""
        own = (one for name, one in self.resources.items() if name not in BUILT_IN_RESOURCES)
        lines = (f"{one.name} type={one.type}{f' flag={one.flags}' if one.flags else ''}\n" for one in own)
        self.hooks.define_resources("".join(lines))
        self.update_moms()

    def live_hosts(self) -> list[str]:
        """The execution hosts whose MoM is up."""
        hosts = dict.fromkeys(node.mom for node in self.nodes.values())
        return [host for host in hosts if host not in self.stopped_moms]

    def take_number(self) -> int:
        """Take the next id number. Jobs and reservations share one sequence."""
        number = self.next_number
        self.next_number = (number + 1) % (self.settings.integer("max_job_sequence_id") + 1)
        return number

    def take_rank(self) -> int:
        self._last_rank = max(self._last_rank + 1, int(self.clock.now * 1e6))
        return self._last_rank

    @property
    def keeps_history(self) -> bool:
        return self.settings.is_on("job_history_enable")

    def log(self, event: int, kind: str, name: str, message: str) -> None:
        if int(event) & (self.settings.integer("log_events") | _ALWAYS_LOGGED):
            self.logs.server.write(
                f"{int(event) & ~_ALWAYS_LOGGED:04x};Server@{self.name};{kind};{name};{message}"
            )

    def log_request(self, number: int, user: str) -> None:
        self.log(
            LogClass.DEBUG2, "Req", "", f"Type {number} request received from {self.at_host(user)}, sock=18"
        )

    def log_job(self, job: Job, message: str, event: int = LogClass.JOB) -> None:
        self.log(event, "Job", job.id, message)

    def log_scheduler(self, event: int, kind: str, name: str, message: str) -> None:
        if int(event) & self.scheduler_settings.integer("log_events"):
            self.logs.scheduler.write(f"{int(event):04x};pbs_sched;{kind};{name};{message}")
