"""Describes the runs and occurrences that are charged for. `bank.terms` prices them."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from pbslife.bank.accounts import account_key
from pbslife.bank.charge_entries import ChargeKey
from pbslife.bank.model import BY_ACCOUNT
from pbslife.events.placement import placed_size
from pbslife.history import model
from pbslife.history.model import Occurrence, Reservation, Run
from pbslife.history.occurrences import placements
from pbslife.rules import resources, whole_nodes
from pbslife.rules.resources import Amounts, size_text
from pbslife.rules.server_settings import ServerSettings
from pbslife.rules.values import NO_PROJECT, duration_text

AUTHOR = "pbslife"
_DESCRIBED = [one.name for one in resources.RESOURCES if one.unit and not one.is_size]


class Phase(NamedTuple):
    """A part of an occurrence in which its nodes stayed the same."""

    seconds: int
    chunks: Amounts
    whole_nodes: Amounts
    """The size of the nodes that it has exclusively. The accounting log does not give that."""


class Chargeable(NamedTuple):
    """An ended run or an occurrence of a reservation, with all that is needed to charge it."""

    subject: str
    ctime: int
    item: str
    user: str | None
    account: str | None
    project: str | None
    queue: str | None
    """For an occurrence, the queue of the job that it was made from, if any."""
    start: int
    end: int
    used: Amounts
    """Resource-seconds."""
    size: Amounts
    """What it had at its start."""
    seconds: int
    description: str
    run_count: int | None = None
    phases: tuple[Phase, ...] = ()
    """Only an occurrence has them, and the next two fields. A run's are read from its records if need be."""
    request: Mapping[str, str] | None = None
    exec_vnode: str = ""

    @property
    def key(self) -> ChargeKey:
        return self.subject, self.item

    def account_in(self, field: str) -> str | None:
        name = self.account if field == BY_ACCOUNT else self.project
        return account_key(name) if name and name != NO_PROJECT else None


def chargeable_runs(runs: Iterable[Run]) -> list[Chargeable]:
    """The runs that have ended outside any reservation. A lost run with no known time is left out."""
    found: dict[tuple[str, str], Chargeable] = {}
    for run in runs:
        if run.ended_at is None or run.reservation_id or (run.outcome == model.LOST and not run.seconds):
            continue
        # A run is named by its end and run count. Importing earlier logs can change its number and start.
        item = f"{run.ended_at}/{run.run_count or 0}"
        while (run.job_id, item) in found:
            item += "+"
        found[run.job_id, item] = Chargeable(
            subject=run.job_id,
            ctime=run.job_ctime,
            item=item,
            user=run.user,
            account=run.account,
            project=run.project,
            queue=run.queue,
            start=min(run.started_at, run.ended_at),
            end=run.ended_at,
            used=run.usage,
            size=run.assigned,
            seconds=run.seconds,
            run_count=run.run_count,
            description=_run_text(run),
        )
    return list(found.values())


@lru_cache(maxsize=1024)
def _size_text(*numbers: int | None) -> str:
    return size_text({name: number or 0 for name, number in zip(_DESCRIBED, numbers, strict=True)})


def _run_text(run: Run) -> str:
    text = f"run of {_size_text(*map(run.assigned.get, _DESCRIBED))} for {duration_text(run.seconds)}"
    changed = [
        name for name in _DESCRIBED if run.usage.get(name, 0) != run.assigned.get(name, 0) * run.seconds
    ]
    if changed and run.seconds:
        average = size_text({name: round(used / run.seconds, 2) for name, used in run.usage.items()})
        text += f", with {average} on average, as its nodes changed"
    return text + ", until it was last seen" * (run.outcome == model.LOST)


def chargeable_occurrence(
    occurrence: Occurrence, reservation: Reservation, server: ServerSettings
) -> Chargeable:
    phases = tuple(_phase(*placed, reservation.place or "", server) for placed in placements(occurrence))
    asked = {"select": reservation.select, "place": reservation.place}
    return Chargeable(
        subject=reservation.id,
        ctime=reservation.ctime,
        item=str(occurrence.start),
        user=reservation.user,
        account=reservation.account,
        # PBS gives a reservation no project, so its Account_Name serves for both.
        project=reservation.account,
        queue=None,
        start=occurrence.start,
        end=occurrence.end,
        used=occurrence.usage,
        size=occurrence.assigned,
        seconds=occurrence.end - occurrence.start,
        description="reservation of " + ", then ".join(map(_phase_text, phases)),
        phases=phases,
        request={name: text for name, text in asked.items() if text},
        exec_vnode=occurrence.exec_vnode or "",
    )


def without_zeros(numbers: Mapping[str, int]) -> dict[str, int]:
    """Leaving zeros out keeps terms short, and equal to older ones when pbslife gains another resource."""
    return {name: number for name, number in numbers.items() if number}


def _phase(seconds: int, exec_vnode: str, place: str, server: ServerSettings) -> Phase:
    whole = without_zeros(whole_nodes.taken(exec_vnode, place, server))
    return Phase(seconds=seconds, chunks=placed_size(exec_vnode), whole_nodes=whole)


def _phase_text(phase: Phase) -> str:
    size = resources.largest(phase.chunks, phase.whole_nodes)
    return f"{size_text(size)} for {duration_text(phase.seconds)}"
