"""What the pages of one job and of one reservation work out from its trace and from the bank."""

from typing import NamedTuple

from pbslife.bank.queries import AccountQuery, CommitmentQuery, CommitmentRow, LedgerQuery, TransactionRow
from pbslife.history.queries.model import JobRow, Trace, TraceQuery
from pbslife.rules.pricing import PriceList
from pbslife.rules.server_settings import ServerSettings
from pbslife.web.visit import text, visit

MOST_ROWS = 100
MOST_ENTRIES = 10
WAITED = "waited"


class Phase(NamedTuple):
    """A stretch of a job's life, for its timeline."""

    label: str
    kind: str
    """WAITED, or the outcome of a run."""
    start: int
    end: int


class Cost(NamedTuple):
    entries: list[TransactionRow]
    """The latest."""
    has_earlier: bool
    commitments: list[CommitmentRow]
    labels: dict[str, str]
    """Of the units."""


def asked_for(typed: str) -> TraceQuery:
    """Links give `submitted_at` in epoch seconds. People may write it as any other time."""
    here, given = visit(), text("submitted_at") or ""
    is_epoch = given.isascii() and given.isdecimal() and 8 < len(given) < 19
    moment = int(given) if is_epoch else here.time("submitted_at")
    return TraceQuery(id=typed, cluster=here.cluster, timezone=here.timezone, submitted_at=moment)


def phases_of(job: JobRow, trace: Trace) -> list[Phase]:
    end = job["ended_at"] or max(visit().stale_since or visit().now, job["submitted_at"])
    waiting = "Waited" if job["ended_at"] else "Waiting"
    if job["subjobs"] is not None:
        if (start := job["started_at"]) is None:
            return [Phase(waiting, WAITED, job["submitted_at"], end)]
        outcome = job["state"] if job["ended_at"] else "running"
        waited = [Phase("Waited", WAITED, job["submitted_at"], start)] if start > job["submitted_at"] else []
        return [*waited, Phase("Subjobs", outcome, start, max(start, end))]
    runs = trace["runs"]
    phases, reached = [], runs[0]["started_at"] if "runs" in trace["left_out"] else job["submitted_at"]
    for run in runs:
        start = run["started_at"]
        if start > reached:
            phases.append(Phase("Waited", WAITED, reached, start))
        reached = max(run["ended_at"] or end, start)
        label = f"Run {run['run']}" if job["runs"] > 1 else "Ran" if run["ended_at"] else "Running"
        phases.append(Phase(label, run["outcome"] or "running", start, reached))
    if not runs or (runs[-1]["outcome"] in ("requeued", "lost") and end > reached):
        phases.append(Phase(waiting, WAITED, reached, max(reached, end)))
    return phases


def cost_of(subject: str, submitted_at: int, ended_at: int | None, *, is_live: bool) -> Cost | None:
    here = visit()
    if not here.has_bank:
        return None
    ledger = LedgerQuery(cluster=here.cluster, job=(subject,), limit=MOST_ROWS)
    # The id may have been another's too, before or since.
    entries = [
        entry
        for entry in here.bank.transactions(ledger)
        if (entry["end"] or entry["dated"]) >= submitted_at
        and (ended_at is None or (entry["start"] or ended_at) <= ended_at)
    ]
    committed = (
        list(here.bank.commitments(CommitmentQuery(cluster=here.cluster, job=(subject,)))) if is_live else []
    )
    tariff = here.bank.tariff(AccountQuery(cluster=here.cluster))
    units = PriceList(tariff["policies"], ServerSettings({})).units
    labels = {name: unit.label for name, unit in units.items()}
    return Cost(entries[-MOST_ENTRIES:], len(entries) > MOST_ENTRIES, committed, labels)
