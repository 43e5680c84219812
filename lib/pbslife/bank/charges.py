"""What a run or an occurrence should be charged. Settlement posts this, and the audit checks against it."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from pbslife.bank.accounts import account_key
from pbslife.bank.allocation import Funding
from pbslife.bank.records import BY_ACCOUNT, CHARGE, Entry
from pbslife.history import records
from pbslife.history.records import Occurrence, Reservation, Run
from pbslife.hook import pricing
from pbslife.hook.resources import Site, exclusive_size
from pbslife.times import duration_text

AUTHOR = "pbslife"
NO_PROJECT = "_pbs_project_default"
_MOST = 10**9 * pricing.UNITS_PER_HOUR
"""Far above any real charge. It keeps an absurd record from overflowing a column and halting collection."""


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
    whole_nodes: tuple[int, ...] = ()
    """For an exclusive reservation, the cpus, gpus and bytes of its nodes, which no record gives."""

    def account_in(self, field: str) -> str | None:
        name = self.account if field == BY_ACCOUNT else self.project
        return account_key(name) if name and name != NO_PROJECT else None


class Terms(NamedTuple):
    """The settings that a charge was made under. It keeps them, so that later changes leave it alone."""

    account_field: str
    cpu: int
    gpu: int
    memory: int
    whole_nodes: tuple[int, ...] = ()

    def price(self, usage: Usage) -> int:
        rates = {"cpu": self.cpu, "gpu": self.gpu, "memory": self.memory}
        price = pricing.price(usage.cpu_seconds, usage.gpu_seconds, usage.memory_mb_seconds, rates)
        if self.whole_nodes:
            cpus, gpus, memory_bytes = self.whole_nodes
            price = max(price, pricing.size_price(cpus, gpus, memory_bytes, usage.end - usage.start, rates))
        return min(max(price, 0), _MOST)


def current_terms(usage: Usage, account_field: str, table: Mapping[str, Mapping[str, int]]) -> Terms:
    rates = pricing.queue_rates(table, usage.queue)
    return Terms(account_field, rates["cpu"], rates["gpu"], rates["memory"], usage.whole_nodes)


@lru_cache(maxsize=1024)
def terms_text(terms: Terms) -> str:
    return json.dumps([*terms[:-1], *terms.whole_nodes], separators=(",", ":"))


@lru_cache(maxsize=1024)
def terms_from(text: str) -> Terms:
    account_field, cpu, gpu, memory, *whole_nodes = json.loads(text)
    return Terms(account_field, cpu, gpu, memory, tuple(whole_nodes))


def run_usages(runs: Iterable[Run]) -> list[Usage]:
    """Of those that have ended outside any reservation."""
    found: dict[tuple[str, str], Usage] = {}
    for run in runs:
        if run.ended_at is None or run.reservation_id or (run.outcome == records.LOST and not run.seconds):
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
            f"run of {_size(run.cpus, run.gpus)} for {duration_text(run.seconds)}"
            + ", until it was last seen" * (run.outcome == records.LOST),
        )
    return list(found.values())


def occurrence_usage(occurrence: Occurrence, reservation: Reservation, site: Site) -> Usage:
    whole = exclusive_size(occurrence.exec_vnode or "", (reservation.place or "").lower(), site)
    size = _size(max(occurrence.cpus, whole[0]), max(occurrence.gpus, whole[1]))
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
        f"reservation of {size} for {duration_text(occurrence.end - occurrence.start)}",
        whole if any(whole) else (),
    )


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


def _size(cpus: int, gpus: int) -> str:
    text = f"{cpus} cpu{'s' * (cpus != 1)}"
    return f"{text} and {gpus} gpu{'s' * (gpus != 1)}" if gpus else text
