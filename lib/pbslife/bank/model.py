"""The bank's records. Times are epoch seconds, and amounts are in the unit of `rules.pricing`."""

from datetime import UTC, tzinfo
from typing import NamedTuple

from pbslife.rules.pricing import CPU_HOURS

OFF = "off"
CHARGE_ONLY = "charge"
ENFORCE = "enforce"

BY_ACCOUNT = "account"
BY_PROJECT = "project"

DEPOSIT = "deposit"
DEDUCTION = "deduction"
EXPIRY = "expiry"
CHARGE = "charge"
REVERSAL = "reversal"
REFUND = "refund"
TRANSFER = "transfer"
"""With no subject, hours that leave `deposit` for another account, or that come from one as a deposit.

With a subject, it takes a refund back out of the account, when that is deposited in another instead.
"""
AMENDMENT = "amendment"
"""Adds its amount to that of `deposit`, and replaces that one's dates and period by its own."""
VOID = "void"
"""Takes away the whole amount of `deposit`, as if it had never been made."""
CARRIED = "carried"
"""What another bank had charged to `deposit`. Nothing before a purse's first such entry is charged again."""


class Purse(NamedTuple):
    """What one account has of one unit. Each purse has its own deposits and balance."""

    account: str
    unit: str


class Settings(NamedTuple):
    """How the bank works on one cluster."""

    name: str
    mode: str = OFF
    account_field: str = BY_ACCOUNT
    """Which field of a job names its account: `account` (-A) or `project` (-P)."""
    revision: int = 0
    """Rises with every change to the cluster's bank, charges included."""
    settings_revision: int = 0
    """The revision of the last change that affects all accounts: to these settings, rates or the server."""
    deleted: bool = False


class Account(NamedTuple):
    cluster: str
    key: str
    """The name in lower case, by which it is matched and referred to."""
    name: str
    parent: str | None = None
    deleted: bool = False
    """A deleted account keeps its entries, and its usage still counts against its parent."""
    revision: int = 0
    """The cluster's revision when its entries, members or place in the tree last changed."""
    title: str | None = None
    cost_centre: str | None = None
    addresses: str | None = None
    """Mail addresses, separated by spaces."""


class Act(NamedTuple):
    """When an admin does something, who they are, and why."""

    time: int
    author: str
    reason: str = ""
    zone: tzinfo = UTC
    """The site's time zone, which says what month it is."""

    def on(self, entry: "Entry") -> "Entry":
        """That entry as made by this act."""
        return entry._replace(time=self.time, author=self.author, reason=self.reason, dated=self.time)


class Entry(NamedTuple):
    """One line of the ledger. An entry about usage has a `subject`, and one about funding has none."""

    cluster: str
    account: str
    kind: str
    amount: int
    """What it adds to the account, so a charge is negative."""
    time: int
    """When it was posted."""
    author: str
    reason: str
    start: int | None = None
    """With `end`, when a deposit can be spent or when usage took place. A deposit's default is `time`."""
    end: int | None = None
    every: str | None = None
    """`month`, `quarter` or `year` for a recurring deposit, by the calendar of `timezone`."""
    timezone: str | None = None
    deposit: int | None = None
    """The id of the deposit that it ends, changes or takes from."""
    user: str | None = None
    subject: str | None = None
    """The id of the job or reservation."""
    subject_ctime: int | None = None
    item: str | None = None
    """Which of the subject's runs or occurrences."""
    step: int | None = None
    """How many entries there were about that item before this one."""
    terms: str | None = None
    """For a charge, how it was priced: see `bank.charges.Terms`."""
    unit: str = CPU_HOURS
    award: str | None = None
    """The name that a deposit has within its account."""
    dated: int = 0
    """The time by which statements go: see `bank.dating`."""
    id: int = 0

    @property
    def purse(self) -> Purse:
        return Purse(self.account, self.unit)


class Balance(NamedTuple):
    """A purse at one moment, its descendants included: own_available = limit - usage - committed."""

    account: str
    unit: str
    limit: int
    usage: int
    committed: int
    """What unfinished jobs and reservations may still take from the deposits in force."""
    own_available: int
    """What a job that starts now may cost. The whole price of each queued job is already taken off."""
    available: int
    """The least `own_available` of the account and its ancestors."""
    capped_by: str | None
    """The ancestor that has less available than the account itself, if any."""
    since: int | None
    """When limit and usage start counting: the last time that a deposit began with no other in force."""
    expired: bool
    """Whether it has had a deposit, and none is in force."""
    expires_at: int | None
    """When the next deposit in force expires."""
    expiring: int
    """What is left of the deposits that expire then."""
    changes_at: int | None
    """When a deposit of its own next begins or ends."""
    committed_later: int = 0
    """What reservations will take from deposits that have not begun. It is not part of `committed`."""
    credit: int = 0
    """How far below 0 the account may go."""
    own_spendable: int = 0
    """As `own_available`, with the credit."""
    spendable: int = 0
    """The least `own_spendable` of the account and its ancestors. This is what the gate enforces."""

    @property
    def purse(self) -> Purse:
        return Purse(self.account, self.unit)


class Commitment(NamedTuple):
    """The most that a job, an array's subjobs in one state, or an occurrence can still cost."""

    account: str
    unit: str
    subject: str
    user: str | None
    state: str
    amount: int | None
    """None for a job with no walltime."""
    number: int = 1
    """How many subjobs or occurrences it stands for."""
    starts: tuple[tuple[int, int], ...] = ()
    """The parts of the amount, each with the time at which its use starts. Empty for a queued job."""

    @property
    def purse(self) -> Purse:
        return Purse(self.account, self.unit)
