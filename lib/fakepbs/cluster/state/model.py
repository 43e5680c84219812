"""The things that a server keeps: users, queues, nodes, jobs and reservations. Data only."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from fakepbs.api.contract import Launch
from fakepbs.cluster.state.clock import Timer
from fakepbs.cluster.state.settings import Settings
from fakepbs.rules import chunks, values

PREFIX = "Resource_List."
_LONGEST_POLL_SECONDS = 120
FOREVER_SECONDS = 5 * 365 * 86400
"""How long the scheduler expects a job with no walltime to run."""


class Substate(IntEnum):
    QUEUED = 10
    HELD = 20
    DEPENDENT = 22
    WAITING = 30
    PRERUN = 41
    RUNNING = 42
    SUSPENDED = 43
    RESUMING = 45
    PREEMPTED = 45
    EXITING = 50
    EXITED = 53
    OBIT = 58
    RERUN_FORCED = 60
    RERUN = 63
    BEGUN = 70
    TERMINATED = 91
    FINISHED = 92
    FAILED = 93
    MOVED = 94


class ResvState(IntEnum):
    UNCONFIRMED = 1
    CONFIRMED = 2
    RUNNING = 5
    DEGRADED = 10
    BEING_ALTERED = 11
    IN_CONFLICT = 12


@dataclass(frozen=True, slots=True, kw_only=True)
class Task:
    """A process that a job's script has MoM start or adopt, with pbsdsh, pbs_tmrsh or pbs_attach."""

    after_seconds: float = 0
    command: Sequence[str]
    target: int | str | None
    """A line of the node file, a host, or None for every line."""
    is_attached: bool = False
    decides_status: bool = True
    """Whether the script gets its exit status. pbsdsh succeeds whatever becomes of its tasks."""


@dataclass(frozen=True, slots=True)
class Behaviour:
    seconds: float = 0
    exit_status: int = 0
    sleeps: bool = False
    """True for a `sleep`, whose time passes even while the job is suspended."""
    tasks: Sequence[Task] = ()
    busy_cpus: float = 0
    used: Mapping[str, str] = field(default_factory=dict)
    """What else MoM reports in resources_used, such as mem."""


@dataclass(frozen=True, slots=True)
class Program:
    """A job's script, or the command after `--`."""

    script: str = ""
    command: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class User:
    name: str
    groups: tuple[str, ...]
    home: str


@dataclass(slots=True)
class ResourceList:
    """A job's or reservation's Resource_List, and which of its values the server filled in."""

    values: dict[str, str] = field(default_factory=dict)
    defaulted: set[str] = field(default_factory=set)
    schedselect: str = ""
    """The select with each chunk's defaults."""

    def copy(self) -> "ResourceList":
        return ResourceList(dict(self.values), set(self.defaulted), self.schedselect)

    def seconds(self, name: str) -> int | None:
        return values.parse_duration(self.values[name]) if name in self.values else None

    @property
    def place(self) -> chunks.Place:
        return chunks.parse_place(self.values.get("place", "free"))


@dataclass(slots=True, eq=False)
class Queue:
    name: str
    settings: Settings
    order: int
    jobs: dict[str, "Job"] = field(default_factory=dict)
    """The queue's unfinished jobs, by id. Subjobs are left out."""
    has_run_jobs: bool = False
    reservation: "Reservation | None" = None
    on_job_leaving: Callable[[], None] | None = None

    def remove(self, job: "Job") -> None:
        if self.jobs.pop(job.id, None) and self.on_job_leaving:
            self.on_job_leaving()

    @property
    def routes(self) -> bool:
        return self.settings.plain.get("queue_type") == "Route"


@dataclass(slots=True, eq=False)
class Node:
    """A vnode."""

    name: str
    settings: Settings
    changed_at: int
    capacity: dict[str, float] = field(default_factory=dict)
    """The amounts of its consumable resources."""
    assigned: dict[str, float] = field(default_factory=dict)
    """The amounts that running reservations, and jobs outside reservations, have taken."""
    flags: set[str] = field(default_factory=set)
    """Its states that do not come from jobs: offline, down, and those of a MoM that is connecting."""
    jobs: dict["Job", list[int]] = field(default_factory=dict)
    """Its jobs, each with the numbers of the cpus that it has."""
    reservations: list["Reservation"] = field(default_factory=list)
    """The reservations that are running on it."""
    maintenance_jobs: list["Job"] = field(default_factory=list)
    """The jobs that `qsig -s admin-suspend` has suspended here. With any, its state is maintenance."""
    exclusive: str = ""
    """"job-exclusive" or "resv-exclusive" while it is in that state, and otherwise empty."""
    used_at: int | None = None
    is_offlined_by_mom: bool = False
    hardware: dict[str, str] = field(default_factory=dict)
    """The arch, mem and ncpus that its MoM finds: those that the node had when it was made."""

    @property
    def mom(self) -> str:
        return self.settings.plain["Mom"]

    @property
    def host(self) -> str:
        return self.settings.group("resources_available").get("host", self.name)

    @property
    def state(self) -> str:
        words: list[str] = [
            word
            for word in ("state-unknown", "down", "Stale", "offline", "initializing", "maintenance")
            if word in self.flags
        ]
        if self.exclusive:
            words.append(self.exclusive)
        elif self.jobs and sum(map(len, self.jobs.values())) >= self.capacity.get("ncpus", 0):
            words.append("job-busy")
        return ",".join(words) or "free"


@dataclass(frozen=True, slots=True)
class Share:
    """What one chunk takes from one vnode."""

    node: Node
    amounts: dict[str, float]


Allocation = list[list[Share]]
"""For each chunk of a job or reservation, its shares of vnodes."""


def amounts_by_node(allocations: Iterable[Allocation]) -> dict[Node, dict[str, float]]:
    """What these allocations together take from each of their nodes."""
    sums: dict[Node, dict[str, float]] = {}
    for allocation in allocations:
        for chunk in allocation:
            for share in chunk:
                amounts = sums.setdefault(share.node, {})
                for name, value in share.amounts.items():
                    amounts[name] = amounts.get(name, 0) + value
    return sums


@dataclass(frozen=True, slots=True)
class ChunkDemand:
    count: int
    amounts: dict[str, float]
    properties: dict[str, str]


@dataclass(frozen=True, slots=True)
class Demand:
    """A schedselect and a place, in the scheduler's terms."""

    needs: list[ChunkDemand]
    place: chunks.Place
    totals: dict[str, float] = field(default_factory=dict)


@dataclass(slots=True)
class Release:
    """What a run had before it first released nodes."""

    resources: ResourceList
    where: dict[str, str]
    """The job's exec_host and exec_vnode at that time."""
    allocation: Allocation
    recorded: dict[str, str]
    """The exec_host and exec_vnode of its `E` record: those with which it was launched."""
    at: float = 0
    """The steady time of the latest release."""


@dataclass(slots=True, kw_only=True)
class JobCopy:
    """What one host knows of a run, where that differs from what the server knows."""

    state: str = "R"
    substate: int = Substate.PRERUN
    changes: dict[str, str | None] = field(default_factory=dict)
    """What hooks have assigned, and what MoM has set, such as Exit_status."""
    used: dict[str, str] = field(default_factory=dict)
    """What hooks have assigned in resources_used."""
    inherited: dict[str, str] = field(default_factory=dict)
    """What the primary host had in resources_used when this sister joined. It is shown, but not added."""
    is_polled: bool = False
    """Whether MoM has measured the job's usage yet."""
    has_met_hook: bool = False
    """Whether a hook has run for it. Until then, or until MoM measures it, it has no resources_used."""
    pruned: dict[str, str] = field(default_factory=dict)
    """What a hook's release_nodes() has changed. It differs from what the server makes of that."""
    outdated: Release | None = None
    """Set while hooks still see the job as it was before that release, but for what is in `pruned`."""
    task_count: int = 0
    has_files: bool = False
    """Whether MoM has named the job's output files yet."""


@dataclass(slots=True, eq=False)
class Run:
    """One run of a job on its nodes. All its times are steady times: see `clock`."""

    allocation: Allocation
    started: float
    changed: float
    """When it was last resumed or given a new walltime. The run cannot end before this time."""
    reservation: "Reservation | None"
    is_counted: bool = True
    """Whether it counts in its nodes' resources_assigned. A job in a running reservation does not."""
    host_slots: list[tuple[str, int]] = field(default_factory=list)
    ncpus: str = "0"
    """Its resources_used.ncpus, which a later release of nodes does not lower."""
    stopped_at: float | None = None
    """When its processes got SIGSTOP. Unlike a suspension, that does not stop the walltime."""
    stopped_seconds: float = 0
    status_when_continued: int | None = None
    """The exit status from a signal that its stopped processes have yet to receive."""
    missed_termination: bool = False
    """Whether qdel came before the launch. MoM then kills the job at its first check."""
    refused_resumptions: int = 0
    suspended_seconds: float = 0
    suspended_at: float | None = None
    unreported_until: float = 0
    """Before the launch, and after a server restart, resources_used is missing until MoM's next report."""
    release: Release | None = None
    ending: bool = False
    lost_walltime: bool = False
    """Whether its walltime was unset. MoM takes that as zero, and kills the job at its next check."""
    copies: dict[str, JobCopy] = field(default_factory=dict)
    """The copy on each host that has the job. They are kept only if there are hooks to see them."""
    failed_hosts: list[str] = field(default_factory=list)
    """The sisters that a hook kept out of the job, or that the primary host has given up."""
    reported: dict[str, str] = field(default_factory=dict)
    """The parts of resources_used that hooks have set, summed over the hosts."""
    launch: Launch | None = None
    """What the launch hooks have left for MoM to start."""
    program: Program | None = None
    """What a launch hook has put in place of the job's own program."""
    environment: Mapping[str, str] | None = None
    """The program's environment, as hooks have left it."""
    tasks: list[bool] = field(default_factory=list)
    """For each task that its script has asked for so far, whether the hooks accepted it."""
    has_failed_to_start: bool = False
    is_discarded: bool = False
    """Whether a sister has dropped out in a way that keeps the job from being deleted there as usual."""

    @property
    def hosts(self) -> list[str]:
        """The primary host, and then the sisters."""
        return list(dict(self.host_slots))

    def last_report(self, now: float) -> float:
        """When MoM last reported the usage: at the start, 10 seconds later, then at ever longer intervals."""
        reported = self.started
        for interval in range(10, _LONGEST_POLL_SECONDS, 6):
            if reported + interval > now:
                return reported
            reported += interval
        return now - (now - reported) % _LONGEST_POLL_SECONDS


@dataclass(slots=True, eq=False)
class Array:
    indices: range
    queued: list[int]
    subjobs: dict[int, "Job"] = field(default_factory=dict)
    """The subjobs that have started, by index. Finished ones stay only if the server keeps history."""
    active: set["Job"] = field(default_factory=set)
    deleted: int = 0
    """How many subjobs were deleted."""
    outcomes: dict[int, Substate] = field(default_factory=dict)
    """The substate of each subjob that failed or was terminated."""
    behaviours: dict[int, Behaviour] = field(default_factory=dict)

    @property
    def next_index(self) -> int | None:
        """The first queued subjob that is not held."""
        ready = (one for one in self.queued if one not in self.subjobs or self.subjobs[one].state != "H")
        return next(ready, None)


@dataclass(slots=True, eq=False)
class Job:
    id: str
    owner: str
    queue: Queue
    attributes: dict[str, str]
    resources: ResourceList
    program: Program
    state: str = "T"
    substate: int = 0
    rank: int = 0
    depend: dict[str, list[str]] = field(default_factory=dict)
    used: dict[str, str] = field(default_factory=dict)
    array: Array | None = None
    parent: "Job | None" = None
    run: Run | None = None
    behaviour: Behaviour | None = None
    timer: Timer | None = None
    route_timer: Timer | None = None
    deleted_by: str | None = None
    submitted_to: "Reservation | None" = None
    """The reservation that its records name. After a qorder, the job can be in another one's queue."""
    deducted_seconds: int = 0
    """The seconds that its records subtract from the walltime after node releases, in later runs too."""
    touched: float = 0
    """The steady time at which its mtime was last set."""
    refused_by: set[str] = field(default_factory=set)
    """The destinations that routing will not try again."""

    @property
    def told_behaviour(self) -> Behaviour | None:
        """What has been set for this job, or for its array, in place of what its script says."""
        parent = self.parent
        told = parent.array.behaviours.get(self.index, parent.behaviour) if parent and parent.array else None
        return told or self.behaviour

    @property
    def holds(self) -> set[str]:
        return set(self.attributes.get("Hold_Types", "n")) - {"n"}

    @property
    def unknown_resources(self) -> dict[str, str]:
        """Resources that the server does not define. Only a job in a routing queue can have any."""
        return {name: text for name, text in self.attributes.items() if name.startswith(PREFIX)}

    @property
    def is_over(self) -> bool:
        return self.state in "FXM"

    @property
    def index(self) -> int:
        return int(self.id[self.id.index("[") + 1 : self.id.index("]")])

    def set_timer(self, timer: Timer | None) -> None:
        if self.timer:
            self.timer.cancel()
        self.timer = timer

    def set_route_timer(self, timer: Timer) -> None:
        if self.route_timer:
            self.route_timer.cancel()
        self.route_timer = timer


@dataclass(slots=True)
class Occurrence:
    start: int
    end: int
    allocation: Allocation = field(default_factory=list)
    """Its nodes. A chunk's list is empty if a maintenance reservation has taken its host."""

    @property
    def has_lost_hosts(self) -> bool:
        return not all(self.allocation)


@dataclass(slots=True)
class Alteration:
    """What a reservation goes back to if the scheduler denies a pbs_ralter."""

    state: ResvState
    occurrence: Occurrence
    resources: ResourceList
    forced: bool


@dataclass(slots=True, eq=False)
class Reservation:
    id: str
    owner: str
    queue: Queue
    attributes: dict[str, str]
    resources: ResourceList
    occurrences: list[Occurrence]
    """The current occurrence, followed by those still to come."""
    state: ResvState = ResvState.UNCONFIRMED
    substate: ResvState = ResvState.UNCONFIRMED
    assigned: Allocation | None = None
    """What it has taken from its nodes while it runs, and otherwise None."""
    alteration: Alteration | None = None
    standing_resources: ResourceList | None = None
    """What later occurrences ask for, when the current one has been altered."""
    last_answer: str = ""
    """CONFIRMED or DENIED, once the scheduler has answered the latest request."""
    retry_at: float | None = None
    idle_since: float | None = None
    timers: list[Timer] = field(default_factory=list)
    timed_at: float = 0
    """The steady time at which its timers were set. The occurrence cannot have ended before it."""

    @property
    def current(self) -> Occurrence:
        return self.occurrences[0]

    @property
    def is_maintenance(self) -> bool:
        return self.id.startswith("M")

    @property
    def is_degraded(self) -> bool:
        return self.substate in (ResvState.DEGRADED, ResvState.IN_CONFLICT)

    @property
    def is_standing(self) -> bool:
        return "reserve_rrule" in self.attributes
