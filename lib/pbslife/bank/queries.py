"""The questions that can be put to the bank, and the shape of the answers.

A query is plain values and rows are plain JSON, so both can cross a network. Times are epoch seconds, and
amounts are CPU hours. A query that names an unknown cluster or account raises PbslifeError.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, TypedDict

from pbslife.errors import PbslifeError
from pbslife.events.model import Json
from pbslife.history.queries.model import Query


class NoBankError(PbslifeError):
    """There is no store, or no cluster in it to ask about."""


# Each question has a type with just the fields that it reads, so that none can be given and ignored.
@dataclass(frozen=True, kw_only=True)
class AccountQuery(Query):
    """A row must pass every field that is set, with any one of that field's values.

    The fields are named as the API's parameters are. With no `cluster`, it is about the only one, or the only
    one that has the accounts.
    """

    account: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class MemberQuery(AccountQuery):
    user: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class StatementQuery(MemberQuery):
    since: int | None = None


@dataclass(frozen=True, kw_only=True)
class CommitmentQuery(MemberQuery):
    job: tuple[str, ...] = ()
    """The ids of jobs, arrays or reservations, as users type them."""


@dataclass(frozen=True, kw_only=True)
class LedgerQuery(CommitmentQuery):
    since: int | None = None
    until: int | None = None
    limit: int | None = None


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


class BalanceRow(TypedDict):
    """As `bank.model.Balance`."""

    cluster: str
    account: str
    parent: str | None
    limit_hours: float
    usage_hours: float
    committed_hours: float
    committed_later_hours: float
    """What reservations claim of deposits that have not begun."""
    available_hours: float
    capped_by: str | None
    since: int | None
    earlier_usage_hours: float
    """What was used before `since`."""
    expired: bool
    expires_at: int | None
    expiring_hours: float
    users: dict[str, float]
    """The usage of each member, and of anyone else who has used the account."""


class DepositRow(TypedDict):
    """A deposit that is in force or still to begin."""

    id: int
    account: str
    hours: float
    left_hours: float | None
    """Of the present period, before what is committed. None if it has not begun."""
    start: int
    end: int | None
    every: str | None
    author: str
    reason: str


class TransactionRow(TypedDict):
    """As `bank.model.Entry`."""

    id: int
    time: int
    cluster: str
    account: str
    kind: str
    hours: float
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


class Tariff(TypedDict):
    """What it takes to price a request: see `rules.pricing` and `ServerSettings`."""

    cluster: str
    account_field: str
    rates: dict[str, dict[str, int]]
    facts: Json


class Bank(Protocol):
    """Answers queries, from a store or from a server that has one."""

    def caller(self) -> str | None:
        """The user whose accounts alone it shows, if it is limited to one's."""

    def clusters(self) -> list[ClusterRow]:
        """One that has history and no bank has the mode `off`."""

    def accounts(self, query: MemberQuery) -> list[AccountRow]:
        """By `account`, and by a `user` who is a member. With no `cluster`, those of every cluster."""

    def users(self, query: MemberQuery) -> list[UserRow]:
        """By `user`, and by an `account` that they are in. With no `cluster`, those of every cluster."""

    def statement(self, query: StatementQuery) -> list[BalanceRow]:
        """Of the accounts that `accounts` gives. With `since`, usage is what was used from then on."""

    def deposits(self, query: MemberQuery) -> list[DepositRow]:
        """Of the accounts that `accounts` gives."""

    def transactions(self, query: LedgerQuery) -> Iterator[TransactionRow]:
        """Oldest first, by `account`, `user`, `job` and when they were posted; the latest `limit` of them."""

    def commitments(self, query: CommitmentQuery) -> list[CommitmentRow]:
        """By `account`, with its descendants, `user` and `job`."""

    def tariff(self, query: AccountQuery) -> Tariff: ...
