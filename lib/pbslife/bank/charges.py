"""What a run or an occurrence should be charged. Settlement posts this, and the audit checks against it."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from pbslife.bank.accounts import account_key
from pbslife.bank.allocation import Funding
from pbslife.bank.model import BY_ACCOUNT, CHARGE, Entry
from pbslife.events.placement import placed_size
from pbslife.history import model
from pbslife.history.model import Occurrence, Reservation, Run
from pbslife.history.occurrences import placements
from pbslife.rules import pricing
from pbslife.rules.sizing import Site, exclusive_size
from pbslife.rules.spending import NO_PROJECT
from pbslife.times import duration_text

AUTHOR = "pbslife"
_MOST = 10**9 * pricing.UNITS_PER_HOUR
"""Far above any real charge. It keeps an absurd record from overflowing a column and halting collection."""


Amounts = tuple[int, int, int]
"""Cpus, gpus and bytes."""


class Phase(NamedTuple):
    """A part of an occurrence in which its nodes stayed the same."""

    seconds: int
    chunks: Amounts
    whole_nodes: Amounts
    """Of the nodes that it has to itself. No record gives their sizes."""


class Usage(NamedTuple):
    """An ended run or an occurrence, in the terms that they share."""

    subject: str
    ctime: int
    item: str
    user: str | None
    account: str | None
    project: str | None
    queue: str | None
    start: int
    end: int
    cpu_seconds: int
    gpu_seconds: int
    memory_mb_seconds: int
    description: str
    phases: tuple[Phase, ...] = ()
    """Only an occurrence has them."""

    def account_in(self, field: str) -> str | None:
        name = self.account if field == BY_ACCOUNT else self.project
        return account_key(name) if name and name != NO_PROJECT else None


class Terms(NamedTuple):
    """The settings that a charge was made under. It keeps them, so that later changes leave it alone."""

    account_field: str
    cpu: int
    gpu: int
    memory: int
    whole_nodes: tuple[Amounts, ...] = ()
    """For an exclusive reservation, those of each of its phases."""

    def price(self, usage: Usage) -> int:
        rates = {"cpu": self.cpu, "gpu": self.gpu, "memory": self.memory}
        price = pricing.price(usage.cpu_seconds, usage.gpu_seconds, usage.memory_mb_seconds, rates)
        if self.whole_nodes:
            by_phase = (
                max(pricing.size_price(*size, phase.seconds, rates) for size in (phase.chunks, whole))
                for phase, whole in zip(usage.phases, self.whole_nodes, strict=False)
            )
            price = max(price, sum(by_phase))
        return min(max(price, 0), _MOST)


def current_terms(usage: Usage, account_field: str, table: Mapping[str, Mapping[str, int]]) -> Terms:
    rates = pricing.queue_rates(table, usage.queue)
    whole = tuple(phase.whole_nodes for phase in usage.phases)
    is_exclusive = any(map(any, whole))
    return Terms(account_field, rates["cpu"], rates["gpu"], rates["memory"], whole if is_exclusive else ())


def kept_terms(usage: Usage, text: str) -> Terms:
    """A charge's own terms. A phase that was not known when it was made has its nodes' sizes of today."""
    terms = terms_from(text)
    if not terms.whole_nodes:
        return terms
    later = (phase.whole_nodes for phase in usage.phases[len(terms.whole_nodes) :])
    return terms._replace(whole_nodes=(*terms.whole_nodes, *later))


@lru_cache(maxsize=1024)
def terms_text(terms: Terms) -> str:
    return json.dumps([*terms[:-1], *chain(*terms.whole_nodes)], separators=(",", ":"))


@lru_cache(maxsize=1024)
def terms_from(text: str) -> Terms:
    account_field, cpu, gpu, memory, *sizes = json.loads(text)
    whole_nodes = zip(sizes[0::3], sizes[1::3], sizes[2::3], strict=True)
    return Terms(account_field, cpu, gpu, memory, tuple(whole_nodes))


def run_usages(runs: Iterable[Run]) -> list[Usage]:
    """Of those that have ended outside any reservation."""
    found: dict[tuple[str, str], Usage] = {}
    for run in runs:
        if run.ended_at is None or run.reservation_id or (run.outcome == model.LOST and not run.seconds):
            continue
        # Unlike its number and its start, these stay as they are when earlier logs are imported.
        item = f"{run.ended_at}/{run.run_count or 0}"
        while (run.job_id, item) in found:
            item += "+"
        found[run.job_id, item] = Usage(
            run.job_id,
            run.job_ctime,
            item,
            run.user,
            run.account,
            run.project,
            run.queue,
            min(run.started_at, run.ended_at),
            run.ended_at,
            run.cpu_seconds,
            run.gpu_seconds,
            run.memory_mb_seconds,
            _run_text(run),
        )
    return list(found.values())


def _run_text(run: Run) -> str:
    text = f"run of {_size(run.cpus, run.gpus)} for {duration_text(run.seconds)}"
    unchanged = run.cpus * run.seconds, run.gpus * run.seconds
    if run.seconds and (run.cpu_seconds, run.gpu_seconds) != unchanged:
        cpus, gpus = (round(used / run.seconds, 2) for used in (run.cpu_seconds, run.gpu_seconds))
        text += f", with {_size(cpus, gpus)} on average, as its nodes changed"
    return text + ", until it was last seen" * (run.outcome == model.LOST)


def occurrence_usage(occurrence: Occurrence, reservation: Reservation, site: Site) -> Usage:
    phases = tuple(_phase(*placed, reservation.place or "", site) for placed in placements(occurrence))
    return Usage(
        reservation.id,
        reservation.ctime,
        str(occurrence.start),
        reservation.user,
        # PBS gives a reservation no project, so its Account_Name serves for both.
        reservation.account,
        reservation.account,
        None,
        occurrence.start,
        occurrence.end,
        occurrence.cpu_seconds,
        occurrence.gpu_seconds,
        occurrence.memory_mb_seconds,
        "reservation of " + ", then ".join(map(_phase_text, phases)),
        phases,
    )


def _phase(seconds: int, exec_vnode: str, place: str, site: Site) -> Phase:
    size = placed_size(exec_vnode)
    return Phase(seconds, (size.cpus, size.gpus, size.memory_bytes), exclusive_size(exec_vnode, place, site))


def _phase_text(phase: Phase) -> str:
    cpus, gpus, _ = map(max, phase.chunks, phase.whole_nodes)
    return f"{_size(cpus, gpus)} for {duration_text(phase.seconds)}"


def charge_for(
    cluster: str, usage: Usage, terms: Terms, funding: Mapping[str, Funding], now: int
) -> Entry | None:
    """None if it names no account, or was over before its account's first deposit."""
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
        cluster,
        key,
        CHARGE,
        -price,
        now,
        AUTHOR,
        reason,
        start,
        usage.end,
        user=usage.user,
        subject=usage.subject,
        subject_ctime=usage.ctime,
        item=usage.item,
        step=0,
        terms=terms_text(terms),
    )


def _size(cpus: float, gpus: float) -> str:
    text = f"{cpus:.15g} cpu{'s' * (cpus != 1)}"
    return f"{text} and {gpus:.15g} gpu{'s' * (gpus != 1)}" if gpus else text
