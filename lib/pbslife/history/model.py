"""What the fold produces. Each record is one row of the table of the same name.

Times are epoch seconds, and what is unknown is None.
"""

from typing import NamedTuple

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


class Job(NamedTuple):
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
    """None exactly while it is live."""
    exit_status: int | None = None
    cpus: int | None = None
    """As last requested, like the fields down to `place`. A run has what was assigned."""
    gpus: int | None = None
    nodes: int | None = None
    memory_bytes: int | None = None
    walltime_seconds: int | None = None
    max_walltime_seconds: int | None = None
    select: str | None = None
    place: str | None = None
    exec_vnode: str | None = None
    """Where its last run was placed."""
    runs: int = 0
    run_seconds: int = 0
    """Summed over the runs that have ended, like the fields down to `cput_seconds`."""
    cpu_seconds: int = 0
    gpu_seconds: int = 0
    node_seconds: int = 0
    cput_seconds: int | None = None
    used_memory_bytes: int | None = None
    """The highest of any run."""
    trace_fields: str | None = None
    """For a job from a workload trace, its original fields: the `trace_fields` of its records."""
    reorders: int | None = None
    """How often it has been seen that qorder had swapped it into another queue. None if never."""


class Run(NamedTuple):
    """One stay of a job on nodes. Usage is 0 until it ends. A lost one has what the watcher saw of it.

    Importing earlier logs can renumber a run and move its start, but `ended_at` and `run_count` stay.
    """

    cluster: str
    job_id: str
    job_ctime: int
    number: int
    started_at: int
    ended_at: int | None
    run_count: int | None
    """PBS's own count, from the record that ended the run."""
    outcome: str | None
    """finished, failed, terminated, requeued, or lost if no record tells its end. None while it lasts."""
    exit_status: int | None
    user: str | None
    account: str | None
    project: str | None
    queue: str | None
    reservation_id: str | None
    wait_seconds: int | None
    """From submission, or from the end of the run before."""
    walltime_seconds: int | None
    """Its limit, as last altered."""
    hosts: str
    """Their names, separated by spaces."""
    cpus: int
    """As assigned at the start, like the next three."""
    gpus: int
    nodes: int
    memory_bytes: int
    seconds: int
    suspended_seconds: int
    cpu_seconds: int
    """Less what it released on the way, like the next three."""
    gpu_seconds: int
    node_seconds: int
    memory_mb_seconds: int
    cput_seconds: int | None
    used_memory_bytes: int | None
    left_queue: str | None = None
    """If qorder has moved its job: the last reservation's queue that it left, or else the first queue."""
    later_sizes: str | None = None
    """While it lasts, for each release of nodes: the seconds that it had run and its new size, in JSON."""


class Reservation(NamedTuple):
    """A reservation, identified by (cluster, id, ctime). Window and size are its latest occurrence's."""

    cluster: str
    id: str
    ctime: int
    state: str
    """submitted, confirmed, running, ended, deleted or denied."""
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
    cpus: int | None = None
    gpus: int | None = None
    nodes: int | None = None
    memory_bytes: int | None = None
    select: str | None = None
    place: str | None = None
    exec_vnode: str | None = None


class Occurrence(NamedTuple):
    """One confirmed window of a reservation: past, present or still to come.

    One that was deleted before it began has no row. PBS writes no record when an earlier occurrence of a
    standing reservation ends, so one that is `running` is over once `end` has passed.
    """

    cluster: str
    reservation_id: str
    reservation_ctime: int
    number: int
    state: str
    """confirmed, running, ended or deleted."""
    start: int
    end: int
    """The end of its window, or the time of its deletion."""
    user: str | None
    account: str | None
    exec_vnode: str | None
    cpus: int
    gpus: int
    nodes: int
    memory_bytes: int
    cpu_seconds: int
    """From `start` to `end`, less what it released on the way, like the next three."""
    gpu_seconds: int
    node_seconds: int
    memory_mb_seconds: int
    later_nodes: str | None = None
    """If its nodes changed while it ran, the time and the new exec_vnode of each change, in JSON."""


class Alteration(NamedTuple):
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
    """None while nothing shows either."""


class Folded(NamedTuple):
    """The rows that some events produced or replaced."""

    jobs: list[Job]
    runs: list[Run]
    reservations: list[Reservation]
    occurrences: list[Occurrence]
    alterations: list[Alteration]
