"""Routes for balances and the ledger. Each shows only the accounts that its caller may see."""

from typing import Annotated, get_type_hints

from fastapi import APIRouter, Depends, Response

from pbslife.api.callers import Owner
from pbslife.api.history_routes import CallersHistory, OneCluster
from pbslife.api.history_routes import Visible as VisibleHistory
from pbslife.api.notes import joined, only_own, only_own_accounts, only_readable, whole_days_note
from pbslife.api.parameters import Paged, TheConfig, TheStore, page_model, query_of
from pbslife.api.whole_days import statement_in_whole_days
from pbslife.bank import queries
from pbslife.bank.queries import AccountQuery, Bank, CommitmentQuery, LedgerQuery, MemberQuery, StatementQuery
from pbslife.bank.sql_bank import SqlBank
from pbslife.history.queries.model import JobQuery

router = APIRouter(prefix="/v1", tags=["bank"])


async def _bank(store: TheStore, owner: Owner, config: TheConfig) -> Bank:
    return SqlBank(store, owner, timezone=config.timezone)


Visible = Annotated[Bank, Depends(_bank)]
Members = Annotated[MemberQuery, Depends(query_of(MemberQuery))]
Statement = Annotated[StatementQuery, Depends(query_of(StatementQuery))]
Period = Annotated[queries.PeriodQuery, Depends(query_of(queries.PeriodQuery))]
Summary = Annotated[queries.SummaryQuery, Depends(query_of(queries.SummaryQuery))]
Daily = Annotated[queries.DailyQuery, Depends(query_of(queries.DailyQuery))]
Deposits = Annotated[queries.DepositQuery, Depends(query_of(queries.DepositQuery))]
Ledger = Annotated[LedgerQuery, Depends(query_of(LedgerQuery))]
Commitments = Annotated[CommitmentQuery, Depends(query_of(CommitmentQuery))]
Accounts = Annotated[AccountQuery, Depends(query_of(AccountQuery))]


def _only_readable(history: CallersHistory, what: str, query: MemberQuery) -> str | None:
    return only_readable(history.viewer(), what, JobQuery(accounts=query.account, users=query.user))


@router.get("/balances", response_model=page_model("Balances", items=list[queries.BalanceRow]))
def balances(bank: Visible, history: VisibleHistory, query: Statement, paged: Paged) -> Response:
    """Statements, by `account` and by a `user` who is a member. With `since`, usage from then on."""
    zone = None if query.since is None else history.timezone(query.cluster)
    allowed = statement_in_whole_days(query, bank.caller(), zone)
    note = only_own_accounts(bank.caller(), query.account, query.user)
    note = joined(note, whole_days_note(zone) if allowed != query else None)
    return paged(items=bank.statement(allowed), note=note)


@router.get("/summaries", response_model=page_model("Summaries", **get_type_hints(queries.Summaries)))
def summaries(bank: Visible, query: Summary, paged: Paged) -> Response:
    """A line for each account and unit, with how it stands. It can search, sort and give a part."""
    return paged(only_own_accounts(bank.caller(), query.account, query.user), **bank.summaries(query))


@router.get("/daily-balances", response_model=page_model("DailyBalances", items=list[queries.DayRow]))
def daily_balances(bank: Visible, query: Daily, paged: Paged) -> Response:
    """One account's balance at the end of each day, beside an even pace. `ahead` adds a projection."""
    return paged(items=bank.daily_balances(query))


@router.get("/statements", response_model=page_model("Statements", items=list[queries.PeriodRow]))
def statements(bank: Visible, query: Period, paged: Paged) -> Response:
    """A month's, quarter's or year's statement for each account and unit, by `account` and by a member."""
    rows = bank.period_statements(query)
    return paged(items=rows, note=only_own_accounts(bank.caller(), query.account, query.user))


@router.get("/accounts", response_model=page_model("Accounts", items=list[queries.AccountRow]))
def accounts(bank: Visible, query: Members, paged: Paged) -> Response:
    """Accounts with their members, by `account` and by a `user` who is a member."""
    return paged(items=bank.accounts(query), note=only_own_accounts(bank.caller(), query.account, query.user))


@router.get("/users", response_model=page_model("Users", items=list[queries.UserRow]))
def users(bank: Visible, query: Members, paged: Paged) -> Response:
    """Users with their accounts, by `user` and by an `account` that they are in."""
    return paged(items=bank.users(query), note=only_own(bank.caller(), "memberships", query.user))


@router.get("/deposits", response_model=page_model("Deposits", items=list[queries.DepositRow]))
def deposits(bank: Visible, query: Deposits, paged: Paged) -> Response:
    """Deposits that have not ended, or with `ended` all, by `account` and by a `user` who is a member."""
    return paged(items=bank.deposits(query), note=only_own_accounts(bank.caller(), query.account, query.user))


@router.get("/transactions", response_model=page_model("Transactions", items=list[queries.TransactionRow]))
def transactions(bank: Visible, history: VisibleHistory, query: Ledger, paged: Paged) -> Response:
    """The ledger, oldest first, by `account`, `user`, `job` and `dated`. `limit` keeps the latest."""
    return paged(items=bank.transactions(query), note=_only_readable(history, "charges", query))


@router.get("/commitments", response_model=page_model("Commitments", items=list[queries.CommitmentRow]))
def commitments(bank: Visible, history: VisibleHistory, query: Commitments, paged: Paged) -> Response:
    """The most that live jobs and reservations can still cost, by `account`, `user` and `job`."""
    if query.job:
        note = _only_readable(history, "jobs and reservations", query)
    else:
        note = only_own_accounts(bank.caller(), query.account, query.user)
    return paged(items=bank.commitments(query), note=note)


@router.get("/tariff", response_model=page_model("Tariff", **get_type_hints(queries.Tariff)))
def tariff(bank: Visible, query: Accounts, paged: Paged) -> Response:
    """The rates, defaults and node sizes with which a job script is priced. `account` picks the cluster."""
    return paged(None, **bank.tariff(query))


@router.get(
    "/clusters", response_model=page_model("Clusters", items=list[queries.ClusterRow], member=str | None)
)
def clusters(bank: Visible, config: TheConfig, query: OneCluster, paged: Paged) -> Response:
    """The clusters, and how the bank works on each. If the caller may see only their own accounts,
    `member` is their name."""
    chosen = (row for row in bank.clusters() if query.cluster in (None, row["cluster"]))
    rows = [row | {"timezone": config.timezone or row["timezone"]} for row in chosen]
    return paged(items=rows, member=bank.caller())
