"""The bank as the admins have typed it, and its rules as the manual gives them. Amounts are unit-seconds."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from math import inf

CPU_HOURS, PREMIUM = "cpu-hours", "premium"


@dataclass
class Deposit:
    amount: float
    start: float
    end: float = inf
    award: str | None = None


@dataclass
class Purse:
    """What an account has of one unit."""

    deposits: list = field(default_factory=list)
    deductions: list = field(default_factory=list)
    """Each is a time and an amount."""
    caps: dict = field(default_factory=dict)
    credit: float = 0

    def spendable(self, spent, booked, now):
        """As `available`, with credit for as long as the same deposits are in force."""
        if not self.credit or not any(one.start <= now < one.end for one in self.deposits):
            return self.available(spent, booked, now)
        edges = [edge for one in self.deposits for edge in (one.start, one.end) if edge > now]
        credit = Deposit(self.credit, now + 0.25, min(edges, default=inf))
        past = [[(min(time, now), amount) for time, amount in some] for some in (spent, self.deductions)]
        begun = [(min(time, now) if time <= now else time, amount) for time, amount in booked]
        with_credit = replace(self, deposits=[*self.deposits, credit], deductions=past[1])
        return with_credit.available(past[0], begun, now + 0.5)

    def renewed_at(self, now):
        """The last time that a deposit began with no other in force."""
        real = [one for one in self.deposits if one.start < one.end and one.start <= now]
        fresh = (one.start for one in real if not any(other.start < one.start < other.end for other in real))
        return max(fresh, default=0)

    def available(self, spent, booked, now):
        """The most that can be spent now with no harm to what is booked for later.

        It is below zero by what is owed before a deposit next begins or ends.
        `spent` and `booked` have times and amounts.
        """
        past = [(min(time, now), amount) for time, amount in (*spent, *self.deductions)]

        def debts_after_spending(amount):
            return self._debts([*past, (now, amount), *booked])

        debts = debts_after_spending(0)
        edges = [edge for deposit in self.deposits for edge in (deposit.start, deposit.end) if edge > now]
        if debt := debts[max(time for time in debts if time < min(edges, default=inf))]:
            return -debt
        low, high = 0, sum(deposit.amount for deposit in self.deposits)
        while high - low > 1e-5:
            middle = (low + high) / 2
            is_harmless = sum(debts_after_spending(middle).values()) < sum(debts.values()) + 1e-6
            low, high = (middle, high) if is_harmless else (low, middle)
        return low

    def _debts(self, spending):
        """What is owed after each time. The deposit that expires first pays first."""
        by_expiry = sorted(self.deposits, key=lambda deposit: deposit.end)
        unspent = [deposit.amount for deposit in by_expiry]
        debt, debts = 0, {}
        for time, amount in sorted([*spending, *((deposit.start, 0) for deposit in self.deposits)]):
            debt += amount
            for place, deposit in enumerate(by_expiry):
                if deposit.start <= time < deposit.end:
                    paid = min(debt, unspent[place])
                    unspent[place] -= paid
                    debt -= paid
            debts[time] = debt
        return debts


@dataclass
class Account:
    members: set = field(default_factory=set)
    purses: dict = field(default_factory=lambda: defaultdict(Purse))
    is_deleted: bool = False

    def deposits(self):
        return [deposit for purse in self.purses.values() for deposit in purse.deposits]

    def expire(self, now):
        for deposit in self.deposits():
            deposit.end = min(deposit.end, now)


@dataclass
class Books:
    mode: str = "off"
    accounts: dict = field(default_factory=dict)
    """By their names in lower case. Deleted ones stay, as in the ledger."""
    rates: dict = field(default_factory=dict)
    """For each queue, the price of a cpu, a gpu and a GB. The queue None has the reservations'."""
    units: dict = field(default_factory=dict)
    """Likewise, where it is not CPU hours."""
    usual_credit: float = 0
    """What the policy gives each account's CPU hours."""
    payers: dict = field(default_factory=dict)
    """By job, the account to which its charges were moved, or None if they were refunded."""

    def unit(self, queue):
        return self.units.get(queue, CPU_HOURS)

    def all_units(self):
        return sorted({CPU_HOURS, *self.units.values()})

    def open_accounts(self):
        return [name for name, account in self.accounts.items() if not account.is_deleted]

    def accounts_of(self, user):
        return [name for name, account in self.accounts.items() if user in account.members]

    def price(self, queue, size, seconds):
        cpu, gpu, memory = self.rates.get(queue, self.rates["workq"])
        return (size.cpus * cpu + size.gpus * gpu + size.memory_bytes / 2**30 * memory) * seconds
