"""What admins ask about the present: of the machine, and of pbslife itself.

As in the history, queries and rows hold only JSON's types. Only a cluster with a collector has a present.
"""

from typing import Literal, Protocol, TypedDict

from pbslife.history.queries.model import Query, TimelineQuery, TimelineRow

RECENT_WAIT_SECONDS = 3600
RECENT_LOSS_SECONDS = 86400
LATEST_EVENTS = 50
"""The most events in one answer."""
LATEST_LOSSES = 50


class LatestQuery(TimelineQuery):
    before: int | None = None
    """The `before` of the last answer. None begins with the newest event."""


class MachineRow(TypedDict):
    """A vnode that is down and offline counts as offline."""

    cluster: str
    known_at: int
    nodes_up: int
    nodes_offline: int
    nodes_down: int
    capacity_cpus: int
    used_cpus: int
    reserved_cpus: int
    idle_cpus: int
    down_cpus: int
    capacity_gpus: int
    used_gpus: int
    reserved_gpus: int
    idle_gpus: int
    down_gpus: int


class BusyHostRow(TypedDict):
    cluster: str
    host: str
    runs: int


class QueueRow(TypedDict):
    """Live jobs and subjobs. All reservations' queues count as one, named `reservation`."""

    cluster: str
    queue: str
    running_jobs: int
    running_cpus: int
    queued_jobs: int
    """Those that are free to start."""
    queued_cpus: int
    held_jobs: int
    """Those that have a hold, a dependency or a start time."""
    held_cpus: int
    suspended_jobs: int
    suspended_cpus: int
    oldest_queued_at: int | None
    recent_starts: int
    """The runs that started in the last hour, outside reservations. The next two are of those."""
    median_wait_seconds: int | None
    long_wait_seconds: int | None
    """Nine in ten waited no longer."""


class ReasonRow(TypedDict):
    """The jobs and subjobs that wait in one queue for one reason."""

    cluster: str
    queue: str
    waiting_for: str | None
    """One of `events.reasons.KINDS`, or null if PBS has given no reason."""
    jobs: int
    cpus: int
    first_submitted_at: int


class PlaceRow(TypedDict):
    event: str | None
    place: str | None
    exception: str
    message: str | None
    faults: int
    first_at: int
    last_at: int
    sequence: int | None
    """Of the latest event for it, which `pbslife hooks reproduce` takes."""


class HookRow(TypedDict):
    cluster: str
    hook: str
    events: list[str]
    watched: bool
    runs: int | None
    rejections: int | None
    faults: int | None
    total_seconds: float | None
    mean_ms: float | None
    longest_ms: float | None
    first_run_at: int | None
    last_run_at: int | None
    places: list[PlaceRow]


class CollectorLagRow(TypedDict):
    cluster: str
    server: str | None
    state: str
    """`current` or `behind`."""
    seen_at: int
    caught_up_at: int | None
    lag_seconds: int


class LossRow(TypedDict):
    """Something that a hook could not write, or the collector read."""

    cluster: str
    found_at: int
    kind: str
    place: str
    lost_events: int
    """Nobody knows how many events a missing file or an unreadable line had, so each counts as one."""
    message: str


class SubscriberRow(TypedDict):
    name: str
    destination: str
    """Only the scheme, host and port, since the rest of a URL may be secret."""
    state: str
    """`current`, `behind` or `failing`."""
    position: int
    lag_events: int
    lag_seconds: int
    set_aside: int
    failures: int
    delivered_at: int | None
    retry_at: int | None
    error: str | None


class Finding(TypedDict):
    status: Literal["warning", "failing"]
    text: str
    next_step: str


class Verdict(TypedDict):
    status: Literal["ok", "warning", "failing"]
    findings: list[Finding]


class Latest(TypedDict):
    """A search looks only so far back, so `items` can be empty although there is more."""

    items: list[TimelineRow]
    known: list[str]
    """Their subjects that are jobs or reservations in the history. One that was turned away is not."""
    before: int | None
    """Pass it to get older events. It is null if there are none."""


class Operations(Protocol):
    """Answers admins, from a store or through `pbslife serve`. Anyone else gets a PbslifeError."""

    def machine(self, query: Query) -> list[MachineRow]:
        """A row for each cluster whose nodes are known."""

    def busy_hosts(self, query: Query) -> list[BusyHostRow]: ...

    def queues(self, query: Query) -> list[QueueRow]:
        """The queues that have live jobs or recent starts."""

    def reasons(self, query: Query) -> list[ReasonRow]:
        """The most common comes first."""

    def hooks(self, query: Query) -> list[HookRow]: ...

    def collectors(self, query: Query) -> list[CollectorLagRow]: ...

    def losses(self, query: Query) -> list[LossRow]:
        """The last LATEST_LOSSES, newest first."""

    def subscribers(self, query: Query) -> list[SubscriberRow]:
        """Given a cluster, those that get its events."""

    def health(self, query: Query) -> Verdict: ...

    def latest(self, query: LatestQuery) -> Latest:
        """Events, from the last that was stored backwards."""
