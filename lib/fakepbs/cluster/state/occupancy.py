"""Who really held which resources, and for how long: the truth to check a reader of the logs against."""

from collections import Counter
from dataclasses import dataclass

from fakepbs.cluster.state.clock import Clock
from fakepbs.cluster.state.model import Allocation, Job, Queue, Reservation, amounts_by_node


@dataclass(frozen=True, slots=True)
class Occupancy:
    """A interval of time in which a job, a subjob or a reservation's occurrence held one set of resources."""

    subject: str
    owner: str
    """Of a job, the user that it runs as."""
    account: str | None
    project: str | None
    queue: str
    reservation: str | None
    """The reservation whose resources a job used."""
    run: int
    """Counts from 1 the runs of a job, or the occurrences of a reservation that began."""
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
class _Interval:
    subject: str
    owner: str
    account: str | None
    project: str | None
    queue: Queue
    reservation: Reservation | None
    run: int
    amounts: dict[str, dict[str, float]]
    start: float
    steady_start: float
    end: float | None = None
    steady_end: float | None = None


class OccupancyLog:
    """Every interval so far, in the order they began."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._intervals: list[_Interval] = []
        self._open: dict[Job | Reservation, _Interval] = {}
        self._runs: Counter[tuple[str, str]] = Counter()

    def count_run(self, holder: Job | Reservation) -> None:
        """A job's own run_count will not do: users can set it."""
        self._runs[holder.id, holder.attributes["ctime"]] += 1

    def begin(self, holder: Job | Reservation, allocation: Allocation, within: Reservation | None) -> None:
        """From now on it has this. If it had something else, that interval ends."""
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
        self._open[holder] = interval = _Interval(
            subject=holder.id,
            owner=attributes["euser"] if isinstance(holder, Job) else holder.owner,
            account=attributes.get("Account_Name"),
            project=attributes.get("project"),
            queue=holder.queue,
            reservation=within,
            run=self._runs[holder.id, attributes["ctime"]],
            amounts=amounts,
            start=self._clock.now,
            steady_start=self._clock.steady,
        )
        self._intervals.append(interval)

    def end(self, holder: Job | Reservation, at: float | None = None) -> None:
        """`at` is the steady time of the end, if the server learns of it late."""
        clock = self._clock
        if interval := self._open.pop(holder, None):
            interval.steady_end = clock.steady if at is None else max(at, interval.steady_start)
            is_late = interval.steady_end < clock.steady
            interval.end = clock.reading_at(interval.steady_end) if is_late else clock.now

    def all(self) -> list[Occupancy]:
        return [self._describe(interval) for interval in self._intervals]

    def _describe(self, interval: _Interval) -> Occupancy:
        def total(name: str) -> int:
            return int(sum(amounts.get(name, 0) for amounts in interval.amounts.values()))

        until = self._clock.steady if interval.steady_end is None else interval.steady_end
        return Occupancy(
            subject=interval.subject,
            owner=interval.owner,
            account=interval.account,
            project=interval.project,
            queue=interval.queue.name,
            reservation=interval.reservation.id if interval.reservation else None,
            run=interval.run,
            start=interval.start,
            end=interval.end,
            seconds=until - interval.steady_start,
            cpus=total("ncpus"),
            gpus=total("ngpus"),
            memory_bytes=total("mem"),
            nodes=tuple(interval.amounts),
        )
