"""The bank's queries, and the rows that answer them.

Queries and rows hold only JSON's types, so that the API can carry them. Times are epoch seconds, and
amounts are in the row's `unit`. A query that names an unknown cluster or account raises PbslifeError.
"""

from collections.abc import Iterator
from typing import Protocol, TypedDict

from pbslife.bank.states import STATES
from pbslife.errors import PbslifeError
from pbslife.events.model import Json
from pbslife.history.queries.model import Query, check_choices

SUMMARY_ORDERS = (
    *("account", "state", "limit_hours", "usage_hours", "used_share", "available_hours"),
    *("pace_hours", "runs_out_at", "expires_at"),
)


# Each query's type has only the fields that it uses, so that no field can be given and then ignored.
class AccountQuery(Query):
    """A row is selected if, for every field that is set, it matches one of that field's values.

    The fields have the names of the API's parameters. With no `cluster`, the query is about the only
    cluster, or the only one that has the accounts.
    """

    account: tuple[str, ...] = ()


class MemberQuery(AccountQuery):
    user: tuple[str, ...] = ()


class StatementQuery(MemberQuery):
    since: int | None = None


class PeriodQuery(MemberQuery):
    period: str | None = None
    """`2026-11`, `2026-Q4`, `2026`, or `last` for last month. By default it is the present month."""


class DepositQuery(MemberQuery):
    ended: bool = False
    """Whether to list those that have ended too."""


class CommitmentQuery(MemberQuery):
    job: tuple[str, ...] = ()
    """The ids of jobs, arrays or reservations, as users type them."""


class LedgerQuery(CommitmentQuery):
    since: int | None = None
    until: int | None = None
    limit: int | None = None
    before: int | None = None
    """Only the entries whose id is lower."""


class DailyQuery(Query):
    """It takes whole days of the site's zone only, as `api.whole_days` explains."""

    account: str
    since: int | None = None
    """A time in the first day. By default it is a year ago."""
    ahead: bool = False
    """Whether to go on into the days to come."""


class SummaryQuery(MemberQuery):
    parent: tuple[str, ...] = ()
    appointed: bool = False
    """Only the accounts that name the caller as PI or deputy. An admin has none."""
    search: str | None = None
    """Plain text, in either case, that is within the name or the title."""
    unit: str | None = None
    state: tuple[str, ...] = ()
    sort: str = "account"
    """One of SUMMARY_ORDERS. A leading `-` reverses it."""
    limit: int | None = None
    offset: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choices("state", self.state, STATES)
        check_choices("order", [self.sort.removeprefix("-")], SUMMARY_ORDERS)
        if self.offset < 0 or (self.limit is not None and self.limit < 1):
            raise PbslifeError("the limit must be at least 1, and the offset at least 0")


class ClusterRow(TypedDict):
    cluster: str
    mode: str
    account_from: str
    timezone: str | None


class AccountRow(TypedDict):
    cluster: str
    account: str
    parent: str | None
    members: list[str]


class UserRow(TypedDict):
    cluster: str
    user: str
    default_account: str
    accounts: list[str]


class FutureDepositRow(TypedDict):
    hours: float
    award: str | None
    start: int
    end: int | None
    every: str | None


class CapRow(TypedDict):
    user: str
    hours: float
    left_hours: float
    """The cap, less the member's usage and what their live work can still cost."""


class BalanceRow(TypedDict):
    """As `bank.model.Balance`."""

    cluster: str
    account: str
    unit: str
    label: str
    short_label: str
    parent: str | None
    limit_hours: float
    usage_hours: float
    committed_hours: float
    committed_later_hours: float
    """The hours that reservations have committed from deposits that have not begun."""
    available_hours: float
    credit_hours: float
    spendable_hours: float
    """The available hours with any credit. A job that costs more is refused."""
    capped_by: str | None
    since: int | None
    earlier_usage_hours: float
    """What was used before `since`."""
    expired: bool
    expires_at: int | None
    expiring_hours: float
    users: dict[str, float]
    """The usage of each member, and of anyone else who has used the account."""
    pace_hours: float
    """What it has used in a day, over the last 30 days or since its first deposit."""
    runs_out_at: int | None
    """The start of the day on which the hours will run out at that pace, if they will."""
    expires_first: bool
    """Whether, at that pace, the deposits will end before they are used up."""
    future_deposits: list[FutureDepositRow]
    """Those that are still to begin."""
    caps: list[CapRow]
    """A member who is no manager sees only their own."""


class SummaryRow(TypedDict):
    """The main figures of a `BalanceRow`."""

    cluster: str
    account: str
    title: str | None
    parent: str | None
    managed: bool
    """Whether the caller manages it, as an admin does every account."""
    unit: str
    label: str
    state: str
    """One of `bank.states.STATES`."""
    limit_hours: float
    usage_hours: float
    used_share: float | None
    committed_hours: float
    available_hours: float
    pace_hours: float
    runs_out_at: int | None
    expires_at: int | None


class Summaries(TypedDict):
    items: list[SummaryRow]
    states: dict[str, int]
    """How many rows are in each state, before the query's `state`, `limit` and `offset`."""
    units: dict[str, str]
    """The label of each unit that those rows have, before the query's `unit` too."""


class DayRow(TypedDict):
    """A purse at the end of a day. Today has a row for the present, and with `ahead` one for its end."""

    cluster: str
    account: str
    unit: str
    day: str
    time: int
    balance_hours: float | None
    """As a statement's `closing`, so live jobs do not count. None if the time is still to come."""
    projected_hours: float | None
    """What will be left at the present pace, after running jobs are paid."""
    even_hours: float | None
    """What would be left if each deposit were spent evenly. None unless those in force all have an end."""


class UseFigures(TypedDict):
    """billed = charges - refunds - transfers - corrections"""

    charges: float
    refunds: float
    transfers: float
    """Refunds that were paid to another account, as a negative number."""
    corrections: float
    billed: float


class MemberUseRow(UseFigures):
    user: str
    cost: float | None


class SubAccountRow(UseFigures):
    """An account directly below, with all that is below it."""

    account: str | None
    """None stands for all those that the caller may not see."""


class PriceRow(TypedDict):
    billed: float
    price: str
    """What one of the unit costs, as a decimal number."""
    currency: str
    cost: float


class PeriodRow(TypedDict):
    """opening + deposits - charges + refunds - expired + transfers + corrections = closing"""

    cluster: str
    account: str
    title: str | None
    cost_centre: str | None
    parent: str | None
    period: str
    start: int
    end: int
    complete: bool
    """False if the period is not over. `end` is then the present."""
    unit: str
    label: str
    opening: float
    deposits: float
    charges: float
    refunds: float
    expired: float
    transfers: float
    corrections: float
    closing: float
    billed: float
    """The account's own usage, after refunds and corrections. It leaves out the accounts below it."""
    cost: float | None
    """What `billed` costs. None if the unit had no price, or had prices in several currencies."""
    currency: str | None
    prices: list[PriceRow]
    members: list[MemberUseRow]
    """Whoever had a charge, refund or correction in the period."""
    sub_accounts: list[SubAccountRow]


class DepositRow(TypedDict):
    """A deposit, as last amended."""

    id: int
    account: str
    hours: float
    unit: str
    award: str | None
    left_hours: float | None
    """What is left in the present period, ignoring commitments. None if the deposit has not begun."""
    start: int
    end: int | None
    every: str | None
    author: str
    reason: str


class TransactionRow(TypedDict):
    """As `bank.model.Entry`."""

    id: int
    time: int
    dated: int
    """The time by which statements go."""
    cluster: str
    account: str
    kind: str
    hours: float
    unit: str
    award: str | None
    user: str | None
    job: str | None
    start: int | None
    end: int | None
    every: str | None
    author: str
    reason: str


class CommitmentRow(TypedDict):
    """As `bank.model.Commitment`."""

    cluster: str
    account: str
    job: str | None
    user: str | None
    state: str
    count: int
    hours: float | None
    unit: str


class Tariff(TypedDict):
    """What it takes to price a request: see `rules.pricing` and `ServerSettings`."""

    cluster: str
    account_field: str
    rates: dict[str, dict[str, int]]
    """Those of `sbank rate`. They hold until a policy starts."""
    policies: list[Json]
    """As `PriceList` takes them, the rates included."""
    facts: Json
    """The server's settings, as `ServerSettings` reads them."""


class Bank(Protocol):
    """Answers queries, from a store or through `pbslife serve`."""

    def caller(self) -> str | None:
        """The user to whose accounts the answers are limited, or None if they are not limited."""

    def clusters(self) -> list[ClusterRow]:
        """A cluster that has a history but no bank has the mode `off`."""

    def accounts(self, query: MemberQuery) -> list[AccountRow]:
        """Filters by `account`, and by a `user` who is a member. With no `cluster`, it covers them all."""

    def users(self, query: MemberQuery) -> list[UserRow]:
        """Filters by `user`, and by an `account` that they are in. With no `cluster`, it covers them all."""

    def statement(self, query: StatementQuery) -> list[BalanceRow]:
        """The balances of the accounts that `accounts` selects. With `since`, usage counts from then."""

    def summaries(self, query: SummaryQuery) -> Summaries:
        """A row for each unit that an account has had, or one in the first unit if it has had none."""

    def daily_balances(self, query: DailyQuery) -> list[DayRow]:
        """Each unit's days in order, from its first deposit on."""

    def period_statements(self, query: PeriodQuery) -> list[PeriodRow]:
        """A row for each unit of the accounts that `accounts` selects, and of deleted ones."""

    def deposits(self, query: MemberQuery) -> list[DepositRow]:
        """Those of the accounts that `accounts` selects. Only a `DepositQuery` can get ended ones."""

    def transactions(self, query: LedgerQuery) -> Iterator[TransactionRow]:
        """The entries, oldest first. The period goes by `dated`, and `limit` keeps the latest."""

    def commitments(self, query: CommitmentQuery) -> Iterator[CommitmentRow]:
        """Filters by `account`, including its descendants, and by `user` and `job`."""

    def tariff(self, query: AccountQuery) -> Tariff: ...
