"""The history's queries, and the rows that answer them.

Queries and rows hold only JSON's types, so that the API can carry them. Times are epoch seconds, and
what is unknown is None. A query that makes no sense raises PbslifeError.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import Field, dataclass, fields
from typing import Any, ClassVar, Protocol, TypedDict, dataclass_transform

from pbslife.errors import PbslifeError
from pbslife.events.model import Json

MAX_VALUES = 200
"""The most values that one field of a query may have."""
MOST_RANGES = 100
"""An array is cut into at most one more ranges than this, each as wide as a power of ten."""
MOST_TROUBLES = 50
_MAX_TEXT = 1024
_MAX_NUMBER = 2**62
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def check_choices(what: str, given: Iterable[str], known: Collection[str]) -> None:
    for value in given:
        if value not in known:
            raise PbslifeError(f"unknown {what} {value!r}; choose from {', '.join(known)}")


def check_count(name: str, values: Collection[object]) -> None:
    if len(values) > MAX_VALUES:
        raise PbslifeError(f"{name}: {len(values):,} values are too many; give at most {MAX_VALUES:,}")


@dataclass_transform(kw_only_default=True, frozen_default=True)
class _Fields:
    """Makes each subclass a dataclass. Compiling more than its `__init__` would slow every command."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclass(kw_only=True, eq=False, repr=False)(cls)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        values = (f"{field.name}={getattr(self, field.name)!r}" for field in fields(self))
        return f"{type(self).__name__}({', '.join(values)})"


class Query(_Fields):
    """Refuses values that no database would take."""

    cluster: str | None = None

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            values = given if isinstance(given, tuple) else (given,)
            check_count(name, values)
            for value in values:
                if isinstance(value, int) and abs(value) > _MAX_NUMBER:
                    raise PbslifeError(f"{name}: the number is too large")
                if isinstance(value, str) and (len(value) > _MAX_TEXT or _NOT_TEXT.search(value)):
                    raise PbslifeError(f"{name} must be UTF-8 text of at most {_MAX_TEXT} characters")


class ZonedQuery(Query):
    timezone: str | None = None
    """The zone for days, months and the times in comments. None is that of the machine that answers."""


class PeriodQuery(ZonedQuery):
    since: int | None = None
    until: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise PbslifeError(
                "the period is empty: `until` is not included, so it must be later than `since`"
            )


class Selection(PeriodQuery):
    """A row is selected if, for every field that is set, it matches one of that field's values."""

    users: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()
    queues: tuple[str, ...] = ()


class JobQuery(Selection):
    """`since` and `until` keep the jobs that were in the system, queued or running, at some time between."""

    ids: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """Patterns, in which `*` is any text and `?` any character."""
    search: str | None = None
    """Plain text, in either case, that is within the job's name or is the start of its id."""
    nodes: tuple[str, ...] = ()
    """Patterns for a host on which the job ran."""
    exit_statuses: tuple[int, ...] = ()
    subjobs: bool = False
    """List an array's subjobs in its place."""
    columns: tuple[str, ...] = ()
    """The keys that each row has, in order. If it is empty, rows have every key."""
    sort: tuple[str, ...] = ()
    """Columns; a leading `-` reverses one. Ties are in order of submission."""
    limit: int | None = None
    offset: int | None = None
    """How many of the sorted rows to skip."""


class ReservationQuery(Selection):
    """`since` and `until` keep the reservations, or occurrences, whose window overlaps the period."""

    ids: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    limit: int | None = None
    """Keep only the last so many rows."""


class UsageQuery(Selection):
    """Only the part of a run between `since` and `until` counts."""

    projects: tuple[str, ...] = ()
    by: tuple[str, ...] = ("user",)
    """Any of USAGE_KEYS."""


class TraceQuery(ZonedQuery):
    id: str
    """As users type it: `13`, `13[]`, `13[2]`, `R14`, with or without the server."""
    submitted_at: int | None = None
    """If several jobs have had this id, take the one that was submitted nearest to this time."""


class LifeQuery(TraceQuery):
    limit: int | None = None
    """The most members, runs and events to give. Of an array with more subjobs, they are only counted."""
    members: bool = True
    """If not, even a small array's subjobs are only counted."""
    first_index: int | None = None
    last_index: int | None = None
    """The part of an array that `ranges` covers."""
    singles: int = 0
    """If that part has no more subjobs than this, each is a range of its own."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("limit", "first_index", "last_index", "singles"):
            if (getattr(self, name) or 0) < 0:
                raise PbslifeError(f"{name} cannot be negative")


class TroubleQuery(ZonedQuery):
    user: str | None = None
    """None is whoever asks."""
    since: int | None = None
    """Failures and refusals count from then."""
    limit: int = 5
    """The most to tell of, of each kind: waiting jobs, failed ones, and refusals."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.limit <= MOST_TROUBLES:
            raise PbslifeError(f"the limit must be from 1 to {MOST_TROUBLES}")


class StandingQuery(Query):
    ids: tuple[str, ...] = ()


class TimelineQuery(Query):
    ids: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    user: str | None = None
    """The owner, or who asked."""
    since: int | None = None
    until: int | None = None
    cloudevents: bool = False
    """Give each event whole, in place of its summary."""


class NewsQuery(TimelineQuery):
    after: int | None = None
    """The `after` of the last answer. None begins with the last few events."""


class RunQuery(Selection):
    """`since` and `until` keep the runs that were on their nodes at some time between."""

    ids: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    exit_statuses: tuple[int, ...] = ()
    limit: int | None = None


class NodeQuery(PeriodQuery):
    names: tuple[str, ...] = ()
    """Patterns for a vnode or its host."""
    states: tuple[str, ...] = ()


class CapacityQuery(PeriodQuery):
    by: str | None = None
    """Day, week or month. None gives one row for each cluster."""


class ReportQuery(Selection):
    cpus: int | None = None
    """The machine's size, in place of the nodes' history."""
    title: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cpus is not None and not 0 < self.cpus <= 10**9:
            raise PbslifeError("cpus must be from 1 to 1,000,000,000")


USAGE_KEYS = ("cluster", "user", "group", "account", "project", "queue", "node", "day", "month", "year")


class JobRow(TypedDict, total=False):
    """A job, a subjob or an array. An array's row has what each subjob asked for, and the sum of what they
    used."""

    id: str
    cluster: str
    name: str | None
    user: str | None
    group: str | None
    account: str | None
    project: str | None
    queue: str | None
    state: str
    exit_status: int | None
    subjobs: int | None
    reservation: str | None
    submitted_at: int
    started_at: int | None
    ended_at: int | None
    wait_seconds: int | None
    cpus: int | None
    gpus: int | None
    nodes: int | None
    memory_bytes: int | None
    walltime_seconds: int | None
    runs: int
    run_seconds: int
    cpu_seconds: int
    gpu_seconds: int
    node_seconds: int
    cput_seconds: int | None
    used_memory_bytes: int | None
    efficiency: float | None
    memory_efficiency: float | None
    walltime_efficiency: float | None
    gpu_efficiency: float | None
    energy_kwh: float | None
    charged_hours: float | None
    charged_unit: str | None
    """If the job has paid in more than one, this is `(several)`, and `charged_hours` is null."""
    select: str | None
    place: str | None
    depend: str | None
    exec_vnode: str | None
    comment: str | None
    holds: str | None
    """PBS's letters, for a live job. A queued subjob has its array's."""
    waiting_for: str | None
    """One of `events.reasons.KINDS`."""
    estimated_start_at: int | None
    elapsed_so_far_seconds: int | None
    """Of the present run, as MoM last reported it. So are the next two. An array has none."""
    cput_so_far_seconds: int | None
    memory_so_far_bytes: int | None


class RunRow(TypedDict):
    id: str
    run: int
    outcome: str | None
    exit_status: int | None
    started_at: int
    ended_at: int | None
    wait_seconds: int | None
    run_seconds: int
    suspended_seconds: int
    cpus: int
    gpus: int
    nodes: int
    cpu_seconds: int
    gpu_seconds: int
    node_seconds: int
    cput_seconds: int | None
    used_memory_bytes: int | None
    hosts: str


class ListedRun(TypedDict):
    """A run, with whose it is. Until it ends, its outcome is `running` and its usage is 0."""

    id: str
    cluster: str
    run: int
    name: str | None
    user: str | None
    account: str | None
    project: str | None
    queue: str | None
    outcome: str
    exit_status: int | None
    started_at: int
    ended_at: int | None
    wait_seconds: int | None
    run_seconds: int
    suspended_seconds: int
    cpus: int
    gpus: int
    nodes: int
    cpu_seconds: int
    gpu_seconds: int
    node_seconds: int
    cput_seconds: int | None
    used_memory_bytes: int | None
    hosts: str


class NodeRow(TypedDict):
    """A vnode as it is now. The fields from `outages` on are of the period, and runs are its host's."""

    node: str
    cluster: str
    host: str
    state: str
    changed_at: int
    reason: str | None
    cpus: int | None
    gpus: int | None
    outages: int
    outage_seconds: int
    availability: float | None
    runs: int
    runs_failed: int
    runs_ended: int
    """How many runs its outages ended."""


class OutageRow(TypedDict):
    node: str
    cluster: str
    state: str
    started_at: int
    ended_at: int | None
    outage_seconds: int
    reason: str | None
    author: str | None
    runs_ended: int
    jobs: str | None
    """The jobs of the first ten of those runs."""


class CapacityRow(TypedDict):
    """Used, reserved, idle and down add up to the capacity. The two ratios are of cpus."""

    cluster: str
    started_at: int
    ended_at: int
    capacity_cpu_seconds: int
    used_cpu_seconds: int
    reserved_cpu_seconds: int
    idle_cpu_seconds: int
    down_cpu_seconds: int
    capacity_gpu_seconds: int
    used_gpu_seconds: int
    reserved_gpu_seconds: int
    idle_gpu_seconds: int
    down_gpu_seconds: int
    utilisation: float | None
    availability: float | None


class ReservationUse(TypedDict):
    """The cpu-seconds that a reservation has reserved so far, and how many of them its jobs used."""

    jobs: int
    reserved_cpu_seconds: int
    used_cpu_seconds: int
    idle_cpu_seconds: int
    utilisation: float | None


class ReservationRow(ReservationUse):
    """The window reaches from the start of its first occurrence to the end of its last."""

    id: str
    cluster: str
    name: str | None
    user: str | None
    account: str | None
    queue: str | None
    state: str
    submitted_at: int
    starts_at: int | None
    ends_at: int | None
    rule: str | None
    occurrences: int
    alterations: int
    cpus: int | None
    gpus: int | None
    nodes: int | None


class OccurrenceRow(ReservationUse):
    id: str
    cluster: str
    occurrence: int
    user: str | None
    account: str | None
    state: str
    starts_at: int
    ends_at: int
    cpus: int
    gpus: int
    nodes: int


class AlterationRow(TypedDict):
    requested_at: int
    requestor: str | None
    attribute: str
    old: str | None
    new: str | None
    took_effect: bool | None


class UsageRow(TypedDict, total=False):
    """One group's usage. Of the keys from `cluster` to `year`, it has only those in the query's `by`. A
    job, run or wait counts in the period in which it started, so that periods add up."""

    cluster: str
    user: str | None
    group: str | None
    account: str | None
    project: str | None
    queue: str | None
    node: str | None
    day: str
    month: str
    year: str
    jobs: int
    runs: int
    cpu_hours: float
    gpu_hours: float
    node_hours: float
    mean_wait_seconds: int | None
    max_wait_seconds: int | None
    efficiency: float | None
    idle_reserved_cpu_hours: float
    cpu_seconds: int
    gpu_seconds: int
    node_seconds: int
    idle_reserved_cpu_seconds: int
    idle_cpu_seconds: int | None
    running_jobs: int | None
    running_cpu_seconds: int | None


class EventRow(TypedDict):
    happened_at: int
    id: str | None
    type: str
    who: str | None
    summary: str
    data: Json


class Candidate(TypedDict):
    id: str
    cluster: str
    submitted_at: int
    user: str | None
    name: str | None
    state: str


class SubjobRange(TypedDict):
    """An array's subjobs from one index to another, both included."""

    first_index: int
    last_index: int
    states: dict[str, int]
    """How many are in each state that any is in."""


class Trace(TypedDict):
    """The life of one job, array or reservation. If there is not exactly one candidate, all else is empty."""

    candidates: list[Candidate]
    job: JobRow | None
    reservation: ReservationRow | None
    members: list[JobRow]
    """An array's subjobs, or the jobs in a reservation."""
    runs: list[RunRow]
    occurrences: list[OccurrenceRow]
    alterations: list[AlterationRow]
    events: list[EventRow]
    ranges: list[SubjobRange]
    left_out: dict[str, int]
    """How many rows the limit took from `members` (the last), `runs` (the first) and `events` (those after
    the first half of what is given). If it took an array's members, their runs and events went uncounted."""


class Answer(TypedDict):
    """A sentence or two about a job, about some of an array's subjobs, or about a refused submission."""

    id: str | None
    cluster: str | None
    cause: str
    """A fixed word for what it tells of. Each job's first answer is `state`."""
    subjobs: int | None
    indices: list[int]
    """The lowest few of those subjobs'."""
    text: str
    next_step: str | None


class Why(TypedDict):
    """If there is not exactly one candidate, there are no answers."""

    candidates: list[Candidate]
    answers: list[Answer]


class Standing(TypedDict):
    id: str
    cluster: str
    submitted_at: int
    state: str
    exit_status: int | None


class CollectorRow(TypedDict):
    cluster: str
    server: str | None
    caught_up_at: int | None


class Standings(TypedDict):
    """Every job that has had one of the ids, oldest first. None is older than `collectors` says."""

    collectors: list[CollectorRow]
    jobs: list[Standing]
    clusters: list[str]
    """All that have a history, whether it was collected or imported."""


class TimelineRow(TypedDict):
    sequence: int
    id: str
    cluster: str
    happened_at: int
    type: str
    subject: str | None
    user: str | None
    requestor: str | None
    summary: str | None
    cloudevent: Json | None


class News(TypedDict):
    items: list[TimelineRow]
    after: int


class History(Protocol):
    """Answers queries, from a store or through `pbslife serve`.

    An iterator's rows are not all in memory. A bad query raises at the call, before the first row.
    """

    def timezone(self, cluster: str | None) -> str | None:
        """The store's time zone for that cluster or, given None, the one that all clusters share."""

    def jobs(self, query: JobQuery) -> Iterator[JobRow]: ...

    def runs(self, query: RunQuery) -> Iterator[ListedRun]: ...

    def nodes(self, query: NodeQuery) -> Iterator[NodeRow]: ...

    def outages(self, query: NodeQuery) -> Iterator[OutageRow]: ...

    def capacity(self, query: CapacityQuery) -> Iterator[CapacityRow]: ...

    def reservations(self, query: ReservationQuery) -> Iterator[ReservationRow]: ...

    def occurrences(self, query: ReservationQuery) -> Iterator[OccurrenceRow]: ...

    def usage(self, query: UsageQuery) -> Iterator[UsageRow]: ...

    def trace(self, query: LifeQuery) -> Trace: ...

    def trace_events(self, query: TraceQuery) -> Iterator[EventRow]:
        """Streams all the events of a trace. There are none unless there is exactly one candidate."""

    def why(self, query: TraceQuery) -> Why: ...

    def troubles(self, query: TroubleQuery) -> list[Answer]: ...

    def standings(self, query: StandingQuery) -> Standings: ...

    def timeline(self, query: TimelineQuery) -> Iterator[TimelineRow]:
        """Streams events in order of time."""

    def news(self, query: NewsQuery) -> News:
        """The next events, in the order in which they were stored."""
