"""Daily balances against statements and balances, in the random years of `test_chain`."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from pbslife.bank.amounts import amount_of
from pbslife.bank.queries import DailyQuery, StatementQuery
from pbslife.bank.sql_bank import SqlBank
from tests.pbslife.bank.statements.test_chain import EDGES, MONTHS, NAMES, Centre, by_purse
from tests.support.bank import DAY, HOUR, Bank, ended


def days(centre, **query):
    return [row for name in NAMES for row in centre.reader.daily_balances(DailyQuery(account=name, **query))]


@pytest.mark.parametrize("seed", range(6))
def test_days_end_as_the_balance_and_months_as_their_statements(store, tmp_path, seed):
    centre = Centre(store, seed, tmp_path)
    for end in EDGES[1:]:
        centre.live_until(end)
        last = by_purse(days(centre))
        for purse, row in by_purse(centre.reader.statement(StatementQuery())).items():
            left = amount_of(row["limit_hours"]) - amount_of(row["usage_hours"])
            assert amount_of(last[purse]["balance_hours"] if purse in last else 0) == left
    centre.now = EDGES[-1] + 5 * DAY
    whole = days(centre, since=0)
    for month, end in zip(MONTHS, EDGES[1:], strict=True):
        closing = {purse: row["closing"] for purse, row in by_purse(centre.statements(month)).items()}
        found = {
            (one["account"], one["unit"]): one["balance_hours"] for one in whole if one["time"] == end - 1
        }
        assert any(closing.values()) or month != MONTHS[0]
        assert {k: v for k, v in found.items() if v} == {k: v for k, v in closing.items() if v}
    later = EDGES[3] + 9 * DAY + 5000
    assert days(centre, since=later) == [row for row in whole if row["time"] >= later]


@pytest.mark.parametrize("seed", range(3))
def test_the_projection_reaches_nothing_on_the_day_that_the_balance_gives(store, tmp_path, seed):
    centre, checked = Centre(store, seed, tmp_path), 0
    for end in EDGES[1:]:
        centre.live_until(end)
        ahead = [row for row in days(centre, ahead=True) if row["projected_hours"] is not None]
        for purse, row in by_purse(centre.reader.statement(StatementQuery())).items():
            day = row["runs_out_at"]
            if day is None or row["parent"] or day > centre.now + 1000 * DAY:
                continue
            own = [one for one in ahead if (one["account"], one["unit"]) == purse]
            # A deposit can come later on that same day.
            if not any(day <= one["start"] < day + DAY for one in row["future_deposits"]):
                assert next(one for one in own if one["time"] >= day)["projected_hours"] == 0
            assert all(one["projected_hours"] > 0 for one in own if one["time"] < day and one["even_hours"])
            checked += 1
    assert checked


def test_a_charge_counts_in_its_own_day_where_the_clock_changes(store):
    zone = ZoneInfo("Europe/Berlin")
    dates = [(3, 28), (3, 29), (3, 30), (3, 31), (10, 24), (10, 25), (10, 26), (10, 27)]
    midnights = [int(datetime(2026, *date, tzinfo=zone).timestamp()) for date in dates]
    bank = Bank(store)
    bank.create("chem", 100)
    for time in midnights:
        bank.feed(ended(f"{time}1.mars", time - HOUR - 1, 1), ended(f"{time}2.mars", time - HOUR, 1, cpus=4))
    reader = SqlBank(store, clock=lambda: bank.now, timezone=zone.key)
    left = {row["time"]: row["balance_hours"] for row in reader.daily_balances(DailyQuery(account="chem"))}
    assert [left[time - 1] for time in midnights] == [99, 94, 89, 84, 79, 74, 69, 64]
    assert left[bank.now] == 60
