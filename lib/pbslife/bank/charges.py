"""What a run or an occurrence should be charged. Settlement posts this, and the audit checks against it."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from pbslife.bank.accounts import account_key
from pbslife.bank.allocation import Funding
from pbslife.bank.charge_entries import ChargeKey
from pbslife.bank.model import BY_ACCOUNT, CHARGE, Entry
from pbslife.events.placement import placed_size
from pbslife.history import model
from pbslife.history.model import Occurrence, Reservation, Run
from pbslife.history.occurrences import placements
from pbslife.rules import pricing, resources, whole_nodes
from pbslife.rules.resources import Amounts, size_text
from pbslife.rules.server_settings import ServerSettings
from pbslife.rules.values import NO_PROJECT, duration_text

AUTHOR = "pbslife"
_DESCRIBED = [one.name for one in resources.RESOURCES if one.unit and not one.is_size]
_MOST = 10**9 * pricing.UNITS_PER_HOUR
"""The highest charge, far above any real one. An absurd record must not overflow and stop the collector."""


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
    start: int
    end: int
    used: Amounts
    """Resource-seconds."""
    description: str
    phases: tuple[Phase, ...] = ()
    """Only an occurrence has them."""

    @property
    def key(self) -> ChargeKey:
        return self.subject, self.item

    def account_in(self, field: str) -> str | None:
        name = self.account if field == BY_ACCOUNT else self.project
        return account_key(name) if name and name != NO_PROJECT else None


class Terms(NamedTuple):
    """The settings that a charge was made under. The charge keeps them, so later changes do not alter it."""

    account_field: str
    rates: Mapping[str, int]
    """A resource that it does not name is free."""
    whole_nodes: tuple[Amounts, ...] = ()
    """For an exclusive reservation, the size of its nodes in each phase."""

    def __hash__(self) -> int:
        return hash(tuple(self.rates.values()))

    def price(self, usage: Chargeable) -> int:
        price = pricing.price(usage.used, self.rates)
        if self.whole_nodes:
            price = max(price, sum(map(self._phase_price, usage.phases, self.whole_nodes)))
        return min(max(price, 0), _MOST)

    def _phase_price(self, phase: Phase, whole: Amounts) -> int:
        sizes = (phase.chunks, whole)
        return max(pricing.price(resources.usage((size, phase.seconds)), self.rates) for size in sizes)


def current_terms(usage: Chargeable, account_field: str, table: Mapping[str, Mapping[str, int]]) -> Terms:
    whole = tuple(phase.whole_nodes for phase in usage.phases)
    return Terms(
        account_field=account_field,
        rates=_without_zeros(pricing.queue_rates(table, usage.queue)),
        whole_nodes=whole if any(whole) else (),
    )


def _without_zeros(numbers: Mapping[str, int]) -> dict[str, int]:
    """Leaving zeros out keeps terms short, and equal to older ones when pbslife gains another resource."""
    return {name: number for name, number in numbers.items() if number}


def kept_terms(usage: Chargeable, text: str) -> Terms:
    """The terms that a charge kept. A phase that was found later takes today's sizes of its nodes."""
    terms = terms_from(text)
    if not terms.whole_nodes:
        return terms
    later = (phase.whole_nodes for phase in usage.phases[len(terms.whole_nodes) :])
    return terms._replace(whole_nodes=(*terms.whole_nodes, *later))


@lru_cache(maxsize=1024)
def terms_text(terms: Terms) -> str:
    """This and `_size_text` are cached, because together they would take a fifth of the time to charge."""
    named = {name: value for name, value in terms._asdict().items() if name != "whole_nodes" or value}
    return json.dumps(named, separators=(",", ":"))


@lru_cache(maxsize=1024)
def terms_from(text: str) -> Terms:
    parsed = json.loads(text)
    if isinstance(parsed, dict):
        sizes = tuple(parsed.get("whole_nodes", ()))
        return Terms(account_field=parsed["account_field"], rates=parsed["rates"], whole_nodes=sizes)
    # The ledger is never rewritten, so it still has the bare arrays that version 0.1.0 wrote.
    account_field, cpu, gpu, memory, *flat = parsed
    triples = zip(flat[0::3], flat[1::3], flat[2::3], strict=True)
    return Terms(
        account_field=account_field,
        rates=_without_zeros({"cpu": cpu, "gpu": gpu, "memory": memory}),
        whole_nodes=tuple(_without_zeros({"ncpus": c, "ngpus": g, "mem": m}) for c, g, m in triples),
    )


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
        description="reservation of " + ", then ".join(map(_phase_text, phases)),
        phases=phases,
    )


def _phase(seconds: int, exec_vnode: str, place: str, server: ServerSettings) -> Phase:
    whole = _without_zeros(whole_nodes.taken(exec_vnode, place, server))
    return Phase(seconds=seconds, chunks=placed_size(exec_vnode), whole_nodes=whole)


def _phase_text(phase: Phase) -> str:
    size = resources.largest(phase.chunks, phase.whole_nodes)
    return f"{size_text(size)} for {duration_text(phase.seconds)}"


def charge_for(
    cluster: str, usage: Chargeable, terms: Terms, funding: Mapping[str, Funding], now: int
) -> Entry | None:
    """The charge that is due. None if it names no account, or ended before its account's first deposit."""
    key = usage.account_in(terms.account_field)
    opened_at = funding[key].opened_at if key and key in funding else None
    if key is None or opened_at is None:
        return None
    price, start, reason = terms.price(usage), usage.start, usage.description
    if start < opened_at:
        if usage.end <= opened_at:
            return None
        price = price * (usage.end - opened_at) // (usage.end - start)
        start, reason = opened_at, reason + ", counted from the first deposit"
    return Entry(
        cluster=cluster,
        account=key,
        kind=CHARGE,
        amount=-price,
        time=now,
        author=AUTHOR,
        reason=reason,
        start=start,
        end=usage.end,
        user=usage.user,
        subject=usage.subject,
        subject_ctime=usage.ctime,
        item=usage.item,
        step=0,
        terms=terms_text(terms),
    )
