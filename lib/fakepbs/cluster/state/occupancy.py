"""Who really held which resources, and for how long. Tests check readers of the logs against it."""

from collections import Counter
from dataclasses import dataclass, replace

from fakepbs.cluster.state.clock import Clock
from fakepbs.cluster.state.model import Allocation, Job, Reservation, amounts_by_node


@dataclass(frozen=True, slots=True)
class Occupancy:
    """An interval in which a job, a subjob or a reservation's occurrence held one set of resources."""

    subject: str
    owner: str
    """The user that a job runs as, or a reservation's owner."""
    account: str | None
    project: str | None
    queue: str
    reservation: str | None
    """The reservation whose resources a job used."""
    run: int
    """Which run of the job, or which started occurrence of the reservation, this is. The first is 1."""
    start: float
    end: float | None
    """Like `start`, a reading of the wall clock. None while the interval lasts."""
    seconds: float
    """The time that has really passed, whatever the clock did."""
    cpus: int
    gpus: int
    memory_bytes: int
    nodes: tuple[str, ...]


@dataclass(slots=True)
class _Open:
    """An Occupancy that has not ended yet."""

    position: int
    amounts: dict[str, dict[str, float]]
    """What it holds, by the node's name."""
    reservation: Reservation | None
    steady_start: float


class OccupancyLog:
    """Every interval so far, in the order they began."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._intervals: list[Occupancy] = []
        self._open: dict[Job | Reservation, _Open] = {}
        self._runs: Counter[tuple[str, str]] = Counter()

    def count_run(self, holder: Job | Reservation) -> None:
        """Count a new run. The job's own run_count cannot be used, because users can set it."""
        self._runs[holder.id, holder.attributes["ctime"]] += 1

    def begin(self, holder: Job | Reservation, allocation: Allocation, within: Reservation | None) -> None:
        """Begin an interval with this allocation. If the holder had another one, that interval ends."""
        amounts = {
            node.name: node.capacity if holder.resources.place.exclusive else taken
            for node, taken in amounts_by_node([allocation]).items()
        }
        last = self._open.get(holder)
        if last and last.amounts == amounts and last.reservation is within:
            return
        self.end(holder)
        if not amounts:
            return
        attributes = holder.attributes
        self._open[holder] = _Open(len(self._intervals), amounts, within, self._clock.steady)
        cpus, gpus, memory_bytes = (
            int(sum(taken.get(name, 0) for taken in amounts.values())) for name in ("ncpus", "ngpus", "mem")
        )
        interval = Occupancy(
            subject=holder.id,
            owner=attributes["euser"] if isinstance(holder, Job) else holder.owner,
            account=attributes.get("Account_Name"),
            project=attributes.get("project"),
            queue=holder.queue.name,
            reservation=within.id if within else None,
            run=self._runs[holder.id, attributes["ctime"]],
            start=self._clock.now,
            end=None,
            seconds=0,
            cpus=cpus,
            gpus=gpus,
            memory_bytes=memory_bytes,
            nodes=tuple(amounts),
        )
        self._intervals.append(interval)

    def end(self, holder: Job | Reservation, at: float | None = None) -> None:
        """End the holder's interval. `at` is the steady time of the end, if the server learns of it late."""
        clock = self._clock
        if last := self._open.pop(holder, None):
            steady_end = clock.steady if at is None else max(at, last.steady_start)
            end = clock.reading_at(steady_end) if steady_end < clock.steady else clock.now
            began = self._intervals[last.position]
            self._intervals[last.position] = replace(began, end=end, seconds=steady_end - last.steady_start)

    def all(self) -> list[Occupancy]:
        so_far = {one.position: self._clock.steady - one.steady_start for one in self._open.values()}
        return [
            replace(one, seconds=so_far[at]) if at in so_far else one
            for at, one in enumerate(self._intervals)
        ]
