"""What a user's jobs are doing now, what has gone wrong lately, and what they can still spend."""

from dataclasses import dataclass, field, replace

from flask import Blueprint, render_template

from pbslife.bank.queries import BalanceRow, MemberQuery, StatementQuery, SummaryQuery, SummaryRow
from pbslife.history.model import FAILED, QUEUED, RUNNING, SUSPENDED, TERMINATED
from pbslife.history.queries.model import Answer, JobQuery, JobRow, TroubleQuery
from pbslife.web.visit import visit

MOST_SHOWN = 8
MOST_COUNTED = 200
MOST_ACCOUNTS = 6
LATELY_DAYS = 3
_COLUMNS = """id name queue state holds subjobs runs submitted_at started_at ended_at cpus gpus
    walltime_seconds elapsed_so_far_seconds"""

blueprint = Blueprint("home", __name__)


@dataclass
class Trouble:
    job: JobRow
    answers: list[Answer] = field(default_factory=list)


@blueprint.get("/")
def home() -> str:
    here = visit()
    since = here.now - LATELY_DAYS * 86400
    own = JobQuery(
        cluster=here.cluster, users=(here.user,), columns=tuple(_COLUMNS.split()), limit=MOST_COUNTED + 1
    )
    running = list(here.history.jobs(replace(own, states=(RUNNING, SUSPENDED))))
    queued = list(here.history.jobs(replace(own, states=(QUEUED,))))
    failed = list(
        here.history.jobs(replace(own, states=(FAILED, TERMINATED), since=since, sort=("-ended_at",)))
    )
    answers = here.history.troubles(
        TroubleQuery(
            cluster=here.cluster, timezone=here.timezone, user=here.user, since=since, limit=MOST_SHOWN
        )
    )
    waits, failures = _sorted_out(answers, [*failed, *running, *queued])
    accounts = _own_accounts()
    return render_template(
        "home.html",
        running=running,
        queued=queued,
        failed=failed,
        waits=waits,
        failures=failures,
        refusals=[answer for answer in answers if answer["id"] is None and answer["cause"] != "more"],
        balances=_balances(accounts[:MOST_ACCOUNTS]),
        other_accounts=len(accounts[MOST_ACCOUNTS:]),
        managed=_managed(),
        most_shown=MOST_SHOWN,
        most_counted=MOST_COUNTED,
        most_accounts=MOST_ACCOUNTS,
        days=LATELY_DAYS,
    )


def _sorted_out(answers: list[Answer], jobs: list[JobRow]) -> tuple[list[Trouble], list[Trouble]]:
    """What waits, and what has failed. An array can be in both, for different subjobs."""
    by_id = {job["id"]: job for job in jobs}
    waits: dict[str, Trouble] = {}
    failures: dict[str, Trouble] = {}
    for answer in answers:
        if answer["cause"] != "state" and (job := by_id.get(answer["id"] or "")):
            has_ended = job["ended_at"] or answer["indices"] or answer["cause"] == "more"
            (failures if has_ended else waits).setdefault(job["id"], Trouble(job)).answers.append(answer)
    return list(waits.values()), list(failures.values())


def _own_accounts() -> list[str]:
    """The default one is first."""
    here = visit()
    rows = here.bank.users(MemberQuery(cluster=here.cluster, user=(here.user,))) if here.has_bank else []
    return [name for row in rows for name in dict.fromkeys((row["default_account"], *row["accounts"]))]


def _balances(accounts: list[str]) -> list[BalanceRow]:
    if not accounts:
        return []
    rows = visit().bank.statement(StatementQuery(cluster=visit().cluster, account=tuple(accounts)))
    return sorted(rows, key=lambda row: row["account"] != accounts[0])


def _managed() -> list[SummaryRow]:
    here = visit()
    if not here.has_bank:
        return []
    query = SummaryQuery(cluster=here.cluster, appointed=True, limit=MOST_ACCOUNTS + 1)
    return here.bank.summaries(query)["items"]
