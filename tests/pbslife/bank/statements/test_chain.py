"""Random years of a bank, in a zone with daylight saving."""

import random
from collections import Counter
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from pbslife.bank import funds, ledger, management, policies, recharging
from pbslife.bank.amounts import amount_of
from pbslife.bank.model import CARRIED, TRANSFER, Act, Purse
from pbslife.bank.policy_file import read_policy
from pbslife.bank.queries import LedgerQuery, PeriodQuery, StatementQuery
from pbslife.bank.sql_bank import SqlBank
from pbslife.errors import PbslifeError
from pbslife.outputs.statement.sheets import SIGNS, Part
from tests.support.bank import DAY, HOUR, Bank, ended, units, whole_job

ZONE = ZoneInfo("Australia/Sydney")
EDGES = [int(datetime(2026, month, 1, tzinfo=ZONE).timestamp()) for month in range(1, 8)]
MONTHS = [f"2026-{month:02}" for month in range(1, 7)]
NAMES = ["top", "side", "a", "b", "c"]
UNITS = ["cpu-hours", "gpu-hours"]
POLICY = """
[units.cpu-hours]
label = "core hours"
price = {price}
currency = "AUD"
[units.gpu-hours]
label = "GPU hours"
[[tariffs]]
queues = ["gpuq"]
unit = "gpu-hours"
sum = {{ ncpus = {price} }}
[[tariffs]]
unit = "cpu-hours"
sum = {{ ncpus = 1 }}
"""


class Centre(Bank):
    """Each `try_` method does one kind of thing at random, which the bank may refuse."""

    def __init__(self, store, seed, folder):
        super().__init__(store, EDGES[0])
        self.random, self.folder, self.jobs = random.Random(seed), folder, []
        self.reader = SqlBank(store, clock=lambda: self.now, timezone=ZONE.key)
        self.try_policy()
        for name, parent in zip(NAMES, [None, None, "top", "top", "a"], strict=True):
            self.create(name, parent=parent)
            self.deposit(name, 500, start=EDGES[2] + DAY if name == "side" else None, end=EDGES[3])

    @property
    def act(self):
        return Act(self.now, "root", zone=ZONE)

    def statements(self, period, *names):
        return self.reader.period_statements(PeriodQuery(period=period, account=names))

    def live_until(self, end):
        steps = [getattr(self, name) for name in dir(self) if name.startswith("try_")] + [self.try_job] * 8
        times = [self.now, end - 1, *(self.random.randrange(self.now, end) for _ in range(22))]
        for self.now in sorted(times):
            try:
                self.random.choice(steps)()
            except PbslifeError:
                continue

    def some_hours(self):
        return units(self.random.uniform(1, 400))

    def some_purse(self):
        return Purse(self.random.choice(NAMES), self.random.choice(UNITS))

    def some_dates(self):
        def some_time():
            return self.random.choice([None, self.random.choice(EDGES), self.now + self.some_days(-50, 70)])

        every = self.random.choice([None, None, "month", "quarter"])
        return {"start": some_time(), "end": some_time(), "every": every, "timezone": ZONE.key}

    def some_days(self, least, most):
        return self.random.randrange(least * DAY, most * DAY)

    def some_deposit(self):
        found = self.do(ledger.fundings, None)
        deposits = [one for purse in sorted(found) for one in found[purse].deposits.values()]
        return self.random.choice(deposits) if deposits else self.deposit("top", 50)

    def post(self, *entries):
        self.do(funds.post, entries, self.act)

    def try_job(self):
        seconds = self.random.randrange(60, 9 * DAY)
        job = {
            "account": self.random.choice(NAMES),
            "user": self.random.choice(["alice", "bob", "carol"]),
            "queue": self.random.choice(["workq", "workq", "gpuq"]),
        }
        # It is charged up to three days late, but within the month in which it ended.
        end = max(self.now - self.some_days(0, 3), max(edge for edge in EDGES if edge <= self.now))
        self.jobs.append((f"{len(self.jobs)}.mars", end - seconds, (seconds + 0.5) / HOUR, job))
        self.feed(*whole_job(*self.jobs[-1][:3], **job))

    def try_correcting_record(self):
        if self.jobs:
            subject, start, hours, job = self.random.choice(self.jobs)
            if self.do(ledger.entries_about, [subject]):
                event = ended(subject, start, hours, **job, cpus=self.random.randint(2, 3))
                self.feed(event)

    def try_refund(self):
        if self.jobs:
            hours, to = self.random.choice([None, 0.7]), self.random.choice([None, *NAMES[2:4]])
            self.refund(self.random.choice(self.jobs)[0], hours, reason=f"at {self.now}", to=to)

    def try_deposit(self):
        self.post(
            funds.deposit_entry("mars", self.some_purse(), self.some_hours(), self.act, **self.some_dates())
        )

    try_another_deposit = try_deposit

    def try_deduction(self):
        key, unit = self.some_purse()
        at = self.random.choice([None, self.now - self.some_days(0, 40)])
        self.do(funds.deduct, key, self.some_hours(), self.act, unit=unit, at=at)

    def try_expiry(self):
        deposit = self.some_deposit()
        self.do(funds.expire_account, deposit.account, self.act, only=deposit.id)

    def try_amendment(self):
        old = self.some_deposit()
        change = self.random.choice([{"amount": self.some_hours()}, self.some_dates()])
        self.post(funds.amendment_entry(old, old._replace(**change), self.act))

    def try_void(self):
        self.post(funds.void_entry(self.some_deposit(), self.act))

    def try_carried(self):
        deposit = self.some_deposit()
        entry = funds.funding_entry("mars", deposit.purse, CARRIED, -self.some_hours() // 9, self.act)
        self.post(entry._replace(deposit=deposit.id))

    def try_transfer(self):
        source, amount = self.some_deposit(), self.some_hours() // 5
        receiver = Purse(self.random.choice(NAMES), source.unit)
        self.post(
            funds.funding_entry("mars", source.purse, TRANSFER, -amount, self.act)._replace(
                deposit=source.id
            ),
            funds.funding_entry("mars", receiver, TRANSFER, amount, self.act)._replace(end=source.end),
        )

    def try_moving_a_charge(self):
        if self.jobs:
            self.do(recharging.move, self.random.choice(self.jobs)[0], self.random.choice(NAMES), self.act)

    def try_repricing(self):
        recharging.reprice(self.store, "mars", recharging.Scope(self.now - 50 * DAY, self.now), self.act)

    def try_move(self):
        parent = self.random.choice([None, *NAMES])
        self.do(management.set_parent, self.random.choice(NAMES[1:]), parent, act=self.act)

    def try_policy(self):
        path = self.folder / "policy.toml"
        path.write_text(POLICY.format(price=self.random.randint(1, 999) / 1000))
        start = self.now - self.some_days(0, 40) if self.jobs else None
        self.do(policies.apply_policy, *read_policy(path), self.act, start)


def by_purse(rows):
    return {(row["account"], row["unit"]): row for row in rows}


def assert_adds_up(row):
    flows = sum(sign * amount_of(row[name]) for name, sign in SIGNS.items())
    assert amount_of(row["opening"]) + flows == amount_of(row["closing"]), row
    for name in ("charges", "refunds"):
        assert sum(amount_of(one[name]) for one in row["members"] + row["sub_accounts"]) == amount_of(
            row[name]
        )
    if row["cost"] is not None:
        assert sum(round(100 * one["cost"]) for one in row["members"]) == round(100 * row["cost"])
    shown = Part(row).figures
    assert shown["opening"] + sum(sign * shown[name] for name, sign in SIGNS.items()) == shown["closing"]
    assert all(abs(number / 100 - row[name]) < 0.01 for name, number in shown.items())


def assert_closes_as_the_balance(centre):
    present = by_purse(centre.statements(None))
    for purse, row in by_purse(centre.reader.statement(StatementQuery())).items():
        closing = present[purse]["closing"] if purse in present else 0
        assert amount_of(closing) == amount_of(row["limit_hours"]) - amount_of(row["usage_hours"])


def assert_bills_each_entry_once(centre, rows, start, end):
    listed, billed = Counter(), Counter()
    for entry in centre.reader.transactions(LedgerQuery(since=start, until=end)):
        if entry["job"]:
            listed[entry["account"], entry["unit"]] -= amount_of(entry["hours"])
    for purse, row in by_purse(rows).items():
        billed[purse] += amount_of(row["billed"])
    assert listed == billed


@pytest.mark.parametrize("seed", range(12))
def test_statements_add_up_and_chain_and_stay_as_they_were(store, tmp_path, seed):
    centre, issued = Centre(store, seed, tmp_path), {}
    for month, end in zip(MONTHS, EDGES[1:], strict=True):
        centre.live_until(end)
        assert_closes_as_the_balance(centre)
        centre.now = end
        issued[month] = centre.statements(month)

    for (month, rows), edges in zip(issued.items(), pairwise(EDGES), strict=True):
        assert centre.statements(month) == rows
        assert_bills_each_entry_once(centre, rows, *edges)
        for row in rows:
            assert_adds_up(row)
        for name in {row["account"] for row in rows}:
            assert centre.statements(month, name) == [row for row in rows if row["account"] == name]
    for earlier, later in pairwise(map(by_purse, issued.values())):
        assert not any(earlier[purse]["closing"] for purse in earlier.keys() - later.keys())
        for purse, row in later.items():
            assert row["opening"] == (earlier[purse]["closing"] if purse in earlier else 0)
    for period, months in {"2026-Q1": MONTHS[:3], "2026-Q2": MONTHS[3:]}.items():
        whole = by_purse(centre.statements(period))
        charged = (row for month in months for row in issued[month] if row["charges"])
        assert by_purse(charged).keys() <= whole.keys()
        for purse, row in whole.items():
            assert_adds_up(row)
            parts = [one for month in months if (one := by_purse(issued[month]).get(purse))]
            for name in (*SIGNS, "billed", "cost"):
                assert amount_of(row[name] or 0) == sum(amount_of(one[name] or 0) for one in parts), name
    assert all(
        any(row[name] for rows in issued.values() for row in rows) for name in ("charges", "corrections")
    )
    assert centre.findings() == []


def test_many_accounts_that_renew_at_different_times(store):
    bank, names = Bank(store, EDGES[0]), [f"a{number:03}" for number in range(130)]
    bank.do(management.create_accounts, dict.fromkeys(names), bank.act)
    # Each renews at its own minute of the 10th, half an hour before its one run begins.
    starts = {name: EDGES[0] + 9 * DAY + 60 * number for number, name in enumerate(names)}
    dates = {name: {"start": start, "every": "month"} for name, start in starts.items()}
    entries = [
        funds.deposit_entry("mars", Purse(name, UNITS[0]), units(10), bank.act, **dates[name])
        for name in names
    ]
    bank.do(funds.post, entries, bank.act)
    for number, name in enumerate(names):
        bank.feed(*whole_job(f"{number}.mars", starts[name] + 31 * DAY + HOUR // 2, 3, account=name))
    rows = SqlBank(store, timezone=ZONE.key).period_statements(PeriodQuery(period="2026-02"))
    assert [(row["account"], row["expired"], row["closing"]) for row in rows] == [
        (name, 10, 7) for name in names
    ]
