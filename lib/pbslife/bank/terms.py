"""What a run or an occurrence should be charged. Settlement posts this, and the audit checks against it."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from pbslife.bank.allocation import Funding
from pbslife.bank.charges import AUTHOR, Chargeable, Phase, without_zeros
from pbslife.bank.model import CHARGE, Entry, Purse
from pbslife.bank.rate_tariffs import weights_of
from pbslife.rules import pricing, resources
from pbslife.rules.pricing import Cost, PriceList
from pbslife.rules.resources import Amounts
from pbslife.rules.sizing import Need

_MOST = 10**9 * pricing.UNITS_PER_HOUR
"""The highest charge, far above any real one. An absurd record must not overflow and stop the collector."""


class Terms(NamedTuple):
    """The settings that a charge was made under. The charge keeps them, so later changes do not alter it."""

    account_field: str
    weights: "pricing.Weights"
    unit: str = pricing.CPU_HOURS
    takes_largest: bool = False
    tariff: str = ""
    """The tariff's name, if it has one."""
    others: tuple[tuple[str, int], ...] = ()
    """As `Cost.others`."""
    whole_nodes: tuple[Amounts, ...] = ()
    """For an exclusive reservation, the size of its nodes in each phase."""
    payer: str | None = None
    """The key of the account to which an admin has moved the charge."""

    def __hash__(self) -> int:
        return hash((self.weights, self.others))

    def price(self, usage: Chargeable) -> int:
        price = self._price(usage.used, usage.seconds)
        if self.whole_nodes:
            price = max(price, sum(map(self._phase_price, usage.phases, self.whole_nodes)))
        return min(max(price, 0), _MOST)

    def purse(self, usage: Chargeable) -> Purse | None:
        key = self.payer or usage.account_in(self.account_field)
        return Purse(key, self.unit) if key else None

    def _price(self, used: Amounts, seconds: int) -> int:
        used = pricing.with_others(used, dict(self.others), seconds)
        return pricing.price(used, self.weights, self.takes_largest)

    def _phase_price(self, phase: Phase, whole: Amounts) -> int:
        sizes = (phase.chunks, {"nodect": phase.chunks["nodect"], **whole})
        return max(self._price(resources.usage((size, phase.seconds)), phase.seconds) for size in sizes)


def current_terms(usage: Chargeable, account_field: str, prices: PriceList) -> Terms:
    """By the policy at its start. `bank.recorded_requests` must have added what that asks about."""
    cost = _cost(usage, prices)
    whole = tuple(phase.whole_nodes for phase in usage.phases)
    return Terms(
        account_field=account_field,
        weights=cost.tariff.weights,
        unit=cost.unit,
        takes_largest=cost.tariff.takes_largest,
        tariff=cost.tariff.name,
        others=tuple(without_zeros(cost.others).items()),
        whole_nodes=whole if any(whole) else (),
    )


def _cost(usage: Chargeable, prices: PriceList) -> Cost:
    """A reservation from a job is charged in that job's place, and so costs at least as much."""
    size = resources.largest(usage.size, usage.phases[0].whole_nodes) if usage.phases else usage.size
    needs = []
    for is_reservation in [False] * bool(usage.queue or not usage.phases) + [True] * bool(usage.phases):
        need = Need(
            queue="" if is_reservation else usage.queue or "",
            amounts=size,
            walltime_seconds=usage.seconds,
            resources=usage.request or {},
            exec_vnode=usage.exec_vnode,
        )
        need.is_reservation = is_reservation
        needs.append(need)
    return prices.costs(needs, usage.start)[0]


def kept_terms(usage: Chargeable, text: str) -> Terms:
    """The terms that a charge kept. A phase that was found later takes today's sizes of its nodes."""
    terms = terms_from(text)
    if not terms.whole_nodes:
        return terms
    later = (phase.whole_nodes for phase in usage.phases[len(terms.whole_nodes) :])
    return terms._replace(whole_nodes=(*terms.whole_nodes, *later))


@lru_cache(maxsize=1024)
def terms_text(terms: Terms) -> str:
    """It is cached, because it would take a tenth of the time to charge."""
    usual = Terms._field_defaults
    named = {
        name: value for name, value in terms._asdict().items() if name not in usual or value != usual[name]
    }
    return json.dumps(named, separators=(",", ":"))


@lru_cache(maxsize=1024)
def terms_from(text: str) -> Terms:
    """The ledger is never rewritten, so it still has the rates, and the bare arrays, of earlier versions."""
    named = json.loads(text)
    if isinstance(named, list):
        field, cpu, gpu, memory, *flat = named
        triples = zip(flat[0::3], flat[1::3], flat[2::3], strict=True)
        sizes = [without_zeros({"ncpus": c, "ngpus": g, "mem": m}) for c, g, m in triples]
        named = {
            "account_field": field,
            "rates": {"cpu": cpu, "gpu": gpu, "memory": memory},
            "whole_nodes": sizes,
        }
    if "rates" in named:
        named["weights"] = weights_of(named.pop("rates"))
    for name in ("weights", "others"):
        named[name] = tuple(map(tuple, named.get(name, ())))
    return Terms(**named | {"whole_nodes": tuple(named.get("whole_nodes", ()))})


def charge_for(
    cluster: str, usage: Chargeable, terms: Terms, funding: Mapping[Purse, Funding], now: int
) -> Entry | None:
    """The charge that is due. None if it names no account, or ended before its purse's first deposit."""
    purse = terms.purse(usage)
    charged_from = funding[purse].charged_from if purse and purse in funding else None
    if purse is None or charged_from is None:
        return None
    price, start, reason = terms.price(usage), usage.start, usage.description
    reason += f", at the tariff {terms.tariff}" if terms.tariff else ""
    if start < charged_from:
        if usage.end <= charged_from:
            return None
        price = price * (usage.end - charged_from) // (usage.end - start)
        start, reason = charged_from, reason + ", counted from the first deposit"
    return Entry(
        cluster=cluster,
        account=purse.account,
        unit=purse.unit,
        kind=CHARGE,
        amount=-price,
        time=now,
        dated=usage.end,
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
