from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbslife.bank import accounts, balances, clusters, funds, management
from pbslife.bank.allocation import Funding
from pbslife.bank.model import Entry, Purse
from pbslife.errors import PbslifeError
from tests.support.bank import DAY, HOUR, START, began, ended, queued, started, units, whole_job


def day(text, zone="UTC"):
    return int(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp())


def test_a_deposit_counts_from_its_start_to_its_end_with_nothing_run(bank):
    bank.create("chem", 100, start=START + DAY, end=START + 2 * DAY)
    seen = []
    for bank.now in (START + DAY - 1, START + DAY, START + 2 * DAY - 1, START + 2 * DAY):
        found = bank.balance("chem")
        seen.append((bank.available("chem"), found.expired, found.changes_at))
    assert seen == [
        (0, False, START + DAY),
        (100, False, START + 2 * DAY),
        (100, False, START + 2 * DAY),
        (0, True, None),
    ]


def test_the_earliest_to_expire_is_spent_first(bank):
    bank.create("chem", 100)
    bank.deposit("chem", 50, end=START + 10 * DAY)
    bank.feed(*whole_job("1.mars", START + DAY, 30))
    assert (bank.figures("chem"), bank.balance("chem").expiring) == ((150, 30, 0, 120), units(20))
    bank.now = START + 10 * DAY
    assert bank.figures("chem") == (130, 30, 0, 100)


def test_a_backdated_deposit_pays_for_what_was_used_in_its_time(bank):
    bank.create("chem", 100)
    bank.feed(*whole_job("1.mars", START + DAY, 5), *whole_job("2.mars", START + 3 * DAY, 7))
    bank.deposit("chem", 50, start=START + 2 * DAY, end=START + 3 * DAY + 1)
    assert bank.figures("chem") == (107, 12, 0, 95)


def test_a_run_is_paid_by_the_deposit_in_force_at_its_start(bank):
    bank.create("chem", 10, end=START + DAY)
    bank.feed(started("1.mars", START + DAY - HOUR, walltime=10))
    bank.now = START + DAY + HOUR
    assert bank.figures("chem") == (10, 0, 10, 0)
    bank.feed(ended("1.mars", START + DAY - HOUR, 8, walltime=10))
    assert bank.figures("chem") == (8, 8, 0, 0)


def test_a_monthly_deposit_lapses_each_month_and_pays_the_last_months_debt(bank):
    bank.now = day("2026-01-20")
    bank.create("chem", 100, every="month", timezone="Europe/Stockholm")
    bank.feed(*whole_job("1.mars", day("2026-01-21"), 30))
    bank.now = day("2026-02-01", "Europe/Stockholm") - 1
    assert bank.figures("chem") == (100, 30, 0, 70)
    bank.now += 1
    assert bank.figures("chem") == (100, 0, 0, 100)
    bank.feed(*whole_job("2.mars", day("2026-02-02"), 130))
    bank.now = day("2026-03-15")
    assert bank.figures("chem") == (70, 0, 0, 70)
    bank.now = day("2026-04-01", "Europe/Stockholm")
    assert bank.figures("chem") == (100, 0, 0, 100)


@pytest.mark.parametrize(
    ("every", "start", "now", "renewal"),
    [
        ("month", "2026-01-31", "2026-02-01", "2026-02-28"),
        ("month", "2026-01-31", "2026-03-01", "2026-03-31"),
        ("quarter", "2026-02-15", "2026-06-01", "2026-08-15"),
        ("quarter", None, "2026-05-20", "2026-07-01"),
        ("year", None, "2026-05-20", "2027-01-01"),
        ("year", "2024-10-01", "2026-05-20", "2026-10-01"),
    ],
)
def test_when_a_deposit_renews(bank, every, start, now, renewal):
    bank.now = day(now)
    bank.create("chem", 100, every=every, start=start and day(start))
    assert (bank.balance("chem").expires_at, bank.available("chem")) == (day(renewal), 100)


def test_acts_within_one_second_keep_their_order(bank):
    bank.create("chem", 100)
    bank.deduct("chem", 30)
    assert bank.figures("chem") == (70, 0, 0, 70)
    bank.do(funds.expire_account, "chem", bank.act)
    assert (bank.figures("chem"), bank.balance("chem").expired) == ((0, 0, 0, 0), True)
    bank.deposit("chem", 50)
    assert (bank.figures("chem"), bank.balance("chem").expired) == ((50, 0, 0, 50), False)


def test_one_deposit_can_be_ended_alone(bank):
    bank.create("chem", 100)
    monthly = bank.deposit("chem", 10, every="month")
    bank.do(funds.expire_account, "chem", bank.act, only=monthly.id)
    bank.now += 40 * DAY
    assert bank.available("chem") == 100
    with pytest.raises(PbslifeError, match="no deposit 2 that is still to end"):
        bank.do(funds.expire_account, "chem", bank.act, only=monthly.id)


def test_a_parent_caps_all_its_descendants(bank):
    bank.create("science", 50)
    bank.create("chem", 40, parent="science")
    bank.create("organic", 40, parent="chem")
    bank.create("phys", 40, parent="science")
    bank.feed(
        *whole_job("1.mars", START, 20, account="organic"),
        queued("2.mars", START, account="phys", walltime=15),
    )
    assert [bank.figures(name) for name in ("science", "chem", "organic", "phys")] == [
        (50, 20, 15, 15),
        (40, 20, 0, 15),
        (40, 20, 0, 15),
        (40, 0, 15, 15),
    ]
    assert bank.balance("organic").capped_by == "science"
    bank.do(management.set_parent, "chem", None)
    assert [bank.available(name) for name in ("science", "organic", "phys")] == [35, 20, 25]
    with pytest.raises(PbslifeError, match="its own ancestor"):
        bank.do(management.set_parent, "chem", "organic")


def test_deleting_an_account_does_not_wipe_its_debt_or_free_its_parent(bank):
    bank.create("science", 50)
    bank.create("chem", 10, parent="science")
    bank.feed(*whole_job("1.mars", START, 12))
    bank.do(management.delete_account, "chem", bank.act)
    assert bank.available("science") == 38
    bank.create("chem", parent="science")
    assert (bank.available("science"), bank.available("chem")) == (38, -2)


def test_changes_can_be_noticed_by_revision(bank):
    bank.create("chem", 10)
    bank.create("phys", 10)
    before = bank.do(clusters.settings)
    bank.feed(*whole_job("1.mars", START, 1))
    assert bank.do(accounts.changed_since, before.revision) == {"chem"}
    assert bank.do(clusters.settings).settings_revision == before.settings_revision
    bank.set_rates(cpu=2)
    assert bank.do(clusters.settings).settings_revision > before.revision


windows = st.tuples(st.integers(1, 9), st.integers(0, 9), st.integers(1, 9))


@settings(max_examples=200)
@given(
    st.lists(windows, min_size=1, max_size=4),
    st.dictionaries(st.integers(0, 12), st.integers(0, 9)),
    st.integers(0, 14),
)
def test_lumping_by_period_equals_paying_hour_by_hour(deposits, spent, now):
    funding = Funding(
        Entry("mars", "chem", "deposit", amount, 0, "", "", start, start + length, id=number)
        for number, (amount, start, length) in enumerate(deposits)
    )
    spent = {time: amount for time, amount in spent.items() if funding.opened_at <= time <= now}
    hours = sorted([start + length, start] for amount, start, length in deposits for _ in range(amount))
    debt = 0
    for time in range(now + 1):
        debt += spent.get(time, 0)
        usable = [hour for hour in hours if hour[1] <= time < hour[0]]
        for hour in usable[:debt]:
            hours.remove(hour)
            debt -= 1
    lumped = {}
    for time, amount in spent.items():
        lumped[funding.period_of(time)] = lumped.get(funding.period_of(time), 0) + amount
    assert funding.position(lumped, now).left == sum(start <= now < end for end, start in hours) - debt


def test_the_outlook_gives_the_balances_that_time_alone_will_bring(bank):
    bank.create("chem", 10, end=START + DAY)
    bank.deposit("chem", 50, start=START + 2 * DAY)
    bank.feed(queued("1.mars", START, walltime=4))
    outlook = bank.do(balances.read_books, bank.now).outlook(Purse("chem", "cpu-hours"), bank.now)
    assert [(one.own_available, one.expired, one.changes_at) for one in outlook] == [
        (units(6), False, START + DAY),
        (units(-4), True, START + 2 * DAY),
        (units(46), False, None),
    ]


def test_a_siblings_reservation_and_running_job_count_against_the_parent(bank):
    bank.create("science", 50)
    for name in ("chem", "phys"):
        bank.create(name, 50, parent="science")
    bank.feed(began("R1.mars", START, START, 7), started("2.mars", START, walltime=3))
    assert bank.figures("phys") == (50, 0, 0, 40)
