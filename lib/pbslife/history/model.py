"""What the fold produces: jobs, runs and reservations. `history.tables` stores them.

Times are epoch seconds, and what is unknown is None. The fold fills them in, and nothing changes them later.
"""

from dataclasses import dataclass, field

from pbslife.rules.resources import Amounts

LONGEST_ACCOUNT = 500
"""Rows keep this much of an account or project. A user can type more than a PostgreSQL index would take."""

QUEUED = "queued"
RUNNING = "running"
SUSPENDED = "suspended"
FINISHED = "finished"
FAILED = "failed"
TERMINATED = "terminated"
MOVED = "moved"
LIVE_STATES = (QUEUED, RUNNING, SUSPENDED)
JOB_STATES = (*LIVE_STATES, FINISHED, FAILED, TERMINATED, MOVED)

REQUEUED = "requeued"
LOST = "lost"

SUBMITTED = "submitted"
CONFIRMED = "confirmed"
ENDED = "ended"
DELETED = "deleted"
DENIED = "denied"
LIVE_RESERVATION_STATES = (SUBMITTED, CONFIRMED, RUNNING)

JOB_USAGE = ("ncpus", "ngpus", "nodect")
"""The resources whose usage a job sums over its runs, for listings. The bank reads each run's usage."""


def indexable(name: str | None) -> str | None:
    return name and name[:LONGEST_ACCOUNT]


@dataclass(kw_only=True, slots=True)
class Job:
    """A job, an array or a subjob, identified by (cluster, id, ctime), since ids wrap.

    An array has a row for each of its subjobs from the start, with the array's ctime. The array's own
    row has no runs: its totals and its state follow from theirs, and its request is that of one subjob.
    """

    cluster: str
    id: str
    ctime: int
    state: str
    array_id: str | None = None
    """For a subjob, its array's id."""
    array_index: int | None = None
    subjobs: int | None = None
    """For an array, how many subjobs it has. None for any other row."""
    user: str | None = None
    group: str | None = None
    account: str | None = None
    project: str | None = None
    name: str | None = None
    queue: str | None = None
    reservation_id: str | None = None
    depend: str | None = None
    eligible_at: int | None = None
    started_at: int | None = None
    """The start of its first run."""
    ended_at: int | None = None
    """None while the job is in one of `LIVE_STATES`, and set otherwise."""
    exit_status: int | None = None
    requested: Amounts
    """What the job last requested, as are the fields down to `place`. Its runs have what was assigned."""
    walltime_seconds: int | None = None
    max_walltime_seconds: int | None = None
    select: str | None = None
    place: str | None = None
    exec_vnode: str | None = None
    """Where its last run was placed."""
    runs: int = 0
    run_seconds: int = 0
    """The sum over the runs that have ended, as are the fields down to `cput_seconds`."""
    usage: Amounts
    cput_seconds: int | None = None
    used_memory_bytes: int | None = None
    """The most memory that any run used."""
    trace_fields: str | None = None
    """For a job from an SWF or KTH workload, its original fields, as `workload.packed` writes them."""
    reorders: int | None = None
    """How many times qorder was seen to have swapped it into another queue. None if it never was."""
    holds: str | None = None
    """PBS's letters for a live job's holds. A subjob's are in its array's row, as is the next field."""
    waiting_for: str | None = None
    """One of `events.reasons.KINDS`, if the job waits and the reason is known."""
    other_resources: str | None = None
    """While it is live, the rest of its Resource_List as a JSON object. A bank's policy may price those."""
    subjobs_alike: int | None = None
    """For an array, how many of its subjobs are like it, if any are. Its row can stand for theirs."""
    is_like_array: bool | None = None
    """True for a queued subjob whose owner, account, queue and request are its array's. Never False."""


@dataclass(kw_only=True, slots=True)
class Run:
    """One period that a job spent on nodes. Usage is 0 until it ends; a lost run has what the watcher saw.

    Importing earlier logs can renumber a run and move its start, but `ended_at` and `run_count` stay.
    """

    cluster: str
    job_id: str
    job_ctime: int
    number: int
    started_at: int
    ended_at: int | None = None
    run_count: int | None = None
    """PBS's own count, from the record that ended the run."""
    outcome: str | None = None
    """How it ended: finished, failed, terminated, requeued, or lost (no end record). None until then."""
    exit_status: int | None = None
    user: str | None = None
    account: str | None = None
    project: str | None = None
    queue: str | None = None
    reservation_id: str | None = None
    wait_seconds: int | None = None
    """How long the job waited since its submission, or since the end of its previous run."""
    walltime_seconds: int | None = None
    """The run's walltime limit, as last altered."""
    hosts: str
    """The names of its hosts, separated by spaces."""
    assigned: Amounts
    """What the run was assigned at its start."""
    seconds: int = 0
    suspended_seconds: int = 0
    usage: Amounts
    """The resource-seconds that it held. Nodes that it released count only until their release."""
    cput_seconds: int | None = None
    used_memory_bytes: int | None = None
    left_queue: str | None = None
    """If qorder moved the job, the last reservation queue that it left, or else its first queue."""
    later_sizes: str | None = None
    """Until the run ends, a JSON list with the seconds run and the new size at each release of nodes."""


@dataclass(kw_only=True, slots=True)
class Reservation:
    """A reservation, identified by (cluster, id, ctime). Its times and size are its latest occurrence's."""

    cluster: str
    id: str
    ctime: int
    state: str
    """One of submitted, confirmed, running, ended, deleted and denied."""
    user: str | None = None
    name: str | None = None
    account: str | None = None
    queue: str | None = None
    start: int | None = None
    end: int | None = None
    ended_at: int | None = None
    rule: str | None = None
    timezone: str | None = None
    occurrences: int = 1
    job_id: str | None = None
    """The job that it was made from, if a hook saw that."""
    amounts: Amounts
    """The resources that were assigned to it or, until it is confirmed, those that it requested."""
    select: str | None = None
    place: str | None = None
    exec_vnode: str | None = None


@dataclass(kw_only=True, slots=True)
class Occurrence:
    """One confirmed window of a reservation: past, present or still to come.

    One that was deleted before it began has no row. PBS writes no record when an earlier occurrence of a
    standing reservation ends, so one that is `running` is over once `end` has passed.
    """

    cluster: str
    reservation_id: str
    reservation_ctime: int
    number: int
    state: str
    """One of confirmed, running, ended and deleted."""
    start: int
    end: int
    """The end of its window, or the time of its deletion."""
    user: str | None
    account: str | None
    exec_vnode: str | None
    assigned: Amounts
    usage: Amounts
    """The resource-seconds from `start` to `end`. Released nodes count only until their release."""
    later_nodes: str | None = None
    """If its nodes changed while it ran, the time and the new exec_vnode of each change, in JSON."""


@dataclass(kw_only=True, slots=True)
class Alteration:
    """One attribute of one request to alter a reservation, and what came of it."""

    cluster: str
    reservation_id: str
    reservation_ctime: int
    number: int
    time: int
    requestor: str | None
    attribute: str
    old: str | None
    new: str | None
    took_effect: bool | None
    """None while no event shows whether it did."""


@dataclass(kw_only=True)
class Folded:
    """The rows that some events produced or replaced."""

    jobs: list[Job] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    reservations: list[Reservation] = field(default_factory=list)
    occurrences: list[Occurrence] = field(default_factory=list)
    alterations: list[Alteration] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def add(self, other: "Folded") -> None:
        for name, rows in vars(other).items():
            getattr(self, name).extend(rows)
