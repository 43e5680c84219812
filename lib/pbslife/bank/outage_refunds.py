"""Refunds the runs that nodes' outages ended, by the rule of `pbslife why` and `pbslife nodes --outages`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection, or_, select

from pbslife.bank import ledger, named_charges, settlement
from pbslife.bank.charge_entries import ChargeHistory, ChargeKey, charge_histories
from pbslife.bank.model import REFUND, Act, Purse
from pbslife.errors import PbslifeError
from pbslife.history.model import FINISHED, Run
from pbslife.history.queries.conditions import matches
from pbslife.history.queries.outages import EARLY_SECONDS, SISTER_SECONDS, Outage, outages_in, spans_where
from pbslife.history.queries.periods import LATEST
from pbslife.store.database import batches
from pbslife.store.tables.history import runs
from pbslife.store.tables.nodes import node_spans


class Casualty(NamedTuple):
    run: Run
    outage: Outage
    key: ChargeKey | None
    posted: ChargeHistory | None

    @property
    def refundable(self) -> int:
        return self.posted.refundable if self.posted else 0

    @property
    def why_nothing(self) -> str | None:
        if self.key is None:
            return named_charges.why_free(self.run)
        if not (self.posted and self.posted.amount):
            return "it cost nothing"
        return None if self.refundable else "already refunded"


def chosen_outages(
    connection: Connection, cluster: str, nodes: Sequence[str], since: int | None, until: int | None
) -> list[Outage]:
    """Those in which these nodes were down during the period. With no period, the latest of each."""
    fits = or_(matches(node_spans.c.node, nodes), matches(node_spans.c.host, nodes))
    theirs = node_spans.c.node.in_(select(node_spans.c.node).where(fits).correlate(None))
    spans = spans_where(connection, node_spans.c.cluster == cluster, theirs)
    found = [outage for outage in outages_in(spans, since, until) if outage.down]
    if not found:
        raise PbslifeError(
            f"{cluster} has no outage in which {' or '.join(nodes)} was down"
            f"{' in that period' * (since is not None or until is not None)}; see `pbslife nodes --outages`"
        )
    if since is None and until is None:
        found = list({outage.node: outage for outage in found}.values())
    return sorted(found, key=lambda outage: (outage.started_at, outage.node))


def casualties(connection: Connection, cluster: str, outages: Sequence[Outage]) -> list[Casualty]:
    """The runs that these outages ended, each once, in order of their ends."""
    by_host = defaultdict(list)
    for outage in outages:
        by_host[outage.host].append(outage)
    first = min(one.started_at for one in outages) - EARLY_SECONDS
    last = max(one.ended_at or LATEST for one in outages) + SISTER_SECONDS
    cut_short = select(runs.c.job_id, runs.c.hosts).where(
        runs.c.cluster == cluster, runs.c.ended_at.between(first, last), runs.c.outcome != FINISHED
    )
    ids = {
        job for job, hosts in connection.execute(cut_short) if not by_host.keys().isdisjoint(hosts.split())
    }
    found = []
    for some in batches(sorted(ids)):
        posted = charge_histories(ledger.entries_about(connection, cluster, some))
        for _, grouped in groupby(settlement.runs_of(connection, cluster, some), lambda run: run.job_id):
            own = list(grouped)
            for run in own:
                suspects = (outage for host in run.hosts.split() for outage in by_host.get(host, ()))
                if cause := next((outage for outage in suspects if outage.has_ended(run)), None):
                    key = named_charges.key_of(run, own)
                    found.append(Casualty(run, cause, key, posted.get(key) if key else None))
    return sorted(found, key=lambda one: (one.run.ended_at, one.run.job_id))


def refund_casualties(
    connection: Connection, cluster: str, shown: Collection[Casualty], act: Act
) -> Counter[Purse]:
    """Refund what is now left of the charges of just these runs. Return what each purse got."""
    posted = charge_histories(ledger.entries_about(connection, cluster, {one.run.job_id for one in shown}))
    entries = []
    for one in shown:
        if one.key in posted and (left := posted[one.key].refundable):
            reason = f"whole refund for run {one.run.number}, which an outage of {one.outage.host} ended"
            reason += f": {act.reason}" if act.reason else ""
            entries.append(posted[one.key].follow(REFUND, left, act._replace(reason=reason)))
    amounts: Counter[Purse] = Counter()
    for entry in ledger.post_usage(connection, cluster, entries):
        amounts[entry.purse] += entry.amount
    return amounts
